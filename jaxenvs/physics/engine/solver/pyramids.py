"""The cost of a contact whose friction cone is a pyramid. It has the functions of `cones`.

MuJoCo: `mj_constraintUpdate`. A residual is (6, contacts), one row for each edge of the pyramid,
and an edge pushes where its row is negative. The friction is in the rows already.
"""

import jax.numpy as jnp
from jax import lax

from jaxenvs.physics.engine.algebra import Array, constant, indices
from jaxenvs.physics.engine.solver.cones import Residual

ROWS = 6
_SIDEWAYS_ROW, _SIDE = [1, 1, 2, 2, 3, 3], constant([1, -1] * 3, 3)
_LEAST_FRICTION = 1e-5  # MuJoCo's `mjMINMU`


def edge_weights(friction: Array, twisting: Array) -> Array:
    """How much each edge counts, relative to the normal of an elliptic cone: (6, contacts).

    A contact has the last two edges only if it resists twisting, and one if it has no friction.
    """
    edges = jnp.where(friction > 0, jnp.where(twisting > 0, 6, 4), 1)
    squared = jnp.maximum(friction, _LEAST_FRICTION) ** 2
    weight = jnp.where(friction > 0, lax.rsqrt(2 * squared * (1 + squared)), 1)
    return jnp.where(indices(ROWS, 3) < edges, weight, 0)


def edge_wrenches(wrench: Array, friction: Array) -> Array:
    """The edges' wrenches, (6, 6, contacts), from those of the normal, tangents and twist."""
    sideways = jnp.stack([wrench[:, row] for row in _SIDEWAYS_ROW], 1)
    return wrench[:, :1] + _SIDE * friction * sideways


def tangents(normal: Array) -> list[Array]:
    """The components of two tangents, which decide the way the pyramid faces (`mju_makeFrame`)."""
    x, y, z = normal
    is_along_y = jnp.abs(y) >= 0.5
    along = jnp.where(is_along_y, z, y)
    scale = lax.rsqrt(1 - along**2)
    up_y, up_z = jnp.where(is_along_y, 0, scale), jnp.where(is_along_y, scale, 0)
    inward = along * scale
    first = [-inward * x, up_y - inward * y, up_z - inward * z]
    return [*first, y * up_z - z * up_y, -x * up_z, x * up_y]


def is_loaded(residual: Array, friction: Array) -> Array:
    """Whether each contact carries a force."""
    return (residual < 0).any(0)


def gradient(residual: Array, friction: Array) -> Array:
    """Minus the force along each edge: (6, contacts)."""
    return jnp.minimum(residual, 0)


def stiff_wrenches(residual: Array, friction: Array, wrench: Array) -> Array:
    """The wrenches of the edges that push, whose outer products sum to the cost's Hessian."""
    return jnp.where(residual < 0, wrench, 0)


def along_line(residual: Residual, rate: Array, friction: Array) -> tuple[Array, Array]:
    """Each contact's slope and curvature while its residual changes at `rate`."""
    slopes = [jnp.minimum(residual[row], 0) * rate[row] for row in range(ROWS)]
    curvatures = [jnp.where(residual[row] < 0, rate[row] ** 2, 0) for row in range(ROWS)]
    return sum(slopes[1:], slopes[0]), sum(curvatures[1:], curvatures[0])
