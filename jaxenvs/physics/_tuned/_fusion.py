"""A fusion boundary for XLA:CPU.

XLA:CPU folds whatever computes an operand into the loop that reads it, even if that loop reads
each entry fifteen times, and a loop that has grown too large is no longer vectorised.
"""

import itertools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import Primitive
from jax.interpreters import mlir

T = TypeVar("T")

_store = Primitive("jaxenvs_store")
_store.def_impl(lambda array: array)
_store.def_abstract_eval(lambda array: array)
_identity = jax.jit(lax.optimization_barrier)


def _boundary(array: jax.Array) -> jax.Array:
    if jax.__version_info__ >= (0, 11, 2):
        return lax.optimization_barrier(array)
    # Earlier versions remove barriers before they fuse, but leave this call alone.
    return set_xla_metadata(_identity(array), inlineable="false")


mlir.register_lowering(_store, lambda context, array: [array])
mlir.register_lowering(_store, mlir.lower_fun(_boundary, multiple_results=False), platform="cpu")


def stored(array: Any) -> Any:
    """The same array, which a CPU computes once and writes to memory."""
    return _store.bind(array) if isinstance(array, jax.core.Tracer) and array.size else array


def in_one_kernel(function: Callable[..., T], *operands: Any) -> T:
    """Call a function, which XLA:CPU then compiles as a whole, loops included.

    Otherwise it schedules each of the thousands of small loops in a step as a task of its own,
    and passing those between threads takes longer than running them.
    """
    program, shapes = jax.make_jaxpr(lambda: function(*operands), return_shape=True)()
    is_passed = [isinstance(x, jax.core.Tracer) and x.size > 0 for x in program.consts]

    def run(*passed: jax.Array) -> tuple[list[jax.Array], jax.Array]:
        arrays = iter(passed)
        consts = [
            next(arrays) if flag else x if x.size else jnp.zeros(x.shape, x.dtype)
            for x, flag in zip(program.consts, is_passed, strict=True)
        ]
        # XLA aborts if such a kernel has a parameter that nothing reads, so read them all.
        witness = sum(x[(0,) * x.ndim].astype(jnp.float32) for x in passed)
        return jax.core.eval_jaxpr(program.jaxpr, consts), jnp.asarray(witness)

    results, _ = set_xla_metadata(
        jax.jit(run)(*itertools.compress(program.consts, is_passed)),
        xla_cpu_small_call="true",
        inlineable="false",
    )
    return jax.tree.unflatten(jax.tree.structure(shapes), results)
