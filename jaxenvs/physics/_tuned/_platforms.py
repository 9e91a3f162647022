"""Chooses between two implementations when the platform is known, and traces only that one."""

from collections.abc import Callable
from typing import Any

import jax
from jax.extend.core import Primitive
from jax.interpreters import mlir

_call = Primitive("jaxenvs_by_platform")
_call.multiple_results = True


@_call.def_abstract_eval
def _result_types(*leaves: Any, shapes: Any, **_: Any) -> list[Any]:
    return [jax.core.ShapedArray(shape.shape, shape.dtype) for shape in shapes]


def _lowering(name: str) -> Any:
    return mlir.lower_fun(lambda *leaves, **functions: functions[name](*leaves))


mlir.register_lowering(_call, _lowering("default"))
mlir.register_lowering(_call, _lowering("cpu"), platform="cpu")


@_call.def_impl
def _run_now(*leaves: Any, **parameters: Any) -> Any:
    with jax.disable_jit(False):
        return _jitted(*leaves, **parameters)


_jitted = jax.jit(_call.bind, static_argnames=("cpu", "default", "shapes"))


def by_platform(
    *arrays: jax.Array,
    cpu: Callable[..., list[jax.Array]],
    default: Callable[..., list[jax.Array]],
    shapes: tuple[jax.ShapeDtypeStruct, ...],
) -> list[jax.Array]:
    """Like `lax.platform_dependent`, for functions that take a second or more to trace.

    That would trace both functions, and again under each `vmap`. Here the shapes of the results
    are given, so nothing is traced before lowering. It has no batching or derivative rule.
    """
    return _call.bind(*arrays, cpu=cpu, default=default, shapes=shapes)
