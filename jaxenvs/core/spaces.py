"""The values of a nested gymnax space as flat lists of arrays, and back."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from operator import getitem
from typing import Any, Self

import jax
import numpy as np
from flax.traverse_util import unflatten_dict
from gymnax.environments import spaces
from pydantic import BaseModel


class Leaf(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    """One `Discrete` or `Box` within a space. Checkpoints store these fields.

    Attributes:
        path: The keys and indices that lead to it.
        categories: The size of a `Discrete`, and None for a `Box`.
        low, high: A `Box`'s flattened bounds, if they were asked for.
        picture: "depth" or "segmentation", for a picture whose values are not colours.
    """

    path: tuple[Any, ...]
    shape: tuple[int, ...]
    dtype: str
    categories: int | None = None
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    picture: str | None = None

    @property
    def is_image(self) -> bool:
        return self.picture is not None or (len(self.shape) >= 3 and self.dtype == "uint8")

    @property
    def size(self) -> int:
        return self.categories or math.prod(self.shape)

    @property
    def place(self) -> str:
        return "".join(f"[{key!r}]" for key in self.path)

    def pick(self, value: Any) -> Any:
        return reduce(getitem, self.path, value)


class FlatSpace:
    """Splits a space's values into one array for each of `leaves`, which are sorted by path."""

    def __init__(self, nested_leaves: Any) -> None:
        self._nested_leaves = nested_leaves
        self.leaves: tuple[Leaf, ...] = tuple(jax.tree.leaves(nested_leaves))

    @classmethod
    def of_space(cls, space: spaces.Space, *, bounds: bool = False) -> Self:
        return cls(_describe(space, bounds, ()))

    @classmethod
    def of_leaves(cls, leaves: Sequence[Leaf]) -> Self:
        """The layout that gave `leaves`, if its space has no `Tuple`."""
        return cls(unflatten_dict({x.path: x for x in leaves}) if leaves[0].path else leaves[0])

    def split(self, value: Any) -> list[Any]:
        parts = []
        for leaf in self.leaves:
            try:
                parts.append(leaf.pick(value))
            except (KeyError, IndexError, TypeError):
                raise ValueError(f"A value of this space needs an entry {leaf.place}.") from None
        return parts

    def join(self, parts: Iterable[Any]) -> Any:
        by_path = {leaf.path: part for leaf, part in zip(self.leaves, parts, strict=True)}
        return _fill(self._nested_leaves, by_path)


def _describe(space: Any, bounds: bool, path: tuple[Any, ...]) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _describe(x, bounds, (*path, key)) for key, x in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_describe(x, bounds, (*path, i)) for i, x in enumerate(space.spaces))
    if not isinstance(space, spaces.Discrete | spaces.Box):
        raise ValueError(f"Expected a Discrete, Box or Dict space, not {type(space).__name__}.")
    fields: dict[str, Any] = {"shape": space.shape, "dtype": np.dtype(space.dtype).name}
    if isinstance(space, spaces.Discrete):
        fields["categories"] = space.n
    elif bounds:
        fields["low"] = np.broadcast_to(space.low, space.shape).ravel().tolist()
        fields["high"] = np.broadcast_to(space.high, space.shape).ravel().tolist()
    return Leaf(path=path, **fields)


def _fill(nested: Any, by_path: Mapping[Any, Any]) -> Any:
    # Not `jax.tree.map`, which sorts keys: a simulator may read its action in the space's order.
    if isinstance(nested, dict):
        return {key: _fill(child, by_path) for key, child in nested.items()}
    if isinstance(nested, tuple):
        return tuple(_fill(child, by_path) for child in nested)
    return by_path[nested.path]
