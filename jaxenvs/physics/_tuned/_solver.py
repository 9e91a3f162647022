"""Newton's method on MuJoCo's convex cost over accelerations, with elliptic friction cones.

A world stops changing once it has converged and a loop ends once all its worlds have, so no
world's result depends on another's. A world that holds a NaN counts as converged.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenvs._batching import select
from jaxenvs.physics._tuned import _linear
from jaxenvs.physics._tuned._blocks import Block, fold_blocks
from jaxenvs.physics._tuned._constraints import Cones, Limits, Quadratic
from jaxenvs.physics._tuned._fusion import stored
from jaxenvs.physics._tuned._math import TINY, Array, dot, indices, matvec, total, totals

MAX_ITERATIONS = 20
MAX_SEARCHES = 12
# A world has converged when no unbalanced force would give its dof more than this acceleration,
TOLERANCE = 1e-2
# or, as float32 cannot always get there, when a step changes no acceleration by more than this.
STALL = 1e-4
SEARCH_TOLERANCE = 1e-2  # of the cost's slope, relative to that at the start of the line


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


def _zones(normal: Array, slip2: Array, friction: Array) -> _Zones:
    slip = lax.sqrt(slip2 + TINY)
    sticks = friction * normal + slip <= 0
    excess = normal - friction * slip
    softening = jnp.where((excess < 0) & ~sticks, 1 / (1 + friction**2), 0)
    return _Zones(sticks, slip, excess * softening, softening)


def _cone_gradient(residual: Array, friction: Array) -> Array:
    zones = _zones(residual[0], dot(residual[1:], residual[1:]), friction)
    sliding = zones.depth * jnp.where(indices(4, 3) == 0, 1, -friction / zones.slip * residual)
    return jnp.where(zones.sticks, residual, sliding)


def _cone_hessian(residual: Array, friction: Array) -> Array:
    zones = _zones(residual[0], dot(residual[1:], residual[1:]), friction)
    is_normal = indices(4, 3) == 0
    heading = stored(jnp.where(is_normal, 0, residual / zones.slip))
    bend = stored(jnp.where(zones.sticks, -1, -zones.depth * friction / zones.slip))
    outward = jnp.where(is_normal, 1, -friction * heading)
    identity = np.eye(4, dtype=np.float32)[..., None, None]
    sideways = identity * ~is_normal - heading[:, None] * heading
    sliding = stored(zones.softening) * outward[:, None] * outward
    return jnp.where(bend < 0, identity, sliding + bend * sideways)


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

    def along(qacc: Array) -> _Point:
        rows = dot(cones.jacobian, qacc[None, None], 2)
        return _Point(qacc, matvec(quadratic.matrix, qacc), limits.scale * qacc, rows)

    def gradient_at(point: _Point) -> Array:
        forces = stored(_cone_gradient(point.cones, cones.friction))
        contact = total(stored(dot(cones.jacobian, forces[:, :, None])))
        return point.smooth + limits.scale * jnp.minimum(point.limits, 0) + contact

    def newton_step(point: _Point, gradient: Array) -> Array:
        curvature = stored(_cone_hessian(point.cones, cones.friction))

        def add_block(block: Block, hessian: Array) -> Array:
            jacobian, weights = block.read(cones.jacobian, 1), block.read(curvature, 2)
            weighted = stored(dot(weights[:, :, :, None], jacobian[None], 1))
            left, right = (x.reshape(-1, *x.shape[2:]) for x in (weighted, jacobian))
            return hessian + dot(left[:, :, None], right[:, None])

        hessian = fold_blocks(
            add_block, quadratic.matrix, cones.count, len(cones.friction), block_size
        )
        return _linear.solve(hessian, jnp.where(point.limits < 0, limits.scale**2, 0), -gradient)

    def iterate(carry: tuple[_Point, Array, Array, Array]) -> tuple[_Point, Array, Array, Array]:
        point, gradient, is_open, iterations = carry
        line = along(newton_step(point, gradient))
        length = _search(point, line, cones.friction, dot(gradient, line.qacc), is_open)
        moved = _Point(*(here + length * change for here, change in zip(point, line, strict=True)))
        point = select(is_open, moved, point)
        gradient = gradient_at(point)
        is_unbalanced = (jnp.abs(gradient) > TOLERANCE * inertia).any(0)
        is_moving = (jnp.abs(line.qacc) > STALL * (1 + jnp.abs(point.qacc))).any(0)
        iterations += is_open
        is_open &= is_unbalanced & is_moving & (iterations < MAX_ITERATIONS)
        return point, gradient, is_open, iterations

    qacc, smooth, limit_rows, cone_rows = along(warmstart)
    start = _Point(
        qacc, smooth - quadratic.force, limit_rows - limits.target, cone_rows - cones.target
    )
    carry = start, gradient_at(start), jnp.ones_like(cones.count, bool), jnp.zeros_like(cones.count)
    point = lax.while_loop(lambda carry: carry[2].any(), iterate, carry)[0]
    return point.qacc, _cone_gradient(point.cones, cones.friction)[0] < 0


def _search(point: _Point, line: _Point, friction: Array, slope: Array, is_open: Array) -> Array:
    """The step to the line's minimum, by Newton's method on the slope, kept within a bracket."""
    smooth_slope, smooth_curve = dot(point.smooth, line.qacc), dot(line.smooth, line.qacc)
    speed2 = dot(line.cones[1:], line.cones[1:])

    def derivatives(length: Array) -> tuple[Array, Array]:
        normal, *others = point.cones + length * line.cones
        rate, *other_rates = line.cones
        zones = _zones(normal, sum(x * x for x in others), friction)
        outward = sum(x * dx for x, dx in zip(others, other_rates, strict=True))
        slip_rate = outward / zones.slip
        excess_rate = rate - friction * slip_rate
        bend = -zones.depth * friction / zones.slip * jnp.maximum(speed2 - slip_rate**2, 0)
        cone_slope, cone_curve = totals(
            jnp.where(zones.sticks, normal * rate + outward, zones.depth * excess_rate),
            jnp.where(zones.sticks, rate**2 + speed2, zones.softening * excess_rate**2 + bend),
        )
        limits = point.limits + length * line.limits
        limit_slope, limit_curve = totals(
            jnp.minimum(limits, 0) * line.limits, jnp.where(limits < 0, line.limits**2, 0)
        )
        return (
            smooth_slope + length * smooth_curve + cone_slope + limit_slope,
            smooth_curve + cone_curve + limit_curve,
        )

    def refine(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        length, low, high, is_open, count = carry
        first, second = derivatives(length)
        is_open &= jnp.abs(first) > SEARCH_TOLERANCE * jnp.abs(slope)
        low, high = jnp.where(first < 0, length, low), jnp.where(first < 0, high, length)
        guess = length - first / (second + TINY)
        guess = jnp.where((low < guess) & (guess < high), guess, (low + high) / 2)
        return jnp.where(is_open, guess, length), low, high, is_open, count + 1

    one = jnp.ones_like(slope)
    start = one, 0 * one, 1e3 * one, is_open & (slope < 0), jnp.int32(0)
    return lax.while_loop(lambda c: c[3].any() & (c[4] < MAX_SEARCHES), refine, start)[0]
