"""Runs the colliders on the nearest pairs and packs the active points into a short list."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenvs.physics._tuned._blocks import Block, fold_blocks
from jaxenvs.physics._tuned._boxes import box_box
from jaxenvs.physics._tuned._broad_phase import Ranking, may_touch
from jaxenvs.physics._tuned._capsules import capsule_box, capsule_capsule
from jaxenvs.physics._tuned._fusion import stored
from jaxenvs.physics._tuned._math import Array, indices, take, total
from jaxenvs.physics._tuned._model import Layout
from jaxenvs.physics._tuned._shapes import FAR, Manifold, pair_shapes

_COLLIDERS = (box_box, capsule_box, capsule_capsule)
_POINTS = (12, 2, 2)  # the candidates that each collider gives for a pair
_WORD = 16  # candidates whose activity is packed in one integer


class Contact(NamedTuple):
    """Contacts in a block of slots. An unused slot holds zeros."""

    pair: Array
    distance: Array  # less the margin, so negative
    point: Array
    normal: Array


class Contacts(NamedTuple):
    """All candidate points, and which of them fill the first `count` slots."""

    candidates: Array  # (8, candidates): distance, pair, point and normal
    source: Array
    count: Array
    overflow: Array

    def read(self, block: Block) -> Contact:
        """The contacts in a block of slots."""
        is_used = block.start + indices(block.size, 2) < self.count
        rows = stored(jnp.where(is_used, take(self.candidates, block.read(self.source)), 0))
        return Contact(rows[1].astype(jnp.int32), rows[0], rows[2:5], rows[5:])


def find_contacts(
    layout: Layout, ranking: Ranking, placed: Array, block_size: int | None
) -> Contacts:
    """The contacts among the ranked pairs; the deepest, if there are more than slots."""
    worlds, is_near = placed.shape[-1], stored(may_touch(ranking, placed))

    def collide(
        collider: Callable[..., Manifold],
        first_pair: int,
        first_point: int,
        block: Block,
        table: Array,
    ) -> Array:
        pairs = Block(first_pair + block.start, block.size)
        margin = pairs.read(ranking.margin)
        found = collider(*pair_shapes(placed, pairs.read(ranking.geoms, 1)), margin)
        shape = found.distance.shape
        rows = found.distance[None] - margin, pairs.read(ranking.pair)[None, None], *found[1:]
        rows = [jnp.broadcast_to(x.astype(jnp.float32), (len(x), *shape)) for x in rows]
        entries = stored(jnp.concatenate(rows)).swapaxes(1, 2).reshape(8, -1, worlds)
        points = Block(first_point + block.start * shape[0], block.size * shape[0])
        return points.write(table, entries, 1)

    candidates = int(np.dot(_POINTS, layout.near_pairs))
    table = jnp.full((8, candidates + -candidates % _WORD, worlds), FAR, jnp.float32)
    first_pair = first_point = 0
    for collider, points, length in zip(_COLLIDERS, _POINTS, layout.near_pairs, strict=True):
        if length:
            own = is_near[first_pair : first_pair + length]
            used = jnp.where(own, indices(length, 2) + 1, 0).max(0)
            body = functools.partial(collide, collider, first_pair, first_point)
            table = fold_blocks(body, table, used, length, block_size)
        first_pair, first_point = first_pair + length, first_point + length * points
    return Contacts(table, *_select(table[0], layout.slots))


def _select(distance: Array, slots: int) -> tuple[Array, Array, Array]:
    """The indices of the negative distances, their number, and whether some had to be dropped."""
    words = stored(distance).reshape(-1, _WORD, distance.shape[-1])
    bits = 1 << indices(_WORD, 2)
    masks = total(jnp.where(words < 0, bits, 0), 1)

    def is_full(masks: Array) -> Array:
        return total(lax.population_count(masks)) > slots

    def drop_shallowest(masks: Array) -> Array:
        kept = jnp.where(masks[:, None] & bits, words, -FAR).reshape(distance.shape)
        is_dropped = (indices(len(kept), 2) == jnp.argmax(kept, 0)) & is_full(masks)
        return masks - total(jnp.where(is_dropped.reshape(words.shape), bits, 0), 1)

    overflow = is_full(masks)
    masks = lax.while_loop(lambda masks: is_full(masks).any(), drop_shallowest, masks)

    counts, slot = stored(lax.population_count(masks)), indices(slots, 2)
    order = indices(len(masks), 3)
    ends = total(jnp.where(order <= order[:, 0], counts[:, None], 0))
    is_earlier = ends[:, None] <= slot
    word = total(is_earlier.astype(jnp.int32))
    rank = slot - total(jnp.where(is_earlier, counts[:, None], 0))
    mask = total(jnp.where(order == word, masks[:, None], 0))
    bit = total((lax.population_count(mask & (2 * bits[:, None] - 1)) <= rank).astype(jnp.int32))
    return word * _WORD + bit, ends[-1], overflow
