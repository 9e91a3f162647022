"""Old Gym's ids."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from gymnasium.envs.registration import load_env_creator as load
from gymnasium.error import UnregisteredEnv

from jaxenvs.compat.finder import is_served
from jaxenvs.compat.gym import logger
from jaxenvs.compat.gym.wrappers import OrderEnforcing, TimeLimit
from jaxenvs.core.checks import unknown


@dataclass
class EnvSpec:
    id: str
    entry_point: Callable[..., Any] | str
    reward_threshold: float | None = None
    nondeterministic: bool = False
    max_episode_steps: int | None = None
    order_enforce: bool = True
    kwargs: dict[str, Any] = field(default_factory=dict)

    def make(self, **options: Any) -> Any:
        options = (self.kwargs or {}) | options
        build = load(self.entry_point) if isinstance(self.entry_point, str) else self.entry_point
        env = build(**options)
        env.unwrapped.spec = replace(self, kwargs=options)
        if self.max_episode_steps is not None:
            return TimeLimit(env, self.max_episode_steps)
        return OrderEnforcing(env) if self.order_enforce else env

    @property
    def _kwargs(self) -> dict[str, Any]:
        return self.kwargs


class EnvRegistry(dict[str, EnvSpec]):
    """A dict, as in the last versions, with the members that it had before."""

    @property
    def env_specs(self) -> dict[str, EnvSpec]:
        return self

    def all(self) -> Any:
        return self.values()


registry = EnvRegistry()


def register(id: str, entry_point: Callable[..., Any] | str, **fields: Any) -> None:
    if id in registry:
        logger.warn("The id %s is registered again, which replaces it.", id)
    registry[id] = EnvSpec(id, entry_point, **fields)


def spec(id: str) -> EnvSpec:
    """The id may be `"module:id"`, which imports the module first."""
    module, _, name = id.rpartition(":")
    if module:
        importlib.import_module(module)
    if name not in registry and name.startswith("Fetch") and is_served("gym_rearrangement"):
        importlib.import_module("gym_rearrangement")  # One of its own examples forgets to.
    if name not in registry:
        raise UnregisteredEnv(
            f"{unknown('id', name, registry)} Import the package that registers it. This `gym` is"
            " that of jaxenvs, without Gym's own environments: for those, use gymnasium.make."
        )
    return registry[name]


def make(id: str, **options: Any) -> Any:
    return spec(id).make(**options)
