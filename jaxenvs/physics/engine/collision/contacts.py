"""Runs the colliders on the nearest pairs and packs the active points into a short list.

MuJoCo: `mj_collision`, after its broad phase.
"""

import functools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenvs.core.transforms.xla import stored
from jaxenvs.physics.engine.algebra import Array, indices, take, total
from jaxenvs.physics.engine.blocks import Block, fold, skip_unless, unfilled
from jaxenvs.physics.engine.collision.broad_phase import Ranking, may_touch
from jaxenvs.physics.engine.collision.colliders import COLLIDERS, POINTS, with_hulls
from jaxenvs.physics.engine.collision.shapes import pair_shapes
from jaxenvs.physics.engine.model import Geoms, Model

_WORD = 16  # candidates whose activity is packed in one integer


class Contact(NamedTuple):
    """Contacts in a block of slots. An unused slot holds zeros."""

    pair: Array  # (slots,)
    distance: Array  # (slots,), less the margin, so negative
    point: Array  # (3, slots)
    normal: Array  # (3, slots)


class Selection(NamedTuple):
    """Which candidates are contacts. The contacts fill the slots in the candidates' order.

    A slot finds its candidate in two short searches, first for the word and then for the bit,
    where a list of flags would take a sort or one long search.
    """

    masks: Array  # (words,): a bit for each candidate
    ends: Array  # (words,): the number of contacts up to the end of each word

    def sources(self, slots: Array) -> Array:
        """The candidate in each slot."""
        is_earlier, masks = self.ends[:, None] <= slots, self.masks[:, None]
        word = total(is_earlier.astype(jnp.int32))
        rank = slots - jnp.where(is_earlier, self.ends[:, None], 0).max(0)
        mask = total(jnp.where(indices(len(masks), 3) == word, masks, 0))
        # The set bit with `rank` others below it comes after every prefix with at most that many.
        prefixes = (2 << indices(_WORD, 3)) - 1
        is_below = lax.population_count(mask & prefixes) <= rank
        return word * _WORD + total(is_below.astype(jnp.int32))

    def slots(self) -> Array:
        """The inverse of `sources`: each candidate's slot, or -1 if it is no contact."""
        upwards = self.masks[:, None] >> indices(_WORD, 2)
        slots = jnp.where(upwards & 1, self.ends[:, None] - lax.population_count(upwards), -1)
        return slots.reshape(-1, slots.shape[-1])


class Contacts(NamedTuple):
    """All candidate points, and which of them are contacts."""

    candidates: Array  # (8, candidates): distance, pair, point and normal
    selection: Selection

    @property
    def used(self) -> Array:
        """The number of contacts. Any past the last slot are dropped."""
        return self.selection.ends[-1]

    def read(self, block: Block) -> Contact:
        """The contacts in a block of slots."""
        slots = block.start + indices(block.size, 2)
        rows = take(self.candidates, self.selection.sources(slots))
        rows = stored(jnp.where(slots < self.used, rows, 0))
        return Contact(rows[1].astype(jnp.int32), rows[0], rows[2:5], rows[5:])


def find_contacts(
    model: Model, geoms: Geoms, ranking: Ranking, placed: Array, travel: Array
) -> Contacts:
    """The contacts among the ranked pairs, given `travel_since` their ranking."""
    layout, worlds = model.layout, placed.shape[-1]

    def collide(collider: int, block: Block, table: Array) -> Array:
        pairs = Block(sum(layout.near_pairs[:collider]) + block.start, block.size)
        earlier = int(np.dot(POINTS[:collider], layout.near_pairs[:collider]))
        points = Block(earlier + block.start * POINTS[collider], block.size * POINTS[collider])

        def with_points() -> Array:
            margin, both = pairs.read(ranking.margin), pairs.read(ranking.geoms)
            shapes = with_hulls(collider, pair_shapes(placed, both), both, geoms.hull, model.hulls)
            found = COLLIDERS[collider](*shapes, margin)
            rows = [found.distance[None] - margin, pairs.read(ranking.pair)[None, None], *found[1:]]
            shape = found.distance.shape
            rows = [jnp.broadcast_to(x.astype(jnp.float32), (len(x), *shape)) for x in rows]
            return points.write(table, jnp.concatenate(rows).swapaxes(1, 2).reshape(8, -1, worlds))

        return skip_unless(may_touch(ranking, travel, pairs), with_points, table)

    candidates = int(np.dot(POINTS, layout.near_pairs))
    shape = candidates + -candidates % _WORD, worlds
    table = jnp.concatenate([jnp.zeros((1, *shape), jnp.float32), unfilled((7, *shape))])
    for collider, gaps in enumerate(jnp.split(ranking.gap, np.cumsum(layout.near_pairs)[:-1])):
        if len(gaps):
            within_reach = total((gaps < 2 * travel.max(0)).astype(jnp.int32))
            table = fold(functools.partial(collide, collider), table, len(gaps), within_reach)
    return Contacts(table, select(table[0]))


def select(distance: Array) -> Selection:
    """Choose the negative distances, of (candidates,)."""
    words = distance.reshape(-1, _WORD, distance.shape[-1])
    masks = total(jnp.where(words < 0, 1 << indices(_WORD, 2), 0), 1)
    counts, order = lax.population_count(masks), indices(len(masks), 3)
    ends = total(jnp.where(order <= order[:, 0], counts[:, None], 0))
    return Selection(masks, ends)
