"""Small linear algebra on arrays whose first axes are components and whose last is the worlds.

Every contraction is a multiplication and a sum, never a `dot_general`: a GPU would run that in
TF32.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenvs.core.transforms.derivatives import Vector, linear_map, split_traced
from jaxenvs.core.transforms.xla import Platform, fused_sum, in_kernel, platform

Array = jax.Array

TINY = 1e-30
_LARGEST_INDEX = np.iinfo(np.int32).max


def total(terms: Array, axis: int | tuple[int, ...] = 0) -> Array:
    """Sum over an axis of any length, or over several short ones."""
    return fused_sum(terms, axis if isinstance(axis, tuple) else (axis,))


def dot(a: Any, b: Any, axis: int = 0) -> Array:
    """Sum `a * b` over an axis of any length, which both must have in full."""
    return fused_sum(a * b, (axis,))


def matmul(a: Array, b: Array) -> Array:
    """Multiply matrices held in the first two axes."""
    return dot(a[:, :, None], b[None], 1)


def matvec(matrix: Array, vector: Array) -> Array:
    """Multiply a matrix held in the first two axes by a vector held in the first."""
    return dot(matrix, vector[None], 1)


def cross(a: Array, b: Array) -> Array:
    """The cross product of vectors held in the first axis."""
    (ax, ay, az), (bx, by, bz) = a, b
    return jnp.stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx])


def normalize(vector: Array) -> Array:
    """Scale to unit length; zero stays zero."""
    return vector * lax.rsqrt(dot(vector, vector) + TINY)


def sign(x: Array) -> Array:
    """Plus or minus one, never zero."""
    return jnp.where(x >= 0, np.float32(1), np.float32(-1))


@jax.custom_jvp
def clamp(x: Array, low: Array, high: Array) -> Array:
    """`jnp.clip` between fixed bounds, whose slope at a bound is one and not a half."""
    return jnp.clip(x, low, high)


clamp.defjvps(lambda tangent, result, x, *_: jnp.where(result == x, tangent, 0), None, None)


def constant(values: Any, ndim: int) -> np.ndarray:
    """A float32 table with unit axes appended, so that it broadcasts against `ndim` axes."""
    values = np.asarray(values, np.float32)
    return values.reshape(values.shape + (1,) * (ndim - values.ndim))


def indices(length: int, ndim: int) -> np.ndarray:
    """`arange(length)` along the first of `ndim` axes."""
    return np.arange(length, dtype=np.int32).reshape((length,) + (1,) * (ndim - 1))


def take(table: Any, index: Any) -> Array:
    """Each world's own entries: `table[..., index[..., w], w]`.

    Either world axis may have length one, when all worlds share the table or the index.
    """
    if isinstance(table, jax.core.Tracer) and table.dtype == np.float32:
        traced, rebuild = split_traced(index)  # A constant index must stay one.
        taken = jax.custom_jvp(lambda table, traced: _take(table, rebuild(traced)))
        taken.defjvp(lambda x, tangents: _take_tangent(x[0], rebuild(x[1]), tangents[0]))
        return taken(table, traced)
    return _take(table, index)


def _take_tangent(table: Array, index: Any, tangent: Array) -> tuple[Array, Array]:
    """JAX would transpose a gather to a scatter, which takes one world at a time."""
    taken = _take(table, index)
    *components, entries, worlds = table.shape

    def gather(index: Array, vector: Vector) -> Vector:
        return [_take(vector[0], index)]

    def spread(index: Array, vector: Vector) -> Vector:
        count = math.prod(index.shape[:-1])
        is_chosen = indices(entries, 3) == index.reshape(count, index.shape[-1])
        terms = jnp.where(is_chosen, vector[0].reshape(*components, 1, count, worlds), 0)
        return [total(terms, len(components) + 1)]

    return taken, linear_map(gather, spread, index, [tangent], [taken])[0]


def _take(table: Any, index: Any) -> Array:
    table = jnp.asarray(table)
    if not table.size or not index.size:
        worlds = max(table.shape[-1], index.shape[-1])
        return jnp.zeros((*table.shape[:-2], *index.shape[:-1], worlds), table.dtype)
    if platform() is Platform.TPU:
        is_shared = index.shape[-1] == 1
        return (
            _gather(table, index[..., 0], table.ndim - 2)
            if is_shared
            else _pick_by_mask(table, index)
        )
    if not in_kernel() and table.size <= _LARGEST_INDEX:
        return _gather_in_order(table, index)
    if table.shape[-1] == 1:
        return _gather(table[..., 0], index, table.ndim - 2)
    if index.shape[-1] == 1:
        return _gather(table, index[..., 0], table.ndim - 2)
    flat, worlds = table.reshape(*table.shape[:-2], -1), table.shape[-1]
    return _gather(flat, index * worlds + np.arange(worlds, dtype=np.int32), flat.ndim - 1)


def _pick_by_mask(table: Array, index: Any) -> Array:
    """`take` as a sum with one term, since a TPU would gather one number at a time."""
    *components, entries, worlds = table.shape
    choices = table.reshape(*components, entries, *[1] * (index.ndim - 1), worlds)
    is_chosen = indices(entries, index.ndim + 1) == jnp.clip(index, 0, entries - 1)
    return total(jnp.where(is_chosen, choices, 0), len(components))


def _gather(table: Array, index: Any, axis: int) -> Array:
    offsets = (*range(axis), *range(axis + index.ndim, table.ndim + index.ndim - 1))
    numbers = lax.GatherDimensionNumbers(offsets, (axis,), (axis,))
    sizes = (*table.shape[:axis], 1, *table.shape[axis + 1 :])
    return lax.gather(table, index[..., None], numbers, sizes, mode="clip")


def _gather_in_order(table: Array, index: Any) -> Array:
    """`take`, with an index for each row of the result.

    XLA:GPU moves a gather's indexed axes to the front. Unless they are there already, the new
    order spreads to the fusions round it, and costs a transposition wherever it ends.
    """
    *components, entries, worlds = table.shape
    starts = entries * np.arange(math.prod(components), dtype=np.int32)
    rows = starts.reshape(*components, *[1] * index.ndim) + jnp.clip(index, 0, entries - 1)
    flat = table.reshape(-1, worlds)
    if worlds == 1:
        return _within(flat[:, 0], rows)
    if index.shape[-1] == 1:
        return _within(flat, rows[..., 0])
    return _within(flat.ravel(), rows * worlds + jnp.arange(worlds, dtype=jnp.int32))


def take_worlds(array: Array, index: Array) -> Array:
    """`array[..., index]`, indexed in the manner of `_gather_in_order`."""
    *components, worlds = array.shape
    if array.size > _LARGEST_INDEX:
        return jnp.take(array, index, axis=-1, mode="clip")
    starts = worlds * np.arange(math.prod(components), dtype=np.int32).reshape(*components, 1)
    return _within(array.ravel(), starts + jnp.clip(index, 0, worlds - 1))


def _within(array: Array, index: Any) -> Array:
    return array.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
