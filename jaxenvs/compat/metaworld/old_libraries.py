"""What scripts for version 2 expect of the Gym or Gymnasium of their day."""

import importlib
import importlib.util
from typing import Any

import gymnasium

from jaxenvs.adapters.gymnasium.single import GymnasiumEnv
from jaxenvs.compat.forwarding import forward_attributes
from jaxenvs.compat.metaworld import settings


def join_old_gym(env: gymnasium.Env, task_class: type) -> None:
    """Old code tests for a `gym.Env` and a `gym.spaces.Box`, and may quietly skip any other."""
    if not importlib.util.find_spec("gym"):
        return
    gym = importlib.import_module("gym")
    if not isinstance(env, gym.Env):
        # Old Gym is imported only for those who ask, so the class cannot be written with this base.
        task_class.__bases__ = task_class.__bases__[0], gym.Env
    for name in ("action_space", "observation_space"):
        if not isinstance(space := getattr(env, name), gym.spaces.Box):
            setattr(env, name, gym.spaces.Box(space.low, space.high, dtype=space.dtype))


def let_wrappers_forward() -> None:
    forward_attributes(_is_version_2)


def _is_version_2(env: Any) -> bool:
    return isinstance(env, GymnasiumEnv) and settings.uses_v2()
