"""Old Gym's usual wrappers."""

from typing import Any

from gymnasium.error import ResetNeeded

from jaxenvs.compat.gym.core import Wrapper


class TimeLimit(Wrapper):
    """Sets `done` after `max_episode_steps`, and says so in `info["TimeLimit.truncated"]`."""

    def __init__(self, env: Any, max_episode_steps: int | None = None) -> None:
        super().__init__(env)
        spec = getattr(env, "spec", None)
        if max_episode_steps is None:
            max_episode_steps = getattr(spec, "max_episode_steps", None)
        if max_episode_steps is None:
            raise ValueError("TimeLimit needs max_episode_steps, as the environment has no limit.")
        if spec is not None:
            spec.max_episode_steps = max_episode_steps
        self._max_episode_steps = max_episode_steps
        self._elapsed_steps: int | None = None

    def reset(self, **options: Any) -> Any:
        self._elapsed_steps = 0
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        if self._elapsed_steps is None:
            raise ResetNeeded("Call reset() before step().")
        obs, reward, done, info = self.env.step(action)
        self._elapsed_steps += 1
        if self._elapsed_steps >= self._max_episode_steps:
            info["TimeLimit.truncated"], done = not done, True
        return obs, reward, done, info
