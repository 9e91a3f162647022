"""Old Gym's usual wrappers."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from jaxenvs.compat.gym.core import ActionWrapper, ObservationWrapper, RewardWrapper, Wrapper
from jaxenvs.core.checks import check_choice


class OrderEnforcing(Wrapper):
    _has_reset = False

    def reset(self, **options: Any) -> Any:
        self._has_reset = True
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        if not self._has_reset:
            raise ResetNeeded("Call reset() before step().")
        return self.env.step(action)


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


class RecordEpisodeStatistics(Wrapper):
    """An episode's last `info` has `episode`: its return `r`, length `l` and end time `t`."""

    def __init__(self, env: Any, deque_size: int = 100) -> None:
        super().__init__(env)
        self.return_queue: deque[float] = deque(maxlen=deque_size)
        self.length_queue: deque[int] = deque(maxlen=deque_size)
        self.episode_count = 0
        self._began = time.perf_counter()
        self._return, self._length = 0.0, 0

    def reset(self, **options: Any) -> Any:
        self._return, self._length = 0.0, 0
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        obs, reward, done, info = self.env.step(action)
        self._return, self._length = self._return + reward, self._length + 1
        if done:
            seconds = time.perf_counter() - self._began
            info = info | {"episode": {"r": self._return, "l": self._length, "t": seconds}}
            self.return_queue.append(self._return)
            self.length_queue.append(self._length)
            self.episode_count += 1
            self._return, self._length = 0.0, 0
        return obs, reward, done, info


class ClipAction(ActionWrapper):
    def action(self, action: Any) -> Any:
        return np.clip(action, self.action_space.low, self.action_space.high)


class RescaleAction(ActionWrapper):
    """Actions run from `min_action` to `max_action`."""

    def __init__(self, env: Any, min_action: Any, max_action: Any) -> None:
        super().__init__(env)
        inner = env.action_space
        self.action_space = spaces.Box(min_action, max_action, inner.shape, inner.dtype)

    def action(self, action: Any) -> Any:
        inner, outer = self.env.action_space, self.action_space
        fraction = (action - outer.low) / (outer.high - outer.low)
        if not ((fraction >= 0) & (fraction <= 1)).all():
            raise ValueError(f"The action {action} is outside {outer}.")
        return np.clip(inner.low + fraction * (inner.high - inner.low), inner.low, inner.high)


class FilterObservation(ObservationWrapper):
    """Keeps these keys of a dict."""

    def __init__(self, env: Any, filter_keys: Sequence[str] | None = None) -> None:
        super().__init__(env)
        inner = env.observation_space.spaces
        for key in (keys := inner if filter_keys is None else filter_keys):
            check_choice("observation key", key, inner)
        self.observation_space = spaces.Dict([(k, x) for k, x in inner.items() if k in keys])

    def observation(self, observation: Any) -> Any:
        return {key: x for key, x in observation.items() if key in self.observation_space.spaces}


class FlattenObservation(ObservationWrapper):
    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.observation_space = spaces.flatten_space(env.observation_space)

    def observation(self, observation: Any) -> Any:
        return spaces.flatten(self.env.observation_space, observation)


class TransformObservation(ObservationWrapper):
    def __init__(self, env: Any, f: Callable[[Any], Any]) -> None:
        super().__init__(env)
        self.f = f

    def observation(self, observation: Any) -> Any:
        return self.f(observation)


class TransformReward(RewardWrapper):
    def __init__(self, env: Any, f: Callable[[Any], Any]) -> None:
        super().__init__(env)
        self.f = f

    def reward(self, reward: Any) -> Any:
        return self.f(reward)
