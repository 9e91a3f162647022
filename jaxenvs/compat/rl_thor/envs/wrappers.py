"""RL-THOR's wrappers, which are the bridge's."""

from envs_thor_bridge.wrappers import (
    ChannelFirstObservationWrapper,
    MoreThanOneTaskBlueprintError,
    NormalizeActionWrapper,
    NotSimpleActionEnvironmentMode,
    SimpleActionSpaceWrapper,
    SingleTaskWrapper,
)

__all__ = [
    "ChannelFirstObservationWrapper",
    "MoreThanOneTaskBlueprintError",
    "NormalizeActionWrapper",
    "NotSimpleActionEnvironmentMode",
    "SimpleActionSpaceWrapper",
    "SingleTaskWrapper",
]
