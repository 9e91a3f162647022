"""How every benchmark is timed, ours and the peers'. It needs only the standard library.

A loop that JAX compiles whole takes its laps from `jaxenvs.core.stopwatch` in place of `lap`.
"""

import re
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

LAPS = 5
TURNS = 3
Key, Result = TypeVar("Key"), TypeVar("Result")


def timed(function: Callable[..., Result], *arguments: Any) -> tuple[Result, float, float]:
    """The function's result, the seconds that it took, and this process's CPU seconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(*arguments)
    return result, time.perf_counter() - wall, time.process_time() - cpu


def lap(work: Callable[[], int], seconds: float) -> float:
    """Call `work` for this long, and give how much it did each second, by its own count."""
    started, done = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < seconds:
        done += work()
    return done / elapsed


def median_rate(work: Callable[[], int], seconds: float) -> float:
    """The median of the laps that fill `seconds`, after one more as a warm-up."""
    lap(work, seconds / LAPS)
    return statistics.median(lap(work, seconds / LAPS) for _ in range(LAPS))


def gymnasium_rate(env: Any, action: Callable[[], Any], seconds: float) -> float:
    """Steps a second of one Gymnasium environment that has been reset. Later resets count."""

    def step() -> int:
        if env.step(action())[3]:
            env.reset()
        return 1

    return median_rate(step, seconds)


def in_turns(rivals: Mapping[Key, Callable[[], Result]], turns: int) -> dict[Key, list[Result]]:
    """Each rival's results. They alternate, since a machine's speed drifts over the minutes."""
    rounds = [{name: rival() for name, rival in rivals.items()} for _ in range(turns)]
    return {name: [results[name] for results in rounds] for name in rivals}


def medians_in_turns(rivals: Mapping[Key, Callable[[], float]], turns: int) -> dict[Key, float]:
    return {name: statistics.median(found) for name, found in in_turns(rivals, turns).items()}


def peak_mib() -> float:
    """`getrusage` would give at least the size of the process that started this one."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
