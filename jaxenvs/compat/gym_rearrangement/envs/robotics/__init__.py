"""The original's environments, and their bases."""

from jaxenvs.compat.gym_rearrangement.envs.robotics.fetch.pick_and_place import FetchPickAndPlaceEnv
from jaxenvs.compat.gym_rearrangement.envs.robotics.fetch.push import FetchPushEnv
from jaxenvs.compat.gym_rearrangement.envs.robotics.fetch.rearrangement import Rearrangement
from jaxenvs.compat.gym_rearrangement.envs.robotics.fetch_env import FetchEnv

__all__ = ["FetchEnv", "FetchPickAndPlaceEnv", "FetchPushEnv", "Rearrangement"]
