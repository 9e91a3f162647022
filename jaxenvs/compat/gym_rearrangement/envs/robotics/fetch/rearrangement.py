"""Rearranging objects on a grid."""

from typing import Any

import numpy as np

from jaxenvs.compat.gym_rearrangement.envs.robotics.fetch_env import RANGES, FetchEnv
from jaxenvs.core.checks import check_flag
from jaxenvs.fetch import grid
from jaxenvs.fetch.questions import COLOURS

# The grid's cells as the original numbers them: along x first, from the highest y.
CELLS = grid.CELLS.astype(float).reshape(3, 3, 3)[:, ::-1].transpose(1, 0, 2).reshape(9, 3).round(5)


class Rearrangement(FetchEnv):
    """`np.random.seed` gives the original's layouts.

    Args:
        visual_targets: Whether `render` marks the goals.
        fix_goal: Whether a reset keeps `goal`.
        **options: `assist_reach`, for `use_reach_policy`; and `backend`, `tuned`, `threads`,
            `fused` and `look`, as in `jaxenvs.make`.
    """

    _REFUSED = {**FetchEnv._REFUSED, **dict.fromkeys(RANGES, "Set fix_goal and goal.")}  # noqa: RUF012

    def __init__(
        self,
        reward_type: str = "sparse",
        n_object: int = 4,
        visual_targets: bool = True,
        fix_goal: bool = False,
        **options: Any,
    ) -> None:
        check_flag("visual_targets", visual_targets)
        check_flag("fix_goal", fix_goal)
        self.vis_targets, self.fix_goal = visual_targets, fix_goal
        ours = {"n_object": n_object, "end_outside_workspace": False}
        self._build_assisted("FetchRearrangement4-v1", reward_type, options, n_object, **ours)
        items = self._world.objects
        self._fix(
            color=np.array([COLOURS.index(item.colour) for item in items]),
            shape=np.array([item.shape == "sphere" for item in items]),
        )

    def _reset_sim(self) -> bool:
        cells = self._shuffled(len(CELLS))
        taken = cells[: self.n_object]
        if self.goal is None or not self.fix_goal:
            self.goal = self._sample_goal(cells, taken)
        self.X, self.Y, _ = CELLS[taken].T.tolist()
        self._start_at(CELLS[taken])
        return True

    def _sample_goal(self, ids: np.ndarray, taken_ids: Any = None) -> np.ndarray:  # type: ignore[override]
        """Goals in the cells `ids`, and not in those that are taken if there is room for both."""
        if taken_ids is not None and 2 * len(taken_ids) <= len(CELLS):
            ids = ids[~np.isin(ids, taken_ids)]
        return CELLS[self._shuffled(ids)[: self.n_object]].ravel()

    def _viewer_setup(self) -> None:
        super()._viewer_setup()
        self.viewer.cam.distance, self.viewer.cam.elevation = 2.0, -15.0

    def _render_callback(self) -> None:
        if self.vis_targets:
            super()._render_callback()
