"""The commands that change an object's state, and what appliances do after every step."""

from typing import Any

import numpy as np

from jaxenvs.household.arrays import choose, take
from jaxenvs.household.rules import kinds
from jaxenvs.household.rules.handling import drop
from jaxenvs.household.rules.room_state import (
    BIT,
    BROKEN,
    COOKED,
    DIRTY,
    EXPOSED,
    FILLED,
    LISTED,
    ON,
    OPEN,
    OPENABLE,
    PICKUPABLE,
    SCORED,
    SHUT_IN,
    SLICED,
    STEPS_TO_ROOM_TEMPERATURE,
    WHOLE,
    RoomState,
)

_BREAKING_STRENGTH = 20
# What a receptacle does to its contents.
_SHUTS, _EXPOSES, _HEATS, _TOASTS, _COOLS, _WASHES, _FILLS = (1 << place for place in range(7))


def open_to(world: RoomState, target: Any, openness: Any) -> tuple[Any, RoomState]:
    xp, is_target = world.xp, world.slots == target
    is_running = (take(world.kind, target) == kinds.MICROWAVE) & world.has(ON, target)
    hundredths = xp.maximum(xp.round(openness * 100), openness > 0)
    world = world.flagged(is_target, on=xp.where(openness > 0, OPEN, 0), off=OPEN)
    world = world.changed(openness=xp.where(is_target, hundredths, world.openness))
    return world.has(OPENABLE, target) & ~is_running, world


def set_flag(
    world: RoomState, target: Any, needs: str, bit: int, value: bool
) -> tuple[Any, RoomState]:
    """Set or clear one of an object's flags. The command fails if that would change nothing."""
    is_allowed = world.has(BIT[needs], target) & (world.has(bit, target) != value)
    return is_allowed, world.flagged(world.slots == target, on=bit * value, off=bit)


def switch_on(world: RoomState, target: Any) -> tuple[Any, RoomState]:
    is_ajar = (take(world.kind, target) == kinds.MICROWAVE) & world.has(OPEN, target)
    is_allowed, after = set_flag(world, target, "toggleable", ON, True)
    return is_allowed & ~is_ajar & ~world.has(BROKEN, target), after


def cut(world: RoomState, target: Any) -> tuple[Any, RoomState]:
    is_allowed = world.has(BIT["sliceable"], target) & world.has(WHOLE, target)
    after = _come_apart(world, target).flagged(world.slots == target, on=SLICED, off=SCORED)
    return is_allowed & (target != world.held), after.flagged(_pieces(world, target), on=SCORED)


def smash(world: RoomState, target: Any) -> tuple[Any, RoomState]:
    is_allowed = world.has(BIT["breakable"], target) & world.has(WHOLE, target)
    shattered = _come_apart(choose(target == world.held, drop(world)[1], world), target)
    after = choose(world.is_a(kinds.CRACKS, target), world, shattered)
    after = after.flagged(world.slots == target, on=BROKEN, off=ON)
    return is_allowed & ~world.has(BROKEN, target), after


def throw(world: RoomState, strength: Any) -> tuple[Any, RoomState]:
    is_allowed, landed = drop(world, strength)
    can_break, broken = smash(landed, world.held)
    return is_allowed, choose(can_break & (strength >= _BREAKING_STRENGTH), broken, landed)


def _pieces(world: RoomState, slot: Any) -> Any:
    return (world.origin == slot) & (slot != 0)


def _come_apart(world: RoomState, slot: Any) -> RoomState:
    """Replace an object with its pieces, if it has any. It stays listed, as in Unity."""
    xp, is_piece, is_it = world.xp, _pieces(world, slot), world.slots == slot

    def inherited(values: Any) -> Any:
        return xp.where(is_piece, take(values, slot)[..., None], values)

    def unlinked(links: Any) -> Any:
        return xp.where(is_it | (links == slot), 0, inherited(links))

    # Until it is cut, a piece's position is measured from that of the whole.
    position = world.position + is_piece * take(world.position, slot)[:, None]
    cooked = take(world.flags, slot) & COOKED
    after = world.flagged(is_piece, on=LISTED | WHOLE | cooked).flagged(is_it, off=WHOLE)
    links = {"parents": unlinked(world.parents), "holders": unlinked(world.holders)}
    return after.changed(position=position, warmth=inherited(world.warmth), **links)


def _surroundings(world: RoomState) -> Any:
    """For each object that can be carried, what the receptacles around it do to it."""
    is_powered, is_open = world.has(ON, world.switch), world.has(OPEN)
    encloses, is_basin = world.is_a(kinds.ENCLOSURES), world.is_a(kinds.BASINS)
    heats = is_powered & world.has(BIT["isHeatSource"])
    effects = {
        _SHUTS: encloses & ~is_open,
        _EXPOSES: encloses & is_open | is_basin,
        _HEATS: heats,
        _TOASTS: heats & (world.kind != kinds.MICROWAVE),
        _COOLS: world.has(BIT["isColdSource"]),
        _WASHES: is_powered & is_basin,
        _FILLS: is_powered & (is_basin | (world.kind == kinds.NUMBER["CoffeeMachine"])),
    }
    own = sum(where.astype(np.int32) * bit for bit, where in effects.items())
    around = 0
    for parents in world.parents:
        around |= take(own, parents)
    return around * world.has(PICKUPABLE)


def enclose(world: RoomState, around: Any = None) -> RoomState:
    """Update which objects are hidden inside closed receptacles."""
    around = _surroundings(world) if around is None else around
    # An open box in a shut cabinet is shut away, and so is all that is in it.
    world = world.marked(SHUT_IN, around & _SHUTS != 0)
    is_sink = world.is_a(kinds.among("Sink SinkBasin"))
    return world.marked(EXPOSED, (around & _EXPOSES != 0) | is_sink)


def pass_time(world: RoomState) -> RoomState:
    """Heat, cool, cook, wash and fill what is in a working appliance, and let the rest settle."""
    xp, around = world.xp, _surroundings(world)
    heats, cools, washes = (around & bit != 0 for bit in (_HEATS, _COOLS, _WASHES))
    warmth = xp.where(cools, -STEPS_TO_ROOM_TEMPERATURE, world.warmth - xp.sign(world.warmth))
    world = world.changed(warmth=xp.where(heats, STEPS_TO_ROOM_TEMPERATURE, warmth))
    cooks = xp.where(world.kind == kinds.NUMBER["BreadSliced"], around & _TOASTS != 0, heats)
    world = world.flagged(cooks & world.has(BIT["cookable"]), on=COOKED)
    world = world.flagged(washes, off=DIRTY)
    world = world.flagged(washes & (world.kind == kinds.NUMBER["Candle"]), off=ON)
    fills = (around & _FILLS != 0) & world.has(BIT["canFillWithLiquid"])
    return enclose(world.flagged(fills, on=FILLED), around)
