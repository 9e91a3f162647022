"""Pauses MuJoCo's profiler, whose readings of the clock are a tenth of a small scene's step.

The Python bindings keep a timer in the C library's `mjcb_time`, and have no way to clear it.
"""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import mujoco

try:
    _TIMER = ctypes.c_void_p.in_dll(ctypes.CDLL(mujoco._functions.__file__), "mjcb_time")
except ValueError:  # Windows does not look in a library's dependencies. The profiler then runs.
    _TIMER = ctypes.c_void_p()
_lock = threading.Lock()
_pauses = 0
_paused_timer: int | None = None


@contextmanager
def profiler_paused() -> Iterator[None]:
    """Pause it for the whole process, unless the user has set a timer of their own."""
    global _pauses, _paused_timer
    with _lock:
        _pauses += 1
        if _TIMER.value and mujoco.get_mjcb_time() is None:
            _paused_timer, _TIMER.value = _TIMER.value, None
    try:
        yield
    finally:
        with _lock:
            _pauses -= 1
            if not _pauses and not _TIMER.value:
                _TIMER.value = _paused_timer
