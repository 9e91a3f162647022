"""One array in place of a dict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces
from gymnax.environments.environment import Environment

from jaxenvs.core.checks import check_flag
from jaxenvs.storage.pickles import PickledByName
from jaxenvs.wrappers.base import Wrapper
from jaxenvs.wrappers.transform import Entries, Transform, array_module, box_at, checked_keys


@dataclass(frozen=True)
class Flattening(PickledByName, Transform):
    """The transform of `FlattenObservation`."""

    keys: tuple[str, ...]

    def space(self, inner: Entries) -> spaces.Box:
        boxes = [box_at(inner, key) for key in self.keys]

        def join_bounds(bounds: list[Any]) -> Any:
            xp = array_module(bounds)
            pairs = zip(bounds, boxes, strict=True)
            return _join([xp.full(box.shape, bound, box.dtype) for bound, box in pairs], xp)

        low, high = join_bounds([x.low for x in boxes]), join_bounds([x.high for x in boxes])
        return spaces.Box(low, high, low.shape, low.dtype)

    def observe(self, memory: None, obs: Entries, simulation: None) -> jax.Array:
        return _join([jnp.asarray(obs[key]) for key in self.keys], jnp)

    def undo(self, new_obs: jax.Array, inner: Entries) -> Entries:
        needed = {"observation", "desired_goal"} & inner.keys()
        if missing := sorted(needed - set(self.keys)):
            raise ValueError(f"The expert needs {missing}, which this wrapper leaves out.")
        shapes = [inner[key].shape for key in self.keys]
        parts = jnp.split(new_obs, np.cumsum([math.prod(x) for x in shapes[:-1]], dtype=int))
        return dict(zip(self.keys, map(jnp.reshape, parts, shapes), strict=True))


def _join(parts: Sequence[Any], xp: Any) -> Any:
    if all(part.ndim == 3 and part.shape[:2] == parts[0].shape[:2] for part in parts):
        return xp.concatenate(parts, axis=-1, dtype=jnp.result_type(*parts))
    return xp.concatenate([part.ravel() for part in parts], dtype=jnp.float32)


def chosen_keys(
    obs_keys: Sequence[str], goal_keys: Sequence[str], append_goal_to_obs: bool
) -> tuple[str, ...]:
    check_flag("append_goal_to_obs", append_goal_to_obs)
    keys = checked_keys("obs_keys", obs_keys)
    if append_goal_to_obs:
        return checked_keys("obs_keys and goal_keys", keys + checked_keys("goal_keys", goal_keys))
    return keys


class FlattenObservation(Wrapper):
    """Joins chosen entries of the observation, in the order given, into one float32 vector.

    Where all of them are pictures of one size, the result is a picture too, joined along the
    channels.

    Args:
        obs_keys: The entries to keep.
        goal_keys: Entries that follow those if `append_goal_to_obs` is set.
    """

    def __init__(
        self,
        env: Environment,
        obs_keys: Sequence[str] = ("observation",),
        goal_keys: Sequence[str] = ("desired_goal",),
        append_goal_to_obs: bool = False,
    ) -> None:
        super().__init__(env)
        self.keys = chosen_keys(obs_keys, goal_keys, append_goal_to_obs)
        self.observation_space()  # raises if a key is missing

    @property
    def _transform(self) -> Flattening:
        return Flattening(self.keys)
