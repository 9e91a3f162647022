"""The original's environments."""

from jaxenvs.compat.gym_rearrangement.envs.robotics import (
    FetchEnv,
    FetchPickAndPlaceEnv,
    FetchPushEnv,
    Rearrangement,
)

__all__ = ["FetchEnv", "FetchPickAndPlaceEnv", "FetchPushEnv", "Rearrangement"]
