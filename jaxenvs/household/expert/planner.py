"""The next thing to do towards a task's goal, from the world's present state alone."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from jaxenvs.household.arrays import closest, take
from jaxenvs.household.expert.goals import Goals, Plan
from jaxenvs.household.rules import kinds
from jaxenvs.household.rules.commands import CODE, COMMANDS
from jaxenvs.household.rules.handling import takes
from jaxenvs.household.rules.room_state import (
    BIT,
    BROKEN,
    COOKED,
    DIRTY,
    FILLED,
    HELD,
    IN_REACH,
    LISTED,
    ON,
    OPEN,
    PICKUPABLE,
    SHUT_IN,
    USED_UP,
    VISIBLE,
    WHOLE,
    RoomState,
)
from jaxenvs.household.rules.sight import valid_targets
from jaxenvs.thor.actions import TARGET_FLAGS

_PICK_UP, _PUT, _DONE = CODE["PickupObject"], CODE["PutObject"], CODE["Done"]
_OPEN, _CLOSE = CODE["OpenObject"], CODE["CloseObject"]
_ON, _OFF = CODE["ToggleObjectOn"], CODE["ToggleObjectOff"]
# The flag that each command's target needs, or 0.
NEEDS = np.array([BIT.get(TARGET_FLAGS.get(name, ""), 0) for name in COMMANDS], np.int32)
# Anything put aside in one of these would be heated, washed, hidden or in the way.
_NOT_ASIDE = kinds.SINGLE_SLOTS | kinds.BASINS | kinds.ENCLOSURES | kinds.among("Floor")


class Subgoal(NamedTuple):
    """The next command, and what the agent must see or reach from where it gives that.

    Attributes:
        wanted: One of these objects must be in reach, if there are any.
        rivals: It must be the closest in reach of these.
        near, distance: The hand must be this close to that object, if there is one.
    """

    code: Any
    wanted: Any
    rivals: Any
    near: Any
    distance: Any


class _Job(NamedTuple):
    """If `is_due`, give the command `code` for `target`, with `hold` in hand if that is not 0."""

    is_due: Any
    hold: Any
    code: Any
    target: Any


def next_subgoal(world: RoomState, goals: Goals, plan: Plan, commands: Collection[str]) -> Subgoal:
    """What to do next, with the `commands` that the configuration enables."""
    xp, held = world.xp, world.held
    jobs = [_Job(*xp.broadcast_arrays(*job)) for job in _jobs(world, goals, plan, commands)]
    is_due, *columns = (xp.concatenate(column) for column in zip(*jobs, strict=True))
    hold, code, target = (take(x, is_due.argmax()).astype(np.int32) for x in columns)

    must_fetch = (hold != 0) & (hold != held)
    is_shut = world.is_a(kinds.MUST_BE_OPEN, target) & ~world.has(OPEN, target)
    # A receptacle is opened first, as the hand may hold something that opens too.
    lid = xp.where(is_shut & (code == _PUT), target, 0)
    code, target = xp.where(must_fetch, _PICK_UP, code), xp.where(must_fetch, hold, target)
    lid = xp.where(world.has(SHUT_IN, target), _shut_around(world, target), lid)
    code, target = xp.where(lid != 0, _OPEN, code), xp.where(lid != 0, lid, target)
    is_oven = take(world.kind, target) == kinds.MICROWAVE
    code = xp.where(is_oven & (code == _OPEN) & world.has(ON, target), _OFF, code)
    code = xp.where(is_oven & (code == _ON) & world.has(OPEN, target), _CLOSE, code)

    # Clearing a receptacle is the one job that picks up with nothing named to hold.
    is_clearing = (code == _PICK_UP) & (hold == 0)
    wanted = xp.where(is_clearing, world.contents(target), (world.slots == target) & (target != 0))
    is_in_the_way = (code == _PICK_UP) | (
        take(valid_targets(world, take(NEEDS, code)), held) & (code != _PUT)
    )
    puts_aside = (held != 0) & (held != target) & is_in_the_way | (code == _PUT) & (target == 0)
    is_kept_clear = (world.slots[:, None] == plan.objects) & (
        goals.most_contents < len(world.slots)
    )
    places = takes(world) & ~(
        world.is_a(_NOT_ASIDE) | world.has(PICKUPABLE) | is_kept_clear.any(-1)
    )
    code, wanted = xp.where(puts_aside, _PUT, code), xp.where(puts_aside, places, wanted)

    rivals = xp.where(code == _DONE, wanted, valid_targets(world, take(NEEDS, code)))
    first, second = take(plan.objects, goals.first), take(plan.objects, goals.second)
    is_led = (goals.distance > 0) & (held != 0) & ((first == held) | (second == held))
    partner, distance = (take(x, is_led.argmax()) for x in (first ^ second ^ held, goals.distance))
    near = xp.where(is_led.any() & (code == _DONE), partner, 0)
    return Subgoal(code, wanted, rivals & world.has(WHOLE) & ~world.has(SHUT_IN), near, distance)


def _shut_around(world: RoomState, slot: Any) -> Any:
    parents = take(world.parents, slot)
    is_shut = world.is_a(kinds.ENCLOSURES, parents) & ~world.has(OPEN, parents)
    return take(parents[::-1], is_shut[::-1].argmax())


def _jobs(world: RoomState, goals: Goals, plan: Plan, commands: Collection[str]) -> list[_Job]:
    """All that might need doing, in the order in which it is done."""
    xp, objects = world.xp, plan.objects
    flags, warmth = take(world.flags, objects), xp.sign(take(world.warmth, objects))
    lacks, has_unwanted = goals.on & ~flags, goals.off & flags
    cold, mild, hot = goals.temperatures
    is_wrong = ~xp.where(warmth < 0, cold, xp.where(warmth > 0, hot, mild))
    is_uncut = (flags & LISTED == 0) & (objects != 0)
    knives = world.kind == kinds.KNIFE
    knife = closest(~world.has(HELD) * 1.0, knives)

    def lacking(bit: int, command: str, hold: Any = 0) -> _Job:
        return _Job(lacks & bit != 0, hold, CODE[command], objects)

    def unwanted(bit: int, command: str) -> _Job:
        return _Job(has_unwanted & bit != 0, 0, CODE[command], objects)

    def treat(is_due: Any, stations: Any) -> _Job:
        is_there = (take(world.parents, objects) == stations).any(0)
        return _Job(
            is_due & (stations != 0),
            xp.where(is_there, 0, objects),
            xp.where(is_there, _ON, _PUT),
            xp.where(is_there, take(world.switch, stations), stations),
        )

    first, second = take(objects, goals.first), take(objects, goals.second)
    is_inside = (take(world.parents, first) == second).any(0)
    is_inside &= (take(world.holders, first) == second).any(0)
    apart_x, _, apart_z = take(world.position, first) - take(world.position, second)
    is_apart = (goals.distance > 0) & (xp.hypot(apart_x, apart_z) > goals.distance)
    leads = (take(goals.on, goals.second) & HELD != 0) | ~world.has(PICKUPABLE, first)
    contents = (world.holders.reshape(-1) == objects[:, None]).sum(-1)
    to_see = take(
        objects * (goals.on & (VISIBLE | IN_REACH) != 0), (lacks & IN_REACH != 0).argmax()
    )
    to_see = xp.where(to_see != 0, to_see, (objects * (goals.on & VISIBLE != 0)).max())
    return [
        _Job(is_uncut, knife, CODE["SliceObject"], take(world.origin, objects)),
        treat((has_unwanted & DIRTY != 0) | (lacks & FILLED != 0), plan.basins),
        treat((lacks & COOKED != 0) | is_wrong & hot, plan.heaters),
        treat(is_wrong & cold, plan.coolers),
        lacking(ON, "ToggleObjectOn"),
        unwanted(ON, "ToggleObjectOff"),
        lacking(OPEN, "OpenObject"),
        unwanted(FILLED, "EmptyLiquidFromObject"),
        lacking(USED_UP, "UseUpObject"),
        lacking(BROKEN, "BreakObject")
        if "BreakObject" in commands
        else lacking(BROKEN, "ThrowObject", objects),
        _Job((goals.distance == 0) & (first != 0) & ~is_inside, first, _PUT, second),
        _Job((contents > goals.most_contents) & (objects != 0), 0, _PICK_UP, objects),
        unwanted(OPEN, "CloseObject"),
        _Job(has_unwanted & HELD != 0, 0, _PUT, 0),
        _Job(lacks & HELD != 0, objects, _DONE, 0),
        _Job(is_apart, xp.where(leads, second, first), _DONE, to_see),
        _Job(np.ones(1, bool), 0, _DONE, to_see),
    ]
