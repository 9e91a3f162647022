"""Gymnasium spaces as gymnax spaces."""

from typing import Any

import jax
import numpy as np
from gymnasium import spaces as gym_spaces
from gymnax.environments import spaces


class _IntegerBox(spaces.Box):
    """A box whose samples include the upper bound. gymnax's own rounds down, and misses it."""

    def sample(self, key: jax.Array) -> jax.Array:
        low, high = (np.asarray(bound, np.int64) for bound in (self.low, self.high))
        stop = np.minimum(high + 1, np.iinfo(np.int32).max)
        return jax.random.randint(key, self.shape, low, stop).astype(self.dtype)


def to_gymnax(space: Any) -> spaces.Space:
    if isinstance(space, gym_spaces.Dict):
        return spaces.Dict({key: to_gymnax(child) for key, child in space.spaces.items()})
    if isinstance(space, gym_spaces.Tuple):
        return spaces.Tuple([to_gymnax(child) for child in space.spaces])
    low: Any
    high: Any
    if isinstance(space, gym_spaces.Discrete):
        if space.start == 0:
            return spaces.Discrete(int(space.n))
        low, high = space.start, np.add(space.start, space.n) - 1
    elif isinstance(space, gym_spaces.MultiDiscrete):
        low, high = space.start, np.add(space.start, space.nvec) - 1
    elif isinstance(space, gym_spaces.MultiBinary):
        low, high = 0, 1
    elif isinstance(space, gym_spaces.Box):
        low, high = space.low, space.high
    else:
        raise ValueError(
            f"The space {space} has no fixed shape, so JAX cannot hold its values. Wrap the"
            " environment to use Box, Discrete, MultiBinary, MultiDiscrete, Dict and Tuple only."
        )
    host_dtype: Any = np.int32 if isinstance(space, gym_spaces.Discrete) else space.dtype
    dtype = np.dtype(jax.dtypes.canonicalize_dtype(host_dtype))
    if dtype.kind in "iu":
        low, high = np.clip([low, high], np.iinfo(dtype).min, np.iinfo(dtype).max)
    with np.errstate(over="ignore"):  # The largest float64 means "unbounded", as infinity does.
        low, high = np.asarray(low, dtype), np.asarray(high, dtype)
    return (spaces.Box if dtype.kind == "f" else _IntegerBox)(low, high, space.shape, dtype)
