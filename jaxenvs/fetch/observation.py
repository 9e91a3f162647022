"""The `observation` vector: making it from the physics, and reading it back."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.fetch import robot
from jaxenvs.fetch.scene import SUBSTEPS, TIMESTEP
from jaxenvs.physics import Frames, PhysicsState
from jaxenvs.physics.rotations import matrix_to_euler, quat_multiply, quat_to_matrix

_STEP_SECONDS = TIMESTEP * SUBSTEPS


class Observation(NamedTuple):
    """The parts of `observation`, in order. Velocities are distances or angles per step."""

    grip: jax.Array
    objects: jax.Array
    objects_from_grip: jax.Array
    fingers: jax.Array
    object_angles: jax.Array
    object_velocities: jax.Array  # relative to the gripper's
    object_spins: jax.Array
    grip_velocity: jax.Array
    finger_velocities: jax.Array

    @classmethod
    def of(cls, vector: jax.Array) -> "Observation":
        each = ((len(vector) - vector_size(0)) // 15, 3)
        shapes = [(3,), each, each, (2,), each, each, each, (3,), (2,)]
        parts = jnp.split(vector, np.cumsum([np.prod(shape) for shape in shapes[:-1]]))
        return cls(*map(jnp.reshape, parts, shapes))

    def vector(self) -> jax.Array:
        return jnp.concatenate([part.ravel() for part in self]).astype(jnp.float32)


def vector_size(objects: int) -> int:
    return 10 + 15 * objects


def object_poses(qpos: jax.Array) -> jax.Array:
    """Each object's position and quaternion, in rows of seven."""
    return qpos[robot.DOFS :].reshape(-1, 7)


def arm_frames(model: mujoco.MjModel, physics: PhysicsState) -> Frames:
    """The arm one substep ago, as the original sees it: `mj_step` finds poses before it moves."""
    qpos = physics.qpos[: robot.DOFS] - TIMESTEP * physics.qvel[: robot.DOFS]
    return Frames(model, qpos, np.zeros((1, 3)))


def observe(model: mujoco.MjModel, physics: PhysicsState) -> Observation:
    arm = arm_frames(model, physics)
    grip = arm.pos("grip")
    grip_velocity = jnp.zeros_like(grip)
    for joint in map(model.joint, range(robot.ARM_JOINTS)):
        pos, rotation = arm.body_pose(int(joint.bodyid[0]))
        axis = (rotation * joint.axis).sum(1)
        grip_velocity += physics.qvel[joint.id] * jnp.cross(axis, grip - pos)

    twists = physics.qvel[robot.DOFS :].reshape(-1, 6)
    objects, angles, spins = jax.vmap(_object)(object_poses(physics.qpos), twists)
    fingers = slice(robot.ARM_JOINTS, robot.DOFS)
    return Observation(
        grip=grip,
        objects=objects,
        objects_from_grip=objects - grip,
        fingers=physics.qpos[fingers],
        object_angles=angles,
        object_velocities=(twists[:, :3] - grip_velocity) * _STEP_SECONDS,
        object_spins=spins * _STEP_SECONDS,
        grip_velocity=grip_velocity * _STEP_SECONDS,
        finger_velocities=physics.qvel[fingers] * _STEP_SECONDS,
    )


def at_start(model: mujoco.MjModel, objects: jax.Array) -> Observation:
    """What `observe` gives before anything has moved, without the cost of the kinematics."""
    grip = Frames(model, np.array(robot.START_POSE), np.zeros((1, 3))).pos("grip")
    still = Observation.of(jnp.zeros(vector_size(len(objects)), jnp.float32))
    return still._replace(grip=grip, objects=objects, objects_from_grip=objects - grip)


def _object(pose: jax.Array, twist: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Position, angles and angular velocity in the global frame, one substep ago."""
    quat = quat_multiply(pose[3:], jnp.append(1.0, -TIMESTEP / 2 * twist[3:]))
    rotation = quat_to_matrix(quat / jnp.linalg.norm(quat))
    pos = pose[:3] - TIMESTEP * twist[:3]
    return pos, matrix_to_euler(rotation), (rotation * twist[3:]).sum(1)
