"""Functions that are written for one world, yet work on the whole batch under `jax.vmap`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap

from jaxenvs.core.transforms.derivatives import (
    Vector,
    floats,
    pull,
    push,
    with_derivative,
    with_tangents,
)
from jaxenvs.core.transforms.xla import Platform, by_platform, platform

T = TypeVar("T")

# More chunks waste less on padding, but each is a narrower batch.
_CHUNKS_PER_COSTLY_BRANCH = 4
_CHUNKS_PER_REPLACEMENT = 16


def select(condition: jax.Array, if_true: T, if_false: T) -> T:
    """`jnp.where` over two trees of the same structure."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)


def per_world(batched: Callable[..., T]) -> Callable[..., T]:
    """Turn a function of arrays with one leading world axis into a function of one world.

    Any nest of `vmap`s over the result becomes a single call of `batched` with all the worlds.
    `batched` must take every traced value as an argument, not by closure. JAX cannot take the
    gradient of the result, so one that needs it gets it from `with_derivative`.
    """

    @custom_vmap
    def flat(*args: Any) -> Any:
        return batched(*args)

    @flat.def_vmap
    def merge_axes(size: int, is_batched: Sequence[Any], *args: Any) -> tuple[Any, Any]:
        if not size:
            raise ValueError("A batch needs one world or more, and this `vmap` is over none.")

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
    """Whether `flag` is set in any world of the batch.

    The result has no world axis, so a `lax.cond` on it runs one branch, not both.
    """
    return flag


@any_world.def_vmap
def _reduce_worlds(size: int, is_batched: Sequence[bool], flag: jax.Array) -> tuple[Any, bool]:
    return any_world(flag.any(axis=0)), False


class Chunks(NamedTuple):
    """A batch's worlds sorted into groups, which are run `width` worlds at a time.

    Compiled shapes are fixed, and the size of a group is known only at run time. A loop over
    chunks of a fixed width lets the work follow that size.
    """

    order: jax.Array  # the worlds of group g are order[bounds[g] : bounds[g + 1]]
    bounds: jax.Array
    width: int

    @classmethod
    def by_rank(cls, rank: jax.Array, edges: np.ndarray, width: int) -> "Chunks":
        """Group g gets the worlds with `edges[g] <= rank < edges[g + 1]`, in order of rank."""
        return cls(jnp.argsort(rank), (rank < edges[:, None]).sum(1, dtype=jnp.int32), width)

    def chunk_count(self, group: Any) -> jax.Array:
        """How many chunks a group takes."""
        return (self.bounds[group + 1] - self.bounds[group] + self.width - 1) // self.width

    def run_chunk(
        self, group: Any, batched: Callable[..., T], operands: Any, number: jax.Array, results: T
    ) -> T:
        """`results`, with the rows of one chunk's worlds set to what `batched` gives for them."""
        # The last chunk is filled with copies of the group's last world, never with another's.
        slots = self.bounds[group] + number * self.width + jnp.arange(self.width)
        worlds = self.order[jnp.minimum(slots, self.bounds[group + 1] - 1)]
        rows = batched(*jax.tree.map(lambda x: x[worlds], operands))
        return jax.tree.map(lambda x, y: x.at[worlds].set(y), results, rows)

    def run_group(self, group: int, batched: Callable[..., T], operands: Any, results: T) -> T:
        """`run_chunk` for every chunk of a group."""
        run = partial(self.run_chunk, group, batched, operands)
        return jax.lax.fori_loop(0, self.chunk_count(group), run, results)


def replace_where(
    flag: jax.Array, kept: T, function: Callable[..., T], *operands: Any, is_cheap: bool = False
) -> T:
    """`function(*operands) if flag else kept`. Under `vmap`, it runs on the flagged worlds.

    If it `is_cheap`, an accelerator runs it in every world. What it gives has no derivative.
    """

    def in_chunks(flag: jax.Array, kept: T, *operands: Any) -> T:
        width = -(-len(flag) // _CHUNKS_PER_REPLACEMENT)
        chunks = Chunks.by_rank(jnp.where(flag, 0, 1), np.arange(2), width)
        return chunks.run_group(0, jax.vmap(function), operands, kept)

    def as_suits(flag: jax.Array, kept: T, *operands: Any) -> T:
        if platform() is Platform.CPU:
            return in_chunks(flag, kept, *operands)
        return jax.vmap(select)(flag, jax.vmap(function)(*operands), kept)

    def run_batch(flag: jax.Array, kept: T, *operands: Any) -> T:
        if is_cheap:
            return by_platform(as_suits, kept, flag, kept, *operands)
        return in_chunks(flag, kept, *operands)

    def rule(args: Any, tangents: Vector) -> tuple[T, Vector]:
        flag, kept, *_ = args
        return replace(*args), [jnp.where(flag, 0, x) for x in tangents[: len(floats(kept))]]

    replace = with_tangents(per_world(run_batch), rule)
    return replace(flag, kept, *operands)


@dataclass(frozen=True)
class Bound:
    """`functools.partial` that compares by value, so that what was traced for it is found again."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __call__(self, *operands: Any) -> Any:
        return self.function(*self.arguments, *operands)


# From branches and one world's operands, to a switch for a whole batch, or None if it has none.
Fuse = Callable[[Sequence[Any], Any], Callable[..., Any] | None]


def grouped_switch(
    index: Any,
    branches: Sequence[Callable[..., T]],
    *operands: Any,
    are_cheap: bool = False,
    fuse: Fuse | None = None,
    needed: Any = True,
) -> T:
    """`lax.switch` in which, under `vmap`, a world pays for its own branch only.

    If the branches `are_cheap`, an accelerator runs them all in every world, which costs it less
    than waiting for one after another. With `fuse` they become kernels. A world whose result is not
    `needed` may be skipped, and then gets zeros.
    """
    if jax.config.values["jax_disable_jit"]:
        fuse = None  # so that a debugger sees the branch's values
    if len(branches) == 1 and not fuse:
        return branches[0](*operands)
    # A skipped world's index is that of no branch.
    index = jnp.where(needed, jnp.clip(index, 0, len(branches) - 1), len(branches))

    def derivative(of: Callable[..., Vector], args: Any, vector: Vector) -> Vector:
        index, *operands = args
        derivatives = [Bound(of, (branch,)) for branch in branches]
        return _switch(derivatives, are_cheap, fuse, index, operands, vector)

    forward, backward = partial(derivative, push), partial(derivative, pull)
    switch = partial(_switch, branches, are_cheap, fuse)
    return with_derivative(lambda *args: switch(*args), forward, backward)(index, *operands)


def _switch(
    branches: Sequence[Callable[..., T]],
    are_cheap: bool,
    fuse: Fuse | None,
    index: jax.Array,
    *operands: Any,
) -> T:
    if fuse and (fused := fuse(branches, operands)):
        return per_world(fused)(index, *operands)
    if len(branches) == 1:
        return branches[0](*operands)
    # `per_world` traces for one world and again for the batch. This runs their Python only once.
    branches = [jax.jit(partial(branch), inline=True) for branch in branches]
    vmapped = [jax.vmap(branch) for branch in branches]

    def run_batch(index: jax.Array, *operands: Any) -> T:
        if len(index) == 1:
            out = jax.lax.switch(index[0], branches, *jax.tree.map(lambda x: x[0], operands))
            return jax.tree.map(lambda x: x[None], out)
        if are_cheap:
            run = partial(run_cheap_branches, vmapped)
            return by_platform(run, jax.eval_shape(vmapped[0], *operands), index, *operands)
        return _run_in_chunks(index, vmapped, operands, _CHUNKS_PER_COSTLY_BRANCH)

    return per_world(run_batch)(index, *operands)


def run_cheap_branches(batched: Sequence[Callable[..., T]], index: jax.Array, *operands: Any) -> T:
    """Inside `by_platform`: each world's result from its own branch, of branches for a batch."""
    if len(batched) == 1:
        return batched[0](*operands)
    if platform() is Platform.CPU:
        return _run_in_chunks(index, batched, operands, chunks_per_branch=1)
    return _run_all(index, batched, operands)


def _run_all(index: jax.Array, branches: Sequence[Callable[..., T]], operands: Sequence[Any]) -> T:
    def own(*results: jax.Array) -> jax.Array:
        return jax.vmap(jax.lax.select_n)(index, *results, jnp.zeros_like(results[0]))

    return jax.tree.map(own, *(branch(*operands) for branch in branches))


def _run_in_chunks(
    index: jax.Array,
    branches: Sequence[Callable[..., T]],
    operands: Sequence[Any],
    chunks_per_branch: int,
) -> T:
    """One loop over the chunks of all branches, as a loop for each would be slow to compile."""
    groups = np.arange(len(branches) + 1)
    chunks = Chunks.by_rank(index, groups, -(-len(index) // (chunks_per_branch * len(branches))))
    firsts = jnp.cumulative_sum(chunks.chunk_count(groups[:-1]), include_initial=True)

    def run_chunk(chunk: jax.Array, results: T) -> T:
        branch = (firsts[1:] <= chunk).sum()
        switch = partial(jax.lax.switch, branch, branches)
        return chunks.run_chunk(branch, switch, operands, chunk - firsts[branch], results)

    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(branches[0], *operands))
    return jax.lax.fori_loop(0, firsts[-1], run_chunk, zeros)
