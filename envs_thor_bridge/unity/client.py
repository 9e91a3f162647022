"""The `ai2thor` client, with pipes that notice a dead or silent Unity.

Left to itself the client waits for ever on a process that exits before opening its pipes, and
spins a core until the timeout on one that exits later. The reading is replaced here, but the
handshake, the framing and the launch are the client's own.
"""

import fcntl
import os
import selectors
import threading
import time
import warnings
from collections.abc import Sequence
from contextlib import suppress
from io import RawIOBase
from typing import Any

from jaxenvs.core.checks import import_extra

with warnings.catch_warnings():
    # Its source has invalid escapes, which warn when it is first compiled.
    warnings.simplefilter("ignore", SyntaxWarning)
    warnings.simplefilter("ignore", DeprecationWarning)
    import_extra("ai2thor.controller", "thor")
    from ai2thor.controller import Controller
    from ai2thor.fifo_server import FieldType, FifoServer

from envs_thor_bridge.unity.brief import take_objects
from jaxenvs.thor.objects import Object

# How often a wait checks that the process is still there.
_CHECK_SECONDS = 0.05
# Room for a whole reply with a frame of the default size, so that one read takes it all.
_PIPE_BYTES = 1 << 19
# The client's file locks keep out other processes, but not other threads.
_FILES_LOCK = threading.Lock()


class WatchedPipes(FifoServer):
    def __init__(self, width: int, height: int, timeout: float, stopping: threading.Event) -> None:
        super().__init__(width, height, timeout)
        # Why the exchange broke down, which the Controller hides behind errors of its own.
        self.fault: str | None = None
        self._stopping = stopping
        self._selector = selectors.DefaultSelector()

    def start(self) -> None:
        super().start()
        # Opened for both reading and writing, a pipe does not wait for the other end.
        self.server_pipe = os.fdopen(os.open(self.server_pipe_path, os.O_RDWR), "rb", buffering=0)
        self.client_pipe = os.fdopen(os.open(self.client_pipe_path, os.O_RDWR), "wb")
        os.set_blocking(self.server_pipe.fileno(), False)
        with suppress(AttributeError, PermissionError):  # Only Linux can, within a user's quota.
            fcntl.fcntl(self.server_pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._selector.register(self.server_pipe, selectors.EVENT_READ)

    def receive(self, timeout: float | None = None) -> Any:
        try:
            event = super().receive(timeout)
        except Exception as error:
            self.fault = self.fault or f"sent a reply that makes no sense ({error!r})"
            raise
        # `events` holds the event itself. Without that cycle, its frame is freed at once.
        event.events = []
        return event

    def stop(self) -> None:
        super().stop()
        if self.unity_proc is not None:
            self.unity_proc.wait()
        self._selector.close()
        self.tmp_dir.cleanup()

    def _read_with_timeout(
        self, server_pipe: RawIOBase, message_size: int, timeout: float
    ) -> bytes | bytearray:
        deadline = time.monotonic() + timeout
        data = bytearray(message_size)
        unfilled = memoryview(data)
        while unfilled:
            if count := server_pipe.readinto(unfilled):
                unfilled = unfilled[count:]
            elif not self._selector.select(_CHECK_SECONDS):
                if self._stopping.is_set():
                    self.fault = "was closed"
                elif (code := self.unity_proc.poll()) is not None:
                    self.fault = f"exited with code {code}"
                elif time.monotonic() > deadline:
                    self.fault = f"did not answer within {timeout:g} s"
                if self.fault:
                    raise ConnectionError(self.fault)
        return data


class BriefPipes(WatchedPipes):
    """For callers that never see the metadata: objects have only the fields that we read."""

    _next_body: int | None = None
    _objects: Sequence[Object] = ()

    def create_event(self, *parts: Any) -> Any:
        event = super().create_event(*parts)
        event.metadata["objects"] = self._objects  # Kept if the reply was only a patch.
        return event

    def _read_with_timeout(self, *args: Any, **kwargs: Any) -> bytes | bytearray:
        data = super()._read_with_timeout(*args, **kwargs)
        body, self._next_body = self._next_body, None
        if body is None and data[0] != FieldType.END_OF_MESSAGE:  # A header: byte 0 is the type.
            self._next_body = data[0]
        if body == FieldType.METADATA:
            self._objects, data = take_objects(data)
        return data


class WatchedController(Controller):
    def __init__(self, pipes: WatchedPipes, **options: Any) -> None:
        self._pipes, self._platform = pipes, options.get("platform")
        super().__init__(**options)

    def _build_server(self, *_: Any) -> None:
        self.server = self._pipes
        # The client takes every local build for one with a display, and so would not set
        # CloudRendering's picture quality.
        self._build.platform = self._platform or self._build.platform

    def unity_command(self, *args: Any) -> list[str]:
        with _FILES_LOCK:  # The client may write its file of CUDA and Vulkan devices.
            return super().unity_command(*args)


def download_build(**options: Any) -> None:
    """Fetch Unity unless it is there already."""
    with _FILES_LOCK:
        Controller(download_only=True, **options)
