"""Reinforcement-learning environments as pure JAX functions."""

from collections.abc import Callable
from typing import Any

from jaxenvs import moved
from jaxenvs.core import gymnasium_ids, registry
from jaxenvs.core.registry import ids, make
from jaxenvs.core.rollout import Trajectory, rollout
from jaxenvs.fetch.ids import register_fetch
from jaxenvs.goright.ids import register_goright
from jaxenvs.household.ids import register_household
from jaxenvs.metaworld.ids import register_metaworld

__all__ = ["Trajectory", "from_gymnasium", "ids", "make", "register", "rollout"]

register_goright()
register_metaworld()
register_fetch()
register_household()
moved.forward_old_modules()


def register(env_id: str, factory: Callable[..., Any] | str, **presets: Any) -> None:
    """Make `factory(**presets, **options)` available as `make(env_id, **options)`.

    `factory` may be a `"module:callable"` path, which is imported on first use. The id works in
    `gymnasium.make` too, unless it is taken there.
    """
    registry.register(env_id, factory, **presets)
    gymnasium_ids.register_users_id(env_id)


def from_gymnasium(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
    """Drive Gymnasium environments from jitted code; see `jaxenvs.host.from_gymnasium`."""
    from jaxenvs import host  # here, so that the core does not load the bridge

    return host.from_gymnasium(*args, **kwargs)
