"""A fusion boundary for XLA:CPU.

XLA:CPU folds whatever computes an operand into the loop that reads it, even if that loop reads
each entry fifteen times, and a loop that has grown too large is no longer vectorised.
"""

from typing import Any

import jax
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import Primitive
from jax.interpreters import mlir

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
