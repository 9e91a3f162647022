"""Reinforcement-learning environments as pure JAX functions."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import lazy_loader

from jaxenvs.core import gymnasium_ids, registry
from jaxenvs.core.evaluation import Evaluation
from jaxenvs.core.registry import ids, make
from jaxenvs.core.rollout import Trajectory, rollout
from jaxenvs.evaluation.playing import evaluate
from jaxenvs.fetch.ids import register_fetch
from jaxenvs.goright.ids import register_goright
from jaxenvs.household.ids import register_household
from jaxenvs.metaworld.ids import register_metaworld
from jaxenvs.storage.old_pickles import load_old_pickle

if TYPE_CHECKING:
    from jaxenvs.core.environment import Env

__all__ = [
    "Env",
    "Evaluation",
    "Trajectory",
    "evaluate",
    "from_gymnasium",
    "ids",
    "load_old_pickle",
    "make",
    "register",
    "rollout",
]

register_goright()
register_metaworld()
register_fetch()
register_household()
registry.built_in_ids.update(ids())
# `Env` loads on first use, since importing gymnax takes seconds and starts JAX's backend.
__getattr__, _, _ = lazy_loader.attach(__name__, submod_attrs={"core.environment": ["Env"]})


def register(env_id: str, factory: Callable[..., Any] | str, **presets: Any) -> None:
    """Make `factory(**presets, **options)` available as `make(env_id, **options)`.

    `factory` may be a `"module:callable"` path, which is imported on first use. The id works in
    `gymnasium.make` too, unless it is taken there.
    """
    registry.register(env_id, factory, **presets)
    gymnasium_ids.register_users_id(env_id)


def from_gymnasium(*args: Any, **kwargs: Any) -> tuple["Env", Any]:
    """Drive Gymnasium environments from jitted code; see `jaxenvs.host.from_gymnasium`."""
    from jaxenvs import host  # here, so that the core does not load the bridge

    return host.from_gymnasium(*args, **kwargs)
