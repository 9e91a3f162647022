"""The mass matrix and the forces that need no solver.

A body's inertia is the 4x4 matrix of its second moments of mass, and a velocity or acceleration
is a 3x4 field that maps a point to its motion. Both change frame by plain matrix products.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxenvs.physics._tuned._fusion import stored
from jaxenvs.physics._tuned._kinematics import Kinematics
from jaxenvs.physics._tuned._math import LEVI_CIVITA, Array, constant, cross, dot, matmul
from jaxenvs.physics._tuned._model import Actuators, Tables

# The field of each component of a twist.
_GENERATORS = np.zeros((6, 3, 4))
_GENERATORS[:3, :, :3] = -LEVI_CIVITA
_GENERATORS[3:, :, 3] = np.eye(3)


class Dynamics(NamedTuple):
    """The unconstrained motion obeys `mass @ qacc = force`."""

    mass: Array  # (dofs, dofs)
    force: Array  # (dofs,)
    drift: Array  # (6, dofs): what each dof's speed adds to the rate of change of a twist


def dynamics(
    tables: Tables, kin: Kinematics, position: Array, velocity: Array, ctrl: Array, inertia: Array
) -> Dynamics:
    """Composite rigid bodies and Newton-Euler, with sums over masks in place of recursion."""
    tree, joints, dofs = tables.tree, tables.joints, len(velocity)
    shift = jnp.pad(kin.pivot[:, None], [(0, 1), (3, 0), (0, 0), (0, 0)])
    frames = stored(kin.frames[:, :, :dofs] - shift)
    inertia = stored(dot(matmul(frames, inertia)[:, None], frames[None], 2))

    composite = dot(inertia[:, :, None], tree.moves[None, None], 3)
    momentum = _wrench(matmul(_field(kin.twist), composite))
    coupling = stored(dot(kin.twist[:, :, None], momentum[:, None]) * tree.moves)
    row, column = np.indices((dofs, dofs))[..., None]
    mass = jnp.where(row <= column, coupling, coupling.swapaxes(0, 1))
    mass += jnp.where(row == column, joints.armature, 0)

    def down_the_tree(twists: Array) -> Array:
        return dot(twists[:, :, None], tree.moves[None], 1)

    own = stored(kin.twist * velocity)
    speed = down_the_tree(own)
    carried = cross(speed[:3], own[3:]) + cross(speed[3:], own[:3])
    drift = stored(jnp.concatenate([cross(speed[:3], own[:3]), carried]))
    lift = jnp.pad(tree.gravity, [(3, 0), (0, 0)])[:, None]
    flow = _field(speed)
    acceleration = stored(_field(stored(down_the_tree(drift) - lift)) + matmul(flow[:, :3], flow))
    load = dot(_wrench(matmul(acceleration, inertia))[:, None], tree.moves[None], 2)

    force = _actuation(tables.actuators, position, velocity, ctrl) - dot(kin.twist, stored(load))
    force -= joints.stiffness * (position - joints.spring_reference) + joints.damping * velocity
    return Dynamics(stored(mass), stored(force), drift)


def _field(twist: Array) -> Array:
    return dot(constant(_GENERATORS, 5), twist[:, None, None])


def _wrench(moments: Array) -> Array:
    """Torque and force, from the product of a field and an inertia."""
    m = stored(moments)
    torque = [m[2, 1] - m[1, 2], m[0, 2] - m[2, 0], m[1, 0] - m[0, 1]]
    return stored(jnp.concatenate([jnp.stack(torque), m[:, 3]]))


def _actuation(actuators: Actuators, position: Array, velocity: Array, ctrl: Array) -> Array:
    gain, offset, per_length, per_speed = actuators.coefficients
    feedback = dot(
        actuators.moment, per_length[:, None] * position + per_speed[:, None] * velocity, 1
    )
    force = gain * jnp.clip(ctrl, *actuators.ctrl_range) + offset + feedback
    return dot(actuators.moment, stored(jnp.clip(force, *actuators.force_range))[:, None])
