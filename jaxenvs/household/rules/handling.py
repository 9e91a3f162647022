"""The commands that move objects: pick up, put, drop and throw."""

from typing import Any

import numpy as np

from jaxenvs.household.arrays import choose, closest, take
from jaxenvs.household.rules import kinds
from jaxenvs.household.rules.room_state import (
    BLOCKS,
    HELD,
    OPEN,
    PICKUPABLE,
    RECEPTACLE,
    WHOLE,
    RoomState,
)

# A put tries these spots, which span a square of this half width at the most.
_SPOTS = np.stack(np.meshgrid(*[np.linspace(-1, 1, 3, dtype=np.float32)] * 2)).reshape(2, -1)
_SPREAD = 0.25
_METRES_PER_STRENGTH = 0.03
_FROM_WALLS = 0.1


def pick_up(world: RoomState, target: Any) -> tuple[Any, RoomState]:
    is_allowed = world.has(PICKUPABLE, target) & (world.held == 0)
    world = set_receptacles(world, target, np.zeros(len(world.parents), np.uint8))
    return is_allowed, world.flagged(world.slots == target, on=HELD).changed(held=target)


def put(world: RoomState, target: Any, forced: bool) -> tuple[Any, RoomState]:
    is_allowed = takes(world, forced, target) & (world.held != 0)
    return is_allowed, _release(world, target, *_spot(world, target))


def takes(world: RoomState, forced: bool = False, slot: Any = None) -> Any:
    """Whether each object, or the one in `slot`, would take what the agent holds."""
    slots = world.slots if slot is None else slot
    kind, is_single = take(world.kind, slots), world.is_a(kinds.SINGLE_SLOTS, slot)
    pair = take(world.kind, world.held).astype(np.int32) * len(kinds.KINDS) + kind
    suits = take(kinds.ACCEPTS.ravel(), pair) | (forced & ~is_single)
    occupants = world.xp.where(world.has(PICKUPABLE), world.parents[0], 0)
    is_full = is_single & (occupants == world.xp.asarray(slots)[..., None]).any(-1)
    is_shut = world.is_a(kinds.MUST_BE_OPEN, slot) & ~world.has(OPEN, slot)
    is_carried = (slots == world.held) | (take(world.parents, slots) == world.held).any(0)
    return world.has(RECEPTACLE, slot) & suits & ~(is_full | is_shut | is_carried)


def drop(world: RoomState, strength: Any = 0.0) -> tuple[Any, RoomState]:
    """Let go, with a throw of this strength. The object stops on the highest surface below."""
    xp, (x, y, z) = world.xp, world.pose.hand()
    heading, flight = xp.radians(world.pose.yaw), strength * _METRES_PER_STRENGTH
    low_x, low_z, high_x, high_z = world.walls
    x = xp.clip(x + flight * xp.sin(heading), low_x + _FROM_WALLS, high_x - _FROM_WALLS)
    z = xp.clip(z + flight * xp.cos(heading), low_z + _FROM_WALLS, high_z - _FROM_WALLS)
    centre, half = world.box()
    is_below = (abs(centre[0] - x) <= half[0]) & (abs(centre[2] - z) <= half[2])
    is_surface = world.has(BLOCKS) & ~world.is_a(kinds.ENCLOSURES | kinds.SINGLE_SLOTS)
    catches = is_surface & is_below & world.has(RECEPTACLE) | (world.kind == kinds.FLOOR)
    heights = _rest_height(world)
    return world.held != 0, _release(world, closest(-heights, catches & (heights < y)), x, z)


def carry(world: RoomState) -> RoomState:
    """Bring the held object, with its contents, to the hand."""
    return _shift(world, world.held, world.xp.stack(world.pose.hand()))


def set_receptacles(world: RoomState, slot: Any, chain: Any) -> RoomState:
    """Make `chain` the receptacles around an object, and around its contents outside of it."""
    xp, depth = world.xp, len(world.parents)
    is_rider, is_link = world.contents(slot), world.parents == slot
    kept = is_rider * sum(row * level for level, row in enumerate(is_link, 1))
    rows = []
    for level in range(depth):
        row = world.parents[level]
        for inner in range(level + 1):
            row = xp.where(kept == inner, chain[level - inner], row)
        rows.append(row)
    is_moved = is_rider | (world.slots == slot)
    # Unity can list a counter as being in the plate that stands on it.
    parents, holders = (
        xp.where(is_moved, xp.stack(rows), xp.where(links == slot, 0, links))
        for links in (world.parents, world.holders)
    )
    return world.changed(parents=parents, holders=holders)


def _shift(world: RoomState, slot: Any, position: Any) -> RoomState:
    is_moved = world.contents(slot) | ((world.slots == slot) & (slot != 0))
    from_carrier = world.position - take(world.position, slot)[:, None]
    return world.changed(
        position=choose(is_moved, position[:, None] + from_carrier, world.position)
    )


def _rest_height(world: RoomState, slot: Any = None) -> Any:
    centre, half = world.box(slot)
    height = centre[1] + half[1] * (2 * world.is_a(kinds.REST, slot) - 1)
    return world.xp.where(world.is_a(kinds.among("Floor"), slot), 0, height)


def _release(world: RoomState, receptacle: Any, x: Any, z: Any) -> RoomState:
    xp, held = world.xp, world.held
    lift = take(world.half, held)[1] * ~world.is_a(kinds.HANGERS, receptacle)
    centre = xp.stack([x, _rest_height(world, receptacle) + lift, z])
    world = _shift(world, held, centre - take(world.offset, held))
    outer = take(world.parents, receptacle)[:-1] * world.is_a(kinds.VESSELS, receptacle)
    world = set_receptacles(
        world, held, xp.concatenate([xp.asarray(receptacle, np.uint8)[None], outer])
    )
    return world.flagged(world.slots == held, off=HELD).changed(held=0)


def _spot(world: RoomState, receptacle: Any) -> tuple[Any, Any]:
    """Of some spots in a receptacle near the hand, the nearest of the least crowded."""
    xp, hand = world.xp, world.pose.hand()
    (centre, half), (_, own), (centres, halves) = map(world.box, (receptacle, world.held, None))
    height = _rest_height(world, receptacle) + own[1]
    is_in_the_way = (
        world.has(WHOLE) & ~world.has(HELD) & (abs(centres[1] - height) < halves[1] + own[1])
    )
    spots, costs = [], 0
    for axis, grid in zip((0, 2), _SPOTS, strict=True):
        room = xp.maximum(half[axis] - own[axis], 0) * ~world.is_a(kinds.SINGLE_SLOTS, receptacle)
        spread = xp.minimum(room, _SPREAD)
        middle = centre[axis] + xp.clip(hand[axis] - centre[axis], spread - room, room - spread)
        spots.append(spot := middle + grid * spread)
        costs += abs(spot - hand[axis])
        is_in_the_way = is_in_the_way & (
            abs(spot[:, None] - centres[axis]) < halves[axis] + own[axis]
        )
    best = (costs + 10 * is_in_the_way.sum(-1, dtype=np.float32)).argmin()
    return take(spots[0], best), take(spots[1], best)
