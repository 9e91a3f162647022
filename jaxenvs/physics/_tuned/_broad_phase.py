"""Picks the pairs that are nearest to touching."""

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenvs.physics._tuned._fusion import stored
from jaxenvs.physics._tuned._math import LONGEST_SUM, Array, dot, indices, matvec
from jaxenvs.physics._tuned._model import Geoms, Layout
from jaxenvs.physics._tuned._shapes import Shape, pair_shapes
from jaxenvs.physics._tuned._support import MAX_PAIRS

# A sort key holds a gap, counted in these steps within this reach, above the pair's index.
_GAP_STEP, _REACH = 1e-5, 2.0
_LAST_KEY = np.iinfo(np.int32).max


def nearest_pairs(layout: Layout, geoms: Geoms, placed: Array) -> tuple[list[Array], Array]:
    """Each collider's nearest pairs, and whether a pair that was left out may be touching."""
    worlds = placed.shape[-1]
    chosen, overflow = [], jnp.zeros(worlds, bool)
    starts = np.cumsum([0, *layout.pairs]).tolist()
    for start, listed, wanted in zip(starts, layout.pairs, layout.near_pairs, strict=False):
        if listed == wanted:
            chosen.append(indices(listed, 2) + start)
            continue
        part = slice(start, start + listed)
        gap = _least_gap(*pair_shapes(placed, geoms.pair[:, part])) - geoms.margin[part]
        steps = jnp.floor(jnp.clip(jnp.nan_to_num(gap), -_REACH, _REACH) / _GAP_STEP)
        keys = _smallest(steps.astype(jnp.int32) * MAX_PAIRS + indices(listed, 2), wanted + 1)
        chosen.append((keys[:-1] & (MAX_PAIRS - 1)) + start)
        overflow |= keys[-1] < 0
    return chosen, overflow


def _least_gap(first: Shape, second: Shape) -> Array:
    """A lower bound on the distance, from each box's distance to the other's bounds in its frame."""
    overlap = jnp.abs(dot(first.axes[:, None], second.axes[None], 2))
    offset = second.center - first.center

    def seen_from(own: Shape, other_reach: Array) -> Array:
        gaps = jnp.abs(matvec(own.axes, offset)) - own.size - other_reach
        outside = jnp.maximum(gaps, 0)
        return lax.sqrt(dot(outside, outside)) + jnp.minimum(gaps.max(0), 0)

    gap = jnp.maximum(
        seen_from(first, matvec(overlap, second.size)),
        seen_from(second, dot(overlap, first.size[:, None])),
    )
    return gap - first.radius - second.radius


def _smallest(keys: Array, count: int) -> Array:
    """The `count` smallest of distinct keys, in order."""
    blocks = -(-len(keys) // LONGEST_SUM)
    keys = jnp.pad(keys, [(0, -len(keys) % blocks), (0, 0)], constant_values=_LAST_KEY)
    keys = keys.reshape(blocks, -1, keys.shape[-1])

    def following(previous: Array, _: None) -> tuple[Array, Array]:
        larger = jnp.where(keys > previous, keys, _LAST_KEY).min(1)
        key = lax.reduce(larger, np.int32(_LAST_KEY), lambda a, b: lax.min(b, a), (0,))
        return key, key

    return lax.scan(following, jnp.full_like(keys[0, 0], -_LAST_KEY), length=count)[1]
