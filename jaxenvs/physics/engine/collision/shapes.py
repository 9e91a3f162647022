"""What the collision stages pass to each other."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxenvs.physics.engine.algebra import Array, dot, take
from jaxenvs.physics.engine.model import Geoms, Hulls


class Hull(NamedTuple):
    """Which hull each of some shapes is."""

    tables: Hulls
    which: Array


class Shape(NamedTuple):
    """Boxes with rounded edges, in the global frame.

    A capsule or a cylinder lies along its last axis. A cylinder or a hull is given as the box
    round it.
    """

    axes: Array  # (3, 3, ...), one in each row
    size: Array  # (3, ...), half-sizes
    center: Array  # (3, ...)
    radius: Array
    hull: Hull | None = None


class Manifold(NamedTuple):
    """The points at which each pair may touch; a point that does not exist is `FAR` away."""

    distance: Array  # (points, pairs)
    point: Array  # (3, points, pairs), halfway between the surfaces
    normal: Array  # (3, points or 1, pairs), from the first geom to the second


FAR = 1e3
# A plane is the top of a box this wide and deep.
PLANE_HALF_SIZE = np.array([30.0, 30.0, 0.5])


def place_geoms(geoms: Geoms, frames: Array) -> Array:
    """Every geom's three axes and centre, one in each row, each followed by its extent."""
    placed = dot(take(frames, geoms.node)[None], geoms.frame.swapaxes(0, 1)[:, None], 2)
    extent = jnp.broadcast_to(geoms.extent[:, None], (4, 1, *placed.shape[2:]))
    return jnp.concatenate([placed, extent], 1)


def pair_shapes(placed: Array, pair: Array) -> tuple[Shape, Shape]:
    """The two shapes of each pair, from the result of `place_geoms`."""
    first, second = (take(placed, geom) for geom in pair)
    return _unpack(first), _unpack(second)


def _unpack(rows: Array) -> Shape:
    return Shape(rows[:3, :3], rows[:3, 3], rows[3, :3], rows[3, 3])


def turn_to_outer(shape: Shape, vectors: Array) -> Array:
    """From the shape's own frame to that in which its pose is given."""
    return dot(shape.axes, vectors[:, None])


def to_outer(shape: Shape, points: Array) -> Array:
    return shape.center + turn_to_outer(shape, points)
