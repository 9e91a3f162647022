"""The original's step: a script takes the arm to each object in turn, and decides the outcome."""

from typing import Any

import numpy as np

from jaxenvs.compat.gym_rearrangement.envs.robotics.simulation import Simulation
from jaxenvs.core.checks import check_choice, check_flag
from jaxenvs.fetch import assist
from jaxenvs.fetch.goal_info import LEAVING_REWARD
from jaxenvs.fetch.scene import TABLE_HEIGHT
from jaxenvs.fetch.tasks import WORKSPACE

_THRESHOLD = 0.03


class RobotEnv(Simulation):
    """Once the script has seen every object placed, the world stands still and pays as it is.

    Attributes:
        use_reach_policy: Whether the script steers the gripper while it is far from its object.
        obj_id: The objects that are yet to be placed. The last is the current one.
        threshold: How near is near, for the script and the reward.
        distance_threshold: The same for `info["is_curr_success"]`.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise TypeError(
            f"{type(self).__name__} cannot load an MJCF file here. Subclass Rearrangement, or"
            " write a task on jaxenvs.fetch."
        )

    def _build_assisted(
        self, env_id: str, reward_type: str, options: dict[str, Any], count: int, **ours: Any
    ) -> None:
        self.use_reach_policy = options.pop("assist_reach", True)
        check_flag("assist_reach", self.use_reach_policy)
        self.threshold = self.distance_threshold = _THRESHOLD
        self._step_cnt, self._is_seeded = 0, False
        self._fix(n_obj=count, block_gripper=False)
        self._shuffled(count)  # The original draws an order that it never uses.
        self._build(env_id, reward_type, options, **ours)

    def seed(self, seed: int | None = None) -> list[int]:
        """Without one, layouts come from NumPy's global generator, as in the original."""
        self._is_seeded = seed is not None
        return super().seed(seed)

    def reset(self) -> dict[str, np.ndarray]:
        self.episode_cnt, self.obj_id = 0, self._shuffled(self.n_obj).tolist()
        return super().reset()

    def step(self, action: Any) -> tuple[dict[str, np.ndarray], Any, bool, dict[str, Any]]:
        action, info, has_left = self._clipped(action), {"is_success": True}, False
        if self.obj_id:
            current = self.obj_id[-1]
            goal = np.reshape(self.goal, (-1, 3))[current]
            grip, position = self._grip_and_object(current)
            if self.goal_distance(position, goal) < self.threshold:
                self.obj_id.pop()
                action = assist.LET_GO
            elif self.use_reach_policy and (np.abs(grip - position) > self.threshold).any():
                action[:3] = self.reach_target_policy(grip, position)
            self._advance(self._clipped(action))
            grip, position = self._grip_and_object(current)
            has_left = not self.check_in_range(grip, position)
            info = {
                "is_success": not self.obj_id,
                "is_curr_success": self._is_success(position, goal),
                "curr_obj_left": current,
            }
        obs = self._get_obs()
        reward = self.compute_rewards(obs)
        self._step_cnt, self.episode_cnt = self._step_cnt + 1, self.episode_cnt + 1
        return obs, LEAVING_REWARD if has_left else reward, has_left, info

    def compute_rewards(self, obs: Any) -> Any:
        """The number of objects in place, or minus the sum of their distances, seen from above."""
        check_choice("reward_type", self.reward_type, ("sparse", "dense"))
        goals = (np.reshape(obs[key], (-1, 3))[:, :2] for key in ("achieved_goal", "desired_goal"))
        distances = np.array(list(map(self.goal_distance, *goals)))
        is_sparse = self.reward_type == "sparse"
        return np.float32((distances < self.threshold).sum()) if is_sparse else -distances.sum()

    def reach_target_policy(self, grip_pos: Any, target_pos: Any) -> Any:
        return assist.reach(np.subtract(target_pos, grip_pos), self.threshold, np).tolist()

    def check_in_range(self, grip_pos: Any, obj_pos: Any) -> bool:
        low, high = WORKSPACE
        return bool(((low <= grip_pos) & (grip_pos <= high)).all() and obj_pos[2] >= TABLE_HEIGHT)

    def _grip_and_object(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        return self._seen["observation"][:3], self._seen["achieved_goal"].reshape(-1, 3)[index]

    def _shuffled(self, values: Any) -> np.ndarray:
        return (self.np_random if self._is_seeded else np.random).permutation(values)
