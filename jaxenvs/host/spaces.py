"""Gymnasium spaces as gymnax spaces, and their values as flat lists of arrays."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from gymnasium import spaces as gym_spaces
from gymnax.environments import spaces

_ARRAY_SPACES = (
    gym_spaces.Box,
    gym_spaces.Discrete,
    gym_spaces.MultiBinary,
    gym_spaces.MultiDiscrete,
)


class Leaf(NamedTuple):
    """One array within a space's values."""

    path: tuple[Any, ...]
    space: Any
    shape: tuple[int, ...]
    device_dtype: np.dtype

    @property
    def place(self) -> str:
        return "".join(f"[{key!r}]" for key in self.path)


class Layout:
    """The arrays that make up a value of a Gymnasium space, in a fixed order."""

    def __init__(self, space: gym_spaces.Space) -> None:
        self._space = space
        self.leaves = list(_leaves(space, ()))

    def split(self, value: Any) -> list[Any]:
        parts = []
        for leaf in self.leaves:
            part = value
            try:
                for key in leaf.path:
                    part = part[key]
            except (KeyError, IndexError, TypeError):
                raise ValueError(f"A value of {self._space} needs an entry {leaf.place}.") from None
            parts.append(part)
        return parts

    def join(self, parts: Iterable[Any]) -> Any:
        return _join(self._space, iter(parts))

    def buffers(self, num_envs: int) -> list[np.ndarray]:
        return [np.zeros((num_envs, *leaf.shape), leaf.device_dtype) for leaf in self.leaves]


def _leaves(space: gym_spaces.Space, path: tuple[Any, ...]) -> Iterator[Leaf]:
    if isinstance(space, gym_spaces.Dict | gym_spaces.Tuple):
        children = space.spaces
        for key, child in (
            children.items() if isinstance(children, Mapping) else enumerate(children)
        ):
            yield from _leaves(child, (*path, key))
    elif isinstance(space, _ARRAY_SPACES):
        yield Leaf(path, space, space.shape or (), _device_dtype(space))
    else:
        raise ValueError(
            f"The space {space} has no fixed shape, so JAX cannot hold its values. Wrap the"
            " environment to use Box, Discrete, MultiBinary, MultiDiscrete, Dict and Tuple only."
        )


def _join(space: gym_spaces.Space, parts: Iterator[Any]) -> Any:
    if isinstance(space, gym_spaces.Dict):
        return {key: _join(child, parts) for key, child in space.spaces.items()}
    if isinstance(space, gym_spaces.Tuple):
        return tuple(_join(child, parts) for child in space.spaces)
    return next(parts)


def _device_dtype(space: Any) -> np.dtype:
    if isinstance(space, gym_spaces.Discrete):
        return np.dtype(np.int32)
    return np.dtype(jax.dtypes.canonicalize_dtype(space.dtype))


class _IntegerBox(spaces.Box):
    """A box whose samples reach the upper bound, which gymnax's rounded-down floats never do."""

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
    else:
        low, high = space.low, space.high
    dtype = _device_dtype(space)
    if dtype.kind in "iu":
        low, high = np.clip([low, high], np.iinfo(dtype).min, np.iinfo(dtype).max)
    with np.errstate(over="ignore"):  # The largest float64 means "unbounded", as infinity does.
        low, high = np.asarray(low, dtype), np.asarray(high, dtype)
    return (spaces.Box if dtype.kind == "f" else _IntegerBox)(low, high, space.shape, dtype)
