"""Runs the colliders on the nearest pairs and packs the active points into a short list."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax

from jaxenvs.physics._tuned._boxes import box_box
from jaxenvs.physics._tuned._capsules import capsule_box, capsule_capsule
from jaxenvs.physics._tuned._fusion import stored
from jaxenvs.physics._tuned._math import Array, indices, take, total
from jaxenvs.physics._tuned._model import Geoms
from jaxenvs.physics._tuned._shapes import FAR, pair_shapes

_COLLIDERS = (box_box, capsule_box, capsule_capsule)
_WORD = 16  # candidates whose activity is packed in one integer


class Contacts(NamedTuple):
    """The active contacts first, then unused slots, which hold zeros."""

    count: Array
    pair: Array
    distance: Array  # less the margin, so negative
    point: Array
    normal: Array
    overflow: Array


def find_contacts(geoms: Geoms, placed: Array, near: Sequence[Array], slots: int) -> Contacts:
    """The contacts among each collider's near pairs; the deepest, if there are too many."""
    candidates = []
    for collide, pairs in zip(_COLLIDERS, near, strict=True):
        if len(pairs):
            margin = take(geoms.margin, pairs)
            found = collide(*pair_shapes(placed, take(geoms.pair, pairs)), margin)
            rows = [found.distance[None] - margin, pairs[None, None], found.point, found.normal]
            shape = found.distance.shape
            rows = [jnp.broadcast_to(x.astype(jnp.float32), (len(x), *shape)) for x in rows]
            candidates.append(stored(jnp.concatenate(rows)).reshape(8, -1, shape[-1]))
    table = stored(jnp.concatenate(candidates, 1))

    source, count, overflow = _select(table[0], slots)
    rows = jnp.where(indices(slots, 2) < count, take(table, source), 0)
    return Contacts(count, rows[1].astype(jnp.int32), rows[0], rows[2:5], rows[5:], overflow)


def _select(distance: Array, slots: int) -> tuple[Array, Array, Array]:
    """The indices of the negative distances, their number, and whether some had to be dropped."""
    distance = jnp.pad(distance, [(0, -len(distance) % _WORD), (0, 0)], constant_values=FAR)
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
