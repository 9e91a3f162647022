"""Reinforcement-learning environments as pure JAX functions."""

from typing import Any

from jaxenvs import moved
from jaxenvs.core.registry import ids, make, register
from jaxenvs.core.rollout import Trajectory, rollout
from jaxenvs.fetch.ids import register_fetch
from jaxenvs.goright.ids import register_goright
from jaxenvs.metaworld.ids import register_metaworld

__all__ = ["Trajectory", "from_gymnasium", "ids", "make", "register", "rollout"]

register_goright()
register_metaworld()
register_fetch()
moved.forward_old_modules()


def from_gymnasium(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
    """Drive Gymnasium environments from jitted code; see `jaxenvs.host.from_gymnasium`."""
    from jaxenvs import host  # here, so that the core does not load the bridge

    return host.from_gymnasium(*args, **kwargs)
