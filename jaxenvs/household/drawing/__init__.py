"""Pictures of a room, from the ray caster."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from jaxenvs.household.drawing import boxes, lighting, natural
from jaxenvs.household.drawing.cameras import SWAP, camera_rig, rig_snapshot
from jaxenvs.household.drawing.casting import SEGMENTS, cast
from jaxenvs.household.drawing.parts import GLOWING
from jaxenvs.household.drawing.placing import places
from jaxenvs.household.rules.room_state import RoomState
from jaxenvs.render import View
from jaxenvs.render.raycast.scenery import Solid

__all__ = ["LOOKS", "SEGMENTS", "camera_rig", "paint", "rig_snapshot", "solids"]
LOOKS = ("boxes", "natural")
_UNDERGROUND = (0.0, 0.0, -1.0)


@jax.jit
def solids(world: RoomState) -> Solid:
    """The natural look's shapes, with none left out for a camera's sake."""
    shapes = natural.solids(world, places(world), jnp.array(_UNDERGROUND))
    return shapes._replace(colour=shapes.colour & ~GLOWING)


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
    if look == "boxes":
        return cast(pictures, width, height, boxes.solids(world, view.pos[SWAP]), view)
    placed, drawn = places(world), {}
    shapes = natural.solids(world, placed, view.pos)
    if "rgb" in pictures:
        drawn["rgb"] = lighting.picture(world, placed, shapes, view, width, height)
    # A mean of depths or of ids would be false, so those have one ray to a pixel.
    if rest := set(pictures) - {"rgb"}:
        drawn |= cast(rest, width, height, shapes, view)
    return drawn
