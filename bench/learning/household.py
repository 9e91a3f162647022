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
from jaxenvs.train.checkpoint import seed_folder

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


def learn(runs: Path = RUNS, presets: Presets = None, seeds: int = 1) -> Iterator[Row]:
    """PPO with no option on each benchmark task, scored in test rooms. A cell has every seed."""
    figures: list[list[Any]] = []
    for preset in presets or BENCHMARK:
        env_id = f"Household/{preset}-v0"
        env, params = jaxenvs.make(env_id, split="test")
        figures.append([])
        for seed in range(seeds):
            metrics = finished_run(env_id, folder := seed_folder(runs / preset, seed), seed=seed)
            likeliest = train.load_policy(folder)
            drawn, greedy = (
                100 * jaxenvs.evaluate(env, params, policy, jax.random.key(0)).success_rate
                for policy in (likeliest.sampling, likeliest)
            )
            figures[-1].append((metrics["seconds"] / 60, drawn, greedy))
        yield {"Task": preset, **budget(metrics, params.max_steps_in_episode), **cells(figures[-1])}
    blank = dict.fromkeys(budget(metrics, params.max_steps_in_episode), "")
    yield {"Task": "Mean", **blank, **cells(np.mean(figures, 0))}


def cells(seeds: Any) -> dict[str, str]:
    names = "Minutes", "Success with drawn actions, %", "With the likeliest, %"
    columns = zip(names, np.transpose(seeds), strict=True)
    return {name: ", ".join(f"{x:.1f}" for x in column) for name, column in columns}
