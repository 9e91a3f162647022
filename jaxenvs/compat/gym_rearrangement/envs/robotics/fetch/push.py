"""Pushing, which the original takes from Gym as it is."""

from typing import Any

import numpy as np

from jaxenvs.compat.gym_rearrangement.envs.robotics.fetch_env import OneCube
from jaxenvs.core.checks import check_choice


class FetchPushEnv(OneCube):
    """Gym's task, on the physics of `FetchPush-v4`. No script assists, and nothing terminates."""

    def __init__(self, reward_type: str = "sparse", **options: Any) -> None:
        self.distance_threshold = 0.05
        self._fix(block_gripper=True)
        self._build("FetchPush-v4", reward_type, options)

    def step(self, action: Any) -> tuple[dict[str, np.ndarray], Any, bool, dict[str, Any]]:
        self._advance(self._clipped(action))
        obs = self._get_obs()
        info = {"is_success": self._is_success(obs["achieved_goal"], self.goal)}
        return obs, self.compute_reward(obs["achieved_goal"], self.goal, info), False, info

    def compute_reward(self, achieved_goal: Any, goal: Any, info: Any) -> Any:
        check_choice("reward_type", self.reward_type, ("sparse", "dense"))
        distance = self.goal_distance(achieved_goal, goal)
        is_sparse = self.reward_type == "sparse"
        return -np.float32(distance > self.distance_threshold) if is_sparse else -distance
