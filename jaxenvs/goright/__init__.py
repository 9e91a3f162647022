"""GoRight, the corridor of Talvitie et al. (2024)."""

from jaxenvs.goright._env import GoRight
from jaxenvs.goright._rules import GoRightParams, GoRightState

__all__ = ["GoRight", "GoRightParams", "GoRightState"]
