"""AI2-THOR household tasks, after RL-THOR, for jitted JAX loops and for Gymnasium."""

import gymnasium
from gymnasium.envs.registration import WrapperSpec

from envs_thor_bridge.gymnasium_env import ENV_ID as _ENV_ID
from envs_thor_bridge.gymnasium_env import ITHOREnv
from envs_thor_bridge.jax_env import make
from envs_thor_bridge.wrappers import (
    ChannelFirstObservationWrapper,
    NormalizeActionWrapper,
    SimpleActionSpaceWrapper,
    SingleTaskWrapper,
)
from jaxenvs.thor.config.presets import PRESETS
from jaxenvs.thor.errors import (
    ConfigError,
    IncompatibleSceneError,
    NoCompatibleSceneError,
    NoTaskBlueprintError,
    SimulatorError,
)
from jaxenvs.thor.tasks.predefined import TASK_TYPES, make_task
from jaxenvs.thor.tasks.task import HouseholdTask as Task
from jaxenvs.thor.tasks.task import Scorer

__all__ = [
    "PRESETS",
    "TASK_TYPES",
    "ChannelFirstObservationWrapper",
    "ConfigError",
    "ITHOREnv",
    "IncompatibleSceneError",
    "NoCompatibleSceneError",
    "NoTaskBlueprintError",
    "NormalizeActionWrapper",
    "Scorer",
    "SimpleActionSpaceWrapper",
    "SimulatorError",
    "SingleTaskWrapper",
    "Task",
    "make",
    "make_task",
]

_channels_first = WrapperSpec(
    "ChannelFirstObservationWrapper", f"{__name__}:ChannelFirstObservationWrapper", {}
)
# Unity's physics, its clock and its randomised materials do not follow the seed.
gymnasium.register(_ENV_ID, f"{__name__}:ITHOREnv", nondeterministic=True)
gymnasium.register(
    f"{_ENV_ID}_sb3_ready",
    f"{__name__}:ITHOREnv",
    nondeterministic=True,
    additional_wrappers=(_channels_first,),
)
