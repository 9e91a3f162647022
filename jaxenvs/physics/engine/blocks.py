"""Loops over padded lists that, on a CPU, skip the entries that no world uses.

An accelerator takes each list whole: it would pay more for the extra launches than it saved.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax.numpy as jnp
from jax import lax

from jaxenvs.core.xla import for_cpu, stored
from jaxenvs.physics.engine.algebra import Array

T = TypeVar("T")

CONTACT_BLOCK = 4  # a box at rest has this many contacts


class Block(NamedTuple):
    """A run of entries of a list."""

    start: Any
    size: int

    def view(self, array: Array, axis: int = 0) -> Array:
        """These entries of an array, for a small loop that reads them once."""
        return lax.dynamic_slice_in_dim(
            array, self.start, self.size, axis, allow_negative_indices=False
        )

    def read(self, array: Array, axis: int = 0) -> Array:
        """A copy of these entries of an array."""
        return stored(self.view(array, axis))

    def write(self, array: Array, entries: Array, axis: int = 0) -> Array:
        """The array with these entries replaced."""
        return lax.dynamic_update_slice_in_dim(
            array, entries, self.start, axis, allow_negative_indices=False
        )


def in_any_world(is_used: Array) -> Array:
    """For `fold_blocks`: which of a list's entries some world uses, from (entries, worlds)."""
    return stored(is_used.any(1))


def fold_blocks(body: Callable[[Block, T], T], start: T, is_used: Array, size: int = 1) -> T:
    """Fold over the blocks of a list that begin with an entry in use. `size` divides its length."""
    length = len(is_used)
    if not for_cpu():
        return body(Block(0, length), start)
    entries = jnp.arange(length, dtype=jnp.int32)

    def next_used(first: Any) -> Array:
        return jnp.where(is_used & (entries >= first), entries, length).min()

    def visit(carry: tuple[Array, T]) -> tuple[Array, T]:
        first, value = carry
        return next_used(first + size), body(Block(first, size), value)

    def is_within(carry: tuple[Array, T]) -> Array:
        first, _ = carry
        return first < length

    _, value = lax.while_loop(is_within, visit, (next_used(0), start))
    return value
