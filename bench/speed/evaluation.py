"""Steps a second of `evaluate(host=True)` with pictures, beside the same loop on the original."""

import os
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import numpy as np

import jaxenvs
from bench.processes import connect, peer
from bench.tables import Row
from bench.timing import TURNS, medians_in_turns, timed
from jaxenvs.metaworld.original_look.pictures import opengl_driver

CHUNKS = 1, 8
_PICTURES_A_TASK = 4  # where OpenGL draws, since a whole episode of each task would take an hour


def main(
    benchmark: str = "MT50", camera: str = "corner4", size: int = 224, turns: int = TURNS
) -> Iterator[Row]:
    """Each side plays every task with random actions, and the policy's own time is taken off.

    Ours are timed over a whole call, resets included. The original is spared its construction and
    its resets. Compilation is what the first call takes more than the second.
    """

    def ours(look: str, chunk: int) -> Any:
        env, params = jaxenvs.make(
            f"MetaWorld/{benchmark}", cameras=camera, image_size=size, look=look
        )
        if look == "original":
            params = params.replace(max_steps_in_episode=_PICTURES_A_TASK * chunk)
        worlds, rng = len(env.task_names), np.random.default_rng(0)
        steps, thinking = worlds * params.max_steps_in_episode, []

        def policy(obs: Any, instructions: list[str]) -> np.ndarray:
            started = time.perf_counter()
            actions = rng.uniform(-1, 1, (len(instructions), chunk, 4))
            thinking.append(time.perf_counter() - started)
            return actions

        def rate() -> float:
            thinking.clear()
            play = partial(jaxenvs.evaluate, host=True, progress=False)
            seconds = timed(play, env, params, policy, jax.random.key(0), worlds)[1]
            return steps / (seconds - sum(thinking))

        compilation[look, chunk] = steps / rate() - steps / rate()
        return rate

    compilation: dict[tuple[str, int], float] = {}
    os.environ["MUJOCO_GL"] = opengl_driver()
    looks = [("plain", x) for x in CHUNKS] + [("studio", 1), ("original", 1)]
    rivals = {(look, chunk): ours(look, chunk) for look, chunk in looks}
    tasks = jaxenvs.make(f"MetaWorld/{benchmark}")[0].task_names
    with connect(peer("original_metaworld.py")) as ask:
        view = {"tasks": tasks, "camera": camera, "size": size, "pictures": _PICTURES_A_TASK}
        rivals |= {(None, x): partial(ask, "evaluation_rate", chunk=x, **view) for x in CHUNKS}
        rates = medians_in_turns(rivals, turns)
    for (look, chunk), rate in rates.items():
        yield {
            "Loop": f"The original, on {opengl_driver()}" if look is None else f"Ours, look {look}",
            "Steps to a picture": chunk,
            "Steps a second": rate,
            "Ratio": rate / rates[None, chunk],
            "Compilation, s": compilation.get((look, chunk), ""),
        }
