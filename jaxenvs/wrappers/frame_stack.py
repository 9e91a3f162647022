"""The last few observations, side by side."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces

from jaxenvs.core.checks import check_count
from jaxenvs.wrappers.base import Wrapper, WrapperState, by_key


class FrameStack(Wrapper):
    """Joins the last `n_frames` values of each of `keys` along its last axis, oldest first.

    At the start of an episode, every frame is its first one.
    """

    _kind = "FrameStack"

    def __init__(self, env: Any, n_frames: int = 4, keys: Sequence[str] = ("img_obs",)) -> None:
        super().__init__(env)
        check_count("n_frames", n_frames)
        self.n_frames, self.keys = n_frames, self._checked_keys("keys", keys)

    def observation_space(self, params: Any = None) -> spaces.Dict:
        inner = self._inner_spaces()
        return spaces.Dict(inner | {key: self._stacked_space(inner[key]) for key in self.keys})

    def _stacked_space(self, space: spaces.Box) -> spaces.Box:
        low, high = (
            np.tile(np.broadcast_to(bound, space.shape), self.n_frames) if np.ndim(bound) else bound
            for bound in (space.low, space.high)
        )
        shape = (*space.shape[:-1], space.shape[-1] * self.n_frames)
        return spaces.Box(low, high, shape, space.dtype)

    def _first_memory(self, obs: Any, env_state: Any, params: Any) -> dict[str, jax.Array]:
        return {key: jnp.tile(by_key(obs)[key], self.n_frames) for key in self.keys}

    def _next_memory(self, obs: Any, memory: dict[str, jax.Array]) -> dict[str, jax.Array]:
        def push(frames: jax.Array, frame: jax.Array) -> jax.Array:
            return jnp.concatenate([frames[..., frame.shape[-1] :], frame], axis=-1)

        return {key: push(memory[key], by_key(obs)[key]) for key in self.keys}

    def _present(self, obs: Any, state: WrapperState, params: Any) -> dict[str, jax.Array]:
        return by_key(obs) | state.memory

    def _inner_obs(self, obs: Any) -> Any:
        stacked = [key for key in self.keys if key in obs]
        return obs | {key: jnp.split(obs[key], self.n_frames, axis=-1)[-1] for key in stacked}
