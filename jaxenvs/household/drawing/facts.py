"""What a film says of the objects in a state, and where they are in its picture."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from jaxenvs.household.drawing.cameras import SWAP
from jaxenvs.household.drawing.placing import drawn_boxes
from jaxenvs.household.rules.body import RADIUS
from jaxenvs.household.rules.room_state import BIT, HELD, IN_SIGHT, SCORED, WHOLE, RoomState
from jaxenvs.household.rules.scoring import RoomScorer, unpack
from jaxenvs.household.state import HouseholdState
from jaxenvs.render.captions import Mark, in_words
from jaxenvs.thor.tasks.task import HouseholdTask

# Those that an action changes come before those that may follow from it.
_STATE_WORDS = {
    "isBroken": "broken",
    "isSliced": "sliced",
    "isUsedUp": "used up",
    "isOpen": "open",
    "isToggled": "on",
    "isFilledWithLiquid": "full",
    "isDirty": "dirty",
    "isCooked": "cooked",
}
# An item that more objects could be, such as one with no type, would hide the room in marks.
_MOST_ALTERNATIVES = 6
_CORNERS = np.array(list(product((-1, 1), repeat=3))).T
_NEAREST = 0.05


class Facts:
    """Takes states in NumPy.

    Args:
        before: The state a step earlier, if it is known.
        types: The type of each slot's object, which may be a user's own.

    Attributes:
        holding, target: As in a `Caption`.
    """

    def __init__(
        self,
        task: HouseholdTask,
        state: HouseholdState,
        before: HouseholdState | None,
        types: Sequence[str],
    ) -> None:
        self._state, self._types, world = state, types, state.world
        self._marked = self._task_objects(task)
        self.holding = self._label(world.held) if world.held else None
        targets = []
        if before is not None and before.time < state.time and before.scene == state.scene:
            targets = _acted_on(before.world, world) if state.action_succeeded else []
        self.target = " → ".join(map(self._name, targets)) or None
        for slot in targets:
            self._marked[slot] = self._marked.get(slot, (None,))[0], self._label(slot)

    def marks(self, projection: np.ndarray, within: Any, is_agents_view: bool) -> Iterator[Mark]:
        """The marks of one camera's picture. The agent's own has only what the agent sees.

        Args:
            projection: The 3 x 4 matrix from the global frame to its pixels.
            within: As in a `Mark`.
        """
        world = self._state.world
        centres, halves = map(np.asarray, drawn_boxes(world))
        is_seen = world.has(IN_SIGHT) & ~world.has(HELD)
        things = [
            (label, item, centres[:, slot], halves[:, slot])
            for slot, (item, label) in self._marked.items()
            if not is_agents_view or (label and is_seen[slot])
        ]
        if not is_agents_view:
            head = np.array(world.pose.eye())[SWAP], np.full(3, RADIUS)
            things.append(("agent" if self._state.time == 0 else "", None, *head))
        for label, item, centre, half in things:
            corners = centre[:, None] + half[:, None] * _CORNERS
            *pixels, depth = projection[:, :3] @ corners + projection[:, 3:]
            points = (np.array(pixels) / depth.clip(_NEAREST)).T + within[:2]
            low, high = points.min(0).clip(within[:2]), points.max(0).clip(max=within[2:])
            if depth.min() > _NEAREST and (low < high).all():
                yield Mark(label, item, (*low.tolist(), *high.tolist()), within)

    def _name(self, slot: int) -> str:
        name = self._types[slot].replace("Sliced", "Slice").replace("EggCracked", "CrackedEgg")
        return in_words(name)

    def _label(self, slot: int) -> str:
        """For example, "potato slice (cooked, hot)"."""
        world = self._state.world
        states = [word for flag, word in _STATE_WORDS.items() if world.has(BIT[flag], slot)]
        if world.warmth[slot]:
            states.append("hot" if world.warmth[slot] > 0 else "cold")
        return self._name(slot) + (f" ({', '.join(states)})" if states else "")

    def _task_objects(self, task: HouseholdTask) -> dict[int, tuple[int | None, str]]:
        """By slot, each object's item, and its label if the task is furthest along with it."""
        state, world = self._state, self._state.world
        widths = state.sizes.widths[state.task_id]
        rows = unpack(state.candidates, widths)
        found: dict[int, tuple[int | None, str]] = {}
        for item, row in enumerate(rows):
            usable = row[world.has(SCORED, row) & world.has(WHOLE, row)].tolist()
            if len(usable) <= _MOST_ALTERNATIVES:
                found |= dict.fromkeys(usable, (item, ""))
        scores = np.reshape(RoomScorer(world, state.candidates).scores(task, widths), widths)
        # Between equals, the objects of the expert's plan are known to do.
        planned = [np.int32(row == x) for row, x in zip(rows, state.plan.objects, strict=False)]
        scores = scores * (len(rows) + 1) + sum(np.ix_(*planned))
        for item, best in enumerate(np.unravel_index(scores.argmax(), scores.shape)):
            if slot := int(rows[item][best]):
                found[slot] = item, self._label(slot)
        return found


def _acted_on(before: RoomState, after: RoomState) -> list[int]:
    """The slot of the object that an action changed, and of the place that it was put in."""
    if before.held != after.held:
        slots = [after.held] if after.held else [before.held, after.parents[0, before.held]]
        return [int(slot) for slot in slots if slot]
    changed = before.flags ^ after.flags
    for where in (before.openness != after.openness, *(changed & BIT[x] for x in _STATE_WORDS)):
        if where.any():
            return [int(np.flatnonzero(where)[0])]
    return []
