"""Refusing to run in a process that was forked after JAX had started, where it would hang."""

import inspect
import multiprocessing
import os
import sys
from contextlib import suppress
from pathlib import Path

from gymnasium.vector import AsyncVectorEnv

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


def check_will_not_fork() -> None:
    """As `check_not_forked`, and raise too under an `AsyncVectorEnv` that is about to fork.

    It builds one environment before it starts the workers. An error while a worker builds its
    own would reach the user only as a broken pipe.
    """
    check_not_forked()
    frame = inspect.currentframe()
    while frame and frame.f_code is not AsyncVectorEnv.__init__.__code__:
        frame = frame.f_back
    context = frame and multiprocessing.get_context(frame.f_locals.get("context"))
    if context and context.get_start_method() == "fork":
        raise RuntimeError(_MESSAGE)
