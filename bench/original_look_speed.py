"""Frames a second of `look="original"` beside the original's `env.render()`, taking turns.

    uv run python bench/original_look_speed.py [--task pick-place-v3] [--size 84] [--worlds 8]

Both use the same OpenGL driver. The original gets a new process for each turn.
"""

import os
import statistics
from typing import Any

import jax
import numpy as np
import psutil
import typer
from processes import TURNS, peer
from render_speed import rate

import jaxenvs
from jaxenvs.metaworld.original_look.pictures import opengl_driver


def main(
    task: str = "pick-place-v3",
    camera: str = "corner4",
    size: int = 84,
    worlds: int = 8,
    seconds: float = 3.0,
) -> None:
    def drawer(env_id: str) -> Any:
        env, params = jaxenvs.make(env_id, backend="native", look="original")
        tasks = np.linspace(0, len(env.task_names) - 1, worlds).astype(int)
        reset = jax.vmap(lambda task: env.reset(jax.random.key(0), params.replace(task_id=task)))
        _, states = jax.jit(reset)(tasks)
        draw = jax.jit(jax.vmap(lambda state: env.render(state, params, camera, size, size)))
        draw(states).block_until_ready()
        return lambda: len(draw(states).block_until_ready())

    ours = {name: drawer(f"MetaWorld/{name}") for name in (task, "MT50")}
    os.environ["MUJOCO_GL"] = opengl_driver()
    rates: dict[str, list[float]] = {name: [] for name in (*ours, "the original")}
    for _ in range(TURNS):
        for name, draw in ours.items():
            rates[name].append(rate(draw, seconds))
        row = peer("original_metaworld.py", "render", task, seconds, camera, size)
        rates["the original"].append(row["frames_per_second"])

    (painter,) = psutil.Process().children()
    print(f"{camera}, {size} x {size}, {worlds} worlds, MUJOCO_GL={opengl_driver()}")
    for name, frames in rates.items():
        ratio = statistics.median(frames) / statistics.median(rates["the original"])
        print(f"{name:20}{statistics.median(frames):8.1f} frames/s{ratio:8.2f} times the original")
    print(f"The process that draws holds {painter.memory_info().rss / 2**20:.0f} MiB.")


if __name__ == "__main__":
    typer.run(main)
