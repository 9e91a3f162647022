"""The cost of a contact: half its residual's squared distance from an elliptic friction cone.

MuJoCo: `mj_constraintUpdate`. A residual is (4, contacts): the normal, two tangents and the twist,
scaled so that no force acts where `normal >= friction * norm(others)`.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax

from jaxenvs.physics.engine.algebra import TINY, Array, dot, indices, sign

Residual = Array | list[Array]
ROWS = 4
_IS_NORMAL = indices(4, 3) == 0


class _Zones(NamedTuple):
    """Where each contact's residual lies relative to its cone."""

    sticks: Array
    slip: Array  # the length of the residual's last three rows
    depth: Array  # while sliding, minus the normal force; otherwise zero
    softening: Array  # while sliding, 1 / (1 + friction ** 2); otherwise zero


def _sideways_dot(a: Residual, b: Residual) -> Array:
    return a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


def _zones(residual: Residual, friction: Array) -> _Zones:
    normal, slip = residual[0], lax.sqrt(_sideways_dot(residual, residual) + TINY)
    sticks = friction * normal + slip <= 0
    excess = normal - friction * slip
    softening = jnp.where((excess < 0) & ~sticks, 1 / (1 + friction**2), 0)
    return _Zones(sticks, slip, excess * softening, softening)


def tangents(normal: Array) -> list[Array]:
    """The components of two tangents. Any will do for a round cone; these need no square root."""
    x, y, z = normal
    up = sign(z)
    a = -1 / (up + z)
    return [1 + up * x * x * a, up * x * y * a, -up * x, x * y * a, up + y * y * a, -y]


def is_loaded(residual: Array, friction: Array) -> Array:
    """Whether each contact carries a force."""
    zones = _zones(residual, friction)
    return zones.sticks | (zones.depth < 0)


def gradient(residual: Array, friction: Array) -> Array:
    """Minus each contact's force: (4, contacts)."""
    zones = _zones(residual, friction)
    sliding = jnp.where(_IS_NORMAL, zones.depth, _bend(zones, friction) * residual)
    return jnp.where(zones.sticks, residual, sliding)


def _bend(zones: _Zones, friction: Array) -> Array:
    """While sliding, the cost's curvature across the direction of slip."""
    return -zones.depth * friction / zones.slip


def stiff_wrenches(residual: Array, friction: Array, wrench: Array) -> Array:
    """Four wrenches for each contact, whose outer products sum to its cost's Hessian.

    Both they and `wrench`, those of the contact's rows, are (6, 4, contacts). A contact that
    sticks is stiff along each row. One that slides is stiff along the cone's outward normal, and
    across the direction of slip.
    """
    zones = _zones(residual, friction)
    heading = jnp.where(_IS_NORMAL, 0, residual / zones.slip)
    sliding = lax.sqrt(jnp.where(_IS_NORMAL, zones.softening, _bend(zones, friction)))
    of_row = jnp.where(zones.sticks, 1, sliding)
    of_heading = -sliding * jnp.where(_IS_NORMAL, friction, heading)
    return of_row * wrench + of_heading * dot(wrench, heading[None], 1)[:, None]


def along_line(residual: Residual, rate: Array, friction: Array) -> tuple[Array, Array]:
    """Each contact's slope and curvature while its residual changes at `rate`."""
    zones = _zones(residual, friction)
    outward, speed2 = _sideways_dot(residual, rate), _sideways_dot(rate, rate)
    slip_rate = outward / zones.slip
    excess_rate = rate[0] - friction * slip_rate
    across = _bend(zones, friction) * jnp.maximum(speed2 - slip_rate**2, 0)
    sticking_curvature = rate[0] ** 2 + speed2
    return (
        jnp.where(zones.sticks, residual[0] * rate[0] + outward, zones.depth * excess_rate),
        jnp.where(zones.sticks, sticking_curvature, zones.softening * excess_rate**2 + across),
    )
