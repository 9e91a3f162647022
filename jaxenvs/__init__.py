"""Reinforcement-learning environments as pure JAX functions."""

from jaxenvs import _ids  # noqa: F401  (registers the built-in ids)
from jaxenvs._registry import ids, make, register
from jaxenvs._rollout import Trajectory, rollout

__all__ = ["Trajectory", "ids", "make", "register", "rollout"]
