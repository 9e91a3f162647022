"""How the Sawyer tasks are drawn."""

from collections.abc import Callable, Sequence
from typing import Any

import jax

from jaxenvs.metaworld._stage import Stage
from jaxenvs.render import Marker, Renderable, Renderer, Snapshot

_NO_MARKER = (0.0, 0.0, 0.0, 0.0)


class Drawing(Renderable):
    """Draws each world's own task, with a marker named "goal" where the task has one."""

    default_camera = "corner4"
    _stages: Sequence[Stage]
    _for_task: Callable[..., Any]

    def _make_renderer(self) -> Renderer:
        markers = [[Marker("goal", stage.task.goal_rgba or _NO_MARKER)] for stage in self._stages]
        return Renderer([stage.model for stage in self._stages], markers)

    def _snapshot(self, state: Any, params: Any) -> Snapshot:
        qpos, mocap_pos = state.physics.qpos, state.mocap_pos
        goal = self._for_task(state.task_id, _marked_goal, state.variation, qpos, mocap_pos)
        return Snapshot(qpos, mocap_pos, goal[None], state.task_id)


def _marked_goal(stage: Stage, variation: Any, qpos: Any, mocap_pos: Any) -> jax.Array:
    if stage.task.goal_rgba is None:
        return variation[:3]  # never seen, and spares tracing the task
    return stage.world(variation, qpos, mocap_pos).goal.astype(variation.dtype)
