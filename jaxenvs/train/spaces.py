"""Spaces as flat lists of leaves, which a checkpoint can store and a network can follow."""

import math
from collections.abc import Sequence
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from flax.traverse_util import unflatten_dict
from gymnax.environments import spaces
from pydantic import BaseModel


class Leaf(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    """One `Discrete` (with `categories`) or `Box` (for actions, with bounds) within a space."""

    path: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: str
    categories: int | None = None
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()

    @property
    def is_image(self) -> bool:
        return len(self.shape) >= 3 and self.dtype == "uint8"

    @property
    def size(self) -> int:
        return self.categories or math.prod(self.shape)

    def pick(self, tree: Any) -> Any:
        return reduce(getitem, self.path, tree)


def leaves(space: Any, *, bounds: bool, path: tuple[str, ...] = ()) -> tuple[Leaf, ...]:
    if isinstance(space, spaces.Dict):
        return tuple(
            leaf
            for name in sorted(space.spaces)
            for leaf in leaves(space.spaces[name], bounds=bounds, path=(*path, name))
        )
    if not isinstance(space, spaces.Discrete | spaces.Box):
        raise ValueError(f"PPO takes Discrete, Box and Dict spaces, not {type(space).__name__}.")
    fields: dict[str, Any] = {"shape": space.shape, "dtype": np.dtype(space.dtype).name}
    if isinstance(space, spaces.Discrete):
        fields["categories"] = space.n
    elif bounds:
        fields["low"] = np.broadcast_to(space.low, space.shape).ravel().tolist()
        fields["high"] = np.broadcast_to(space.high, space.shape).ravel().tolist()
    return (Leaf(path=path, **fields),)


def assemble(space: Sequence[Leaf], values: Sequence[Any]) -> Any:
    """Put one value per leaf back into the shape of the space."""
    if not space[0].path:
        return values[0]
    return unflatten_dict({leaf.path: value for leaf, value in zip(space, values, strict=True)})
