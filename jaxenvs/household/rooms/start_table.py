"""All the starts of an environment, as one table that a reset takes a row from."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.household.arrays import take
from jaxenvs.household.controls import Controls
from jaxenvs.household.rooms.starts import POSES, USUAL_STEP_SIZES, Start
from jaxenvs.household.rules.handling import carry
from jaxenvs.household.rules.room_state import RoomState
from jaxenvs.household.rules.scoring import Rows, check_size
from jaxenvs.household.rules.sight import look
from jaxenvs.household.state import HouseholdState, Sizes, first_state, observed, score
from jaxenvs.thor.tasks.task import HouseholdTask

_SLOTS_AT_A_TIME = 8  # the width of a CPU's vectors


class StartTable:
    """`labels` has the text of the starts' scenes, and `sizes` holds any of their states."""

    def __init__(
        self, tasks: Sequence[HouseholdTask], starts: Sequence[Sequence[Start]], controls: Controls
    ) -> None:
        self._tasks, self._lens = tasks, controls.lens
        self._step_sizes = controls.step_sizes or USUAL_STEP_SIZES
        self._starts = [(task_id, x) for task_id, each in enumerate(starts) for x in each]
        self._count = np.array([len(each) for each in starts], np.int32)
        self._first = (self._count.cumsum() - self._count).astype(np.int32)
        self.labels = {start.labels.key: start.labels for _, start in self._starts}
        self.sizes = self.fitting([self.sizes_of(x.world, i, x.rows) for i, x in self._starts])
        self._tables: dict[Sizes, Any] = {}

    def sizes_of(self, world: RoomState, task_id: int, rows: Rows) -> Sizes:
        widths = [(1,) * len(task.properties) for task in self._tasks]
        widths[task_id] = tuple(map(len, rows))
        slots = -(-len(world.slots) // _SLOTS_AT_A_TIME) * _SLOTS_AT_A_TIME
        return Sizes(slots, len(world.parents), self._step_sizes.span(world.walls), tuple(widths))

    def fitting(self, sizes: Sequence[Sizes]) -> Sizes:
        """The least sizes that hold all of these, if the tasks can be scored at those."""
        result = jax.tree.map(lambda *numbers: max(numbers), sizes[0], *sizes)
        for task, widths in zip(self._tasks, result.widths, strict=True):
            check_size(task, widths)
        return result

    def draw(self, sizes: Sizes, key: jax.Array, task_id: Any) -> tuple[Any, HouseholdState]:
        """The first observation and state of an episode. A `task_id` of -1 is drawn too."""
        for_task, for_room, for_pose = jax.random.uniform(key, (3,))
        task_id = jnp.where(task_id < 0, for_task * len(self._tasks), task_id)
        task_id = task_id.astype(jnp.int32).clip(0, len(self._tasks) - 1)
        first, count = take(self._first, task_id), take(self._count, task_id)
        index = first + jnp.minimum(for_room * count, count - 1).astype(jnp.int32)
        state, poses = jax.tree.map(lambda x: jnp.asarray(x)[index], self._table(sizes))
        x, z, yaw = poses[(for_pose * POSES).astype(jnp.int32)]
        state = state.replace(world=look(carry(state.world.moved(x=x, z=z, yaw=yaw)), self._lens))
        state = state.replace(advancement=score(self._tasks, state))
        return observed(state), state

    def _table(self, sizes: Sizes) -> tuple[HouseholdState, np.ndarray]:
        """The states and their poses. `sizes` may be larger, after an episode in a larger scene."""
        if sizes not in self._tables:
            rows = [
                (first_state(x.world, task_id, x.labels.key, x.rows, x.plan, sizes), x.poses)
                for task_id, x in self._starts
            ]
            self._tables[sizes] = jax.tree.map(lambda *column: np.stack(column), *rows)
        return self._tables[sizes]
