"""Ranks the pairs by how near they are to touching, once for several substeps.

MuJoCo: `mj_broadphase` and its midphase.
"""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenvs.physics.engine.algebra import Array, dot, indices, matvec, take, total
from jaxenvs.physics.engine.blocks import Block, fold, unfilled
from jaxenvs.physics.engine.collision.shapes import Shape, pair_shapes
from jaxenvs.physics.engine.model import Dimensions, Geoms
from jaxenvs.physics.engine.support import MAX_PAIRS

# A pair's sort key is one integer. The high bits hold its gap, clipped to `_REACH` metres and
# counted in `_GAP_STEP`s. The low bits hold its index, so no two keys are equal.
_GAP_STEP, _REACH = 1e-5, 2.0
_LAST_KEY = np.iinfo(np.int32).max


class Ranking(NamedTuple):
    """The nearest pairs, grouped by collider, and nearest first within each group."""

    pair: Array  # (pairs,)
    geoms: Array  # (2, pairs)
    margin: Array  # (pairs,)
    gap: Array  # (pairs,): at most the distance less the margin, with the geoms at `placed`
    placed: Array  # (4, 4, geoms)
    left_out: Array  # the least `gap` of a pair that is not among these

    @property
    def overflow(self) -> Array:
        """Whether a pair that was left out may be touching."""
        return self.left_out < 0


def rank_pairs(layout: Dimensions, geoms: Geoms, placed: Array) -> Ranking:
    """Each collider's nearest pairs."""
    worlds = placed.shape[-1]

    def measure(block: Block, keys: Array) -> Array:
        gap = _least_gap(*pair_shapes(placed, block.read(geoms.pair))) - block.read(geoms.margin)
        steps = jnp.floor(jnp.where(gap < _REACH, jnp.maximum(gap, -_REACH), _REACH) / _GAP_STEP)
        pair = block.start + indices(block.size, 2)
        return block.write(keys, steps.astype(jnp.int32) * MAX_PAIRS + pair)

    keys = fold(measure, unfilled((sum(layout.pairs), worlds), np.int32), sum(layout.pairs))
    groups = [group for group in jnp.split(keys, np.cumsum(layout.pairs)[:-1]) if len(group)]
    wanted = [count for count in layout.near_pairs if count]
    ordered = _smallest(groups, max(wanted) + 1)
    keys = jnp.concatenate([ordered[:count, group] for group, count in enumerate(wanted)])
    left_out = jnp.stack([ordered[count, group] for group, count in enumerate(wanted)])

    def describe(block: Block, lists: Any) -> Any:
        key = block.read(keys)
        pair = key & (MAX_PAIRS - 1)
        gap = (_steps_in(key) - 1) * _GAP_STEP
        return block.write(lists, (pair, take(geoms.pair, pair), take(geoms.margin, pair), gap))

    pair, pair_geoms, margin, gap = fold(describe, no_ranking(layout, worlds)[:4], len(keys))
    return Ranking(pair, pair_geoms, margin, gap, placed, _steps_in(left_out.min(0)) * _GAP_STEP)


def _steps_in(key: Array) -> Array:
    return (key - (key & (MAX_PAIRS - 1))).astype(jnp.float32) / MAX_PAIRS


def no_ranking(layout: Dimensions, worlds: int) -> Ranking:
    """Arrays of the right shapes, for the first substep to replace."""
    pairs = sum(layout.near_pairs), worlds
    return Ranking(
        pair=unfilled(pairs, np.int32),
        geoms=unfilled((2, *pairs), np.int32),
        margin=unfilled(pairs),
        gap=unfilled(pairs),
        placed=unfilled((4, 4, layout.geoms, worlds)),
        left_out=unfilled((worlds,)),
    )


def travel_since(ranking: Ranking, layout: Dimensions, geoms: Geoms, placed: Array) -> Array:
    """The furthest that any point of each geom has moved since the ranking: (geoms,)."""
    change = placed[:, :3] - ranking.placed[:, :3]
    lever = jnp.where(indices(4, 3) == 3, 1, placed[:, 3])
    return jnp.where(geoms.node < layout.dofs, dot(lax.sqrt(dot(change, change, 1)), lever), 0)


def may_touch(ranking: Ranking, travel: Array, pairs: Block) -> Array:
    """Whether these ranked pairs' geoms have moved far enough to close their gap."""
    return pairs.read(ranking.gap) < total(take(travel, pairs.read(ranking.geoms)))


def _least_gap(first: Shape, second: Shape) -> Array:
    """A lower bound on the distance: that of each box from the other's bounds in its frame."""
    overlap = jnp.abs(dot(first.axes[:, None], second.axes[None], 2))
    offset = second.center - first.center

    def seen_from(own: Shape, other_reach: Array) -> Array:
        gaps = jnp.abs(matvec(own.axes, offset)) - own.size - other_reach
        outside = jnp.maximum(gaps, 0)
        return lax.sqrt(dot(outside, outside)) + jnp.minimum(functools.reduce(jnp.maximum, gaps), 0)

    gap = jnp.maximum(
        seen_from(first, matvec(overlap, second.size)),
        seen_from(second, dot(overlap, first.size[:, None])),
    )
    return gap - first.radius - second.radius


def _smallest(groups: list[Array], count: int) -> Array:
    """The `count` smallest of each group of distinct keys, in order: (count, groups)."""
    length = max(count, *map(len, groups))
    padded = [jnp.pad(k, [(0, length - len(k)), (0, 0)], constant_values=_LAST_KEY) for k in groups]
    return jnp.sort(jnp.stack(padded, 1), 0, stable=False)[:count]
