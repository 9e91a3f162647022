"""All the starts of an environment, as one table that a reset takes a row from."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxenvs.household.scoring import Rows, check_size
from jaxenvs.household.starts import USUAL_GAIT, Start
from jaxenvs.household.state import HouseholdState, Sizes, first_state, largest
from jaxenvs.household.viewpoints import Gait
from jaxenvs.household.world import World
from jaxenvs.thor.tasks.task import Task

_SLOTS_AT_A_TIME = 8  # the width of a CPU's vectors


class Stock:
    """Each task has `count` rows, from `first` on. `labels` has the text of their scenes."""

    def __init__(
        self, tasks: Sequence[Task], starts: Sequence[Sequence[Start]], gait: Gait | None
    ) -> None:
        self._tasks, self._gait = tasks, gait or USUAL_GAIT
        self._starts = [(task_id, x) for task_id, each in enumerate(starts) for x in each]
        self.count = np.array([len(each) for each in starts], np.int32)
        self.first = (self.count.cumsum() - self.count).astype(np.int32)
        self.labels = {start.labels.key: start.labels for _, start in self._starts}
        self.sizes = self.fitting([self.sizes_of(x.world, i, x.rows) for i, x in self._starts])
        self._tables: dict[Sizes, Any] = {}

    def sizes_of(self, world: World, task_id: int, rows: Rows) -> Sizes:
        widths = [(1,) * len(task.properties) for task in self._tasks]
        widths[task_id] = tuple(map(len, rows))
        slots = -(-len(world.slots) // _SLOTS_AT_A_TIME) * _SLOTS_AT_A_TIME
        return Sizes(slots, len(world.parents), self._gait.span(world.walls), tuple(widths))

    def fitting(self, sizes: Sequence[Sizes]) -> Sizes:
        """The least sizes that hold all of these, if the tasks can be scored at those."""
        result = largest(sizes)
        for task, widths in zip(self._tasks, result.widths, strict=True):
            check_size(task, widths)
        return result

    def table(self, sizes: Sizes) -> tuple[HouseholdState, np.ndarray]:
        """The states and their poses. `sizes` may be larger, after an episode in a larger scene."""
        if sizes not in self._tables:
            rows = [
                (first_state(x.world, task_id, x.labels.key, x.rows, x.plan, sizes), x.poses)
                for task_id, x in self._starts
            ]
            self._tables[sizes] = jax.tree.map(lambda *column: np.stack(column), *rows)
        return self._tables[sizes]
