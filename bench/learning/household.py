"""The household expert's success, and what PPO learns of the benchmark."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jaxenvs
from bench.learning.runs import budget, finished_run
from bench.processes import ROOT
from bench.speed.household import Presets
from bench.tables import Row
from envs_thor_bridge import PRESETS
from jaxenvs import train
from jaxenvs.thor.config.presets import BENCHMARK

RUNS = ROOT / "bench" / "results" / "household"


def play(env: Any, params: Any, key: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Whether the expert finishes an episode, and in how many steps."""
    last = jax.lax.while_loop(
        lambda state: ~(env.is_terminated(state, params) | env.is_truncated(state, params)),
        lambda state: env.step_env(key, state, env.expert(None, state), params)[1],
        env.reset(key, params)[1],
    )
    return env.is_terminated(last, params), last.time


def expert(presets: Presets = None, episodes: int = 64, rooms: int = 32) -> Iterator[Row]:
    """The expert's successes within the time limit, in test rooms."""
    keys = jax.random.split(jax.random.key(0), episodes)
    for preset in presets or PRESETS:
        env, params = jaxenvs.make(f"Household/{preset}-v0", split="test", num_rooms=rooms)
        solved, steps = jax.lax.map(partial(play, env, params), keys)
        yield {
            "Preset": preset,
            "Solved": f"{solved.sum()} of {episodes}",
            "Median steps": f"{np.median(steps):.0f}",
        }


def learn(runs: Path = RUNS, presets: Presets = None, steps: int = 0) -> Iterator[Row]:
    """A PPO run for each benchmark task, scored on sampled actions in test rooms."""
    for preset in presets or BENCHMARK:
        env_id, total = f"Household/{preset}-v0", {"total_steps": steps} if steps else {}
        metrics = finished_run(env_id, runs / preset, **total)
        policy = train.load_policy(runs / preset, deterministic=False)
        env, params = jaxenvs.make(env_id, split="test")
        result = jaxenvs.evaluate(env, params, policy, jax.random.key(0))
        yield {
            "Task": preset,
            **budget(metrics, params.max_steps_in_episode),
            "Minutes": f"{metrics['seconds'] / 60:.0f}",
            "PPO's success, %": f"{100 * result.success_rate:.1f}",
            "Its return": f"{result.mean_return:.1f}",
        }
