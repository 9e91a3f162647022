"""States from Unity's events and back again, on the host."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxenvs.household.controls import Controls
from jaxenvs.household.expert.goals import Goals, Plan
from jaxenvs.household.rooms.metadata import (
    UNNAMED,
    Labels,
    made_up_labels,
    read_scene,
    write_scene,
)
from jaxenvs.household.rooms.scene_files import checked_event
from jaxenvs.household.rooms.setup import HostRoom
from jaxenvs.household.rooms.start_table import StartTable
from jaxenvs.household.rooms.starts import bind, first_plan
from jaxenvs.household.rules.room_state import BROKEN, LISTED, SCORED, SLICED, RoomState
from jaxenvs.household.rules.scoring import Rows, unpack, with_pieces
from jaxenvs.household.rules.sight import adopt_sight, look
from jaxenvs.household.state import HouseholdState, Sizes, first_state, score
from jaxenvs.thor.errors import IncompatibleSceneError
from jaxenvs.thor.objects import Metadata
from jaxenvs.thor.tasks.task import HouseholdTask


class Events:
    """Takes and gives states in NumPy, and remembers the ids of the scenes that it has met."""

    def __init__(
        self,
        tasks: Sequence[HouseholdTask],
        goals: Sequence[Goals],
        controls: Controls,
        start_table: StartTable,
    ) -> None:
        self._tasks, self._goals, self._lens = tasks, goals, controls.lens
        self._start_table = start_table
        self._labels = dict(start_table.labels)

    def begin(self, metadata: Metadata, task_id: Any) -> HouseholdState:
        world, labels = read_scene(checked_event(metadata))
        world, errors = look(world, self._lens), []
        for index in range(len(self._tasks)) if task_id < 0 else [int(task_id)]:
            try:
                rows = bind(self._tasks[index], world, labels)
            except IncompatibleSceneError as error:
                errors.append(error)
            else:
                plan = first_plan(world, self._tasks[index], self._goals[index], rows)
                return self._state(world, labels, index, rows, plan, self._start_table.sizes)
        raise errors[0]

    def follow(self, state: HouseholdState, metadata: Metadata) -> HouseholdState:
        earlier, before = self.labels_of(state), state.world
        world, labels = read_scene(checked_event(metadata), earlier=earlier)
        known = len(earlier.ids)
        is_listed = world.has(LISTED)
        scenes = {x.scene.removesuffix("_physics") for x in (labels, earlier)} - {UNNAMED}
        if len(scenes) > 1 or not is_listed[:known].any():
            raise ValueError(
                f"This event is of {labels.scene}, with other objects than the episode in"
                f" {earlier.scene}. Use reset_to for a new episode."
            )
        origin = np.concatenate([before.origin[:known], world.origin[known:]])
        was_replaced = np.zeros_like(is_listed)
        was_replaced[:known] = ~before.has(SCORED)[:known] & (before.origin[:known] == 0)
        just_sliced = metadata.get("lastAction") == "SliceObject" and metadata["lastActionSuccess"]
        # A dropped egg leaves a piece too, but only the egg itself is marked as broken.
        is_cut = ~is_listed | world.has(SLICED) | (bool(just_sliced) & ~world.has(BROKEN))
        is_replaced = (is_cut | was_replaced) & np.isin(world.slots, origin[is_listed])
        is_scored = np.where(origin != 0, is_listed & is_replaced[origin], ~is_replaced)
        world = world.changed(origin=origin).marked(SCORED, is_scored & (world.slots != 0))

        widths = state.sizes.widths[state.task_id]
        rows = [row[row != 0].tolist() for row in unpack(state.candidates, widths)]
        world, rows = adopt_sight(world, self._lens), with_pieces(rows, world)
        after = self._state(world, labels, state.task_id, rows, state.plan, state.sizes)
        succeeded = np.bool_(metadata.get("lastActionSuccess", True))
        return after.replace(
            time=state.time, last_action=state.last_action, action_succeeded=succeeded
        )

    def report(self, state: HouseholdState) -> dict[str, Any]:
        metadata = write_scene(state.world, self.labels_of(state))
        return metadata | {"lastActionSuccess": bool(state.action_succeeded)}

    def send(self, state: HouseholdState, action: str, arguments: Mapping[str, Any]) -> Any:
        room = HostRoom(state.world, self.labels_of(state), self._lens)
        room.send(action, **arguments)
        state = state.replace(world=room.world, action_succeeded=np.bool_(room.succeeded))
        return self._scored(state) if room.succeeded else state

    def labels_of(self, state: HouseholdState) -> Labels:
        """A state from another environment has lost its ids, and gets new ones."""
        return self._labels.get(state.scene) or made_up_labels(state.world)

    def _state(
        self,
        world: RoomState,
        labels: Labels,
        task_id: int,
        rows: Rows,
        plan: Plan,
        at_least: Sizes,
    ) -> HouseholdState:
        self._labels[labels.key] = labels
        sizes = self._start_table.fitting(
            [at_least, self._start_table.sizes_of(world, task_id, rows)]
        )
        return self._scored(first_state(world, task_id, labels.key, rows, plan, sizes))

    def _scored(self, state: HouseholdState) -> HouseholdState:
        return state.replace(advancement=score(self._tasks, state))
