"""Frames a second of `look="original"` beside the original's `env.render()`."""

import os
from collections.abc import Callable, Iterator
from functools import partial

import jax
import numpy as np
import psutil

import jaxenvs
from bench.processes import call, peer
from bench.speed.render import draw
from bench.tables import Row
from bench.timing import TURNS, lap, medians_in_turns
from jaxenvs.metaworld.original_look.pictures import opengl_driver


def main(
    seconds: float = 3.0,
    task: str = "pick-place-v3",
    camera: str = "corner4",
    size: int = 84,
    worlds: int = 8,
) -> Iterator[Row]:
    """Both take turns, on the same OpenGL driver. The original gets a new process for each."""

    def laps_of(env_id: str) -> Callable[[], float]:
        env, params = jaxenvs.make(env_id, backend="native", look="original")
        tasks = np.linspace(0, len(env.task_names) - 1, worlds).astype(int)
        reset = jax.vmap(lambda task: env.reset(jax.random.key(0), params.replace(task_id=task)))
        _, states = jax.jit(reset)(tasks)
        render = jax.jit(jax.vmap(lambda state: env.render(state, params, camera, size, size)))
        draw(render, states)
        return partial(lap, partial(draw, render, states), seconds)

    rivals = {f"{name}, {worlds} worlds": laps_of(f"MetaWorld/{name}") for name in (task, "MT50")}
    os.environ["MUJOCO_GL"], original = opengl_driver(), f"The original, {task}"
    view = {"task": task, "camera": camera, "size": size, "seconds": seconds}
    rivals[original] = partial(call, peer("original_metaworld.py"), "frame_rate", **view)
    rates = medians_in_turns(rivals, TURNS)
    (painter,) = psutil.Process().children()
    print(f"The process that draws holds {painter.memory_info().rss / 2**20:.0f} MiB.")
    for name, rate in rates.items():
        yield {
            f"On {opengl_driver()}": name,
            "Frames a second": rate,
            "Ratio": rate / rates[original],
        }
