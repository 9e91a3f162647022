"""Differentiates the engine's own loop-free code, so that no equation is written twice.

That code has sums that JAX cannot differentiate, and roots and quotients whose slopes are infinite
in cases that it discards. So it is traced, and those are replaced before it is differentiated.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Literal

from jaxenvs.core.transforms import derivatives
from jaxenvs.core.transforms.derivatives import NEGLIGIBLE, Vector, root
from jaxenvs.core.transforms.xla import Platform, fused_sum, platform
from jaxenvs.physics.engine.algebra import Array


def push(function: Callable[..., Any], args: Any, tangents: Vector) -> Vector:
    """`derivatives.push`, for the engine's code."""
    return _with_safe_sums(lambda: derivatives.push(_plain(function), args, tangents))


def pull(function: Callable[..., Any], args: Any, cotangents: Vector) -> Vector:
    """`derivatives.pull`, for the engine's code."""
    return _with_safe_sums(lambda: derivatives.pull(_plain(function), args, cotangents))


def _with_safe_sums(compute: Callable[[], Vector]) -> Vector:
    """A derivative has plain sums, which XLA:CPU gets wrong in a large batch: see `fused_sum`."""

    def replace(equation: Any, operands: list[Any]) -> list[Any] | None:
        is_sum = equation.primitive.name == "reduce_sum" and equation.params["axes"]
        return [fused_sum(operands[0], tuple(equation.params["axes"]))] if is_sum else None

    if platform() is not Platform.CPU:
        return compute()
    return _evaluate(jax.make_jaxpr(compute)(), [], replace)


def _plain(function: Callable[..., Any]) -> Callable[..., list[Any]]:
    return lambda *args: _evaluate(
        jax.make_jaxpr(function)(*args), jax.tree.leaves(args), _differentiable
    )


def _evaluate(program: Any, args: list[Any], replace: Callable[..., list[Any] | None]) -> list[Any]:
    """The results of a closed jaxpr. `replace` gives an equation's results, or None to keep it."""
    jaxpr = program.jaxpr
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*program.consts, *args], strict=True))

    def read(atoms: Any) -> list[Any]:
        return [atom.val if isinstance(atom, Literal) else values[atom] for atom in atoms]

    for equation in jaxpr.eqns:
        primitive, operands = equation.primitive, read(equation.invars)
        results: Any = replace(equation, operands)
        if primitive.name == "jit":
            results = _evaluate(equation.params["jaxpr"], operands, replace)
        elif results is None:
            results = primitive.bind(*operands, **primitive.get_bind_params(equation.params))
            results = results if primitive.multiple_results else [results]
        values.update(zip(equation.outvars, results, strict=True))
    return read(jaxpr.outvars)


def _differentiable(equation: Any, operands: list[Any]) -> list[Any] | None:
    match equation.primitive.name:
        case "reduce":  # a `fused_sum`
            return [lax.reduce_sum(operands[0], equation.params["dimensions"])]
        case "reduce_max" | "reduce_min":
            return [_extreme(equation, *operands)]
        case "sqrt":
            return [root(*operands)]
        case "rsqrt":
            return [_inverse_root(*operands)]
        case "div" if jnp.issubdtype(equation.outvars[0].aval.dtype, jnp.floating):
            return [_divide(*operands)]
    return None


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
