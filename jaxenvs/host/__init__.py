"""Simulators that run on the host, driven from jitted JAX code."""

from jaxenvs.host.driver import StaleStateError
from jaxenvs.host.gymnasium_worlds import from_gymnasium
from jaxenvs.host.host_env import HostEnv, HostParams, HostState
from jaxenvs.host.worlds import HostStep, Worlds

__all__ = [
    "HostEnv",
    "HostParams",
    "HostState",
    "HostStep",
    "StaleStateError",
    "Worlds",
    "from_gymnasium",
]
