"""Starting the next episode when one ends, for every environment that runs in JAX."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from gymnax.environments.environment import Environment, EnvParams

from jaxenvs.core.params import LARGEST_INT, check_params
from jaxenvs.core.transforms.batching import any_world, select
from jaxenvs.core.transforms.derivatives import map_traced
from jaxenvs.core.transforms.programs import owned_jit


@struct.dataclass
class Params(EnvParams):
    """Refuses a whole number of over 32 bits, which `jit` would cut before any rule saw it."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            is_array = isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "iu"
            if isinstance(value, int) or is_array:
                size = np.abs(value).max(initial=0) if is_array else abs(value)
                if size > LARGEST_INT:
                    raise ValueError(f"params.{name} can be at most {LARGEST_INT}, not {size}.")


class Env(Environment):
    """A gymnax environment whose `step` also restarts diverged worlds and keeps pinned starts.

    `step_env` reports a diverged world with the boolean `info["diverged"]`.
    """

    # Whether to skip the reset, at the cost of a branch, on steps where no world has ended.
    _reset_is_costly = False

    def reset(self, key: jax.Array, params: Any = None) -> tuple[Any, Any]:
        """Start an episode, and give its first observation and state."""
        check_params(self, params)  # before `jit` hides the values
        return self._compiled_reset(key, params)

    def step(
        self, key: jax.Array, state: Any, action: Any, params: Any = None
    ) -> tuple[Any, Any, jax.Array, jax.Array, jax.Array, dict[str, Any]]:
        """Advance one step, and start a new episode if this one ended.

        A diverged world counts as truncated. `info["final_observation"]` is the observation
        from before any reset.
        """
        check_params(self, params)
        return self._compiled_step(key, state, action, params)

    @owned_jit()
    def _compiled_reset(self, key: jax.Array, params: Any) -> tuple[Any, Any]:
        return self.reset_env(key, self.default_params if params is None else params)

    @owned_jit()
    def _compiled_step(self, key: jax.Array, state: Any, action: Any, params: Any) -> Any:
        params = self.default_params if params is None else params
        step_key, reset_key = jax.random.split(key)
        obs, state, reward, terminated, info = self.step_env(step_key, state, action, params)
        truncated = self.is_truncated(state, params) | info.get("diverged", False)
        done = terminated | truncated
        info = {**info, "terminated": terminated, "truncated": truncated, "final_observation": obs}
        carried = self._restart_if(done, reset_key, obs, state, params)
        return *carried, reward, terminated, truncated, info

    def _restart_if(
        self, done: jax.Array, key: jax.Array, obs: Any, state: Any, params: Any
    ) -> tuple[Any, Any]:
        """The first observation and state of the next episode if `done`, else those given."""

        def restart_ended() -> tuple[Any, Any]:
            # No gradient crosses from one episode to the next.
            old, settings = map_traced(jax.lax.stop_gradient, (state, params))
            return select(done, self._restart(key, old, settings, done), (obs, state))

        if self._reset_is_costly:
            return jax.lax.cond(any_world(done), restart_ended, lambda: (obs, state))
        return restart_ended()

    def _restart(self, key: jax.Array, state: Any, params: Any, ended: Any) -> tuple[Any, Any]:
        """Start the episode that follows the one in `state`: a reset, unless a start is pinned.

        The result is not used in a world that has not `ended`.
        """
        return self.reset_env(key, params)

    def is_terminated(self, state: Any, params: Any) -> jax.Array:
        return jnp.zeros((), bool)
