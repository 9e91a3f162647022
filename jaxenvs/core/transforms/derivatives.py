"""Derivatives for code that JAX cannot differentiate itself. See docs/guides/gradients.md.

A tangent or a cotangent of a tree is a list, with an array for each of the tree's `floats`.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.interpreters import ad, batching, mlir

from jaxenvs.core.transforms.primitives import define_primitive

T = TypeVar("T")
Vector = list[jax.Array]
LinearMap = Callable[[Any, Vector], Vector]  # from a point, and linear in the vector

NEGLIGIBLE = 1e-24  # a squared length below which a direction is rounding


def _is_float(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(jax.typeof(leaf).dtype, jnp.floating)


def floats(tree: Any) -> Vector:
    """The leaves that can have a derivative."""
    return [leaf for leaf in jax.tree.leaves(tree) if _is_float(leaf)]


def with_floats(tree: T, values: Sequence[Any]) -> T:
    """`tree` with these values in place of its `floats`."""
    remaining = iter(values)
    return jax.tree.map(lambda leaf: next(remaining) if _is_float(leaf) else leaf, tree)


def push(function: Callable[..., Any], args: Any, tangents: Vector) -> Vector:
    """The tangents of `function(*args)`."""
    return jax.jvp(_of_floats(function, args), [floats(args)], [list(tangents)])[1]


def pull(function: Callable[..., Any], args: Any, cotangents: Vector) -> Vector:
    """The cotangents of `args`, from those of `function(*args)`."""
    return jax.vjp(_of_floats(function, args), floats(args))[1](list(cotangents))[0]


def _of_floats(function: Callable[..., Any], args: Any) -> Callable[[Vector], Vector]:
    return lambda values: floats(function(*with_floats(args, values)))


def with_tangents(
    function: Callable[..., T], rule: Callable[[Any, Vector], tuple[T, Vector]]
) -> Callable[..., T]:
    """`jax.custom_jvp` for trees that hold integers too. `rule` gives the result and tangents."""
    wrapped = jax.custom_jvp(function)

    @wrapped.defjvp
    def differentiate(args: Any, tangents: Any) -> tuple[T, T]:
        pairs = zip(jax.tree.leaves(args), jax.tree.leaves(tangents), strict=True)
        result, found = rule(args, [tangent for leaf, tangent in pairs if _is_float(leaf)])
        remaining = iter(found)
        no_tangent = jax.custom_derivatives.zero_from_primal
        return result, jax.tree.map(
            lambda leaf: next(remaining) if _is_float(leaf) else no_tangent(leaf), result
        )

    return wrapped


def with_derivative(
    function: Callable[..., T], forward: LinearMap, backward: LinearMap
) -> Callable[..., T]:
    """`function`, whose derivative at its arguments is `forward`, with the transpose `backward`.

    Only the arguments are kept for a backward pass. All three functions must work under `vmap`,
    and take every traced value as an argument.
    """

    def rule(args: Any, tangents: Vector) -> tuple[T, Vector]:
        result = wrapped(*args)
        return result, linear_map(forward, backward, args, tangents, floats(result))

    wrapped = with_tangents(function, rule)
    return wrapped


def without_derivative(tree: T, message: str) -> T:
    """The same tree, which raises a `TypeError` with this message if it is differentiated."""

    def refuse(args: Any, tangents: Vector) -> Any:
        raise TypeError(message)

    return map_traced(with_tangents(lambda leaves: leaves, refuse), tree)


def map_traced(function: Callable[[list[Any]], list[Any]], tree: T) -> T:
    """`tree` with its traced leaves passed through `function`. Constants stay constants."""
    leaves, rebuild = split_traced(tree)
    return rebuild(function(leaves))


def split_traced(tree: T) -> tuple[list[Any], Callable[[Sequence[Any]], T]]:
    """A tree's traced leaves, and a function that holds the rest and puts the tree together."""
    leaves, structure = jax.tree.flatten(tree)
    constants = [None if isinstance(leaf, jax.core.Tracer) else leaf for leaf in leaves]

    def rebuild(traced: Sequence[Any]) -> T:
        remaining = iter(traced)
        return jax.tree.unflatten(
            structure, [next(remaining) if x is None else x for x in constants]
        )

    return [leaf for leaf in leaves if isinstance(leaf, jax.core.Tracer)], rebuild


@jax.custom_jvp
def known(value: T, expression: T) -> T:
    """`value`, with the derivative of an expression that equals it and need not be evaluated."""
    return value


known.defjvp(lambda primals, tangents: (primals[0], tangents[1]))


@jax.custom_jvp
def root(square: jax.Array) -> jax.Array:
    """A square root for lengths, whose derivative at zero is zero and not infinite."""
    return jnp.sqrt(square)


@root.defjvp
def _root_tangent(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    (square,), (tangent,) = primals, tangents
    is_zero, length = square < NEGLIGIBLE, root(square)
    return length, tangent * jnp.where(is_zero, 0, 0.5 / jnp.where(is_zero, 1, length))


def norm(vector: jax.Array, keepdims: bool = False) -> jax.Array:
    """The length along the last axis, by way of `root`."""
    return root((vector * vector).sum(-1, keepdims=keepdims))


def linear_map(
    forward: LinearMap, backward: LinearMap, point: Any, vector: Vector, like: Sequence[Any]
) -> Vector:
    """`forward(point, vector)`, of the shapes of `like`, which JAX transposes to `backward`.

    This is what lets one function have both `jvp` and `grad` where neither follows from the other,
    as with a loop of unknown length. `jax.custom_derivatives.linear_call` has no batching rule.
    """
    traced, rebuild = split_traced(point)

    def flat(function: LinearMap) -> LinearMap:
        return lambda leaves, vector: function(rebuild(leaves), vector)

    maps = flat(forward), flat(backward)
    return _linear.bind(*traced, *vector, maps=maps, count=len(traced), types=_types(like))


def _types(arrays: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(jax.core.ShapedArray(x.shape, x.dtype) for x in arrays)


def apply_linear_map(*operands: Any, maps: Any, count: int, types: Any) -> Vector:
    """What the primitive of `linear_map` computes."""
    return maps[0](list(operands[:count]), list(operands[count:]))


def _transpose(cotangents: Any, *operands: Any, maps: Any, count: int, types: Any) -> list[Any]:
    point, vector = operands[:count], operands[count:]
    like = _types([x.aval if ad.is_undefined_primal(x) else x for x in vector])
    cotangents = map(ad.instantiate_zeros, cotangents)
    pulled = _linear.bind(*point, *cotangents, maps=maps[::-1], count=count, types=like)
    wanted = [y if ad.is_undefined_primal(x) else None for x, y in zip(vector, pulled, strict=True)]
    return [*[None] * count, *wanted]


def _batch(operands: Any, axes: Any, *, maps: Any, count: int, types: Any) -> tuple[Vector, Any]:
    pairs = list(zip(operands, axes, strict=True))
    size = next(x.shape[axis] for x, axis in pairs if axis is not None)
    vector = [batching.bdim_at_front(x, axis, size) for x, axis in pairs[count:]]
    maps = tuple(jax.vmap(function, (list(axes[:count]), 0), axis_size=size) for function in maps)
    types = tuple(jax.core.ShapedArray((size, *x.shape), x.dtype) for x in types)
    results = _linear.bind(*operands[:count], *vector, maps=maps, count=count, types=types)
    return results, [0] * len(results)


def _differentiate(primals: Any, tangents: Any, *, count: int, **rest: Any) -> tuple[Any, Any]:
    if not all(isinstance(tangent, ad.Zero) for tangent in tangents[:count]):
        raise TypeError("A step of the physics has first derivatives only.")
    apply = functools.partial(_linear.bind, *primals[:count], count=count, **rest)
    return apply(*primals[count:]), apply(*map(ad.instantiate_zeros, tangents[count:]))


_linear = define_primitive(
    "linear_map",
    apply_linear_map,
    lambda *operands, types, **_: types,
    {None: mlir.lower_fun(apply_linear_map)},
    jvp=_differentiate,
    transpose=_transpose,
    batch=_batch,
)
