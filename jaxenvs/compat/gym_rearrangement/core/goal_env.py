"""The base of the original's environments."""

from typing import Any

from jaxenvs.compat.gym_rearrangement.any_gym import gym


class GoalEnv(gym.Env):
    """Its observations are dicts with goals, and its reward is a function of one of them."""

    def compute_rewards(self, obs: Any) -> Any:
        raise NotImplementedError
