"""A task's advancement, as the bridge's `Scorer` gives it, over arrays.

The host finds each item's candidates once, at the start. A step then scores every assignment.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from jaxenvs.household.arrays import in_any_row, take
from jaxenvs.household.rules import kinds
from jaxenvs.household.rules.room_state import BIT, HELD, LISTED, ON, OPEN, SCORED, RoomState
from jaxenvs.thor import objects
from jaxenvs.thor.errors import ConfigError
from jaxenvs.thor.tasks.properties import COUNTED_CONTENTS, Property
from jaxenvs.thor.tasks.relations import RELATION_MAXIMUM, CloseTo, Relation
from jaxenvs.thor.tasks.task import HouseholdTask, Scorer

MOST_ASSIGNMENTS = 100_000
# Indexed by the sign of an object's warmth, plus one.
TEMPERATURES = ("Cold", "RoomTemp", "Hot")
_FORBIDDEN = -(2**20)

Rows = list[list[int]]


def candidate_rows(scorer: Scorer, ids: Sequence[str]) -> Rows:
    """For each item, the slots of its candidates."""
    return [[ids.index(object_id) for object_id in row] for row in scorer.candidates]


def with_pieces(rows: Rows, world: RoomState) -> Rows:
    """Each row followed by the pieces that its objects have, or would have if they were cut."""
    origins = list(enumerate(world.origin.tolist()))
    return [row + [s for s, origin in origins if origin in row and s not in row] for row in rows]


def check_size(task: HouseholdTask, widths: Sequence[int]) -> None:
    if (count := math.prod(widths)) > MOST_ASSIGNMENTS:
        raise ConfigError(
            f"The task {task.name} is too large for the household world: its items have"
            f" {list(widths)} candidates, which makes {count:,} assignments, and the limit is"
            f" {MOST_ASSIGNMENTS:,}. Give more items an objectType."
        )


def pack(rows: Rows, widths: Sequence[int], length: int) -> np.ndarray:
    """The rows end to end, each padded with empty slots to its width."""
    flat = [x for row, n in zip(rows, widths, strict=True) for x in row + [0] * (n - len(row))]
    return np.array(flat + [0] * (length - len(flat)), np.uint8)


def unpack(candidates: Any, widths: Sequence[int]) -> list[Any]:
    ends = np.cumsum(widths).tolist()
    return [candidates[end - width : end] for end, width in zip(ends, widths, strict=True)]


def assignment_scores(world: RoomState, task: HouseholdTask, rows: Rows) -> np.ndarray:
    """The score of every assignment, with an axis for each item. `world` is NumPy's."""
    widths = [len(row) for row in rows]
    return RoomScorer(world, pack(rows, widths, sum(widths))).scores(task, widths).reshape(widths)


def is_solved(world: RoomState, task: HouseholdTask, rows: Rows) -> bool:
    return assignment_scores(world, task, rows).max() == task.max_advancement


class RoomScorer:
    """Scores tasks in one world. What several of them need is worked out once."""

    def __init__(self, world: RoomState, candidates: Any) -> None:
        self._world, self._slots, self._xp = world, candidates, world.xp
        self._flags = take(world.flags, candidates)
        self._kind = take(world.kind, candidates)

    def advancement(self, task: HouseholdTask, widths: Sequence[int]) -> Any:
        return self.scores(task, widths).max()

    def scores(self, task: HouseholdTask, widths: Sequence[int]) -> Any:
        """The score of every assignment, with an axis for each item that has a choice."""
        xp, spans = self._xp, unpack(range(len(self._slots)), widths)
        parts = [slice(span.start, span.stop) for span in spans]
        choosers = [item for item, width in enumerate(widths) if width > 1]

        def of(item: int) -> Any:
            """A function that picks an item's values, and lays them along its axis."""
            shape = [widths[item] if other == item else 1 for other in choosers]
            return lambda values: values[..., parts[item]].reshape((*values.shape[:-1], *shape))

        total = 0
        for item, properties in enumerate(task.properties):
            own = sum(self._property(prop) for prop in properties if not prop.is_fixed)
            own = xp.where(self._has(SCORED), own * self._has(LISTED), _FORBIDDEN)
            total = total + of(item)(own)
        for edge in task.edges:
            total = total + self._relation(edge.relation, of(edge.first), of(edge.second))
        for first, second in combinations(range(len(widths)), 2):
            if task.possible_types(first) & task.possible_types(second):
                total = xp.where(
                    of(first)(self._slots) == of(second)(self._slots), _FORBIDDEN, total
                )
        return total

    def _has(self, bits: int) -> Any:
        return self._flags & bits != 0

    def _count(self, bits: int) -> Any:
        return self._has(bits).astype(np.int32)

    @cached_property
    def _parents(self) -> Any:
        return take(self._world.parents, self._slots)

    @cached_property
    def _holders(self) -> Any:
        return take(self._world.holders, self._slots)

    @cached_property
    def _contents(self) -> Any:
        return (self._world.holders.reshape(-1) == self._slots[:, None]).sum(-1, dtype=np.int32)

    def _any(self, types: frozenset[str], bit: int) -> Any:
        return (self._world.is_a(kinds.among(types)) & self._world.has(bit)).any().astype(np.int32)

    def _property(self, prop: Property) -> Any:
        return self._xp.where(self._holds(prop), prop.maximum, self._partial_credit(prop))

    def _holds(self, prop: Property) -> Any:
        if prop.name == "isCleared":
            return self._contents == 0
        if prop.name == "maxObjects":
            return prop.accepts(self._contents)

        def accepted(values: Sequence[Any]) -> np.ndarray:
            return np.array([bool(prop.accepts(value)) for value in values])

        if prop.name == "temperature":
            warmth = take(self._world.warmth, self._slots)
            return take(accepted(TEMPERATURES), self._xp.sign(warmth) + 1)
        if prop.name == "openness":
            hundredths = take(self._world.openness, self._slots)
            return take(accepted([x / 100 for x in range(101)]), hundredths)
        is_set = self._has(BIT[prop.name])
        if prop.name == "isSliced":
            is_set |= take(kinds.among(objects.SLICES), self._kind)
        return self._xp.where(is_set, *accepted([True, False]))

    def _partial_credit(self, prop: Property) -> Any:
        if prop.name in ("isCleared", "maxObjects"):
            emptiness = self._xp.maximum(COUNTED_CONTENTS - self._contents, 0)
            return emptiness + self._count(OPEN) * (prop.name == "isCleared")
        if prop.name == "isBroken":
            return self._count(HELD)
        if not prop.tools:
            return 0
        if prop.name == "isSliced":
            return self._any(prop.tools, HELD)
        if prop.name == "isFilledWithLiquid":
            return self._any(prop.tools, ON)
        places = prop.tools | objects.BASINS if prop.name == "isDirty" else prop.tools
        is_there = in_any_row(self._world.is_a(kinds.among(places), self._parents))
        brought = self._xp.where(is_there, 2, self._count(HELD))
        return brought if prop.tools == {"Fridge"} else brought + self._any(prop.tools, ON)

    def _relation(self, relation: Relation, first: Any, second: Any) -> Any:
        xp, held = self._xp, self._count(HELD)
        if isinstance(relation, CloseTo):
            position = take(self._world.position, self._slots)
            x, _, z = first(position) - second(position)
            are_listed = first(self._has(LISTED)) & second(self._has(LISTED))
            is_close = are_listed & (xp.hypot(x, z) <= relation.distance)
            return xp.where(is_close, RELATION_MAXIMUM, first(held) + second(held))
        receptacle = second(self._slots)
        is_in, holds = (in_any_row(first(x) == receptacle) for x in (self._parents, self._holders))
        return xp.where(is_in, 2, first(held)) + xp.where(holds, 2, second(self._count(OPEN)))
