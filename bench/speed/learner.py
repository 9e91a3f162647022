"""PPO's rate beside the release's, with the settings that both give a single task."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import environment, spaces

import jaxenvs
from bench.processes import ROOT, WORKER, connect
from bench.tables import Row
from bench.timing import TURNS, medians_in_turns
from jaxenvs import train
from jaxenvs.train.progress import Monitor

IDS = {"The learner alone": "Idle-v0", "Reach, with its physics": "MetaWorld/reach-v3"}


class Idle(environment.Environment):
    """Has the shapes of a Meta-World task, and costs next to nothing."""

    default_params = environment.EnvParams(max_steps_in_episode=500)

    def observation_space(self, params: Any) -> spaces.Box:
        return spaces.Box(-1.0, 1.0, (39,))

    def action_space(self, params: Any) -> spaces.Box:
        return spaces.Box(-1.0, 1.0, (4,))

    def reset_env(self, key: jax.Array, params: Any) -> Any:
        return jnp.zeros(39), environment.EnvState(jnp.int32(0))

    def step_env(self, key: jax.Array, state: Any, action: jax.Array, params: Any) -> Any:
        state = state.replace(time=state.time + 1)
        return jnp.resize(action, 39), state, action[0], jnp.zeros((), bool), {}

    def is_terminated(self, state: Any, params: Any) -> jax.Array:
        return jnp.zeros((), bool)


def rate(env_id: str, updates: int) -> float:
    """Steps a second in a real run, from the median time between its updates."""
    jaxenvs.register("Idle-v0", Idle)
    times: list[float] = []

    def record(*_: Any) -> None:
        times.append(time.perf_counter())
        if len(times) > updates:
            raise InterruptedError

    timing = mock.patch.object(Monitor, "record", record)
    with tempfile.TemporaryDirectory() as folder, timing, suppress(InterruptedError):
        train.train(env_id, folder, quiet=True, total_steps=10**9)
    return train.PPOConfig().batch_size / float(np.median(np.diff(times)))


def main(updates: int = 40, turns: int = TURNS) -> Iterator[Row]:
    """Each figure is the median of its turns."""
    from bench.speed.release import unpack  # Here, as the release itself could not import it.

    def measure(checkout: Path, env_id: str) -> float:
        with connect(WORKER, PYTHONPATH=f"{checkout}{os.pathsep}{ROOT}") as ask:
            return ask("bench.speed.learner:rate", env_id=env_id, updates=updates)

    with tempfile.TemporaryDirectory() as earlier:
        unpack(Path(earlier))
        for name, env_id in IDS.items():
            rivals = {x: partial(measure, x, env_id) for x in (ROOT, Path(earlier))}
            now, then = medians_in_turns(rivals, turns).values()
            yield {"Steps a second": name, "Now": now, "Version 0.1": then, "Ratio": now / then}
