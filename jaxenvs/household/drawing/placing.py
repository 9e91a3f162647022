"""Which way each object faces and where it is drawn, in the ray caster's axes.

A state has only boxes, so the front of an object is worked out from what stands round it.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.household.arrays import take
from jaxenvs.household.drawing.cameras import SWAP
from jaxenvs.household.drawing.parts import PARTS
from jaxenvs.household.rooms.catalogue import CATALOGUE
from jaxenvs.household.rules import kinds
from jaxenvs.household.rules.room_state import HELD, PICKUPABLE, WHOLE, RoomState

_FRONTS = np.array([[1, -1, 0, 0], [0, 0, 1, -1]], np.float32)
_PROBES = (0.015, 0.15)  # metres before a front, which should be free
_SIZES = np.array([CATALOGUE[x].size if x in CATALOGUE else (1, 1, 1) for x in kinds.KINDS])
# The logarithm of the usual width over depth. Cabinets and drawers come in all proportions.
_OBLONG = (np.log(_SIZES[:, 0] / _SIZES[:, 1]) * ~kinds.BUILT_IN).astype(np.float32)
_SLIDES = PARTS.slides[:-1].max(-1)
_HAS_DOOR = PARTS.opens[:-1, 1].any(-1)
_SINKS = kinds.among("Sink SinkBasin")
_MOST_RISE = 0.3
# These are drawn solid, so what is in one is raised until this much of it shows.
_SHOWN = (_SINKS + 0.7 * kinds.among("Bowl Cup Mug Pot")).astype(np.float32)

# A box may take in a backsplash or cushions, so what rests in one is raised this far up it.
_SURFACE = np.where(kinds.HANGERS | kinds.among("Floor Toilet"), 0, kinds.REST)
_SURFACE[kinds.NUMBER["Bathtub"]] = 0.27  # above the floor of its basin


class Places(NamedTuple):
    """For each slot, along the last axis.

    Attributes:
        half: Half of its box: across, from back to front, and up.
        front: The direction that it faces, over the floor.
        hand: -1 if it is mirrored, so that its door opens towards the nearer corner, else 1.
    """

    centre: jax.Array
    half: jax.Array
    front: jax.Array
    hand: jax.Array


def places(world: RoomState) -> Places:
    centre, half = (x[SWAP] for x in world.box())
    front = take(_FRONTS, _sides(world, centre, half))
    own_half = jnp.where(front[0] != 0, half[np.array([1, 0, 2])], half)
    yaw = jnp.radians(world.pose.yaw)
    front = jnp.where(world.has(HELD), -jnp.stack([jnp.sin(yaw), jnp.cos(yaw)])[:, None], front)
    inward = (world.walls[:2] + world.walls[2:])[:, None] / 2 - centre[:2]
    is_mirrored = world.is_a(_HAS_DOOR) & (inward[0] * front[1] < inward[1] * front[0])

    centre = centre.at[2].add(_to_counter_top(world, centre, half))
    inside, bottom, top = world.parents[0], centre[2] - half[2], centre[2] + half[2]
    shown = world.is_a(_SHOWN, inside)
    rise = (take(top, inside) - bottom - (1 - shown) * 2 * half[2]).clip(0) * (shown > 0)
    sunk = take(bottom + 2 * half[2] * world.is_a(_SURFACE), inside) - bottom
    rise = jnp.maximum(rise, sunk * ((sunk < _MOST_RISE) & (inside != 0)))
    slide = front * world.is_a(_SLIDES) * 2 * own_half[1] * world.openness / 100
    shift = jnp.vstack([take(slide, inside), rise]) * world.has(PICKUPABLE)
    centre += shift + take(shift, inside)
    return Places(centre, own_half, front, jnp.where(is_mirrored, -1.0, 1.0))


@jax.jit
def drawn_boxes(world: RoomState) -> tuple[jax.Array, jax.Array]:
    """The centres and half sizes of the boxes where the objects are drawn."""
    return places(world).centre, world.box()[1][SWAP]


def _sides(world: RoomState, centre: jax.Array, half: jax.Array) -> jax.Array:
    """Each object's index into `_FRONTS`: broad side on, with its back to a wall, and unblocked."""
    fronts, low, high = _FRONTS[..., None], world.walls[:2, None, None], world.walls[2:, None, None]
    middle, reach = centre[:2, None], half[:2, None] * fronts
    gap = (jnp.where(fronts > 0, middle - low, high - middle) * abs(fronts) - abs(reach)).sum(0)
    along_y = jnp.log(half[1].clip(1e-3) / half[0].clip(1e-3))
    agreement = (along_y * world.is_a(_OBLONG)).clip(-0.5, 0.5) * (2 * abs(fronts[0]) - 1)
    cost = 0.3 * gap.clip(0, 3) - 4 * agreement

    is_fixed = world.has(WHOLE) & ~world.has(PICKUPABLE)
    # A chair faces the table that it is pushed under.
    is_chair = world.is_a(kinds.among("Chair"))
    is_near = jnp.where(is_chair[:, None], world.is_a(kinds.among("Desk DiningTable")), is_fixed)
    is_near &= abs(centre[2, :, None] - centre[2]) < half[2]
    for metres in _PROBES:
        point, is_in = middle + reach + metres * fronts, is_near
        for axis in (0, 1):
            is_in &= abs(point[axis, ..., None] - centre[axis]) < half[axis]
        is_outside = ((point < low) | (point > high)).any(0)
        cost += is_fixed * (is_in.any(-1) * (1 - 2 * is_chair) + is_outside) / 2
    # What stands on furniture faces as that does.
    under = world.parents[0]
    is_on_furniture = (under != 0) & (take(world.kind, under) != kinds.FLOOR)
    follows = is_on_furniture & (take(cost.argmin(0), under) == np.arange(4)[:, None])
    return (cost - follows).argmin(0)


def _to_counter_top(world: RoomState, centre: jax.Array, half: jax.Array) -> jax.Array:
    """How far each sink must rise to show, since a counter's box has no hole for it."""
    top = centre[2] + half[2]
    is_over = (abs(centre[:2, :, None] - centre[:2, None]) < half[:2, None]).all(0)
    covers = world.is_a(kinds.among("CounterTop Sink")) & (world.kind != world.kind[:, None])
    depth = top - top[:, None] + 0.004 * (1 + world.is_a(kinds.BASINS))[:, None]
    is_sunk = is_over & covers & (depth < _MOST_RISE) & world.is_a(_SINKS)[:, None]
    return (depth * is_sunk).max(1).clip(0)
