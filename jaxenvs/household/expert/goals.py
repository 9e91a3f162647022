"""What a task wants, as tables for the planner, and the objects that it will use to get there."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxenvs.household.arrays import closest
from jaxenvs.household.rules import kinds
from jaxenvs.household.rules.room_state import (
    BIT,
    COOKED,
    OPEN,
    PICKUPABLE,
    RECEPTACLE,
    SLICED,
    RoomState,
)
from jaxenvs.household.rules.scoring import TEMPERATURES, Rows, assignment_scores
from jaxenvs.thor.tasks.relations import CloseTo
from jaxenvs.thor.tasks.task import HouseholdTask

_ANY_NUMBER = 1000
_HEATERS = ("Microwave", "Toaster", "StoveBurner", "CoffeeMachine")


class Goals(NamedTuple):
    """A task's items and relations as tables, padded with rows that have no requirement.

    Attributes:
        on, off: The flags that each item must have, and must lack.
        temperatures: Which of `TEMPERATURES` would do for it.
        most_contents: How many objects it may hold.
        first, second: Each relation's items.
        distance: How close they must be, or 0 if the first must be in the second.
    """

    on: Any
    off: Any
    temperatures: Any
    most_contents: Any
    first: Any
    second: Any
    distance: Any


class Plan(NamedTuple):
    """For each item, the slot of its object, and of where to wash, heat and cool that."""

    objects: Any
    basins: Any
    heaters: Any
    coolers: Any


def goals_of(tasks: Sequence[HouseholdTask]) -> list[Goals]:
    """Each task's goals, all of one shape."""
    items = max(len(task.properties) for task in tasks) + 1
    edges = max(1, *(len(task.edges) for task in tasks))
    return [_goals(task, items, edges) for task in tasks]


def _goals(task: HouseholdTask, items: int, edges: int) -> Goals:
    on, off = np.zeros((2, items), np.int32)
    temperatures = np.ones((len(TEMPERATURES), items), bool)
    most_contents = np.full(items, _ANY_NUMBER, np.int32)
    for item, properties in enumerate(task.properties):
        for prop in properties:
            if prop.name == "temperature":
                temperatures[:, item] = [prop.accepts(name) for name in TEMPERATURES]
            elif prop.name in ("isCleared", "maxObjects"):
                allowed = 0 if prop.name == "isCleared" else prop.wanted
                most_contents[item] = min(most_contents[item], allowed)
            elif not prop.is_fixed:
                bit = OPEN if prop.name == "openness" else BIT[prop.name]
                on[item] |= 0 if prop.accepts(False) else bit
                off[item] |= 0 if prop.accepts(True) else bit
    first, second = np.full((2, edges), items - 1, np.int32)
    distance = np.zeros(edges, np.float32)
    for index, edge in enumerate(task.edges):
        first[index], second[index] = edge.first, edge.second
        distance[index] = edge.relation.distance if isinstance(edge.relation, CloseTo) else 0
    return Goals(on, off, temperatures, most_contents, first, second, distance)


def plans(world: RoomState, task: HouseholdTask, goals: Goals, rows: Rows) -> Iterator[Plan]:
    """Plans for a task, beginning with the objects that already score most. `world` is NumPy's."""
    scores = assignment_scores(world, task, rows)
    for attempt, flat in enumerate(np.argsort(-scores.ravel(), kind="stable")):
        choice = np.unravel_index(flat, scores.shape)
        if scores[choice] < 0:
            return
        objects = np.zeros(len(goals.on), np.uint8)
        objects[: len(rows)] = [row[index] for row, index in zip(rows, choice, strict=True)]
        cooks_once_cut = (goals.on & COOKED != 0) & ~world.has(BIT["cookable"], objects)
        for item in np.flatnonzero((goals.on & SLICED != 0) | cooks_once_cut):
            if objects[item] and len(pieces := np.flatnonzero(world.origin == objects[item])):
                objects[item] = pieces[-attempt % len(pieces)]
        inner, outer = (world.kind[objects[ends]] for ends in (goals.first, goals.second))
        if (kinds.ACCEPTS[inner, outer] | (goals.distance > 0) | (inner == 0)).all():
            yield _with_stations(world, objects)


def _with_stations(world: RoomState, objects: np.ndarray) -> Plan:
    takes = kinds.ACCEPTS[world.kind[objects][:, None], world.kind] & world.has(RECEPTACLE)
    takes &= ~world.has(PICKUPABLE)
    distances = world.distances()
    preference = sum((world.kind == kinds.NUMBER[x]) * 100 * i for i, x in enumerate(_HEATERS))
    toasts = (world.kind[objects] != kinds.NUMBER["BreadSliced"])[:, None] | (
        world.kind != kinds.MICROWAVE
    )
    stations = (
        closest(distances, takes & world.is_a(kinds.BASINS) & (world.switch != 0)),
        closest(distances + preference, takes & toasts & world.has(BIT["isHeatSource"])),
        closest(distances, takes & world.has(BIT["isColdSource"])),
    )
    return Plan(objects, *(slots.astype(np.uint8) for slots in stations))
