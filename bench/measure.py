"""One measurement of jaxenvs, in a process of its own so that its peak memory is its own.

speed.py and accelerator.py run this with sets of `measure`'s arguments as JSON, and read JSON back.
"""

import json
import os
import re
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import jax
from mujoco.batch import Batch

import jaxenvs
from jaxenvs.core.stopwatch import Stopwatch
from jaxenvs.wrappers import ImageObservation

LAPS = 5
STEPS_TO_GRASP = 60


class WithoutAutoreset:
    """The same environment, stepped by `step_env` alone."""

    def __init__(self, env: Any) -> None:
        self.step_env, self.reset, self.action_space = env.step_env, env.reset, env.action_space

    def step(self, *args: Any) -> Any:
        obs, state, reward, terminated, info = self.step_env(*args)
        return obs, state, reward, terminated, terminated, info


def grasping(env_id: str, env: Any, params: Any, worlds: int) -> dict[str, Any]:
    """The expert as the policy, and worlds in which it already holds the object."""
    native, _ = jaxenvs.make(env_id, backend="native")
    key = jax.random.key(0)
    run_up = jaxenvs.rollout(
        native, params, lambda _, obs: native.expert(obs), key, worlds, STEPS_TO_GRASP
    )
    return {"policy": lambda _, obs: env.expert(obs), "start": run_up.end}


def share_outside_engine(watch: Stopwatch) -> float:
    step, inside = Batch.step, []

    def timed(*args: Any, **kwargs: Any) -> None:
        started = time.perf_counter()
        step(*args, **kwargs)
        inside.append(time.perf_counter() - started)

    Batch.step = timed
    started = time.perf_counter()
    watch.lap()
    Batch.step = step
    return 1 - sum(inside) / (time.perf_counter() - started)


def peak_mib() -> float:
    """`getrusage` would give at least the size of the process that started this one."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(
    env_id: str,
    worlds: int,
    seconds: float,
    steps_per_round: int = 10,
    grasp: bool = False,
    expert: bool = False,
    pixels: int | None = None,
    autoreset_cost: bool = False,
    cache: str | None = None,
    **options: Any,
) -> dict[str, float]:
    jax.config.update("jax_compilation_cache_dir", cache)
    if cache:
        os.environ["XDG_CACHE_HOME"] = cache  # for kernels
    started = time.perf_counter()
    env, params = jaxenvs.make(env_id, **options)
    if pixels:
        env = ImageObservation(env, pixels)
    build_seconds = time.perf_counter() - started
    setup = grasping(env_id, env, params, worlds) if grasp else {}
    if expert:
        setup["policy"] = lambda _, obs: env.expert(obs)
    watch = Stopwatch(env, params, worlds, seconds / LAPS, steps_per_round=steps_per_round, **setup)
    start_seconds = time.perf_counter() - started  # to the end of the warm-up
    row = {
        "steps_per_second": watch.median(LAPS),
        "build_seconds": build_seconds,
        "compile_seconds": watch.compile_seconds,
        "start_seconds": start_seconds,
        "peak_mib": peak_mib(),
    }
    if memory := jax.devices()[0].memory_stats():
        row["peak_device_mib"] = memory["peak_bytes_in_use"] / 2**20
    if env.backend == "native" and len(env.scenes) == 1:  # A mix's engine calls overlap.
        row["share_outside_engine"] = share_outside_engine(watch)
    if autoreset_cost:
        full, bare = (
            Stopwatch(e, params, worlds, seconds / LAPS) for e in (env, WithoutAutoreset(env))
        )
        row["autoreset_cost"] = statistics.median(
            bare.lap() / full.lap() - 1 for _ in range(2 * LAPS)
        )
    return row


if __name__ == "__main__":
    for request in sys.argv[1:]:
        print(json.dumps(measure(**json.loads(request))), flush=True)
        jax.clear_caches()
