"""Reinforcement-learning environments as pure JAX functions."""

from jaxenvs._registry import ids, make, register

__all__ = ["ids", "make", "register"]
