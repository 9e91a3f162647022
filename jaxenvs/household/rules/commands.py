"""AI2-THOR's commands by name, and the rule that carries out each."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from jaxenvs.household.arrays import choose
from jaxenvs.household.rules import body, changes, handling
from jaxenvs.household.rules.room_state import (
    DIRTY,
    FILLED,
    IN_REACH,
    ON,
    SEEN_BY_UNITY,
    USED_UP,
    WHOLE,
    RoomState,
)
from jaxenvs.household.rules.sight import Lens, look


class Arguments(NamedTuple):
    """A command's arguments.

    Attributes:
        amount: Metres, degrees, a strength or an openness.
        forced: Unity's `forceAction`, which ignores reach and the table of placements.
        longest: A bound on a move's metres, which is known before tracing.
    """

    target: Any
    amount: Any
    forced: bool
    longest: float


_Rule = Callable[[RoomState, Arguments], tuple[Any, RoomState]]


def _flag(needs: str, bit: int, value: bool) -> _Rule:
    return lambda world, args: changes.set_flag(world, args.target, needs, bit, value)


BEARINGS = {"MoveAhead": 0, "MoveRight": 90, "MoveBack": 180, "MoveLeft": 270}
_UNAIMED: dict[str, _Rule] = {
    "RotateLeft": lambda world, args: body.turn(world, -args.amount),
    "RotateRight": lambda world, args: body.turn(world, args.amount),
    "LookUp": lambda world, args: body.tilt(world, -args.amount),
    "LookDown": lambda world, args: body.tilt(world, args.amount),
    "Crouch": lambda world, _: body.rise(world, False),
    "Stand": lambda world, _: body.rise(world, True),
    "DropHandObject": lambda world, _: handling.drop(world),
    "ThrowObject": lambda world, args: changes.throw(world, args.amount),
    "Done": lambda world, _: (True, world),
}
AIMED: dict[str, _Rule] = {
    "PickupObject": lambda world, args: handling.pick_up(world, args.target),
    "PutObject": lambda world, args: handling.put(world, args.target, args.forced),
    "OpenObject": lambda world, args: changes.open_to(world, args.target, args.amount),
    "CloseObject": lambda world, args: changes.open_to(world, args.target, 0 * args.amount),
    "ToggleObjectOn": lambda world, args: changes.switch_on(world, args.target),
    "ToggleObjectOff": _flag("toggleable", ON, False),
    "FillObjectWithLiquid": _flag("canFillWithLiquid", FILLED, True),
    "EmptyLiquidFromObject": _flag("canFillWithLiquid", FILLED, False),
    "UseUpObject": _flag("canBeUsedUp", USED_UP, True),
    "DirtyObject": _flag("dirtyable", DIRTY, True),
    "BreakObject": lambda world, args: changes.smash(world, args.target),
    "SliceObject": lambda world, args: changes.cut(world, args.target),
}
COMMANDS = (*BEARINGS, *_UNAIMED, *AIMED)
CODE = {name: code for code, name in enumerate(COMMANDS)}


def perform(
    world: RoomState, lens: Lens, code: Any, args: Arguments, possible: Collection[str]
) -> tuple[Any, RoomState]:
    """Try the command `code`, and let a step's time pass. Gives whether the command succeeded.

    Only the rules of the `possible` commands are run. Any other code fails.
    """
    outcomes = []
    if moves := [name for name in BEARINGS if name in possible]:
        bearing = sum((code == CODE[name]) * BEARINGS[name] for name in moves)
        is_move = sum(code == CODE[name] for name in moves) > 0
        outcomes.append((is_move, *body.walk(world, bearing, args.amount, args.longest)))
    can_touch = world.has(WHOLE if args.forced else IN_REACH, args.target)
    for name, rule in (_UNAIMED | AIMED).items():
        if name in possible:
            is_tried = (code == CODE[name]) & (can_touch if name in AIMED else True)
            outcomes.append((is_tried, *rule(world, args)))
    succeeded, result = False, world
    for is_tried, is_allowed, after in outcomes:
        succeeded |= is_tried & is_allowed
        result = choose(is_tried & is_allowed, _with_changes(result, world, after), result)
    return succeeded, look(changes.pass_time(handling.carry(result)), lens)


def refreshed(world: RoomState, lens: Lens) -> RoomState:
    """`world` with its visibility and enclosure worked out again, as is needed after an edit."""
    fresh = look(changes.enclose(handling.carry(world)), lens)
    return choose(world.has(SEEN_BY_UNITY).any(), world, fresh)


def _with_changes(result: RoomState, before: RoomState, after: RoomState) -> RoomState:
    """`result`, with the fields that a rule changed. The others then need no selecting."""
    fields = {name: x for name, x in vars(after).items() if x is not getattr(before, name)}
    return result.replace(**fields)  # type: ignore[attr-defined]
