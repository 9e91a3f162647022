"""How the Sawyer tasks are drawn."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import jax

from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.metaworld.looks import FINISHES
from jaxenvs.metaworld.original_look.pictures import OriginalPictures
from jaxenvs.metaworld.original_look.staging import Subject
from jaxenvs.metaworld.stage import Stage
from jaxenvs.render import Marker, Renderable, Renderer, Snapshot, View
from jaxenvs.robot.options import RobotOptions, sizes_in

_NO_MARKER = (0.0, 0.0, 0.0, 0.0)


class Drawing(Renderable):
    """Draws each world's own task, with a marker named "goal" where the task has one."""

    default_camera = "corner4"
    looks = (*Renderable.looks, "original")
    visual_targets: bool = True
    _stages: Sequence[Stage]
    _options: RobotOptions
    _for_task: Callable[..., Any]

    def _make_renderer(self) -> Renderer:
        markers = [[Marker("goal", stage.task.goal_rgba or _NO_MARKER)] for stage in self._stages]
        models = [stage.model for stage in self._stages]
        return Renderer(models, markers if self.visual_targets else (), FINISHES)

    def _snapshot(self, state: Any, params: Any) -> Snapshot:
        sizes = sizes_in(state.factors)
        world = Snapshot(
            state.physics.qpos, state.mocap_pos, scene_index=state.task_id, sizes=sizes
        )
        if not self.visual_targets:
            return world
        goal = self._for_task(state.task_id, _marked_goal, *state.positions)
        return world._replace(marker_pos=goal[None])

    def _choose_look(self, look: Any) -> None:
        super()._choose_look(look)
        if look == "original":
            _ = self._original_pictures  # so that what is missing is named now

    @cached_property
    def _original_pictures(self) -> OriginalPictures:
        if any(name.endswith(".size") for name in self._options.randomised):
            raise ValueError('look="original" cannot draw a body at another size.')
        return OriginalPictures(self._stages, self.segment_names, self.visual_targets)

    def _paint(
        self, kinds: Sequence[str], state: Any, params: Any, view: View, size: Any, look: str
    ) -> dict[str, jax.Array]:
        qpos, goal = state.physics.qpos, self._goal_of(state)
        world = Subject(state.task_id, qpos, state.mocap_pos, goal, view.pos, view.quat, view.fovy)
        return self._original_pictures.draw(tuple(kinds), int(size[0]), int(size[1]), world)

    @owned_jit()
    def _goal_of(self, state: Any) -> jax.Array:
        return self._for_task(state.task_id, _goal, *state.positions)


def _goal(stage: Stage, variation: Any, *others: Any) -> jax.Array:
    return stage.moment(variation, *others).goal.astype(variation.dtype)


def _marked_goal(stage: Stage, variation: Any, *others: Any) -> jax.Array:
    if stage.task.goal_rgba is None:
        return variation[:3]  # the marker is invisible, so any position will do
    return _goal(stage, variation, *others)
