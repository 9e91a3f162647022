"""Frames a second of `env.render` beside `mujoco.Renderer`."""

import itertools
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

import jax
import mujoco
import numpy as np
import typer

import jaxenvs
from bench.processes import connect, peer
from bench.speed.rate import expert_policy
from bench.tables import Row
from bench.timing import LAPS, lap, medians_in_turns, timed

POSES = 64
PEER = "mujoco.Renderer", 1


def draw(program: Any, states: Any) -> int:
    """Draw each world, and give the number of frames."""
    return len(program(states).block_until_ready())


def main(
    task: str = "pick-place-v3",
    camera: str = "corner4",
    size: int = 84,
    worlds: Annotated[list[int] | None, typer.Option(help="Repeatable.")] = None,
    look: Annotated[list[str] | None, typer.Option(help="Repeatable.")] = None,
    jitter: Annotated[float, typer.Option(help="The amount of all visual randomisation.")] = 0.0,
    laps: int = LAPS,
    lap_seconds: float = 1.0,
) -> Iterator[Row]:
    """Both draw one model in the same poses, from joint positions to RGB, in alternate laps.

    Both may use every core. MuJoCo is on OSMesa, with shadows and multisampling off: its fastest.
    """
    env, params = jaxenvs.make(f"MetaWorld/{task}", backend="native")
    params = params.replace(
        colour_jitter=jitter, texture_jitter=jitter, light_jitter=jitter, camera_jitter=jitter
    )
    _, states = jaxenvs.rollout(env, params, expert_policy(env), jax.random.key(0), POSES, 40).end
    rivals, costs = {}, {PEER: ("", "")}
    for shading, count in itertools.product(look or ["plain", "studio"], worlds or [1, 64, 1024]):
        batch = jax.tree.map(lambda x, n=count: x[np.arange(n) % POSES], states)
        view = {"camera": camera, "width": size, "height": size, "look": shading}
        render = jax.jit(jax.vmap(partial(env.render, params=params, **view)))
        program, seconds, _ = timed(lambda f, x: f.lower(x).compile(), render, batch)
        costs[shading, count] = seconds, program.memory_analysis().temp_size_in_bytes / 2**20
        draw(program, batch)
        rivals[shading, count] = partial(lap, partial(draw, program, batch), lap_seconds)

    poses = list(zip(*jax.device_get((states.physics.qpos, states.mocap_pos)), strict=True))
    command = peer("mujoco_renderer.py", sys.executable)
    with (
        tempfile.NamedTemporaryFile(suffix=".mjb") as model,
        connect(command, MUJOCO_GL="osmesa", PYOPENGL_PLATFORM="osmesa") as ask,
    ):
        mujoco.mj_saveModel(env.renderer.models[0], model.name)
        theirs = partial(ask, "frame_rate", path=model.name, size=size, camera=camera, poses=poses)
        theirs(seconds=lap_seconds)  # a warm-up
        rates = medians_in_turns(rivals | {PEER: partial(theirs, seconds=lap_seconds)}, laps)
    headings = "Look", "Worlds", "Frames a second", "Ratio", "Compilation, s", "Scratch, MiB"
    for rival, rate in rates.items():
        yield dict(zip(headings, (*rival, rate, rate / rates[PEER], *costs[rival]), strict=True))
