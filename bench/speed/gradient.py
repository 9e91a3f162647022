"""What a gradient costs."""

from functools import partial
from typing import Any

import jax
import numpy as np
import typer

import jaxenvs
from bench.fidelity.gradients import play, start
from bench.speed.rate import PICK_PLACE
from bench.speed.release_figures import total_reward
from bench.timing import TURNS, in_turns, peak_mib, timed


def main(
    env_id: str = typer.Argument(PICK_PLACE), worlds: int = 256, steps: int = 500, laps: int = TURNS
) -> None:
    """The time and the memory of a return's gradient, beside those of the return."""
    env, params = jaxenvs.make(env_id, backend="mjx")
    tasks = np.arange(worlds) % len(env.task_names)
    first, native = start(env, tasks)[1], jaxenvs.make(env_id, backend="native")[0]
    actions = {"random": np.random.default_rng(0).uniform(-1, 1, (steps, worlds, 4)).astype("f")}
    actions["expert"] = play(native, tasks, np.full(worlds, 0.9, np.float32), steps)[1]
    value, programs = partial(total_reward, env, params, first), {}
    for name, function in ("value", value), ("gradient", jax.value_and_grad(value)):
        programs[name], _, cpu = timed(
            lambda f: jax.jit(f).lower(actions["random"]).compile(), function
        )
        print(f"The {name} compiled in {cpu:.0f} s of CPU time.", flush=True)

    def run(program: str, policy: str) -> Any:
        return jax.block_until_ready(programs[program](actions[policy]))

    for name in actions:
        turns = in_turns({x: partial(timed, run, x, name) for x in programs}, laps)
        forward, both = (np.median([x[1:] for x in found], 0) for found in turns.values())
        (wall, cpu), rate = both / forward, steps * worlds / forward[0]
        (_, gradient), _, _ = turns["gradient"][-1]
        lengths = np.linalg.norm(np.asarray(gradient, float), axis=(0, 2))
        print(
            f"{name}: {rate:,.0f} steps a second. With the gradient, {wall:.1f} times the time"
            f" and {cpu:.1f} times the CPU time. Finite in {np.isfinite(lengths).sum()} worlds;"
            f" length: median {np.nanmedian(lengths):.1e}, at most {np.nanmax(lengths):.1e}"
        )
    kept = programs["gradient"].memory_analysis().temp_size_in_bytes
    state_bytes = sum(x.nbytes for x in jax.tree.leaves(first)) / worlds
    print(
        f"The gradient keeps {kept / 2**20:.0f} MiB: {kept / steps / worlds:.0f} bytes a step,"
        f" where a state is {state_bytes:.0f}. The process peaked at {peak_mib() / 1024:.2f} GiB."
    )
