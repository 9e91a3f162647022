"""The list of objects in sight, which the household world and the bridge both give."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxenvs.household.arrays import closest, least, take
from jaxenvs.household.rules import kinds
from jaxenvs.household.rules.body import HIGHEST_LOOK, LOWEST_LOOK, is_free
from jaxenvs.household.rules.room_state import BIT, IN_REACH, IN_SIGHT, RoomState
from jaxenvs.household.rules.sight import valid_targets
from jaxenvs.thor.tasks.graph import MOST_ITEMS

ROWS = 16
_FARTHEST = 20.0
_STRIDE = 0.25
_TARGETS = {
    "pickup_target": "pickupable",
    "put_target": "receptacle",
    "open_target": "openable",
    "toggle_target": "toggleable",
}
_STATES = (
    *("isInteractable", "isPickedUp", "isOpen", "isToggled", "isSliced", "isCooked"),
    *("isBroken", "isDirty", "isFilledWithLiquid", "isUsedUp"),
)
_OBJECT_BOUNDS = {
    "present": (0, 1),
    "item": (0, MOST_ITEMS),
    **dict.fromkeys(("right", "up", "ahead"), (-_FARTHEST, _FARTHEST)),
    "distance": (0, _FARTHEST),
    "temperature": (-1, 1),
    **dict.fromkeys((*_TARGETS, *_STATES), (0, 1)),
}
_AGENT_BOUNDS = {
    "horizon": (HIGHEST_LOOK, LOWEST_LOOK),
    **dict.fromkeys(("standing", "holding", "last_action_succeeded"), (0, 1)),
    **dict.fromkeys(("free_ahead", "free_right", "free_behind", "free_left"), (0, 1)),
}
OBJECT_COLUMNS = tuple(_OBJECT_BOUNDS)
AGENT_ENTRIES = tuple(_AGENT_BOUNDS)


def bounds() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The least and the greatest arrays of each entry."""
    low, high = np.array(list(_OBJECT_BOUNDS.values()), np.float32).T
    least_agent, most_agent = np.array(list(_AGENT_BOUNDS.values()), np.float32).T
    return {
        "agent": (least_agent, most_agent),
        "object_types": (np.zeros(ROWS, np.int32), np.full(ROWS, len(kinds.KINDS) - 1, np.int32)),
        "objects": (np.tile(low, (ROWS, 1)), np.tile(high, (ROWS, 1))),
    }


def item_numbers(rows: Sequence[Sequence[int]], slots: int) -> np.ndarray:
    """For each slot, the first of the task's items that it could be, from 1, or else 0."""
    numbers = np.zeros(slots, np.uint8)
    for item, row in reversed(list(enumerate(rows, 1))):
        numbers[list(row)] = item
    return numbers


def observe(world: RoomState, items: Any, succeeded: Any) -> dict[str, Any]:
    """The objects that the task could use come first, and then the others, each by distance."""
    xp, pose, distances = world.xp, world.pose, world.distances()
    rank = xp.where(world.has(IN_SIGHT), distances + (items == 0) * np.float32(1000), np.inf)
    slots = least(rank, ROWS)
    slots = xp.pad(slots * world.has(IN_SIGHT, slots), (0, ROWS - len(slots)))

    flags, (x, y, z) = take(world.flags, slots), take(world.position, slots)
    sin, cos = xp.sin(xp.radians(pose.yaw)), xp.cos(xp.radians(pose.yaw))
    x, y, z = x - pose.x, y - pose.y, z - pose.z
    lengths = [x * cos - z * sin, y, x * sin + z * cos, take(distances, slots)]
    in_reach = world.has(IN_REACH)
    columns = [
        slots != 0,
        take(items, slots),
        *(xp.clip(length, -_FARTHEST, _FARTHEST) for length in lengths),
        xp.sign(take(world.warmth, slots)),
        *(
            slots == closest(distances, in_reach & valid_targets(world, BIT[x]))
            for x in _TARGETS.values()
        ),
        *(flags & BIT[name] != 0 for name in _STATES),
    ]
    objects = xp.stack([xp.where(slots != 0, x, 0).astype(np.float32) for x in columns], axis=-1)

    ahead, right = np.array([[1, 0, -1, 0], [0, 1, 0, -1]], np.float32) * _STRIDE
    free = is_free(world, pose.x + ahead * sin + right * cos, pose.z + ahead * cos - right * sin)
    horizon = xp.clip(pose.horizon, HIGHEST_LOOK, LOWEST_LOOK)
    own = xp.asarray([horizon, pose.standing, world.held != 0, succeeded], np.float32)
    return {
        "agent": xp.concatenate([own, free.astype(np.float32)]),
        "object_types": take(world.kind, slots).astype(np.int32),
        "objects": objects,
    }
