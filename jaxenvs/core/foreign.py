"""Other people's gymnax environments, seen as an `Env`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from gymnax.environments.environment import Environment

    from jaxenvs.core.environment import Env

# Importing gymnax starts JAX's backend, which `from jaxenvs import rollout` must not do. So the
# imports below wait until there is an environment.


def as_env(env: Environment) -> Env:
    """`env` itself if it is an `Env`. Otherwise a view of it, with `Env`'s defaults added."""
    from jaxenvs.core.environment import Env

    return cast("Env", env if isinstance(env, Env | _View) else _View(env))


def as_given(env: Environment) -> Environment:
    """The inverse of `as_env`, for an environment that is handed back to the user."""
    return env.viewed if isinstance(env, _View) else env


@dataclass(frozen=True, slots=True)
class _View:
    """It has no `__dict__` of its own, so compiled programs are kept by `viewed`."""

    viewed: Any

    @property
    def unwrapped(self) -> Environment:
        from gymnax.wrappers.purerl import GymnaxWrapper

        if isinstance(self.viewed, GymnaxWrapper):
            return as_env(self.viewed._env).unwrapped
        return self.viewed

    def __getattr__(self, name: str) -> Any:
        from jaxenvs.core.environment import Env

        if hasattr(self.viewed, name) or name not in vars(Env):
            return getattr(self.viewed, name)
        default = vars(Env)[name]
        if isinstance(default, cached_property):
            return default.func(self)
        return default.__get__(self) if hasattr(default, "__get__") else default
