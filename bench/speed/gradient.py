"""What a gradient costs."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import numpy as np
import typer

import jaxenvs
from bench.fidelity.gradients import play, start
from bench.speed.rate import PICK_PLACE
from bench.speed.release_figures import total_reward
from bench.tables import Row
from bench.timing import TURNS, in_turns, timed


def main(
    env_id: str = typer.Argument(PICK_PLACE), worlds: int = 256, steps: int = 500, laps: int = TURNS
) -> Iterator[Row]:
    """The time and the memory of a return's gradient, beside those of the return."""
    env, params = jaxenvs.make(env_id, backend="mjx")
    tasks = np.arange(worlds) % len(env.task_names)
    first, native = start(env, tasks)[1], jaxenvs.make(env_id, backend="native")[0]
    actions = {"random": np.random.default_rng(0).uniform(-1, 1, (steps, worlds, 4)).astype("f")}
    actions["expert"] = play(native, tasks, np.full(worlds, 0.9, np.float32), steps)[1]
    value = partial(total_reward, env, params, first)
    functions = {"value": value, "gradient": jax.value_and_grad(value)}
    programs = {x: jax.jit(f).lower(actions["random"]).compile() for x, f in functions.items()}

    def run(program: str, policy: str) -> Any:
        return jax.block_until_ready(programs[program](actions[policy]))

    kept = programs["gradient"].memory_analysis().temp_size_in_bytes
    for name in actions:
        turns = in_turns({x: partial(timed, run, x, name) for x in programs}, laps)
        forward, both = (np.median([x[1] for x in found]) for found in turns.values())
        (_, gradient), _, _ = turns["gradient"][-1]
        yield {
            "Actions": name,
            "Steps a second": steps * worlds / both,
            "Time, in forward steps": both / forward,
            "Worlds with a finite gradient": int(np.isfinite(gradient).all((0, 2)).sum()),
            "Bytes kept a step": kept // (steps * worlds),
            "Bytes of a state": sum(x.nbytes for x in jax.tree.leaves(first)) // worlds,
        }
