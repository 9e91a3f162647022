"""The weld, the joint limits and the joints' dry friction, as terms of the solver's cost.

MuJoCo: `mj_instantiateEquality`, `mj_instantiateLimit`, `mj_instantiateFriction` and
`mj_referenceConstraint`.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax

from jaxenvs.core.transforms.xla import stored
from jaxenvs.physics.engine.algebra import (
    Array,
    cross,
    dot,
    matmul,
    matvec,
    sign,
    take,
    total,
)
from jaxenvs.physics.engine.dynamics import Dynamics
from jaxenvs.physics.engine.kinematics import Kinematics
from jaxenvs.physics.engine.model import Joints, Weld
from jaxenvs.physics.rotations import matrix_to_quat


class Quadratic(NamedTuple):
    """The cost `qacc @ matrix @ qacc / 2 - force @ qacc`."""

    matrix: Array  # (dofs, dofs)
    force: Array  # (dofs,)


class Limits(NamedTuple):
    """For each dof, the cost `min(scale * qacc - target, 0) ** 2 / 2`."""

    scale: Array  # (dofs,)
    target: Array  # (dofs,)

    def residual(self, qacc: Array) -> Array:
        """Negative where a limit pushes."""
        return self.scale * qacc - self.target


class Friction(NamedTuple):
    """For each dof, a Huber cost, whose slope is `weight * (qacc - target)` up to the `loss`."""

    weight: Array  # (dofs,)
    target: Array  # (dofs,)
    loss: Array  # (dofs,)

    def derivatives(self, qacc: Array) -> tuple[Array, Array]:
        """The cost's slope, and its curvature, which is zero where the dof slips."""
        holding = self.weight * (qacc - self.target)
        sticks = jnp.abs(holding) < self.loss
        slope = jnp.where(sticks, holding, sign(holding) * self.loss)
        return slope, jnp.where(sticks, self.weight, 0)


def spring(softness: Array, violation: Array, is_quadratic: bool) -> tuple[Array, Array, Array]:
    """A soft constraint's stiffness, its damping, and its weight for unit inertia."""
    stiffness, damping, low, high, width, midpoint, power = softness
    x = jnp.minimum(jnp.abs(violation) / width, 1)
    is_early = x <= midpoint
    span = jnp.where(is_early, midpoint, 1 - midpoint)
    fraction = jnp.where(is_early, x, 1 - x) / span
    curve = span * (fraction**2 if is_quadratic else fraction**power)
    impedance = low + (high - low) * jnp.where(is_early, curve, 1 - curve)
    return stiffness * impedance, damping, impedance / (1 - impedance)


def add_weld(
    weld: Weld, kin: Kinematics, dyn: Dynamics, velocity: Array, is_quadratic: bool
) -> Quadratic:
    """Fold the weld, which is always active, into the cost of the unconstrained motion."""
    ends = stored(matmul(take(kin.frames, weld.node), weld.frame))
    goal, held = ends[:, :, 0], ends[:, :, 1]
    quat = matrix_to_quat(dot(held[:, :3, None], goal[:, None, :3]))
    error = jnp.concatenate([goal[:, 3] - held[:, 3], weld.torque_scale * quat[1:]])

    # The rate of change of the error is linear in the twist of the moving end.
    def error_rate(angular: Array, linear: Array) -> Array:
        local = dot(held[:, :3, None], angular[:, None])
        turn = quat[0] * local + cross(local, quat[1:, None])
        return -jnp.concatenate([linear, weld.torque_scale / 2 * turn])

    arm = held[:, 3, None] - kin.pivot

    def at_anchor(twists: Array) -> Array:
        return jnp.concatenate([twists[:3], twists[3:] + cross(twists[:3], arm)]) * weld.moved_by

    twists = at_anchor(kin.twist)
    jacobian = error_rate(twists[:3], twists[3:])
    spin, speed = jnp.split(matvec(twists, velocity), 2)
    drift = at_anchor(dyn.drift)
    inward = -weld.torque_scale / 4 * dot(spin, spin) * quat[1:]
    curvature = total(error_rate(drift[:3], drift[3:]).swapaxes(0, 1))
    curvature += jnp.concatenate([-cross(spin, speed), inward])

    stiffness, damping, weight = spring(weld.softness, lax.sqrt(dot(error, error)), is_quadratic)
    target = -stiffness * error - damping * matvec(jacobian, velocity) - curvature
    weighted = jacobian * (weight * weld.weight)[:, None]
    return Quadratic(
        dyn.mass + dot(weighted[:, :, None], jacobian[:, None]),
        dyn.force + dot(weighted, target[:, None]),
    )


def joint_limits(joints: Joints, position: Array, velocity: Array, is_quadratic: bool) -> Limits:
    """The nearer limit of each dof."""
    above, below = position - joints.range[0], joints.range[1] - position
    distance, inwards = jnp.minimum(jnp.minimum(above, below), 0), sign(below - above)
    stiffness, damping, weight = spring(joints.softness, distance, is_quadratic)
    weight /= joints.inverse_weight
    scale = jnp.where(distance < 0, lax.sqrt(weight), 0)
    return Limits(scale * inwards, scale * (-stiffness * distance - damping * inwards * velocity))


def joint_friction(joints: Joints, velocity: Array) -> Friction | None:
    if joints.friction is None:
        return None
    loss, damping, weight = joints.friction
    weight = weight / joints.inverse_weight
    return Friction(weight, -damping * velocity, jnp.broadcast_to(loss, velocity.shape))
