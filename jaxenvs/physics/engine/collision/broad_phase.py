"""Ranks the pairs by how near they are to touching, once for several substeps.

MuJoCo: `mj_broadphase` and its midphase.
"""

import functools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenvs.core.xla import LONGEST_CPU_SUM, for_cpu, stored
from jaxenvs.physics.engine.algebra import Array, dot, indices, matvec, take, total
from jaxenvs.physics.engine.collision.shapes import Shape, pair_shapes
from jaxenvs.physics.engine.model import Geoms, Layout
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
    overflow: Array  # whether a pair that was left out may be touching


def rank_pairs(layout: Layout, geoms: Geoms, placed: Array) -> Ranking:
    """Each collider's nearest pairs."""
    gap = _least_gap(*pair_shapes(placed, geoms.pair)) - geoms.margin
    steps = jnp.floor(jnp.where(gap < _REACH, jnp.maximum(gap, -_REACH), _REACH) / _GAP_STEP)
    keys = stored(steps.astype(jnp.int32) * MAX_PAIRS + indices(len(gap), 2))
    groups = [group for group in jnp.split(keys, np.cumsum(layout.pairs)[:-1]) if len(group)]
    wanted = [count for count in layout.near_pairs if count]
    ordered = _smallest(groups, max(wanted) + 1)
    keys = stored(jnp.concatenate([ordered[:count, group] for group, count in enumerate(wanted)]))
    left_out = jnp.stack([ordered[count, group] for group, count in enumerate(wanted)])
    pair = keys & (MAX_PAIRS - 1)
    gap = ((keys - pair) // MAX_PAIRS - 1).astype(jnp.float32) * _GAP_STEP
    return Ranking(
        pair, take(geoms.pair, pair), take(geoms.margin, pair), gap, placed, (left_out < 0).any(0)
    )


def may_touch(ranking: Ranking, placed: Array) -> Array:
    """Whether each ranked pair's geoms have since moved far enough to close their gap."""
    change = placed[:, :3] - ranking.placed[:, :3]
    lever = jnp.where(indices(4, 3) == 3, 1, placed[:, 3])
    travel = take(dot(stored(lax.sqrt(dot(change, change, 1))), lever), ranking.geoms)
    return ranking.gap < total(travel)


def _least_gap(first: Shape, second: Shape) -> Array:
    """A lower bound on the distance: that of each box from the other's bounds in its frame."""
    overlap = stored(jnp.abs(dot(first.axes[:, None], second.axes[None], 2)))
    offset = second.center - first.center

    def seen_from(own: Shape, other_reach: Array) -> Array:
        gaps = stored(jnp.abs(matvec(own.axes, offset)) - own.size - other_reach)
        outside = jnp.maximum(gaps, 0)
        return lax.sqrt(dot(outside, outside)) + jnp.minimum(functools.reduce(jnp.maximum, gaps), 0)

    gap = jnp.maximum(
        seen_from(first, matvec(overlap, second.size)),
        seen_from(second, dot(overlap, first.size[:, None])),
    )
    return gap - first.radius - second.radius


def _smallest(groups: list[Array], count: int) -> Array:
    """The `count` smallest of each group of distinct keys, in order: (count, groups)."""
    longest = max(count, *map(len, groups))
    blocks = -(-longest // LONGEST_CPU_SUM)
    length = longest + -longest % blocks
    padded = [jnp.pad(k, [(0, length - len(k)), (0, 0)], constant_values=_LAST_KEY) for k in groups]
    if not for_cpu():
        return jnp.sort(jnp.stack(padded, 1), 0, stable=False)[:count]
    # XLA:CPU sorts one world at a time. It finds minima for all the worlds at once.
    keys = stored(jnp.stack(padded, 1)).reshape(blocks, -1, len(groups), groups[0].shape[-1])

    def following(previous: Array, _: None) -> tuple[Array, Array]:
        key = stored(jnp.where(keys > previous, keys, _LAST_KEY).min(1)).min(0)
        return key, key

    return lax.scan(following, jnp.full_like(keys[0, 0], -_LAST_KEY), length=count)[1]
