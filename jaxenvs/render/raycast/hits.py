"""What visibility leaves for each pixel: one 32-bit word.

Depth is in the high bits, then the shape, then its brightness. The smallest word at a pixel is
therefore that of the nearest shape.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.render.raycast.pairs import rows

FAR = 50.0
NOTHING = np.uint32(2**32 - 1)
_SHAPE_BITS, _LIGHT_BITS = 9, 7
_LAST_SLOT, FULL_LIGHT = 2**_SHAPE_BITS - 1, 2**_LIGHT_BITS - 1
_LAST_RANK = 2 ** (32 - _SHAPE_BITS - _LIGHT_BITS) - 1
MOST_SHAPES = _LAST_SLOT


def label_of(slots: Any) -> Any:
    """The labels of the shapes at these places in a world's table."""
    return (_LAST_SLOT - 1 - slots).astype(np.int32)


def pack(depth: jax.Array, brightness: jax.Array, label: jax.Array) -> jax.Array:
    light = (brightness * FULL_LIGHT + 0.5).astype(jnp.int32)
    return _word(depth, _rank(depth).astype(jnp.int32), label, light)


def pack_finely(depth: jax.Array, brightness: jax.Array, label: jax.Array) -> jax.Array:
    """With more bits of depth in place of the brightness, for a pass that lights pixels itself."""
    fine = (_rank(depth) * (FULL_LIGHT + 1)).astype(jnp.int32)
    return _word(depth, fine >> _LIGHT_BITS, label, fine & FULL_LIGHT)


def pack_triangle(depth: jax.Array, _: jax.Array, triangle: jax.Array) -> jax.Array:
    """With a triangle's number in place of the shape and its brightness."""
    rank = _rank(depth).astype(jnp.int32)
    return _word(depth, rank, triangle >> _LIGHT_BITS, triangle & FULL_LIGHT)


def triangle_of(words: jax.Array) -> jax.Array:
    return (words & 2 ** (_SHAPE_BITS + _LIGHT_BITS) - 1).astype(jnp.int32)


def depth_of(words: jax.Array) -> jax.Array:
    """Good to a micrometre at 1 m after `pack_finely`, and to a step after `pack`."""
    whole = (words >> _SHAPE_BITS + _LIGHT_BITS).astype(jnp.int32)
    rank = (whole << _LIGHT_BITS | light_of(words)).astype(jnp.float32) / (FULL_LIGHT + 1)
    return rank / (_LAST_RANK - rank)


def _rank(depth: jax.Array) -> jax.Array:
    # Steps of 0.06 mm at 1 m and 0.25 mm at 3 m. Within one, the shape listed later is in front.
    return depth / (depth + 1) * _LAST_RANK


def _word(depth: jax.Array, rank: jax.Array, label: jax.Array, low: jax.Array) -> jax.Array:
    word = (rank << _SHAPE_BITS | label) << _LIGHT_BITS | low
    return jnp.where(depth < FAR, word.astype(jnp.uint32), NOTHING)


def light_of(words: jax.Array) -> jax.Array:
    return (words & FULL_LIGHT).astype(jnp.int32)


def shape_of(words: jax.Array) -> jax.Array:
    """0 for the sky, else one more than the shape's place in its world's table."""
    return (~words >> _LIGHT_BITS & _LAST_SLOT).astype(jnp.int32)


def look_up(values: jax.Array, background: Any, words: jax.Array) -> jax.Array:
    """For each pixel, the entry of its world's `values` for the shape that it shows."""
    sky = jnp.broadcast_to(jnp.asarray(background, values.dtype), len(values))
    table = jnp.column_stack([sky, values])
    first = jnp.arange(len(table), dtype=jnp.int32)[:, None, None] * table.shape[1]
    # Fused with its neighbours, the gather would keep them from being vectorised.
    index = jax.lax.optimization_barrier((first + shape_of(words)).ravel())
    found = rows(table.ravel(), index)
    return jax.lax.optimization_barrier(found).reshape(words.shape)
