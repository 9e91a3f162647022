"""Writing files whole and never over another by accident, and reading damaged ones."""

import os
import secrets
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from jaxenvs.core.signals import handling

PARTIAL = ".partial"


def check_writable(path: Path, overwrite: bool) -> None:
    """Refuse, before any work is done, a path that would lose data or cannot be written."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a file.")
    if path.exists() and not path.is_file():
        raise FileExistsError(f"{path} is a device or a pipe; name a file.")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists. Choose another name, or pass --overwrite.")
    with _writing(path):
        tempfile.TemporaryFile(dir=next(filter(Path.exists, path.parents))).close()


@contextmanager
def atomic_writer(path: Path) -> Iterator[BinaryIO]:
    """Leave either the old file or the whole new one, whenever the process dies.

    After an error, Ctrl-C or SIGTERM nothing else is left, not even the folders made for the file.
    """
    # A name of its own, or two writers of one path would mix their bytes.
    partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}{PARTIAL}")
    new_folders = [folder for folder in path.parents if not folder.exists()]

    def tidy() -> None:
        with suppress(OSError):
            partial.unlink()
        with suppress(OSError):  # not empty, as after a success
            for folder in new_folders:
                folder.rmdir()

    def tidy_and_die() -> None:
        tidy()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)

    is_fatal = signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    with _writing(path), handling([signal.SIGTERM] if is_fatal else [], tidy_and_die):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("x+b") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            tidy()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """Name `path` in the system's errors, which name no file or a temporary one."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, os.strerror(error.errno), str(path)) from error


@contextmanager
def decoding(source: object, kind: str) -> Iterator[None]:
    """Turn whatever a decoder raises on damaged bytes into a `ValueError` that names `source`.

    Errors with a message of their own, such as for a newer version, belong after the block.

    Args:
        source: The file, or words such as "The state" for bytes that have none.
        kind: What it should be, such as "a jaxenvs checkpoint".
    """
    try:
        yield
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError):
        raise
    except MemoryError as error:
        raise ValueError(f"{source} is damaged, or is too large for the memory.") from error
    except Exception as error:
        raise ValueError(f"{source} is damaged, or is not {kind}.") from error
