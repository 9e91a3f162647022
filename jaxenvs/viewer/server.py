"""viser's server, on exactly the address that was asked for."""

import errno
import io
import ipaddress
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import viser


class _Server(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """Do nothing. In viser, any client can ask for a tunnel to a public address."""


@contextmanager
def serving(host: str, port: int) -> Iterator[tuple[viser.ViserServer, str]]:
    """A running server and its URL. Port 0 is any that is free."""
    address = _free_address(host, port)
    with redirect_stdout(io.StringIO()):  # viser's own banner
        server = _Server(address, port, verbose=False)
    try:
        if port not in (0, server.get_port()):  # viser moves on to the next free one
            raise _in_use(host, port)
        listens_on = ipaddress.ip_address(address)
        if not listens_on.is_loopback:
            print(
                f"Warning: listening on {host}, with no password. Anybody who can reach this"
                " machine can watch, play and record.",
                file=sys.stderr,
            )
        name = "localhost" if listens_on.is_unspecified else address
        yield server, f"http://{f'[{name}]' if ':' in name else name}:{server.get_port()}"
    finally:
        with redirect_stdout(io.StringIO()):
            server.stop()


def _free_address(host: str, port: int) -> str:
    """Tries it first, since viser waits for ever on an address that it cannot have."""
    try:
        found: Any = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))  # IPv4 if any
        family, *_, address = found
        socket.create_server(address, family=family).close()
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise _in_use(host, port) from None
        raise OSError(f"Cannot listen on port {port} of {host!r}: {error}") from None
    return address[0]


def _in_use(host: str, port: int) -> OSError:
    return OSError(f"Port {port} of {host} is in use. Choose another with --port, or 0 for any.")
