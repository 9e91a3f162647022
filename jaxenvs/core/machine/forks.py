"""Refusing to run in a process that was forked after JAX had started, where it would hang."""

import os
import sys
from contextlib import suppress
from pathlib import Path

_MESSAGE = (
    "JAX hangs in a forked process. Start the workers with 'spawn', as in gymnasium.make_vec(...,"
    ' vectorization_mode="async", vector_kwargs={"context": "spawn"}). Or leave out'
    " vectorization_mode: one batch in one process is faster."
)
_had_started = _is_forked = False


def watch() -> None:
    """Take note of the forks from now on."""
    if sys.platform != "win32":
        os.register_at_fork(before=_before_fork, after_in_child=_in_child)


def _before_fork() -> None:
    global _had_started
    _had_started = _has_xla_threads()


def _has_xla_threads() -> bool:
    """JAX cannot be asked whether it has started. Only Linux says, and only it forks by default."""
    for name in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # if the thread has just ended
            if b"XLA" in name.read_bytes():
                return True
    return False


def _in_child() -> None:
    global _is_forked
    _is_forked = _had_started


def check_not_forked() -> None:
    if _is_forked:
        raise RuntimeError(_MESSAGE)
