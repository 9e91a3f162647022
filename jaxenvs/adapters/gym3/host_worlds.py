"""A gym3 environment as a batch of host worlds."""

import pkgutil
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax
import numpy as np

from jaxenvs.adapters.gym3 import value_types
from jaxenvs.core.checks import check_host_callbacks
from jaxenvs.host import HostEnv, HostParams, HostStep, Worlds


class Gym3Worlds(Worlds):
    """gym3 has no reset, so a reset in mid-episode builds a new environment with `factory`."""

    def __init__(
        self, env: Any, factory: Callable[[], Any] | None, info: Mapping[str, Any]
    ) -> None:
        if not all(
            hasattr(env, name) for name in ("num", "ob_space", "ac_space", "observe", "act")
        ):
            raise TypeError(f"Expected a gym3 environment, not a {type(env).__name__}.")
        self.env: Any = env
        self._factory = factory
        self.num_envs = env.num
        self.observation_space = value_types.from_gym3(env.ob_space)
        self.action_space = value_types.from_gym3(env.ac_space)
        self.info = {key: np.asarray(value) for key, value in info.items()}
        self._observation: Any = None

    def reset(self, seeds: np.ndarray) -> Any:
        if not np.all(self.env.observe()[2]):
            if self._factory is None:
                raise RuntimeError(
                    "A gym3 environment cannot be reset in mid-episode. Give from_gym3 a function"
                    " or a 'module:callable' path, and it will build a new one for each reset."
                )
            self.close()
            self.env = self._factory()
        self._observation = jax.tree.map(np.array, self.env.observe()[1])
        return self._observation

    def step(
        self, actions: Any, seeds: np.ndarray, time_is_up: np.ndarray, autoreset: bool
    ) -> HostStep:
        if time_is_up.any() or not autoreset:
            raise ValueError(
                "A gym3 environment ends and restarts its own episodes, so it has no step_env,"
                " and takes no max_steps_in_episode."
            )
        self.env.act(_as_declared(self.env.ac_space, actions))
        reward, observation, first = self.env.observe()
        first = np.asarray(first, bool)
        # gym3 drops an episode's last observation; the one before it is the nearest there is.
        final, self._observation = self._observation, jax.tree.map(np.array, observation)
        infos = self.env.get_info() if self.info or first.any() else []
        truncated = np.zeros(self.num_envs, bool)
        for world in np.flatnonzero(first):
            truncated[world] = infos[world].get("TimeLimit.truncated", False)
            last = infos[world].get("terminal_observation")
            if last is not None:
                for rows, part in zip(jax.tree.leaves(final), jax.tree.leaves(last), strict=True):
                    rows[world] = part
        info = {
            key: np.array([each.get(key, default) for each in infos])
            for key, default in self.info.items()
        }
        return HostStep(self._observation, final, reward, first > truncated, truncated, info)

    def close(self) -> None:
        if hasattr(self.env, "close"):
            self.env.close()


def _as_declared(value_type: Any, actions: Any) -> Any:
    """`actions` in the dtypes that the gym3 environment declares."""
    if hasattr(value_type, "items"):
        return {key: _as_declared(part, actions[key]) for key, part in value_type.items()}
    return actions.astype(value_type.eltype.dtype_name)


def from_gym3(
    env: Any, *, info: Mapping[str, Any] | None = None, **options: Any
) -> tuple[HostEnv, HostParams]:
    """Drive a gym3 environment from JAX, under a `jax.vmap` over its `num` worlds.

    Keys have no effect on it: pass its own seed among the options.

    Args:
        env: A gym3 environment, a function that builds one, or the `"module:callable"` path of one.
        info: The `info` entries to pass on, each with the value for steps that lack it.
        **options: Passed to the function.
    """
    check_host_callbacks("from_gym3")  # before any simulator starts
    env = pkgutil.resolve_name(env) if isinstance(env, str) else env
    factory = partial(env, **options) if callable(env) else None
    if options and factory is None:
        raise ValueError(f"An environment that is already built takes no {sorted(options)}.")
    worlds = Gym3Worlds(factory() if factory else env, factory, info or {})
    host_env = HostEnv(worlds, type(worlds.env).__name__)
    return host_env, host_env.default_params
