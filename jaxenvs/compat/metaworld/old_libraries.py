"""What scripts for version 2 expect of the Gym or Gymnasium of their day."""

import importlib
import importlib.util
from typing import Any

import gymnasium

from jaxenvs.adapters.gymnasium.single import GymnasiumEnv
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
    """Up to Gymnasium 0.29, a wrapper gave the public attributes of the environment inside."""
    gymnasium.Wrapper.__getattr__ = _forwarded  # type: ignore[attr-defined]


def _forwarded(wrapper: gymnasium.Wrapper, name: str) -> Any:
    inner = vars(wrapper).get("env")
    is_ours = isinstance(getattr(inner, "unwrapped", None), GymnasiumEnv)
    if is_ours and settings.uses_v2() and not name.startswith("_"):
        return getattr(inner, name)
    return object.__getattribute__(wrapper, name)  # which raises as it would have
