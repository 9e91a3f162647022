"""The original's base for a task with one cube, which starts anywhere near the gripper."""

from typing import Any

import numpy as np

from jaxenvs.compat.gym_rearrangement.envs.robotics.robot_env import RobotEnv
from jaxenvs.compat.gym_rearrangement.envs.robotics.simulation import Simulation
from jaxenvs.fetch.scene import RESTING_HEIGHT

_CLEARANCE = 0.1  # of the cube's start from the gripper
_HIGHEST_GOAL = 0.45
RANGES = {
    "obj_range": 0.15,
    "target_range": 0.15,
    "target_offset": 0.0,
    "target_in_the_air": False,
    "height_offset": RESTING_HEIGHT,
}


class OneCube(Simulation):
    """Draws starts and goals from `np_random`, by the attributes in `RANGES`."""

    fix_goal = False

    def _build(self, *args: Any, **kwargs: Any) -> None:
        self._fix(**RANGES)
        super()._build(*args, **kwargs)

    def _reset_sim(self) -> bool:
        if self.goal is None or not self.fix_goal:
            self.goal = self._sample_goal()
        if self.obj_range * 2**0.5 <= _CLEARANCE:
            raise ValueError(f"obj_range leaves no start that is {_CLEARANCE} m from the gripper.")
        offset = np.zeros(2)
        while np.linalg.norm(offset) < _CLEARANCE:
            offset = self.np_random.uniform(-self.obj_range, self.obj_range, 2)
        self._start_at(np.append(self.initial_gripper_xpos[:2] + offset, RESTING_HEIGHT))
        return True

    def _sample_goal(self) -> np.ndarray:
        offset = self.np_random.uniform(-self.target_range, self.target_range, 3)
        x, y, _ = self.initial_gripper_xpos + offset + self.target_offset
        is_raised = self.target_in_the_air and self.np_random.uniform() < 0.5
        rise = self.np_random.uniform(0, _HIGHEST_GOAL) if is_raised else 0
        return np.array([x, y, self.height_offset + rise])


class FetchEnv(RobotEnv, OneCube):
    """One cube, and the script's assistance."""
