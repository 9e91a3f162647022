"""Whole steps a second of one environment, ours or a peer's, in a process of its own.

release.py runs `measure` on an earlier jaxenvs, so it may use only what both versions have.
"""

import os
from collections.abc import Callable
from typing import Any

import jax

import jaxenvs
from bench.processes import WORKER, call, peer
from bench.timing import LAPS, peak_mib
from jaxenvs.core.stopwatch import Stopwatch
from jaxenvs.wrappers import ImageObservation

MEASURE, RATE = "bench.speed.rate:measure", "steps_per_second"
PICK_PLACE, MT50 = "MetaWorld/pick-place-v3", "MetaWorld/MT50"
BACKENDS = ("native", "mjx")
THREADS = len(os.sched_getaffinity(0))
STEPS_TO_GRASP = 60
Figures = dict[str, float]


def ours(env_id: str, backend: str, worlds: int, seconds: float, **options: Any) -> Figures:
    options |= {"backend": backend, "worlds": worlds, "seconds": seconds}
    return call(WORKER, MEASURE, env_id=env_id, **options)


def envpool(env_id: str, worlds: int, seconds: float) -> Figures:
    options = {"worlds": worlds, "threads": THREADS, "seconds": seconds}
    return call(peer("envpool_speed.py"), "speed", env_id=env_id, **options)


def original(task: str, seconds: float, *interpreter: str | None) -> Figures:
    return call(peer("original_metaworld.py", *interpreter), "speed", task=task, seconds=seconds)


def expert_policy(env: Any) -> Callable[[jax.Array, Any], jax.Array]:
    """For `rollout`, in an environment of one task, whose expert needs no state."""
    return lambda _, obs: env.expert(obs)


def measure(
    env_id: str,
    worlds: int,
    seconds: float,
    steps_per_round: int = 10,
    expert: bool = False,
    grasp: bool = False,
    pixels: int | None = None,
    cache: str | None = None,
    **options: Any,
) -> Figures:
    """Actions are random, unless the `expert` acts. With `grasp`, it starts from a grasp."""
    jax.clear_caches()
    jax.config.update("jax_compilation_cache_dir", cache)
    if cache:
        os.environ["XDG_CACHE_HOME"] = cache  # for kernels
    env, params = jaxenvs.make(env_id, **options)
    if pixels:
        env = ImageObservation(env, pixels)
    setup = {"policy": expert_policy(env)} if expert or grasp else {}
    if grasp:
        native, key = jaxenvs.make(env_id, backend="native")[0], jax.random.key(0)
        run_up = jaxenvs.rollout(native, params, expert_policy(native), key, worlds, STEPS_TO_GRASP)
        setup["start"] = run_up.end
    watch = Stopwatch(env, params, worlds, seconds / LAPS, steps_per_round=steps_per_round, **setup)
    figures = {RATE: watch.median(LAPS), "compile_seconds": watch.compile_seconds}
    if memory := jax.devices()[0].memory_stats():
        figures["peak_device_mib"] = memory["peak_bytes_in_use"] / 2**20
    return figures | {"peak_mib": peak_mib()}
