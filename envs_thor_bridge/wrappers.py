"""RL-THOR's four Gymnasium wrappers. They stack in any order and leave the inner spaces alone."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import RecordConstructorArgs

_COORDINATES = "target_object_coordinates"


class _UnsuitableConfigError(ValueError):
    def __init__(self, message: str, config: Any = None) -> None:
        super().__init__(message)
        self.config = config


class MoreThanOneTaskBlueprintError(_UnsuitableConfigError):
    """`SingleTaskWrapper` was given several tasks."""


class NotSimpleActionEnvironmentMode(_UnsuitableConfigError):
    """`SimpleActionSpaceWrapper` was given actions that have more than an index."""


class SingleTaskWrapper(gymnasium.ObservationWrapper, RecordConstructorArgs):
    """The observation is the frame alone. Needs a configuration with one blueprint."""

    def __init__(self, env: gymnasium.Env) -> None:
        RecordConstructorArgs.__init__(self)
        super().__init__(env)
        parts: Any = env.observation_space
        if (count := parts["task_obs"].n) > 1:
            raise MoreThanOneTaskBlueprintError(
                f"SingleTaskWrapper hides the task, so it needs one, not {count}.",
                getattr(env.unwrapped, "config", None),
            )
        self.observation_space = parts["env_obs"]

    def observation(self, observation: dict[str, Any]) -> np.ndarray:
        return observation["env_obs"]


class ChannelFirstObservationWrapper(gymnasium.ObservationWrapper, RecordConstructorArgs):
    """The frame has shape (3, height, width)."""

    def __init__(self, env: gymnasium.Env) -> None:
        RecordConstructorArgs.__init__(self)
        super().__init__(env)
        inner: Any = env.observation_space
        is_dict = isinstance(inner, spaces.Dict)
        height, width, channels = (inner["env_obs"] if is_dict else inner).shape
        frame = spaces.Box(0, 255, (channels, height, width), np.uint8)
        self.observation_space = (
            spaces.Dict({**inner.spaces, "env_obs": frame}) if is_dict else frame
        )

    def observation(self, observation: Any) -> Any:
        if isinstance(observation, dict):
            return {**observation, "env_obs": self.observation(observation["env_obs"])}
        return np.ascontiguousarray(observation.transpose(2, 0, 1))


class NormalizeActionWrapper(gymnasium.ActionWrapper, RecordConstructorArgs):
    """Target coordinates, if the action has them, run from -1 to 1."""

    def __init__(self, env: gymnasium.Env) -> None:
        RecordConstructorArgs.__init__(self)
        super().__init__(env)
        parts = env.action_space.spaces if isinstance(env.action_space, spaces.Dict) else {}
        self._has_coordinates = _COORDINATES in parts
        if self._has_coordinates:
            self.action_space = spaces.Dict({**parts, _COORDINATES: spaces.Box(-1, 1, (2,))})

    def action(self, action: Any) -> Any:
        if not self._has_coordinates:
            return action
        return {**action, _COORDINATES: (np.asarray(action[_COORDINATES], np.float32) + 1) / 2}


class SimpleActionSpaceWrapper(gymnasium.ActionWrapper, RecordConstructorArgs):
    """The action is a plain index. Needs discrete actions and closest-object targets."""

    def __init__(self, env: gymnasium.Env) -> None:
        RecordConstructorArgs.__init__(self)
        super().__init__(env)
        parts: Any = env.action_space
        if len(parts) > 1:
            raise NotSimpleActionEnvironmentMode(
                "SimpleActionSpaceWrapper needs discrete_actions and target_closest_object"
                " to be true in action_modifiers.",
                getattr(env.unwrapped, "config", None),
            )
        self.action_space = parts["action_index"]

    def action(self, action: Any) -> dict[str, Any]:
        return {"action_index": action}
