"""The base of the original's wrappers."""

from typing import Any

import gymnasium
import numpy as np

from jaxenvs.compat.gym_rearrangement.any_gym import gym


class ProxyEnv(gym.Wrapper):
    """Reads what it lacks, private or not, from the environment inside."""

    def __init__(self, wrapped_env: Any) -> None:
        if isinstance(wrapped_env, gymnasium.Env):
            raise TypeError(
                f"{type(self).__name__} wraps an environment from old Gym's make. The wrappers for"
                " one from gymnasium.make are in jaxenvs.adapters."
            )
        super().__init__(wrapped_env)

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.env, name)

    @property
    def wrapped_env(self) -> Any:
        return self.env

    @property
    def _wrapped_env(self) -> Any:
        return self.env

    def quick_init(self, locals_: Any) -> None:
        """The original's subclasses call this so that they can be pickled. These can already."""


class NormalizedBoxEnv(ProxyEnv):
    """Actions run from -1 to 1."""

    def __init__(self, env: Any, obs_means: None = None, obs_stds: None = None) -> None:
        if obs_means is not None or obs_stds is not None:
            raise ValueError("obs_means and obs_stds fail in the original too. Write a wrapper.")
        super().__init__(env)
        self.action_space = gym.spaces.Box(-1.0, 1.0, env.action_space.shape, np.float32)

    def step(self, action: Any) -> Any:
        low, high = self.env.action_space.low, self.env.action_space.high
        return self.env.step(low + (np.clip(action, -1, 1) + 1) / 2 * (high - low))


def space_at(env: Any, key: str) -> Any:
    """The space of an entry that a wrapper needs."""
    entries = getattr(env.observation_space, "spaces", {})
    if key not in entries:
        raise ValueError(
            f"The observation has no entry {key!r}, only {list(entries)}. Wrap in the order"
            " ImageEnv, FrameStack, FlatGoalEnv."
        )
    return entries[key]


def with_entries(env: Any, **added: Any) -> Any:
    return gym.spaces.Dict(sorted({**env.observation_space.spaces, **added}.items()))
