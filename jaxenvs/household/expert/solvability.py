"""Playing a task to its end on the host, to show that a start can be solved."""

from itertools import islice
from typing import Any

import numpy as np
from scipy import ndimage

from jaxenvs.household.controls import Controls
from jaxenvs.household.expert.goals import Goals, Plan, plans
from jaxenvs.household.expert.planner import Subgoal, next_subgoal
from jaxenvs.household.expert.viewpoints import (
    BATCH,
    Lattice,
    StepSizes,
    can_act_from,
    cells_to_try,
    lattice_of,
    orientations,
    turns_needed,
)
from jaxenvs.household.rules.commands import AIMED, CODE, COMMANDS, Arguments, perform
from jaxenvs.household.rules.room_state import RoomState
from jaxenvs.household.rules.scoring import Rows, is_solved
from jaxenvs.household.rules.sight import closest_target
from jaxenvs.thor.tasks.task import HouseholdTask

_MOST_PLANS = 3
_MOST_COMMANDS_PER_ITEM = 30


def walkable(world: RoomState, step_sizes: StepSizes) -> Lattice:
    """The agent's lattice, in which only the cells that it can walk to are free."""
    span = step_sizes.span(world.walls)
    lattice = lattice_of(world, step_sizes, span)
    regions = ndimage.label(lattice.is_free.reshape(span, span))[0].ravel()
    return lattice._replace(is_free=lattice.is_free & (regions == regions[lattice.own]))


def verified_plan(
    world: RoomState,
    controls: Controls,
    lattice: Lattice,
    task: HouseholdTask,
    goals: Goals,
    rows: Rows,
) -> Plan | None:
    """A plan that completes the task when it is played out, with teleports in place of walking."""
    for plan in islice(plans(world, task, goals, rows), _MOST_PLANS):
        now: RoomState | None = world
        seen: set[bytes] = set()
        while now is not None and len(seen) < _MOST_COMMANDS_PER_ITEM * len(rows):
            if is_solved(now, task, rows):
                return plan
            if (situation := _situation(now)) in seen:
                break
            seen.add(situation)
            now = _carry_out(
                now, controls, lattice, next_subgoal(now, goals, plan, controls.commands)
            )
    return None


def _situation(world: RoomState) -> bytes:
    """What the next subgoal depends on. If that repeats, the plan is going in circles."""
    parts = world.flags, world.parents, world.holders, np.sign(world.warmth)
    return b"".join(part.tobytes() for part in parts)


def _carry_out(
    world: RoomState, controls: Controls, lattice: Lattice, subgoal: Subgoal
) -> RoomState | None:
    name = COMMANDS[subgoal.code]
    is_partial = name == "CloseObject" and "PartialOpenObject" in controls.names
    if not (name == "Done" or name in controls.commands or is_partial):
        return None
    if (there := _viewpoint(world, controls, lattice, subgoal)) is None:
        return None
    args = Arguments(0, controls.usual_amount(name) if name in controls.commands else 0, False, 0)
    _, world = perform(there, controls.lens, CODE["Done"], args, ["Done"])
    if name in AIMED:
        args = args._replace(
            target=closest_target(world, subgoal.rivals), forced=controls.is_forced
        )
    if name == "Done":
        return world
    succeeded, world = perform(world, controls.lens, subgoal.code, args, [name])
    return world if succeeded else None


def _viewpoint(world: RoomState, controls: Controls, lattice: Lattice, subgoal: Subgoal) -> Any:
    assert controls.step_sizes is not None
    metres = np.hypot(lattice.x - world.pose.x, lattice.z - world.pose.z)
    lattice = lattice._replace(own=metres.argmin())
    cells, is_reached = cells_to_try(
        world, subgoal, lattice, np.where(lattice.is_free, metres, np.inf)
    )
    cells = cells[is_reached]
    yaws, horizons = orientations(world, controls.step_sizes, lattice)
    for batch in np.split(cells, range(BATCH // 2, len(cells), BATCH)):
        x, z = lattice.x[batch], lattice.z[batch]
        if (works := can_act_from(world, controls.lens, subgoal, x, z, yaws, horizons)).any():
            first = works.any(1).argmax()
            efforts = turns_needed(world, controls.step_sizes, yaws, horizons)
            best = np.where(works[first], efforts, np.inf).argmin()
            return world.moved(x=x[first], z=z[first], yaw=yaws[best] % 360, horizon=horizons[best])
    return None
