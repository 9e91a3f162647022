"""One array in place of the dict."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxenvs.compat.gym_rearrangement.any_gym import gym
from jaxenvs.compat.gym_rearrangement.core.wrapper_env import ProxyEnv, space_at
from jaxenvs.wrappers.transform import checked_keys


class FlatGoalEnv(ProxyEnv):
    """Joins entries with `np.hstack`, which puts pictures side by side."""

    def __init__(
        self,
        wrapped_env: Any,
        obs_keys: Sequence[str] | None = None,
        goal_keys: Sequence[str] | None = None,
        append_goal_to_obs: bool = False,
    ) -> None:
        super().__init__(wrapped_env)
        self.obs_keys = list(checked_keys("obs_keys", obs_keys or "observation"))
        self.goal_keys = list(checked_keys("goal_keys", goal_keys or "desired_goal"))
        self._append_goal_to_obs = append_goal_to_obs
        self.observation_space, self.goal_space = map(self._box, (self._keys(), self.goal_keys))
        self._goal: np.ndarray | None = None

    def reset(self) -> np.ndarray:
        obs = self.env.reset()
        self._goal = np.hstack([obs[key] for key in self.goal_keys])
        return self._joined(obs)

    def step(self, action: Any) -> Any:
        obs, *outcome = self.env.step(action)
        return self._joined(obs), *outcome

    def _keys(self) -> list[str]:
        return self.obs_keys + self.goal_keys if self._append_goal_to_obs else self.obs_keys

    def _joined(self, obs: Any) -> np.ndarray:
        return np.hstack([obs[key] for key in self._keys()])

    def _box(self, keys: list[str]) -> Any:
        boxes = [space_at(self.env, key) for key in keys]
        low, high = np.hstack([x.low for x in boxes]), np.hstack([x.high for x in boxes])
        return gym.spaces.Box(low.astype(np.float32), high.astype(np.float32))
