"""Kernels for short JAX functions, with XLA's own program wherever a kernel cannot serve."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
from jax.extend.core import jaxpr_as_fun

from jaxenvs.core.transforms.batching import run_cheap_branches
from jaxenvs.core.transforms.xla import by_platform
from jaxenvs.kernel.arrays import UnsupportedError
from jaxenvs.kernel.interpreter import to_graph
from jaxenvs.kernel.launch import Options, call
from jaxenvs.kernel.program import Program, sizes, without_collection

# A longer function, such as a network, is better left to XLA's loops than unrolled.
_MOST_NODES = 100_000


class _Traced(NamedTuple):
    function: Callable[..., Any]  # the same, with no Python of its own left to run
    program: Program
    results: Any  # their shapes, for one world


class Fuser:
    """The `fuse` of `grouped_switch`. It traces equal branches once."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._trace = functools.cache(_trace)

    def __reduce__(self) -> tuple[Any, ...]:
        return Fuser, (self._options,)

    def __call__(self, branches: Sequence[Any], operands: Any) -> Callable[..., Any] | None:
        """The switch for a batch, or None if a branch has something that no kernel can compute."""
        leaves, structure = jax.tree.flatten(operands)
        types = tuple(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in map(jax.typeof, leaves))
        is_x64 = jax.enable_x64.value
        try:
            traced = [self._trace(x, structure, types, is_x64) for x in branches]
        except UnsupportedError:
            return None
        return functools.partial(_run_batch, self._options, traced)


def _trace(branch: Any, structure: Any, types: Any, is_x64: bool) -> _Traced:
    with without_collection():
        # A new function, or JAX would give what it traced for an equal branch before an edit.
        trace = jax.make_jaxpr(functools.partial(branch), return_shape=True)
        jaxpr, results = trace(*structure.unflatten(types))
        graph = to_graph(jaxpr, most_nodes=_MOST_NODES)

    def function(*operands: Any) -> Any:
        flat = jaxpr_as_fun(jaxpr)(*jax.tree.leaves(operands))
        return jax.tree.unflatten(jax.tree.structure(results), flat)

    return _Traced(function, Program(lambda: graph, sizes(types), sizes(results)), results)


def _run_batch(
    options: Options, traced: Sequence[_Traced], index: jax.Array, *operands: Any
) -> Any:
    like = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct((len(index), *x.shape), x.dtype), traced[0].results
    )
    if any(each.results != traced[0].results for each in traced):
        raise TypeError(f"The branches' results differ: {[each.results for each in traced]}")

    def run(index: jax.Array, *operands: Any) -> Any:
        if options.apply_here():
            return call([each.program for each in traced], options.threads, index, operands, like)
        return run_cheap_branches([jax.vmap(each.function) for each in traced], index, *operands)

    return by_platform(run, like, index, *operands)
