"""The nine places on the table where rearrangement starts and ends."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.core.transforms.derivatives import norm
from jaxenvs.fetch.scene import RESTING_HEIGHT

_OFFSETS = (0.065, 0.205, 0.365)
CELLS = np.array(
    [(1.05 + x, 0.5 + y, RESTING_HEIGHT) for x in _OFFSETS for y in _OFFSETS], np.float32
)
_CLEARANCE = 0.075  # two cubes this far apart cannot touch, however they are turned


def planar_distance(a: jax.Array, b: jax.Array) -> jax.Array:
    return norm((a - b)[..., :2])


def crowds(places: jax.Array, things: jax.Array) -> jax.Array:
    """Whether each of `things` (columns) leaves no room at each of `places` (rows)."""
    return planar_distance(places[:, None], things) < _CLEARANCE


def draw(key: jax.Array, count: int, avoid: jax.Array | None = None) -> jax.Array:
    """Distinct cells in random order, away from the positions `avoid` while others are left."""
    cells = jnp.asarray(CELLS)
    rank = jax.random.uniform(key, (len(cells),))
    if avoid is not None:
        rank += crowds(cells, avoid).any(1)
    return cells[jnp.argsort(rank)[:count]]
