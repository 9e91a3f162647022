"""Measurements through the public API alone, which release.py takes on either version."""

import statistics
from typing import Any

import jax

import jaxenvs
from bench.speed.rate import RATE, Figures, expert_policy
from bench.timing import timed

KEY = jax.random.key(0)


def first_step(env_id: str, worlds: int = 1024, steps: int = 500) -> Figures:
    """From `make` to the end of a first step. Then the rate of an episode, stepped from Python."""

    def begin() -> Any:
        env, params = jaxenvs.make(env_id)
        keys = jax.random.split(KEY, worlds)
        _, first = jax.jit(jax.vmap(env.reset, (0, None)))(keys, params)
        step = jax.jit(jax.vmap(env.step, (0, 0, 0, None)))
        jax.block_until_ready(step(keys, first, jax.numpy.zeros((worlds, 4)), params))
        return step, keys, first, params

    (step, keys, first, params), seconds, _ = timed(begin)
    actions = jax.block_until_ready(list(jax.random.uniform(KEY, (steps, worlds, 4), minval=-1)))

    def episode(states: Any) -> None:
        for action in actions:
            states = step(keys, states, action, params)[1]
        jax.block_until_ready(states)

    return {"seconds": seconds, RATE: worlds * steps / timed(episode, first)[1]}


def total_reward(env: Any, params: Any, states: Any, actions: jax.Array) -> jax.Array:
    def step(state: Any, action: jax.Array) -> Any:
        return env.step(KEY, state, action, params)[1:3]

    return jax.lax.scan(jax.vmap(step), states, actions)[1].sum()


def gradient(env_id: str, worlds: int = 256, steps: int = 200) -> Figures:
    """The rate at which a return and its gradient are found, along the expert's episodes."""
    env, params = jaxenvs.make(env_id, backend="mjx")
    start = jax.vmap(env.reset, (0, None))(jax.random.split(KEY, worlds), params)
    played = jaxenvs.rollout(env, params, expert_policy(env), KEY, worlds, steps, start=start)
    both = jax.jit(jax.value_and_grad(lambda x: total_reward(env, params, start[1], x)))
    first, *laps = (timed(lambda: jax.block_until_ready(both(played.action)))[1] for _ in range(4))
    lap = statistics.median(laps)
    return {RATE: worlds * steps / lap, "compile_seconds": first - lap}
