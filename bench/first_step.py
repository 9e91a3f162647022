"""Seconds from `make` to the end of a first step of 1,024 worlds, as JSON: first_step.py ID."""

import json
import sys
import time

import jax

import jaxenvs

WORLDS = 1024


def first_step(env_id: str) -> float:
    started = time.perf_counter()
    env, params = jaxenvs.make(env_id)
    keys = jax.random.split(jax.random.key(0), WORLDS)
    _, states = jax.jit(jax.vmap(env.reset, (0, None)))(keys, params)
    actions = jax.vmap(env.action_space(params).sample)(keys)
    step = jax.jit(jax.vmap(env.step, (0, 0, 0, None)))
    jax.block_until_ready(step(keys, states, actions, params))
    return time.perf_counter() - started


if __name__ == "__main__":
    print(json.dumps({"seconds": first_step(sys.argv[1])}))
