"""The environment's state and params, and the sizes that a state's arrays have."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from flax import struct
from gymnax.environments.environment import EnvState

from jaxenvs.core.environment import Params
from jaxenvs.household.arrays import take
from jaxenvs.household.expert.goals import Plan
from jaxenvs.household.observation import item_numbers, observe
from jaxenvs.household.rules.room_state import RoomState
from jaxenvs.household.rules.scoring import RoomScorer, Rows, pack
from jaxenvs.thor.tasks.task import HouseholdTask

_PER_SLOT = "kind", "flags", "position", "offset", "half", "openness", "warmth", "switch", "origin"


class Sizes(NamedTuple):
    """States of the same sizes can be batched together, and share a compiled program.

    Attributes:
        slots, parents: Room for objects, and for the receptacles around each.
        span: The side of the expert's lattice.
        widths: For each task, room for the candidates of each item.
    """

    slots: int
    parents: int
    span: int
    widths: tuple[tuple[int, ...], ...]

    @property
    def candidates(self) -> int:
        return max(map(sum, self.widths))


@struct.dataclass
class HouseholdParams(Params):
    """The time limit, and `task_id`: every episode's task, or -1 to draw one at each reset."""

    task_id: int = -1


@struct.dataclass
class HouseholdState(EnvState):
    """One world. `Household.metadata` gives it in Unity's terms.

    Attributes:
        world: The room, its objects and the agent.
        task_id: An index into `task_names`.
        scene: A hash of the room's name and its objects' ids.
        advancement: The score after the last action that succeeded.
        last_action: Its index plus 1, or 0 before the first.
        candidates: Tables of the objects that could play each part in the task, for scoring.
        items: Tables of those parts, for scoring.
        plan: The objects that the expert uses.
        action_succeeded: Whether the last action was carried out.
        sizes: The lengths that the arrays are padded to.
    """

    world: RoomState
    task_id: Any
    scene: Any
    candidates: Any
    items: Any
    plan: Plan
    advancement: Any
    last_action: Any
    action_succeeded: Any
    sizes: Sizes = struct.field(pytree_node=False)


def first_state(
    world: RoomState, task_id: int, scene: Any, rows: Rows, plan: Plan, sizes: Sizes
) -> HouseholdState:
    """A state in NumPy, which is yet to be scored."""
    return HouseholdState(
        time=np.int32(0),
        world=_padded(world, sizes),
        task_id=np.int32(task_id),
        scene=scene,
        candidates=pack(rows, sizes.widths[task_id], sizes.candidates),
        items=item_numbers(rows, sizes.slots),
        plan=plan,
        advancement=np.int32(0),
        last_action=np.int32(0),
        action_succeeded=np.True_,
        sizes=sizes,
    )


def score(tasks: Sequence[HouseholdTask], state: HouseholdState) -> Any:
    """The advancement of the state's task. In JAX all tasks are scored, as each costs little."""
    scorer, widths = RoomScorer(state.world, state.candidates), state.sizes.widths
    if (xp := state.world.xp) is np:
        return np.int32(scorer.advancement(tasks[state.task_id], widths[state.task_id]))
    scores = [scorer.advancement(*each) for each in zip(tasks, widths, strict=True)]
    return take(xp.stack(scores), state.task_id).astype(np.int32)


def observed(state: HouseholdState) -> dict[str, Any]:
    seen = observe(state.world, state.items, state.action_succeeded)
    return {**seen, "last_action": state.last_action, "task_obs": state.task_id}


def _padded(world: RoomState, sizes: Sizes) -> RoomState:
    def pad(array: Any, *lengths: int) -> Any:
        wanted = (*array.shape[: -len(lengths)], *lengths)
        extra = [(0, new - old) for new, old in zip(wanted, array.shape, strict=True)]
        return np.pad(array, extra)

    fields = {name: pad(getattr(world, name), sizes.slots) for name in _PER_SLOT}
    for name in ("parents", "holders"):
        fields[name] = pad(getattr(world, name), sizes.parents, sizes.slots)
    return world.replace(**fields)  # type: ignore[attr-defined]
