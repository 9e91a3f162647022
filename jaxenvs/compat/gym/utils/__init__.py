"""Old Gym's utilities."""

from gymnasium.utils import EzPickle, colorize

from jaxenvs.compat.gym.utils import seeding

__all__ = ["EzPickle", "colorize", "seeding"]
