"""The facts of a state that a film gives, and where the task's objects are in its picture."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from jaxenvs.household.drawing.cameras import SWAP
from jaxenvs.household.rules import kinds
from jaxenvs.household.rules.room_state import BIT, HELD, IN_SIGHT, SCORED, WHOLE, RoomState
from jaxenvs.household.rules.scoring import RoomScorer, unpack
from jaxenvs.household.state import HouseholdState
from jaxenvs.render.captions import Mark, in_words
from jaxenvs.thor.tasks.task import HouseholdTask

_STATE_WORDS = {
    "isOpen": "open",
    "isToggled": "on",
    "isCooked": "cooked",
    "isDirty": "dirty",
    "isFilledWithLiquid": "full",
    "isUsedUp": "used up",
    "isBroken": "broken",
}
# An item that more objects could be, such as one with no type, would hide the room in marks.
_MOST_ALTERNATIVES = 6
_CORNERS = np.array(list(product((-1, 1), repeat=3))).T
_NEAREST = 0.05


def name_of(world: RoomState, slot: int) -> str:
    """For example, "potato slice (cooked, hot)"."""
    name = kinds.KINDS[world.kind[slot]].replace("Sliced", "Slice").replace("Other", "Object")
    states = [word for flag, word in _STATE_WORDS.items() if world.flags[slot] & BIT[flag]]
    if world.warmth[slot]:
        states.append("hot" if world.warmth[slot] > 0 else "cold")
    return in_words(name) + f" ({', '.join(states)})" * bool(states)


def task_objects(task: HouseholdTask, state: HouseholdState) -> dict[int, tuple[int, str]]:
    """By slot, each object's item, and its label if the task is furthest along with that one."""
    world, widths = state.world, state.sizes.widths[state.task_id]
    rows = unpack(state.candidates, widths)
    scores = np.reshape(RoomScorer(world, state.candidates).scores(task, widths), widths)
    # Between equals, those of the expert's plan are known to do.
    scores = scores * (len(rows) + 1) + sum(
        np.ix_(*[(row == x).astype(int) for row, x in zip(rows, state.plan.objects, strict=False)])
    )
    found: dict[int, tuple[int, str]] = {}
    for item, row in enumerate(rows):
        usable = [x for x in row.tolist() if world.has(SCORED, x) and world.has(WHOLE, x)]
        if len(usable) <= _MOST_ALTERNATIVES:
            found |= dict.fromkeys(usable, (item, ""))
    for item, best in enumerate(np.unravel_index(scores.argmax(), scores.shape)):
        if slot := int(rows[item][best]):
            found[slot] = item, name_of(world, slot)
    return found


def marks_in(
    world: RoomState,
    objects: dict[int, tuple[int, str]],
    projection: np.ndarray,
    bounds: tuple[int, int, int],
    is_agents_view: bool,
) -> Iterator[Mark]:
    """The marks of one camera's picture. The agent's own has only what the agent sees.

    Args:
        projection: The 3 x 4 matrix from the global frame to its pixels.
        bounds: Its first column in the frame, its width and its height.
    """
    left, *size = bounds
    for slot, (item, label) in objects.items():
        if is_agents_view and not (label and world.has(IN_SIGHT, slot) & ~world.has(HELD, slot)):
            continue
        centre, half = world.box(slot)
        corners = (centre[:, None] + half[:, None] * _CORNERS)[SWAP]
        *pixels, depth = projection[:, :3] @ corners + projection[:, 3:]
        points: Any = np.array(pixels) / depth.clip(_NEAREST)
        low = points.min(1).clip(0).tolist()
        high = points.max(1).clip(max=np.subtract(size, 1)).tolist()
        if depth.max() > _NEAREST and np.less_equal(low, high).all():
            yield Mark(label, item, (left + low[0], low[1], left + high[0], high[1]))
