"""The environments behind the interfaces of Gymnasium, Gym, gym3, Stable-Baselines3 and Brax."""

import importlib
from typing import TYPE_CHECKING, Any

from jaxenvs.adapters._env import GymnasiumEnv
from jaxenvs.adapters._five_values import FiveValueEnv
from jaxenvs.adapters._old_gym import OldGymEnv
from jaxenvs.adapters._rearrangement import FlatGoalEnv, FrameStack, ImageEnv
from jaxenvs.adapters._vector import GymnasiumVectorEnv

if TYPE_CHECKING:
    from jaxenvs.adapters._brax import BraxEnv as BraxEnv
    from jaxenvs.adapters._from_gym3 import from_gym3
    from jaxenvs.adapters._gym3 import Gym3Env
    from jaxenvs.adapters._sb3 import SB3VecEnv as SB3VecEnv

# `BraxEnv` and `SB3VecEnv` are public too, but `import *` must work without their extras.
__all__ = [
    "FiveValueEnv",
    "FlatGoalEnv",
    "FrameStack",
    "Gym3Env",
    "GymnasiumEnv",
    "GymnasiumVectorEnv",
    "ImageEnv",
    "OldGymEnv",
    "from_gym3",
]

# These import their clients, which may be slow to load or absent.
_ON_FIRST_USE = {
    "BraxEnv": "_brax",
    "Gym3Env": "_gym3",
    "SB3VecEnv": "_sb3",
    "from_gym3": "_from_gym3",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_ON_FIRST_USE[name]}"), name)
