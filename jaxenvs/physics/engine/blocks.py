"""Padded lists, such as that of the contacts. A list is an array's last axis but for the worlds.

A kernel steps one world, and visits just the entries that are in use, one by one. XLA takes each
list whole, with zeros in the rest: it would pay more for the extra launches than it saved.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenvs.core.transforms.xla import in_kernel
from jaxenvs.physics.engine.algebra import Array

T = TypeVar("T")


class Block(NamedTuple):
    """A run of entries of a list."""

    start: Any
    size: int

    def read(self, array: Array) -> Array:
        """These entries of an array."""
        if self.size == array.shape[-2]:
            return array
        return lax.dynamic_slice_in_dim(
            array, self.start, self.size, array.ndim - 2, allow_negative_indices=False
        )

    def write(self, arrays: T, entries: T) -> T:
        """The arrays of a tree, with these entries replaced."""

        def write(array: Array, own: Array) -> Array:
            return lax.dynamic_update_slice_in_dim(
                array, own, self.start, array.ndim - 2, allow_negative_indices=False
            )

        return jax.tree.map(write, arrays, entries)


def fold(
    body: Callable[[Block, T], T],
    start: T,
    length: int,
    count: Array | None = None,
    one_by_one: bool = False,
) -> T:
    """Fold over the blocks of a list, of which the first `count` entries are in use, or all.

    With `one_by_one` XLA too has a loop, for a body that would need too much memory for them all.
    """
    if not (in_kernel() or one_by_one):
        return body(Block(0, length), start)
    end = length if count is None or not in_kernel() else jnp.minimum(count[0], length)

    def visit(carry: tuple[Any, T]) -> tuple[Any, T]:
        index, value = carry
        return index + 1, body(Block(index, 1), value)

    return lax.while_loop(lambda carry: carry[0] < end, visit, (np.int32(0), start))[1]


def skip_unless(is_needed: Array, body: Callable[[], T], unchanged: T) -> T:
    """`body()`, which comes to the same as `unchanged` where it is not needed."""
    return lax.cond(is_needed.any(), body, lambda: unchanged) if in_kernel() else body()


def unfilled(shape: tuple[int, ...], dtype: Any = np.float32) -> Array:
    """A list for `fold` to fill. In a kernel, the entries that it leaves out may be anything."""
    return lax.empty(shape, dtype) if in_kernel() else jnp.zeros(shape, dtype)
