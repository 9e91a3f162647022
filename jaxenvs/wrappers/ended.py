"""Work that, in a batch, only the worlds whose episodes have ended pay for."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

from jaxenvs.core.batching import per_world

T = TypeVar("T")
_CHUNKS = 16


def replace_ended(ended: jax.Array, kept: T, function: Callable[..., T], *operands: Any) -> T:
    """`function(*operands) if ended else kept`, run on a sixteenth of the worlds at a time."""

    def for_batch(ended: jax.Array, kept: T, *operands: Any) -> T:
        worlds = len(ended)
        width = -(-worlds // _CHUNKS)
        (queue,) = jnp.nonzero(ended, size=worlds + width, fill_value=worlds)

        def replace_chunk(chunk: jax.Array, results: T) -> T:
            members = jax.lax.dynamic_slice_in_dim(queue, chunk * width, width)
            present = jnp.minimum(members, worlds - 1)
            new = jax.vmap(function)(*jax.tree.map(lambda x: x[present], operands))
            return jax.tree.map(lambda x, y: x.at[members].set(y, mode="drop"), results, new)

        return jax.lax.fori_loop(0, -(-ended.sum() // width), replace_chunk, kept)

    return per_world(for_batch)(ended, kept, *operands)
