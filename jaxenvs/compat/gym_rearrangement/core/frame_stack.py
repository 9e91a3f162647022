"""The last few pictures."""

from collections import deque
from typing import Any

import numpy as np

from jaxenvs.compat.gym_rearrangement.any_gym import gym
from jaxenvs.compat.gym_rearrangement.core.wrapper_env import ProxyEnv, space_at, with_entries
from jaxenvs.core.checks import check_count


class FrameStack(ProxyEnv):
    """Joins the last `n_frames` of `img_obs` along the channels, oldest first."""

    def __init__(self, wrapped_env: Any, n_frames: int) -> None:
        super().__init__(wrapped_env)
        check_count("n_frames", n_frames)
        self.frames: deque[np.ndarray] = deque(maxlen=n_frames)
        one = space_at(wrapped_env, "img_obs")
        stacked = gym.spaces.Box(0, 255, (*one.shape[:2], one.shape[2] * n_frames), one.dtype)
        self.observation_space = with_entries(wrapped_env, img_obs=stacked)

    @property
    def n_frames(self) -> Any:
        return self.frames.maxlen

    def reset(self) -> Any:
        obs = self.env.reset()
        self.frames.extend([obs["img_obs"]] * self.n_frames)
        return self._update_obs(obs)

    def step(self, action: Any) -> Any:
        obs, *outcome = self.env.step(action)
        self.frames.append(obs["img_obs"])
        return self._update_obs(obs), *outcome

    def _get_obs(self) -> Any:
        return np.dstack(self.frames)

    def _update_obs(self, obs: Any) -> Any:
        return obs | {"img_obs": self._get_obs()}
