"""The household world's speed, its expert's success, and what PPO learns of the benchmark.

python bench/household.py speed
python bench/household.py expert
python bench/household.py learn --runs runs
"""

import time
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import jax
import numpy as np
import typer
from measure import peak_mib

import jaxenvs
from envs_thor_bridge import PRESETS
from jaxenvs import train
from jaxenvs.core.stopwatch import Stopwatch
from jaxenvs.thor.config.presets import BENCHMARK

app = typer.Typer(no_args_is_help=True)
Presets = Annotated[list[str] | None, typer.Option("--preset", help="Repeatable.")]


@app.command()
def speed(presets: Presets = None, worlds: int = 1024, seconds: float = 5) -> None:
    """Random actions, with resets and observations, and with nothing compiled beforehand."""
    jax.config.update("jax_enable_compilation_cache", False)
    print("| Preset | Steps a second | Making rooms | Compiling | Peak memory so far |")
    print("|---|---|---|---|---|")
    for preset in presets or ["PickupPotato", "CleanUpBathroom", "MultiTaskFull"]:
        started = time.perf_counter()
        env, params = jaxenvs.make(f"Household/{preset}-v0")
        jax.eval_shape(env.reset, jax.random.key(0), params)
        rooms = time.perf_counter() - started
        watch = Stopwatch(env, params, worlds, seconds / 5)
        print(
            f"| {preset} | {watch.median(5):,.0f} | {rooms:.0f} s"
            f" | {watch.compile_seconds:.0f} s | {peak_mib():,.0f} MiB |",
            flush=True,
        )


def play(env: Any, params: Any, key: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Whether the expert finishes an episode, and in how many steps."""
    last = jax.lax.while_loop(
        lambda state: ~(env.is_terminated(state, params) | env.is_truncated(state, params)),
        lambda state: env.step_env(key, state, env.expert(None, state), params)[1],
        env.reset(key, params)[1],
    )
    return env.is_terminated(last, params), last.time


@app.command()
def expert(presets: Presets = None, episodes: int = 64, rooms: int = 32) -> None:
    """The expert's successes within the time limit, in test rooms."""
    keys = jax.random.split(jax.random.key(0), episodes)
    for preset in presets or PRESETS:
        env, params = jaxenvs.make(f"Household/{preset}-v0", split="test", num_rooms=rooms)
        solved, steps = jax.lax.map(partial(play, env, params), keys)
        print(
            f"{preset}: {solved.sum()} of {episodes}, median {np.median(steps):.0f} steps",
            flush=True,
        )


@app.command()
def learn(runs: Annotated[Path, typer.Option()], presets: Presets = None, steps: int = 0) -> None:
    """A PPO run for each benchmark task, scored on sampled actions in test rooms."""
    for preset in presets or BENCHMARK:
        env_id, budget = f"Household/{preset}-v0", {"total_steps": steps} if steps else {}
        train.train(env_id, runs / preset, **budget)
        policy = train.load_policy(runs / preset, deterministic=False)
        env, params = jaxenvs.make(env_id, split="test")
        print(preset, train.evaluate(env, params, policy, jax.random.key(0)), flush=True)


if __name__ == "__main__":
    app()
