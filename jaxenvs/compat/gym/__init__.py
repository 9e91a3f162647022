"""Gym as it was before 0.26, for a machine without it. The spaces and errors are Gymnasium's."""

from gymnasium import Space, error, spaces

from jaxenvs.compat.gym import core, envs, logger, utils, wrappers
from jaxenvs.compat.gym.core import (
    ActionWrapper,
    Env,
    GoalEnv,
    ObservationWrapper,
    RewardWrapper,
    Wrapper,
)
from jaxenvs.compat.gym.envs import make, register, spec

__all__ = [
    "ActionWrapper",
    "Env",
    "GoalEnv",
    "ObservationWrapper",
    "RewardWrapper",
    "Space",
    "Wrapper",
    "core",
    "envs",
    "error",
    "logger",
    "make",
    "register",
    "spaces",
    "spec",
    "utils",
    "wrappers",
]
__version__ = "0.21.0"  # Libraries choose an interface by it.
