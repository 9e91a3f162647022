"""Loops over padded lists that stop at the last entry that any world uses."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax.numpy as jnp
from jax import lax

from jaxenvs.physics._tuned._fusion import stored
from jaxenvs.physics._tuned._math import Array

T = TypeVar("T")


class Blocking(NamedTuple):
    """How many entries of each list are worked on at once; None means all of them.

    A CPU gains from skipping unused entries and from staying in its cache. An accelerator would
    pay more for the extra kernel launches than it saved.
    """

    worlds: int | None
    pairs: int | None
    contacts: int | None


CONTACT_BLOCK = 4
CPU = Blocking(worlds=32, pairs=2, contacts=CONTACT_BLOCK)
ACCELERATOR = Blocking(worlds=None, pairs=None, contacts=None)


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


def fold_blocks(
    body: Callable[[Block, T], T], start: T, used: Array, length: int, size: int | None
) -> T:
    """Fold over the blocks that cover each world's first `used` entries.

    The last block overlaps the one before it unless `size` divides `length`.
    """
    if size is None:
        return body(Block(0, length), start)
    size = min(size, length)

    def visit(carry: tuple[Array, T]) -> tuple[Array, T]:
        first, value = carry
        return first + size, body(Block(jnp.minimum(first, length - size), size), value)

    most = used.max()
    return lax.while_loop(lambda carry: carry[0] < most, visit, (jnp.int32(0), start))[1]
