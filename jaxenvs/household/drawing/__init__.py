"""Pictures of a room, from the ray caster."""

from functools import partial
from typing import Any

import jax

from jaxenvs.household.drawing import boxes
from jaxenvs.household.drawing.cameras import SWAP, camera_rig, rig_snapshot
from jaxenvs.household.drawing.casting import SEGMENTS, cast
from jaxenvs.household.rules.room_state import RoomState
from jaxenvs.render import View

__all__ = ["LOOKS", "SEGMENTS", "camera_rig", "paint", "rig_snapshot", "solids"]
LOOKS = ("boxes", "natural")


@jax.jit
def solids(world: RoomState) -> Any:
    return boxes.solids(world, jax.numpy.array([0, -9.0, 0]))


@partial(jax.jit, static_argnums=(0, 1, 2), static_argnames="look")
def paint(
    pictures: tuple[str, ...],
    width: int,
    height: int,
    world: RoomState,
    view: View,
    look: str = "boxes",
) -> Any:
    """One world's pictures of these kinds, from a global view."""
    return cast(pictures, width, height, boxes.solids(world, view.pos[SWAP]), view)
