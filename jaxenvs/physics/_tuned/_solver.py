"""Newton's method on MuJoCo's convex cost over accelerations, with elliptic friction cones.

A world stops changing once it has converged and a loop ends once all its worlds have, so no
world's result depends on another's. A world that holds a NaN counts as converged.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenvs.physics._tuned import _linear
from jaxenvs.physics._tuned._blocks import Block, fold_blocks
from jaxenvs.physics._tuned._constraints import Cones, Limits, Quadratic
from jaxenvs.physics._tuned._fusion import stored
from jaxenvs.physics._tuned._math import TINY, Array, constant, dot, indices, matvec, total

MAX_ITERATIONS = 20
MAX_SEARCHES = 12
# A world has converged when no unbalanced force would give its dof more than this acceleration,
TOLERANCE = 1e-2
# or, as float32 cannot always get there, when a step changes no acceleration by more than this.
STALL = 1e-4
SEARCH_TOLERANCE = 1e-2  # of the cost's slope, relative to that at the start of the line
_LONGEST_STEP = 1e3  # in Newton steps


class _Point(NamedTuple):
    """The quantities that are linear in the acceleration, or their changes along a line."""

    qacc: Array
    smooth: Array  # the gradient of the quadratic cost
    limits: Array
    cones: Array


class _Zones(NamedTuple):
    """Where each contact's residual lies relative to its cone."""

    sticks: Array
    slip: Array  # the length of the residual's last three rows
    depth: Array  # while sliding, minus the normal force; otherwise zero
    softening: Array  # while sliding, 1 / (1 + friction ** 2); otherwise zero


def _sideways_dot(a: Array, b: Array) -> Array:
    return a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


def _zones(residual: Array, friction: Array) -> _Zones:
    normal, slip = residual[0], lax.sqrt(_sideways_dot(residual, residual) + TINY)
    sticks = friction * normal + slip <= 0
    excess = normal - friction * slip
    softening = jnp.where((excess < 0) & ~sticks, 1 / (1 + friction**2), 0)
    return _Zones(sticks, slip, excess * softening, softening)


def _cone_gradient(residual: Array, friction: Array) -> Array:
    zones = _zones(residual, friction)
    sliding = zones.depth * jnp.where(indices(4, 3) == 0, 1, -friction / zones.slip * residual)
    return jnp.where(zones.sticks, residual, sliding)


def _cone_hessian(residual: Array, friction: Array) -> Array:
    zones = _zones(residual, friction)
    is_normal = indices(4, 3) == 0
    heading = stored(jnp.where(is_normal, 0, residual / zones.slip))
    bend = stored(-zones.depth * friction / zones.slip)
    outward = stored(jnp.where(is_normal, 1, -friction * heading))
    identity = np.eye(4, dtype=np.float32)[..., None, None]
    diagonal = stored(jnp.where(zones.sticks, 1, jnp.where(is_normal, 0, bend)))
    sliding = stored(zones.softening) * outward[:, None] * outward
    return identity * diagonal + sliding - bend * heading[:, None] * heading


def _cone_derivatives(residual: Array, rate: Array, friction: Array) -> Array:
    """Each contact's slope and curvature along a line: (contacts, 2)."""
    zones = _zones(residual, friction)
    outward, speed2 = _sideways_dot(residual, rate), _sideways_dot(rate, rate)
    slip_rate = outward / zones.slip
    excess_rate = rate[0] - friction * slip_rate
    bend = -zones.depth * friction / zones.slip * jnp.maximum(speed2 - slip_rate**2, 0)
    slope = jnp.where(zones.sticks, residual[0] * rate[0] + outward, zones.depth * excess_rate)
    curve = jnp.where(zones.sticks, rate[0] ** 2 + speed2, zones.softening * excess_rate**2 + bend)
    return jnp.stack([slope, curve], 1)


def solve(
    quadratic: Quadratic,
    limits: Limits,
    cones: Cones,
    inertia: Array,
    warmstart: Array,
    block_size: int | None,
) -> tuple[Array, Array]:
    """The accelerations that minimise the three costs, and which contacts then carry a force.

    `inertia` is the diagonal of the mass matrix.
    """

    def over_contacts(body: Callable[[Block, Any], Any], start: Any) -> Any:
        return fold_blocks(body, start, cones.used, len(cones.friction), block_size)

    def along(qacc: Array) -> _Point:
        def project(block: Block, rows: Array) -> Array:
            jacobian = block.read(cones.jacobian, 1)
            return block.write(rows, stored(dot(jacobian, qacc[None, None], 2)), 1)

        rows = over_contacts(project, jnp.zeros_like(cones.target))
        return _Point(qacc, matvec(quadratic.matrix, qacc), limits.scale * qacc, rows)

    def move(point: _Point, line: _Point, length: Array, is_open: Array) -> tuple[_Point, Array]:
        """The point further along the line, and the cost's gradient there."""

        def moved(here: Array, change: Array) -> Array:
            return stored(jnp.where(is_open, here + length * change, here))

        def add_forces(block: Block, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            rows, gradient = carry
            residual = moved(block.view(rows, 1), block.view(line.cones, 1))
            forces = stored(_cone_gradient(residual, block.view(cones.friction)))
            gradient += total(stored(dot(block.view(cones.jacobian, 1), forces[:, :, None])))
            return block.write(rows, residual, 1), gradient

        qacc, smooth, limit_rows = map(moved, point[:3], line[:3])
        gradient = smooth + limits.scale * jnp.minimum(limit_rows, 0)
        rows, gradient = over_contacts(add_forces, (point.cones, gradient))
        return _Point(qacc, smooth, limit_rows, rows), gradient

    def newton_step(point: _Point, gradient: Array) -> Array:
        def add_curvature(block: Block, hessian: Array) -> Array:
            jacobian = block.read(cones.jacobian, 1)
            weights = stored(_cone_hessian(block.read(point.cones, 1), block.view(cones.friction)))
            weighted = stored(dot(weights[:, :, :, None], jacobian[None], 1))
            left, right = (x.reshape(-1, *x.shape[2:]) for x in (weighted, jacobian))
            return hessian + dot(left[:, :, None], right[:, None])

        hessian = over_contacts(add_curvature, quadratic.matrix)
        return _linear.solve(hessian, jnp.where(point.limits < 0, limits.scale**2, 0), -gradient)

    def derivatives(point: _Point, line: _Point, length: Array) -> Array:
        """The slope and the curvature of the cost along the line."""

        def add_contacts(block: Block, sums: Array) -> Array:
            rate = block.read(line.cones, 1)
            residual = stored(block.view(point.cones, 1) + length * rate)
            return sums + total(
                stored(_cone_derivatives(residual, rate, block.view(cones.friction)))
            )

        rows = point.limits + length * line.limits
        slope = (point.smooth + length * line.smooth) * line.qacc + jnp.minimum(
            rows, 0
        ) * line.limits
        curvature = line.smooth * line.qacc + jnp.where(rows < 0, line.limits**2, 0)
        return over_contacts(add_contacts, total(stored(jnp.stack([slope, curvature], 1))))

    def iterate(carry: tuple[_Point, Array, Array, Array]) -> tuple[_Point, Array, Array, Array]:
        point, gradient, is_open, count = carry
        line = along(newton_step(point, gradient))
        slope = dot(gradient, line.qacc)
        length = _search(functools.partial(derivatives, point, line), slope, is_open)
        point, gradient = move(point, line, length, is_open)
        is_unbalanced = (jnp.abs(gradient) > TOLERANCE * inertia).any(0)
        is_moving = (jnp.abs(line.qacc) > STALL * (1 + jnp.abs(point.qacc))).any(0)
        return point, gradient, is_open & is_unbalanced & is_moving, count + 1

    origin = _Point(jnp.zeros_like(warmstart), -quadratic.force, -limits.target, -cones.target)
    everywhere = jnp.ones_like(cones.used, bool)
    start = *move(origin, along(warmstart), jnp.float32(1), everywhere), everywhere, jnp.int32(0)
    point = lax.while_loop(lambda c: c[2].any() & (c[3] < MAX_ITERATIONS), iterate, start)[0]
    zones = _zones(point.cones, cones.friction)
    is_used = cones.used > indices(len(cones.friction), 2)
    return point.qacc, is_used & (zones.sticks | (zones.depth < 0))


def _search(derivatives: Callable[[Array], Array], slope: Array, is_open: Array) -> Array:
    """The step to a line's minimum, by Newton's method on the slope, kept within a bracket."""

    def refine(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        (length, low, high), is_open, count = carry
        first, second = derivatives(length)
        is_open &= jnp.abs(first) > SEARCH_TOLERANCE * jnp.abs(slope)
        low, high = jnp.where(first < 0, length, low), jnp.where(first < 0, high, length)
        guess = length - first / (second + TINY)
        guess = jnp.where((low < guess) & (guess < high), guess, (low + high) / 2)
        return jnp.stack([jnp.where(is_open, guess, length), low, high]), is_open, count + 1

    bracket = jnp.broadcast_to(constant([1, 0, _LONGEST_STEP], 2), (3, len(slope)))
    start = bracket, is_open & (slope < 0), jnp.int32(0)
    return lax.while_loop(lambda c: c[1].any() & (c[2] < MAX_SEARCHES), refine, start)[0][0]
