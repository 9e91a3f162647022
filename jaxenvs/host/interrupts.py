"""Noticing Ctrl-C from a callback while the main thread is inside a long jitted call.

Python raises `KeyboardInterrupt` on the main thread only, once that runs Python again, but XLA
often runs callbacks on its own threads. Python also writes each signal to a pipe at once, if asked
to, and any thread can read that.
"""

import os
import signal
import sys
import threading
from functools import cache
from types import FrameType


@cache
def _wakeups() -> int:
    """A pipe that receives the numbers of signals, unless an event loop has claimed them."""
    reader, writer = os.pipe()
    for end in (reader, writer):
        os.set_blocking(end, False)
    previous = signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    if previous != -1:
        signal.set_wakeup_fd(previous)
    return reader


class InterruptWatch:
    # Shared, like the pipe. A frame holds its locals, so one for each watch would free nothing.
    _waiting_in: FrameType | None = None

    def __init__(self) -> None:
        self._main = threading.main_thread()
        can_watch = os.name == "posix" and threading.current_thread() is self._main
        self._pipe = _wakeups() if can_watch else None

    def check(self) -> None:
        """Raise `KeyboardInterrupt` if Ctrl-C was pressed while the main thread waits for XLA."""
        if self._pipe is None or threading.current_thread() is self._main:
            return
        before = InterruptWatch._waiting_in
        InterruptWatch._waiting_in = sys._current_frames()[self._main.ident or 0]
        try:
            numbers = os.read(self._pipe, 1 << 16)
        except BlockingIOError:
            return
        # A signal from before the main thread entered this call has been dealt with already.
        is_pending = signal.SIGINT in numbers and before is self._waiting_in
        if is_pending and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            raise KeyboardInterrupt
