"""Working through a list of (shape, tile) pairs whose length is known only at run time."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Literal, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

T = TypeVar("T")
_BITS = 32


def in_chunks(
    counts: jax.Array, chunk: int, work: Callable[[jax.Array, jax.Array, T], T], result: T
) -> T:
    """Fold `work(owner, rank, result)` over `counts[owner]` pairs for each owner, `chunk` at once.

    `rank` numbers an owner's pairs. Past the end of the list it is negative.
    """
    ends = jnp.cumsum(counts, dtype=jnp.int32)

    def run(carry: tuple[jax.Array, T]) -> tuple[jax.Array, T]:
        start, result = carry
        passed = jnp.zeros(chunk, jnp.int32).at[jnp.maximum(ends - start, 0)].add(1, mode="drop")
        owner = jnp.minimum(jnp.cumsum(passed, dtype=jnp.int32), len(ends) - 1)
        rank = rows(ends, owner) - 1 - start - jnp.arange(chunk, dtype=jnp.int32)
        return start + chunk, work(owner, rank, result)

    return jax.lax.while_loop(lambda carry: carry[0] < ends[-1], run, (jnp.int32(0), result))[1]


def sets_of_flags(flags: jax.Array) -> jax.Array:
    """From flags of shape (worlds, shapes, tiles) to a set of shapes for each tile.

    A set is the bits of a few uint32s.
    """
    flags = flags.astype(jnp.uint32)
    bits = [flags[:, shape] << np.uint32(shape % _BITS) for shape in range(flags.shape[1])]
    words = (reduce(operator.or_, bits[at : at + _BITS]) for at in range(0, len(bits), _BITS))
    return jnp.stack(list(words), -1)


def sets_of_members(members: jax.Array, count: int) -> jax.Array:
    """Such sets of the numbers along the last axis. Any outside `range(count)` are left out."""
    bits = jnp.uint32(1) << (members % _BITS).astype(jnp.uint32)
    words = (jnp.where(members >> 5 == word, bits, 0) for word in range(-(-count // _BITS)))
    return jnp.stack([jnp.bitwise_or.reduce(x, axis=-1) for x in words], -1)


def over_sets(
    sets: jax.Array,
    chunk: int,
    work: Callable[[jax.Array, jax.Array], jax.Array],
    pixels: jax.Array,
    combine: Literal["add", "multiply"] = "multiply",
) -> jax.Array:
    """`pixels`, each combined with `work(tile, shape)` for every shape in its tile's set.

    A GPU takes the shapes in any order, so the result must not depend on how it is rounded.
    """
    width, sets = sets.shape[-1], sets.ravel()

    def update(owner: jax.Array, rank: jax.Array, pixels: jax.Array) -> jax.Array:
        tile = jax.lax.div(owner, np.int32(width))
        shape = (owner - tile * width) * _BITS + _nth_bit(rows(sets, owner), jnp.maximum(rank, 0))
        values = work(*jax.lax.optimization_barrier((tile, jnp.where(rank < 0, 0, shape))))
        tile = jnp.where(rank < 0, len(pixels), tile)
        return getattr(pixels.at[tile], combine)(jax.lax.optimization_barrier(values), mode="drop")

    return in_chunks(jax.lax.population_count(sets).astype(jnp.int32), chunk, update, pixels)


def rows(table: jax.Array, index: jax.Array) -> jax.Array:
    return table.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _nth_bit(bits: jax.Array, n: jax.Array) -> jax.Array:
    """The place of the set bit that has `n` set bits below it, by halving."""
    place = jnp.zeros_like(bits)
    for step in (16, 8, 4, 2, 1):
        below = jax.lax.population_count(bits & (jnp.uint32(1) << place + step) - 1)
        place = jnp.where(below.astype(jnp.int32) <= n, place + step, place)
    return place.astype(jnp.int32)
