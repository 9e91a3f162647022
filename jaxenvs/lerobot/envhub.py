"""The functions of an EnvHub `env.py`, LeRobot's way to run a simulator that is not its own.

LeRobot loads this file by its path, and passes on what a config's `sim_settings` gave it.
"""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

from lerobot import envs

from jaxenvs.demonstrations.recorder import steps_per_second
from jaxenvs.lerobot.sources import benchmark_of
from jaxenvs.lerobot.vector_env import TaskVectorEnv


def make_env(n_envs: int, use_async_envs: bool, cfg: Any) -> Any:
    """LeRobot's usual environments, but in this process: a worker would compile for each task."""
    usual = copy.copy(cfg)
    usual.use_native_batch = False
    return envs.make_env(usual, n_envs, use_async_envs=False)


def vector_env_fns(task: str, n_envs: int, source: str) -> dict[str, dict[int, Callable[[], Any]]]:
    benchmark = benchmark_of(source)
    return {
        suite: {n: partial(TaskVectorEnv, benchmark, each, n_envs) for n, each in enumerate(tasks)}
        for suite, tasks in benchmark.suites.items()
    }


def sim_settings(task: str, source: str) -> dict[str, Any]:
    # The rate is that of the films, whose writer takes only a whole number.
    fps = max(round(steps_per_second(benchmark_of(source).env) or 0), 1)
    return {"fps": fps, "control_mode": "delta", "semantics": "jaxenvs-v1"}
