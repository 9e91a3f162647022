"""Reinforcement-learning environments as pure JAX functions."""

from typing import Any

from jaxenvs import _gymnasium_ids, _ids  # noqa: F401  (these register the built-in ids)
from jaxenvs._registry import ids, make, register
from jaxenvs._rollout import Trajectory, rollout

__all__ = ["Trajectory", "from_gymnasium", "ids", "make", "register", "rollout"]


def from_gymnasium(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
    """Drive Gymnasium environments from jitted code; see `jaxenvs.host.from_gymnasium`."""
    from jaxenvs import host  # here, so that the core does not load the bridge

    return host.from_gymnasium(*args, **kwargs)
