"""Packing the active contact points into slots."""

import jax
import numpy as np

from jaxenvs.physics.engine.collision.contacts import select


def test_the_contacts_fill_the_slots_in_order():
    distance = np.random.default_rng(0).normal(1, 1, (48, 40)).astype(np.float32)

    @jax.jit
    def run(distance):
        chosen = select(distance)
        return chosen.sources(np.arange(8)[:, None]), chosen.ends[-1]

    source, count = map(np.array, run(distance))
    np.testing.assert_array_equal(count, (distance < 0).sum(0))
    assert count.min() < 8 < count.max()
    for index, column in enumerate(distance.T):
        np.testing.assert_array_equal(source[: count[index], index], np.flatnonzero(column < 0)[:8])
