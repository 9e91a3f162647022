"""Per-world functions that see the whole batch once they are under `jax.vmap`."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap

from jaxenvs.core.xla import by_platform, for_cpu

T = TypeVar("T")

_CHUNKS_PER_COSTLY_BRANCH = 4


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
    are_cheap: bool = False,
    needed: Any = True,
) -> T:
    """`lax.switch` in which, under `vmap`, a world pays for its own branch only.

    If the branches `are_cheap`, an accelerator runs them all in every world, which costs it less
    than waiting for one after another. A world whose result is not `needed` may be skipped, and
    then gets zeros.
    """
    if len(branches) == 1:
        return branches[0](*operands)
    # `per_world` traces for one world and again for the batch. This runs their Python only once.
    branches = [jax.jit(branch, inline=True) for branch in branches]
    vmapped = [jax.vmap(branch) for branch in branches]

    def run_cheap(index: jax.Array, *operands: Any) -> T:
        if for_cpu():
            return _run_in_chunks(index, vmapped, operands, chunks_per_branch=1)
        return _run_all(index, vmapped, operands)

    def run_batch(index: jax.Array, *operands: Any) -> T:
        if len(index) == 1:
            out = jax.lax.switch(index[0], branches, *jax.tree.map(lambda x: x[0], operands))
            return jax.tree.map(lambda x: x[None], out)
        if are_cheap:
            return by_platform(run_cheap, jax.eval_shape(vmapped[0], *operands), index, *operands)
        return _run_in_chunks(index, vmapped, operands, _CHUNKS_PER_COSTLY_BRANCH)

    # Skipped worlds sort last.
    index = jnp.where(needed, jnp.clip(index, 0, len(branches) - 1), len(branches))
    return per_world(run_batch)(index, *operands)


def _run_all(index: jax.Array, branches: Sequence[Callable[..., T]], operands: Sequence[Any]) -> T:
    def own(*results: jax.Array) -> jax.Array:
        return jax.vmap(jax.lax.select_n)(index, *results, jnp.zeros_like(results[0]))

    return jax.tree.map(own, *(branch(*operands) for branch in branches))


class _Progress(NamedTuple):
    worlds_done: jax.Array
    results: Any


def _run_in_chunks(
    index: jax.Array,
    branches: Sequence[Callable[..., T]],
    operands: Sequence[Any],
    chunks_per_branch: int,
) -> T:
    """Sort the worlds by branch, and run them in equal chunks, each within one branch.

    A branch's last chunk is padded, so more chunks waste less but run narrower batches.
    """
    worlds, order = len(index), jnp.argsort(index)
    width = -(-worlds // (chunks_per_branch * len(branches)))
    sorted_index, wanted = index[order], (index < len(branches)).sum()

    def run_chunk(progress: _Progress) -> _Progress:
        start = progress.worlds_done
        slots, branch = start + jnp.arange(width), sorted_index[start]
        in_group = sorted_index.at[slots].get(mode="fill", fill_value=-1) == branch
        # Padding repeats the first world, so that no branch sees another's operands.
        members = order[jnp.where(in_group, slots, start)]
        out = jax.lax.switch(branch, branches, *jax.tree.map(lambda x: x[members], operands))
        targets = jnp.where(in_group, members, worlds)
        results = jax.tree.map(
            lambda x, y: x.at[targets].set(y, mode="drop"), progress.results, out
        )
        return _Progress(start + in_group.sum(dtype=jnp.int32), results)

    shapes = jax.eval_shape(branches[0], *operands)
    empty = _Progress(jnp.int32(0), jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), shapes))
    return jax.lax.while_loop(lambda done: done.worlds_done < wanted, run_chunk, empty).results
