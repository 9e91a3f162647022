"""The weld, the joint limits and the contacts, as terms of the solver's cost."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenvs.physics._tuned._blocks import Block, fold_blocks
from jaxenvs.physics._tuned._contacts import Contact, Contacts
from jaxenvs.physics._tuned._dynamics import Dynamics
from jaxenvs.physics._tuned._fusion import stored
from jaxenvs.physics._tuned._kinematics import Kinematics
from jaxenvs.physics._tuned._math import (
    Array,
    cross,
    dot,
    indices,
    matmul,
    matrix_to_quat,
    matvec,
    sign,
    take,
    total,
)
from jaxenvs.physics._tuned._model import Joints, Layout, Materials, Model, Weld
from jaxenvs.physics._types import Inputs


class Quadratic(NamedTuple):
    """The cost `qacc @ matrix @ qacc / 2 - force @ qacc`."""

    matrix: Array
    force: Array


class Limits(NamedTuple):
    """For each dof, the cost `min(scale * qacc - target, 0) ** 2 / 2`."""

    scale: Array
    target: Array


class Cones(NamedTuple):
    """For each contact, half the squared distance of `jacobian @ qacc - target` from a cone.

    The four rows are the normal, two tangents and the twist. They are scaled so that the cone is
    `normal >= friction * norm(others)` and the distance is Euclidean.
    """

    jacobian: Array  # (4, contacts, dofs)
    target: Array  # (4, contacts)
    friction: Array  # (contacts,)
    watched: Array  # (touches, contacts)
    used: Array  # the number of slots; later ones hold zeros


def _spring(softness: Array, violation: Array, is_quadratic: bool) -> tuple[Array, Array, Array]:
    """A soft constraint's stiffness, its damping, and its weight for unit inertia."""
    stiffness, damping, low, high, width, midpoint, power = softness
    x = jnp.minimum(jnp.abs(violation) / width, 1)
    is_early = x <= midpoint
    span = jnp.where(is_early, midpoint, 1 - midpoint)
    fraction = jnp.where(is_early, x, 1 - x) / span
    curve = span * (fraction**2 if is_quadratic else fraction**power)
    impedance = low + (high - low) * jnp.where(is_early, curve, 1 - curve)
    return stiffness * impedance, damping, impedance / (1 - impedance)


def _inverse_weight(parts: Array, mass_scale: Array) -> Array:
    return jnp.maximum(parts[0] + parts[1] / mass_scale, 1e-15)


def add_weld(
    weld: Weld, kin: Kinematics, dyn: Dynamics, velocity: Array, is_quadratic: bool
) -> Quadratic:
    """Fold the weld, which is always active, into the cost of the unconstrained motion."""
    ends = matmul(take(kin.frames[:3], weld.node), weld.frame)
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
        return stored(
            jnp.concatenate([twists[:3], twists[3:] + cross(twists[:3], arm)]) * weld.moved_by
        )

    twists = at_anchor(kin.twist)
    jacobian = stored(error_rate(twists[:3], twists[3:]))
    spin, speed = jnp.split(matvec(twists, velocity), 2)
    drift = at_anchor(dyn.drift)
    inward = -weld.torque_scale / 4 * dot(spin, spin) * quat[1:]
    curvature = total(stored(error_rate(drift[:3], drift[3:])).swapaxes(0, 1))
    curvature += jnp.concatenate([-cross(spin, speed), inward])

    stiffness, damping, weight = _spring(weld.softness, lax.sqrt(dot(error, error)), is_quadratic)
    target = -stiffness * error - damping * matvec(jacobian, velocity) - curvature
    weighted = stored(jacobian * (weight * weld.weight)[:, None])
    return Quadratic(
        dyn.mass + dot(weighted[:, :, None], jacobian[:, None]),
        dyn.force + dot(weighted, stored(target)[:, None]),
    )


def joint_limits(
    joints: Joints, position: Array, velocity: Array, mass_scale: Array, is_quadratic: bool
) -> Limits:
    """The nearer limit of each dof."""
    above, below = position - joints.range[0], joints.range[1] - position
    distance, inwards = jnp.minimum(jnp.minimum(above, below), 0), sign(below - above)
    stiffness, damping, weight = _spring(joints.softness, distance, is_quadratic)
    weight /= _inverse_weight(joints.inverse_weight, mass_scale)
    scale = jnp.where(distance < 0, lax.sqrt(weight), 0)
    return Limits(scale * inwards, scale * (-stiffness * distance - damping * inwards * velocity))


def no_cones(layout: Layout, worlds: int) -> Cones:
    """Cones for slots that are all unused."""
    slots = (layout.slots, worlds)
    return Cones(
        jacobian=jnp.zeros((4, layout.slots, layout.dofs, worlds), jnp.float32),
        target=jnp.zeros((4, *slots), jnp.float32),
        friction=jnp.zeros(slots, jnp.float32),
        watched=jnp.zeros((layout.touches, *slots), bool),
        used=jnp.zeros(worlds, jnp.int32),
    )


def contact_cones(
    model: Model,
    scene_index: Array,
    contacts: Contacts,
    kin: Kinematics,
    velocity: Array,
    inputs: Inputs,
    block_size: int | None,
) -> Cones:
    """The rows of the active contacts."""
    layout, angular = model.layout, kin.twist[:3]
    twist = stored(jnp.concatenate([angular, kin.twist[3:] + cross(kin.pivot, angular)]))

    def fill(block: Block, cones: Cones) -> Cones:
        contact = contacts.read(block)
        materials = _look_up(model.materials, scene_index * sum(layout.pairs) + contact.pair)
        sliding, twisting, is_scaled = materials.friction
        stiffness, damping, weight = _spring(
            materials.softness, contact.distance, layout.quadratic_impedance
        )
        weight /= _inverse_weight(materials.inverse_weight, inputs.mass_scale)
        scale = stored(jnp.where(contact.distance < 0, lax.sqrt(weight), 0))
        wrench = stored(_unit_wrenches(contact, twisting) * scale)
        direction = materials.direction.swapaxes(0, 1)
        jacobian = stored(dot(wrench[:, :, :, None], twist[:, None, None]) * direction)
        push = jnp.where(indices(4, 3) == 0, stored(scale * stiffness * contact.distance), 0)
        target = stored(-push - damping * dot(jacobian, velocity[None, None], 2))
        return Cones(
            block.write(cones.jacobian, jacobian, 1),
            block.write(cones.target, target, 1),
            block.write(
                cones.friction, sliding * jnp.where(is_scaled > 0, inputs.friction_scale, 1)
            ),
            block.write(cones.watched, materials.watched > 0, 1),
            cones.used,
        )

    empty = no_cones(layout, len(scene_index))._replace(used=contacts.used)
    return fold_blocks(fill, empty, contacts.used, layout.slots, block_size)


def _look_up(materials: Materials, pair: Array) -> Materials:
    rows = take(np.concatenate(materials), pair)
    return Materials(*jnp.split(rows, np.cumsum([len(table) for table in materials])[:-1]))


def _unit_wrenches(contact: Contact, twisting: Array) -> Array:
    """Torque about the origin and force, for each of a contact's four rows."""
    # Any tangents will do, as friction is the same in all directions.
    x, y, z = normal = contact.normal
    up = sign(z)
    a = stored(-1 / (up + z))
    tangents = [1 + up * x * x * a, up * x * y * a, -up * x, x * y * a, up + y * y * a, -y]
    rows = jnp.concatenate([normal, jnp.stack(tangents), jnp.zeros_like(normal)])
    force = stored(rows).reshape(4, *normal.shape).swapaxes(0, 1)
    twist = jnp.where(indices(4, 3) == 3, (normal * twisting)[:, None], 0)
    return jnp.concatenate([cross(contact.point[:, None], force) + twist, force])
