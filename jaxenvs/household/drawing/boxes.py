"""The look "boxes". Stored runs and datasets depend on its every pixel, so it must not change."""

import colorsys
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.household.arrays import take
from jaxenvs.household.drawing.cameras import SWAP
from jaxenvs.household.drawing.casting import OVERHEAD, SEGMENTS, WALL_HEIGHT
from jaxenvs.household.rooms.catalogue import CATALOGUE
from jaxenvs.household.rules import kinds
from jaxenvs.household.rules.body import RADIUS
from jaxenvs.household.rules.room_state import (
    BROKEN,
    COOKED,
    DIRTY,
    FILLED,
    ON,
    OPEN,
    PICKUPABLE,
    SHUT_IN,
    WHOLE,
    RoomState,
)
from jaxenvs.render.raycast.colours import SHIFTS
from jaxenvs.render.raycast.rays import ABSENT, BOX, CAPSULE, CYLINDER
from jaxenvs.render.raycast.scenery import Solid

_THIN = 0.03
_BALLS = kinds.among("Apple BasketBall Egg Lettuce Potato Tomato")
_ROUND = kinds.among(
    "Bottle Bowl Candle CD Cup DeskLamp FloorLamp HousePlant Kettle Mug Pan PaperTowelRoll Plate"
    " Plunger Pot SaltShaker PepperShaker ScrubBrush SoapBottle Stool StoveBurner ToiletPaper Vase"
    " WineBottle"
)
# These are drawn as a base and a back, so that what rests in them shows.
_HOLLOW = (kinds.REST < 1) | kinds.among("ShelvingUnit")
_BASE = np.where(kinds.among("ShelvingUnit"), 0.02, kinds.REST).astype(np.float32)
_SINKS = kinds.among("Sink SinkBasin")
_COLOURS = {
    "Floor": (196, 178, 150),
    "CounterTop": (232, 228, 220),
    "Cabinet": (150, 112, 78),
    "Drawer": (172, 132, 92),
    "Fridge": (214, 222, 228),
    "Window": (168, 208, 236),
    "StoveBurner": (45, 45, 50),
    "Apple": (200, 40, 40),
    "Tomato": (240, 70, 30),
    "Potato": (184, 140, 70),
    "Lettuce": (110, 190, 80),
    "HousePlant": (60, 130, 70),
    "Egg": (250, 240, 220),
    **dict.fromkeys(("Toilet", "Bathtub", "Sink"), (240, 242, 245)),
    **dict.fromkeys(("BathtubBasin", "SinkBasin"), (160, 180, 192)),
}
# What each state blends an object's colour with.
_TINTS = {
    ON: (255, 235, 90),
    COOKED: (70, 35, 10),
    DIRTY: (90, 80, 40),
    FILLED: (60, 120, 255),
    BROKEN: (20, 20, 20),
}


def _colour(number: int, name: str) -> Sequence[float]:
    is_loose = name in CATALOGUE and "pickupable" in CATALOGUE[name].traits
    shade = colorsys.hsv_to_rgb(number * 0.618 % 1, *((0.75, 0.9) if is_loose else (0.3, 0.65)))
    return _COLOURS.get(name, [255 * channel for channel in shade])


_PALETTE = np.array([_colour(*each) for each in enumerate(kinds.KINDS)], np.int32).T


def solids(world: RoomState, camera: jax.Array) -> Solid:
    parts = [*_objects(world, camera[1] > WALL_HEIGHT), _walls(world), _agent(world, camera)]
    shape, centre, half, colour, segment = (
        jnp.concatenate(x, -1) for x in zip(*parts, strict=True)
    )
    offset = jnp.broadcast_to(jnp.eye(4)[..., None], (4, 4, len(shape))).at[:3, 3].set(centre[SWAP])
    packed = (colour << SHIFTS[:, None]).sum(0)
    return Solid(shape, half[SWAP], jnp.zeros_like(shape), offset, packed, segment)


def _objects(world: RoomState, is_from_above: Any) -> list[tuple[Any, ...]]:
    (x, y, z), (half_x, half_y, half_z) = centre, half = world.box()
    is_floor = world.kind == kinds.FLOOR
    # A counter's box has no hole for its sink, so what lies in the sink is drawn on top.
    sink = world.parents[0]
    y = jnp.where(world.is_a(_SINKS, sink), take(y + half_y, sink) + half_y, y)
    y = jnp.where(is_floor, -half_y, y)
    is_loose = world.has(PICKUPABLE)
    is_shown = world.has(WHOLE) & ~world.has(SHUT_IN)
    is_shown &= ~(is_from_above & (y - half_y > OVERHEAD) & ~is_loose)
    is_hollow = world.is_a(_HOLLOW & ~_SINKS & ~_ROUND) & (
        world.has(OPEN) | ~world.is_a(kinds.ENCLOSURES)
    )
    base = jnp.where(is_hollow, world.is_a(_BASE), 1) * half_y

    colour = take(_PALETTE, world.kind)
    for bit, tint in _TINTS.items():
        colour = jnp.where(world.has(bit), (colour + np.array(tint)[:, None]) // 2, colour)
    is_ball, is_round = world.is_a(_BALLS), world.is_a(_ROUND)
    radius = jnp.minimum(half_x, half_z)
    size = jnp.where(is_ball | is_round, radius, jnp.stack([half_x, half_z]))
    shape = jnp.select([~is_shown, is_ball, is_round], [ABSENT, CAPSULE, CYLINDER], BOX)
    sizes = jnp.stack([size[0], jnp.where(is_ball, 0, base + 1e-3), size[1]])
    segment = world.kind.astype(jnp.int32)
    bases = shape, jnp.stack([x, y - half_y + base, z]), sizes, colour, segment

    # The back is the side that is nearest to a wall.
    low_x, low_z, high_x, high_z = world.walls
    gaps = [x - half_x - low_x, high_x - x - half_x, z - half_z - low_z, high_z - z - half_z]
    sides = np.array([[-1, 1, 0, 0], [0, 0, 0, 0], [0, 0, -1, 1]], np.float32)
    side = take(sides, jnp.stack(gaps).argmin(0))
    backs = centre + side * (half - _THIN), jnp.where(side != 0, _THIN, half)
    return [bases, (jnp.where(is_shown & is_hollow, BOX, ABSENT), *backs, colour, segment)]


def _walls(world: RoomState) -> tuple[Any, ...]:
    low_x, low_z, high_x, high_z = world.walls + np.array([-1, -1, 1, 1], np.float32) * _THIN
    x, z, half_x, half_z = low_x + high_x, low_z + high_z, high_x - low_x, high_z - low_z
    heights = [WALL_HEIGHT / 2] * 4
    centre = jnp.array([[low_x, high_x, x / 2, x / 2], heights, [z / 2, z / 2, low_z, high_z]])
    half = jnp.array([[_THIN] * 2 + [half_x / 2] * 2, heights, [half_z / 2] * 2 + [_THIN] * 2])
    colour = np.tile([[226], [222], [210]], 4)
    return np.full(4, BOX), centre, half, colour, np.full(4, SEGMENTS.index("Wall"))


def _agent(world: RoomState, camera: jax.Array) -> tuple[Any, ...]:
    """A body and a nose, which the agent's own camera does not see."""
    pose, (x, top, z) = world.pose, world.pose.eye()
    is_own = abs(camera - jnp.stack([x, top, z])).max() < RADIUS
    sin, cos = RADIUS * jnp.sin(jnp.radians(pose.yaw)), RADIUS * jnp.cos(jnp.radians(pose.yaw))
    centre = jnp.array([[x, x + sin], [top / 2, top], [z, z + cos]])
    half = jnp.array([[RADIUS, 0.08], [top / 2, 0.04], [RADIUS, 0.08]])
    colour = np.array([[40, 255], [90, 255], [200, 255]])
    shape = jnp.where(is_own, ABSENT, np.full(2, CYLINDER))
    return shape, centre, half, colour, np.full(2, SEGMENTS.index("Agent"))
