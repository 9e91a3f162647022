"""Measurements that need only the public API, so that they run on an earlier release too.

    python bench/beside_release.py first-step|gradient ID

speed.py runs this with each version on the path, and reads JSON back.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import jax

import jaxenvs

KEY = jax.random.key(0)


def seconds_of(function: Callable[[], Any]) -> float:
    started = time.perf_counter()
    jax.block_until_ready(function())
    return time.perf_counter() - started


def first_step(env_id: str, worlds: int = 1024, steps: int = 500) -> dict[str, float]:
    """From `make` to the end of a first step. Then the rate of an episode, stepped from Python."""
    started = time.perf_counter()
    env, params = jaxenvs.make(env_id)
    keys = jax.random.split(KEY, worlds)
    _, first = jax.jit(jax.vmap(env.reset, (0, None)))(keys, params)
    step = jax.jit(jax.vmap(env.step, (0, 0, 0, None)))
    jax.block_until_ready(step(keys, first, jax.numpy.zeros((worlds, 4)), params))
    seconds = time.perf_counter() - started
    actions = jax.block_until_ready(list(jax.random.uniform(KEY, (steps, worlds, 4), minval=-1)))

    def episode() -> Any:
        states = first
        for action in actions:
            states = step(keys, states, action, params)[1]
        return states

    return {"seconds": seconds, "steps_per_second": worlds * steps / seconds_of(episode)}


def gradient(env_id: str, worlds: int = 256, steps: int = 200) -> dict[str, float]:
    """The rate at which a return and its gradient are found, along the expert's episodes."""
    env, params = jaxenvs.make(env_id, backend="mjx")
    start = jax.vmap(env.reset, (0, None))(jax.random.split(KEY, worlds), params)
    played = jaxenvs.rollout(
        env, params, lambda _, obs: env.expert(obs), KEY, worlds, steps, start=start
    )

    @jax.jit
    @jax.value_and_grad
    def total_reward(actions: jax.Array) -> jax.Array:
        def step(state: Any, action: jax.Array) -> Any:
            return env.step(KEY, state, action, params)[1:3]

        return jax.lax.scan(jax.vmap(step), start[1], actions)[1].sum()

    first, *laps = (seconds_of(lambda: total_reward(played.action)) for _ in range(4))
    lap = statistics.median(laps)
    return {"steps_per_second": worlds * steps / lap, "compile_seconds": first - lap}


if __name__ == "__main__":
    measure = {"first-step": first_step, "gradient": gradient}[sys.argv[1]]
    print(json.dumps(measure(sys.argv[2])))
