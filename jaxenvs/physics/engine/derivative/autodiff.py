"""Differentiates the engine's own loop-free code, so that no equation is written twice.

That code is full of hints to XLA, which JAX cannot differentiate and which would not suit the
derivative anyway. So it is traced, stripped of them and differentiated, and then gets new ones.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxenvs.core import derivatives
from jaxenvs.core.derivatives import NEGLIGIBLE, Vector, root
from jaxenvs.core.xla import for_cpu
from jaxenvs.physics.engine.algebra import Array
from jaxenvs.physics.engine.derivative.kernels import in_small_kernels
from jaxenvs.physics.engine.derivative.programs import evaluate, unchanged


def push(function: Callable[..., Any], args: Any, tangents: Vector) -> Vector:
    """`derivatives.push`, for the engine's code."""
    return _with_hints(lambda: derivatives.push(_plain(function), args, tangents))


def pull(function: Callable[..., Any], args: Any, cotangents: Vector) -> Vector:
    """`derivatives.pull`, for the engine's code."""
    return _with_hints(lambda: derivatives.pull(_plain(function), args, cotangents))


def _with_hints(compute: Callable[[], Vector]) -> Vector:
    return in_small_kernels(compute) if for_cpu() else compute()


def _plain(function: Callable[..., Any]) -> Callable[..., list[Any]]:
    return lambda *args: evaluate(
        jax.make_jaxpr(function)(*args), jax.tree.leaves(args), _differentiable
    )


def _differentiable(equation: Any, operands: list[Any]) -> list[Any]:
    """The engine computes cases that it then discards, so no slope may be infinite in them."""
    match equation.primitive.name:
        case "jit":
            return evaluate(equation.params["jaxpr"], operands, _differentiable)
        case "xla_metadata_value":
            return operands
        case "reduce":  # a `fused_sum`
            return [lax.reduce_sum(operands[0], equation.params["dimensions"])]
        case "reduce_max" | "reduce_min" if not for_cpu():  # `kernels` sees to these on a CPU
            return [_extreme(equation, *operands)]
        case "sqrt":
            return [root(*operands)]
        case "rsqrt":
            return [_inverse_root(*operands)]
        case "div" if jnp.issubdtype(equation.outvars[0].aval.dtype, jnp.floating):
            return [_divide(*operands)]
    return unchanged(equation, operands)


def _extreme(equation: Any, values: Array) -> Array:
    """Picked by its index. JAX's own rule looks for the operand that equals the result, and gives
    NaN if XLA has computed that twice and rounded it differently.
    """
    (axis,) = equation.params["axes"]
    find = jnp.argmax if equation.primitive.name == "reduce_max" else jnp.argmin
    places = lax.broadcasted_iota(jnp.int32, values.shape, axis)
    return jnp.where(places == find(values, axis, keepdims=True), values, 0).sum(axis)


@jax.custom_jvp
def _inverse_root(square: Array) -> Array:
    return lax.rsqrt(square)


_inverse_root.defjvps(
    lambda tangent, result, square: tangent * jnp.where(square < NEGLIGIBLE, 0, -0.5 * result**3)
)


@jax.custom_jvp
def _divide(a: Array, b: Array) -> Array:
    """JAX's own rule squares `b`, which underflows."""
    return a / b


def _divide_tangent(primals: Any, tangents: Any) -> tuple[Array, Array]:
    (a, b), (da, db) = primals, tangents
    quotient, is_zero = a / b, lambda x: isinstance(x, jax.custom_derivatives.SymbolicZero)
    change = da if is_zero(db) else -quotient * db if is_zero(da) else da - quotient * db
    return quotient, change / b


_divide.defjvp(_divide_tangent, symbolic_zeros=True)
