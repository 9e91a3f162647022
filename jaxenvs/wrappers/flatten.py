"""One array in place of a dict."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces

from jaxenvs.core.checks import check_choice
from jaxenvs.wrappers.base import Wrapper, WrapperState, by_key


class FlattenObservation(Wrapper):
    """Joins chosen entries of the observation, in the order given, into one float32 vector.

    Where all of them are pictures the result is a picture too, joined along the channels.

    Args:
        obs_keys: The entries to keep.
        goal_keys: Entries that follow those if `append_goal_to_obs` is set.
    """

    _kind = "FlattenObservation"

    def __init__(
        self,
        env: Any,
        obs_keys: Sequence[str] = ("observation",),
        goal_keys: Sequence[str] = ("desired_goal",),
        append_goal_to_obs: bool = False,
    ) -> None:
        super().__init__(env)
        check_choice("value of `append_goal_to_obs`", append_goal_to_obs, (True, False))
        self.keys = self._checked_keys("obs_keys", obs_keys)
        if append_goal_to_obs:
            both = self.keys + self._checked_keys("goal_keys", goal_keys)
            self.keys = self._checked_keys("obs_keys and goal_keys", both)
        self._spaces = [self._inner_spaces()[key] for key in self.keys]
        first = self._spaces[0]
        pictures = all(len(space.shape) == 3 for space in self._spaces)
        self._leading: tuple[int, ...] = first.shape[:2] if pictures else ()
        self._dtype = first.dtype if pictures else jnp.float32

    def observation_space(self, params: Any = None) -> spaces.Box:
        low, high = (
            self._join([np.broadcast_to(getattr(s, bound), s.shape) for s in self._spaces], np)
            for bound in ("low", "high")
        )
        return spaces.Box(low, high, low.shape, self._dtype)

    def _join(self, parts: Sequence[Any], xp: Any = jnp) -> Any:
        rows = [part.reshape(*self._leading, -1).astype(self._dtype) for part in parts]
        return xp.concatenate(rows, axis=-1)

    def _present(self, obs: Any, state: WrapperState, params: Any) -> jax.Array:
        return self._join([by_key(obs)[key] for key in self.keys])

    def _inner_obs(self, obs: Any) -> dict[str, jax.Array]:
        needed = {"observation", "desired_goal"} & self._inner_spaces().keys()
        if missing := sorted(needed - set(self.keys)):
            raise ValueError(f"The expert needs {missing}, which this wrapper leaves out.")
        parts = jnp.split(
            obs, np.cumsum([math.prod(s.shape) for s in self._spaces[:-1]], dtype=int)
        )
        return {
            key: part.reshape(space.shape)
            for key, part, space in zip(self.keys, parts, self._spaces, strict=True)
        }
