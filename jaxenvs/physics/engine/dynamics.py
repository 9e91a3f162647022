"""The mass matrix and the forces that need no solver (MuJoCo: `mj_crb`, `mj_rne`, `mj_passive`).

A twist is an angular and then a linear velocity, and a wrench a torque and then a force. Both are
taken about the pivot of their dof's tree, along the global axes.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxenvs.core.transforms.xla import in_kernel, stored
from jaxenvs.physics.engine.algebra import Array, clamp, cross, dot, indices, matmul
from jaxenvs.physics.engine.kinematics import Kinematics
from jaxenvs.physics.engine.model import Actuators, Tables, Tree


class Dynamics(NamedTuple):
    """The unconstrained motion obeys `mass @ qacc = force`."""

    mass: Array  # (dofs, dofs)
    force: Array  # (dofs,)
    drift: Array  # (6, dofs): what each dof's speed adds to the rate of change of a twist


class _Inertia(NamedTuple):
    """The mass of each dof's node, or of all that the dof moves."""

    moments: Array  # (3, 4, dofs): the second moments of mass, then a column of the first
    mass: Array  # (dofs,)

    def momentum(self, twist: Array) -> Array:
        """The angular and the linear momentum at a twist: (6, dofs)."""
        second, first, spin, speed = self.moments[:, :3], self.moments[:, 3], twist[:3], twist[3:]
        trace = second[0, 0] + second[1, 1] + second[2, 2]
        turning = trace * spin - sum(second[:, k] * spin[k] for k in range(3))
        angular, linear = turning + cross(first, speed), self.mass * speed + cross(spin, first)
        return jnp.concatenate([angular, linear])


def dynamics(
    tables: Tables, kin: Kinematics, position: Array, velocity: Array, ctrl: Array, inertia: Array
) -> Dynamics:
    """Composite rigid bodies and Newton-Euler, with sums over masks in place of recursion.

    `inertia` is that of the `scaled_tables`: (4, 4, dofs).
    """
    tree, joints, dofs = tables.tree, tables.joints, len(velocity)
    own = _in_global_axes(inertia, kin)
    composite = _Inertia(_up_the_tree(tree, own.moments), _up_the_tree(tree, own.mass))
    momentum = composite.momentum(kin.twist)
    upper = dot(kin.twist[:, :, None], momentum[:, None]) * tree.moves
    row, column = np.indices((dofs, dofs))[..., None]
    mass = jnp.where(row <= column, upper, upper.swapaxes(0, 1))
    mass += jnp.where(row == column, joints.armature, 0)

    joint_twist = kin.twist * velocity
    twist = _down_the_tree(tree, joint_twist)
    spin, speed = twist[:3], twist[3:]
    carried = cross(spin, joint_twist[3:]) + cross(speed, joint_twist[:3])
    drift = stored(jnp.concatenate([cross(spin, joint_twist[:3]), carried]))
    # Gravity acts as an upward acceleration of the root.
    lift = jnp.pad(tree.gravity, [(3, 0), (0, 0)])[:, None]
    acceleration = _down_the_tree(tree, drift) - lift
    angular, linear = jnp.split(own.momentum(twist), 2)
    gyroscopic = jnp.concatenate([cross(spin, angular) + cross(speed, linear), cross(spin, linear)])
    load = _up_the_tree(tree, own.momentum(acceleration) + gyroscopic)

    force = _actuation(tables.actuators, position, velocity, ctrl) - dot(kin.twist, load)
    force -= joints.stiffness * (position - joints.spring_reference) + joints.damping * velocity
    return Dynamics(mass, force, drift)


def _in_global_axes(inertia: Array, kin: Kinematics) -> _Inertia:
    is_origin = indices(4, 3) == 3
    frames = kin.frames[:, :, : inertia.shape[2]] - jnp.where(is_origin, kin.pivot[:, None], 0)
    half = matmul(frames, inertia)
    second = dot(half[:, None], frames[None], 2)
    return _Inertia(stored(jnp.concatenate([second, half[:, 3:]], 1)), inertia[3, 3])


def _up_the_tree(tree: Tree, values: Array) -> Array:
    """For each dof, the sum of (..., dofs) over the nodes that it moves."""
    moves = tree.moves[(None,) * (values.ndim - 2)]
    if in_kernel():  # From the leaves, each dof's sum goes on from its child's, and is shared.
        values, moves = jnp.flip(values, -2), np.flip(moves, -2)
    return dot(values[..., None, :, :], moves, values.ndim - 1)


def _down_the_tree(tree: Tree, twists: Array) -> Array:
    """For each node, the sum of (6, dofs) over the dofs that move it."""
    return dot(twists[:, :, None], tree.moves[None], 1)


def _actuation(actuators: Actuators, position: Array, velocity: Array, ctrl: Array) -> Array:
    """MuJoCo: `mj_fwdActuation`."""
    gain, offset, per_length, per_speed = actuators.coefficients
    feedback = dot(
        actuators.moment, per_length[:, None] * position + per_speed[:, None] * velocity, 1
    )
    force = gain * clamp(ctrl, *actuators.ctrl_range) + offset + feedback
    return dot(actuators.moment, jnp.clip(force, *actuators.force_range)[:, None])
