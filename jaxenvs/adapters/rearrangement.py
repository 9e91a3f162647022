"""gym-rearrangement's wrappers live in `jaxenvs.compat`, and users import them from here."""

from jaxenvs.compat.rearrangement import FlatGoalEnv, FrameStack, ImageEnv

__all__ = ["FlatGoalEnv", "FrameStack", "ImageEnv"]
