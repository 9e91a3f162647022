"""Casting rays at a room, whose shapes differ from world to world."""

from collections.abc import Collection
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxenvs.core.transforms.batching import per_world
from jaxenvs.household.rules import kinds
from jaxenvs.render import Look, Snapshot, View
from jaxenvs.render.raycast import batch
from jaxenvs.render.raycast.scenery import BACKGROUND, Lens, Link, Solid, tabulate
from jaxenvs.render.raycast.textures import SMOOTH
from jaxenvs.render.raycast.tiles import Canvas
from jaxenvs.render.view import view_pose

SEGMENTS = (BACKGROUND, *kinds.KINDS[1:], "Wall", "Agent")
WALL_HEIGHT = 2.6
OVERHEAD = 1.45  # A view from above leaves out what hangs higher than this.


def cast(pictures: Collection[str], width: int, height: int, solids: Solid, view: View) -> Any:
    """One world's pictures of these kinds, from a global view."""

    def draw(solids: Solid, lens: Lens) -> Any:
        count, each = solids.kind.shape
        links = tabulate([[Link()]], Link())
        finishes = tabulate([[SMOOTH] * each], SMOOTH)
        canvas = Canvas(width, height)
        job = batch.Job(links, 0, solids, finishes, 0, frozenset(pictures), canvas, Look())
        # Each world is a scene of its own, in which nothing moves.
        nothing = jnp.zeros((count, 0, 3))
        snapshot = Snapshot(jnp.zeros((count, 0)), nothing, nothing, jnp.arange(count))
        return batch.draw_batch(job, batch.Exposure(snapshot, lens, None))

    root, half_height = np.zeros(1, np.int32), jnp.tan(jnp.radians(view.fovy) / 2)[None]
    lens = Lens(root, view_pose(view)[..., None], root, half_height)
    return per_world(draw)(solids, lens)
