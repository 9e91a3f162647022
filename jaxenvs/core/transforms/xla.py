"""Tracing a function only once its platform is known, and the hints that suit each platform."""

import enum
import functools
import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental.buffer_callback import buffer_callback
from jax.interpreters import mlir

from jaxenvs.core.transforms.primitives import define_primitive

T = TypeVar("T")

_LONGEST_GPU_SUM, _GPU_RUN = 31, 8


class Platform(enum.Enum):
    """What will run the program that is being traced. The values are XLA's names."""

    CPU = "cpu"
    CUDA = "cuda"
    TPU = "tpu"
    OTHER = None  # or not known
    KERNEL = "kernel"  # not XLA, but `jaxenvs.kernel`, which takes one world


# The platform, and whether the program is being exported. JAX's caches tell its values apart.
_tracing = jax.make_user_context((Platform.OTHER, False))


def tracing_for(target: Platform, is_exported: bool = False) -> AbstractContextManager[Any]:
    return _tracing((target, is_exported))


def platform() -> Platform:
    return _tracing.value[0]


def is_exported() -> bool:
    """Whether the program may run in another process."""
    return _tracing.value[1]


def in_kernel() -> bool:
    return platform() is Platform.KERNEL


def by_platform(function: Callable[..., T], like: T, *operands: Any) -> T:
    """`function(*operands)`, traced only once it can ask for the `platform`.

    `lax.platform_dependent` would trace it for each platform, and again under each `vmap`. The
    result has the shapes of `like`. There is no batching or derivative rule, and `function` must
    take every traced value as an operand.
    """
    leaves, operand_tree = jax.tree.flatten(operands)
    results, result_tree = jax.tree.flatten(like)
    types = tuple(jax.core.ShapedArray(x.shape, x.dtype) for x in results)
    flat = _late.bind(*leaves, function=function, tree=operand_tree, types=types)
    return jax.tree.unflatten(result_tree, flat)


def _run_now(*leaves: Any, **parameters: Any) -> Any:
    with jax.disable_jit(False):
        return _jitted_late(*leaves, **parameters)


def _lower(target: Platform, context: Any, *values: Any, function: Any, tree: Any, **_: Any) -> Any:
    def flat(*leaves: Any) -> list[Any]:
        return jax.tree.leaves(function(*jax.tree.unflatten(tree, leaves)))

    with tracing_for(target, context.module_context.lowering_parameters.for_export):
        return mlir.lower_fun(flat)(context, *values)


_late = define_primitive(
    "by_platform",
    _run_now,
    lambda *leaves, types, **_: types,
    {x.value: functools.partial(_lower, x) for x in Platform if x is not Platform.KERNEL},
)
_jitted_late = jax.jit(_late.bind, static_argnames=("function", "tree", "types"))


def stored(arrays: T) -> T:
    """The same arrays, which an accelerator computes once and writes to memory.

    It is for small results of large arrays, which XLA would compute again in each of their readers.
    """
    return arrays if in_kernel() else jax.tree.map(lax.optimization_barrier, arrays)


def fused_sum(terms: Any, axes: tuple[int, ...]) -> jax.Array:
    """A sum that shares a loop with whatever computes its terms, one world to a thread."""
    if in_kernel():
        return lax.reduce_sum(terms, axes)
    terms, zero = jnp.asarray(terms), np.zeros((), terms.dtype)

    def add_in_disguise(a: jax.Array, b: jax.Array) -> jax.Array:
        return lax.sub(a, lax.neg(b))

    # XLA:CPU hands a plain sum to a library, which in JAX 0.10 gets it wrong in a large batch.
    add = add_in_disguise if platform() is Platform.CPU else lax.add
    if math.prod(terms.shape[axis] for axis in axes) <= _LONGEST_GPU_SUM:
        return lax.reduce(terms, zero, add, axes)
    # XLA:GPU transposes the terms of a longer sum, and joins two short ones if it sees both add.
    first, *others = axes
    if not others:
        before, length, after = terms.shape[:first], terms.shape[first], terms.shape[first + 1 :]
        run = next(n for n in range(_GPU_RUN, 0, -1) if length % n == 0)
        terms, others = terms.reshape(*before, length // run, run, *after), [first + 1]
    return lax.reduce(lax.reduce(terms, zero, add_in_disguise, others), zero, add, (first,))


def call_host(
    function: Callable[[np.ndarray], np.ndarray], like: jax.ShapeDtypeStruct, operand: jax.Array
) -> jax.Array:
    """`function(operand)` from compiled code. It must be pure, and not keep its argument."""

    def in_place(_: Any, out: Any, operand: Any) -> None:
        np.asarray(out)[:] = function(np.asarray(operand))

    if jax.default_backend() == "cpu":
        # `pure_callback` first wraps its operand as a JAX array, which costs more than a world.
        return buffer_callback(in_place, like)(operand)
    return jax.pure_callback(lambda operand: function(np.asarray(operand)), like, operand)
