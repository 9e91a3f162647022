"""Whether the viewer keeps up with real time."""

import time
from collections.abc import Iterator
from typing import Annotated

import typer

from bench.tables import Row

Ids = Annotated[list[str] | None, typer.Option("--id", help="Repeatable.")]
IDS = ["MetaWorld/pick-place-v3", "MetaWorld/MT10", "FetchRearrangement6-v1"]


def main(seconds: float = 5, ids: Ids = None) -> Iterator[Row]:
    """The expert, with the scene, the plot and a camera's picture. No browser is connected."""
    from jaxenvs.viewer.opening import open_policy
    from jaxenvs.viewer.page import Page
    from jaxenvs.viewer.server import serving

    for env_id in ids or IDS:
        with serving("127.0.0.1", 0) as (server, _):
            session = open_policy(env_id, {"params.max_steps_in_episode": 100_000}, "expert", 0)
            page, world, frames = Page(server, session, env_id), session.world, 0
            session.reset()
            began, cpu = time.monotonic(), time.process_time()
            while time.monotonic() - began < seconds:
                page.tick(always=True)
                frames += 1
            took, cpu, steps = time.monotonic() - began, time.process_time() - cpu, len(world.plot)
            stepping = time.process_time()
            for _ in range(steps):
                session.step_once()
            stepping = time.process_time() - stepping
        simulated, per_step = steps * world.seconds_per_step, 1000 * stepping / steps
        yield {
            "Id": env_id,
            "Of real time": f"{simulated / took:.2f}",
            "Frames a second": f"{frames / took:.0f}",
            "CPU for a step": f"{per_step:.1f} of {1000 * world.seconds_per_step:g} ms",
            "CPU for a frame": f"{1000 * (cpu - stepping) / frames:.1f} ms",
            "Cores in use": f"{cpu / took:.2f}",
        }
