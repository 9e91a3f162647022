"""Per-world functions that see the whole batch once they are under `jax.vmap`."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap

T = TypeVar("T")


def select(condition: jax.Array, if_true: T, if_false: T) -> T:
    """`jnp.where` over two trees of the same structure."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)


def per_world(batched: Callable[..., T]) -> Callable[..., T]:
    """Turn a function of arrays with one leading world axis into a function of one world.

    Any nest of `vmap`s over the result becomes a single call of `batched` with all the worlds.
    `batched` must take every traced value as an argument, not by closure.
    """

    @custom_vmap
    def flat(*args: Any) -> Any:
        return batched(*args)

    @flat.def_vmap
    def merge_axes(size: int, is_batched: Sequence[Any], *args: Any) -> tuple[Any, Any]:
        def merge(leaf: jax.Array, has_axis: bool) -> jax.Array:
            leaf = leaf if has_axis else jnp.broadcast_to(leaf, (size, *leaf.shape))
            return leaf.reshape(size * leaf.shape[1], *leaf.shape[2:])

        out = flat(*jax.tree.map(merge, list(args), list(is_batched)))
        out = jax.tree.map(lambda x: x.reshape(size, x.shape[0] // size, *x.shape[1:]), out)
        return out, jax.tree.map(lambda _: True, out)

    def single(*args: Any) -> T:
        out = flat(*jax.tree.map(lambda x: jnp.asarray(x)[None], args))
        return jax.tree.map(lambda x: x[0], out)

    return single


@custom_vmap
def any_world(flag: jax.Array) -> jax.Array:
    """Whether `flag` is set in any world. Being unbatched, it keeps a `lax.cond` a real branch."""
    return flag


@any_world.def_vmap
def _reduce_worlds(size: int, is_batched: Sequence[bool], flag: jax.Array) -> tuple[Any, bool]:
    return any_world(flag.any(axis=0)), False


def grouped_switch(
    index: jax.Array,
    branches: Sequence[Callable[..., T]],
    *operands: Any,
    chunks_per_branch: int = 4,
    needed: Any = True,
) -> T:
    """`lax.switch` in which, under `vmap`, a world pays for its own branch only.

    Worlds are sorted by branch and run in equal chunks, each within one branch. A branch's last
    chunk is padded, so more `chunks_per_branch` waste less but run narrower batches. A world
    whose result is not `needed` may be skipped, and then gets zeros.
    """
    if len(branches) == 1:
        return branches[0](*operands)
    # `per_world` traces for one world and again for the batch. This runs their Python only once.
    branches = [jax.jit(branch, inline=True) for branch in branches]
    vmapped = [jax.vmap(branch) for branch in branches]

    def run_groups(index: jax.Array, *operands: Any) -> T:
        worlds = len(index)
        if worlds == 1:
            out = jax.lax.switch(index[0], branches, *jax.tree.map(lambda x: x[0], operands))
            return jax.tree.map(lambda x: x[None], out)
        width = -(-worlds // (chunks_per_branch * len(branches)))
        order = jnp.argsort(index)
        sorted_index = index[order]

        def run_chunk(start: jax.Array) -> tuple[jax.Array, jax.Array, Any]:
            slots = start + jnp.arange(width)
            branch = sorted_index[start]
            in_group = sorted_index.at[slots].get(mode="fill", fill_value=-1) == branch
            # Padding repeats the first world, so that no branch sees another's operands.
            members = order[jnp.where(in_group, slots, start)]
            out = jax.lax.switch(branch, vmapped, *jax.tree.map(lambda x: x[members], operands))
            return in_group.sum(dtype=jnp.int32), jnp.where(in_group, members, worlds), out

        def advance(carry: tuple[jax.Array, Any]) -> tuple[jax.Array, Any]:
            start, results = carry
            count, targets, out = run_chunk(start)
            results = jax.tree.map(lambda x, y: x.at[targets].set(y, mode="drop"), results, out)
            return start + count, results

        empty = jax.tree.map(
            lambda x: jnp.zeros(x.shape, x.dtype), jax.eval_shape(vmapped[0], *operands)
        )
        count = (index < len(branches)).sum()
        return jax.lax.while_loop(lambda c: c[0] < count, advance, (jnp.int32(0), empty))[1]

    # Skipped worlds sort last.
    index = jnp.where(needed, jnp.clip(index, 0, len(branches) - 1), len(branches))
    return per_world(run_groups)(index, *operands)
