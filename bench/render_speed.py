"""Frames a second of `env.render` beside `mujoco.Renderer` on OSMesa, in alternating laps.

    uv run python bench/render_speed.py [--task pick-place-v3] [--look studio] [--out FILE]

Both draw the same model in the same poses, from joint positions to RGB in memory, and may use every
core. MuJoCo's side has shadows and multisampling off, which is its fastest.
"""

import itertools
import json
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

POSES = 64
_peer: dict[str, Any] = {}


def rate(draw: Callable[[], int], seconds: float) -> float:
    frames, started = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < seconds:
        frames += draw()
    return frames / elapsed


def open_peer(model: Any, poses: list[Any], camera: str, size: int) -> None:
    import mujoco

    model.vis.quality.offsamples = model.vis.quality.shadowsize = 0
    model.vis.global_.offwidth = model.vis.global_.offheight = size
    data, renderer = mujoco.MjData(model), mujoco.Renderer(model, size, size)

    def draw() -> int:
        for data.qpos, data.mocap_pos in poses:
            mujoco.mj_kinematics(model, data)
            mujoco.mj_camlight(model, data)
            renderer.update_scene(data, camera)
            renderer.render()
        return len(poses)

    draw()
    _peer["draw"] = draw


def peer_rate(seconds: float) -> float:
    return rate(_peer["draw"], seconds)


def main(
    task: str = "pick-place-v3",
    camera: str = "corner4",
    size: int = 84,
    worlds: Annotated[list[int] | None, typer.Option(help="Repeatable.")] = None,
    look: Annotated[list[str] | None, typer.Option(help="Repeatable.")] = None,
    jitter: Annotated[float, typer.Option(help="The amount of all visual randomisation.")] = 0.0,
    laps: int = 5,
    lap_seconds: float = 1.0,
    out: Path | None = None,
) -> None:
    # Imported here, since the peer's process imports this file and must not load XLA's LLVM.
    import jax
    import numpy as np

    import jaxenvs

    env, params = jaxenvs.make(f"MetaWorld/{task}", backend="native")
    params = params.replace(
        colour_jitter=jitter, texture_jitter=jitter, light_jitter=jitter, camera_jitter=jitter
    )
    key = jax.random.key(0)
    _, states = jaxenvs.rollout(env, params, lambda _, obs: env.expert(obs), key, POSES, 40).end
    poses = list(zip(*jax.device_get((states.physics.qpos, states.mocap_pos)), strict=True))

    def ours(program: Any, batch: Any) -> int:
        return len(program(batch).block_until_ready())

    rows, timers = [], []
    for shading, count in itertools.product(look or ["plain", "studio"], worlds or [1, 64, 1024]):
        batch = jax.tree.map(lambda x, n=count: x[np.arange(n) % POSES], states)
        started = time.perf_counter()
        view = {"camera": camera, "width": size, "height": size, "look": shading}
        draw = jax.jit(jax.vmap(partial(env.render, params=params, **view)))
        program = draw.lower(batch).compile()
        row = {"renderer": "jaxenvs", "look": shading, "worlds": count}
        row["compile_seconds"] = time.perf_counter() - started
        row["scratch_mib"] = program.memory_analysis().temp_size_in_bytes / 2**20
        ours(program, batch)
        rows.append(row)
        timers.append(partial(rate, partial(ours, program, batch), lap_seconds))

    os.environ |= {"MUJOCO_GL": "osmesa", "PYOPENGL_PLATFORM": "osmesa"}
    scene = (env.renderer.models[0], poses, camera, size)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), open_peer, scene) as peer:
        rows.append({"renderer": "mujoco.Renderer", "worlds": 1})
        timers.append(lambda: peer.submit(peer_rate, lap_seconds).result())
        rounds = [[timer() for timer in timers] for _ in range(laps)]

    rates = [statistics.median(column) for column in zip(*rounds, strict=True)]
    device = jax.devices()[0].device_kind
    print(f"{task}, {camera}, {size} x {size}; JAX {jax.__version__} on {device}")
    print(f"{'':16}{'worlds':>8}{'frames/s':>10}{'ratio':>8}{'compile s':>11}{'scratch MiB':>13}")
    for row, frames in zip(rows, rates, strict=True):
        row |= {"frames_per_second": frames, "ratio": frames / rates[-1]}
        name = f"{row['renderer']} {row.get('look', '')}"
        line = f"{name:16}{row['worlds']:8,}{frames:10,.0f}{row['ratio']:8.1f}"
        if "compile_seconds" in row:
            line += f"{row['compile_seconds']:11.1f}{row['scratch_mib']:13.1f}"
        print(line)
    if out:
        settings = {
            "task": task,
            "camera": camera,
            "size": size,
            "jitter": jitter,
            "device": device,
        }
        out.write_text(json.dumps({"format_version": 1, **settings, "rows": rows}, indent=2) + "\n")


if __name__ == "__main__":
    typer.run(main)
