"""Simulators that run on the host, driven from jitted JAX code."""

from jaxenvs.host._env import HostEnv, HostParams, HostState, StaleStateError
from jaxenvs.host._gymnasium import from_gymnasium
from jaxenvs.host._worlds import HostStep, Worlds

__all__ = [
    "HostEnv",
    "HostParams",
    "HostState",
    "HostStep",
    "StaleStateError",
    "Worlds",
    "from_gymnasium",
]
