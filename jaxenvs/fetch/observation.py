"""The `observation` vector: making it from the physics, and reading it back."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.fetch import robot
from jaxenvs.fetch.robot import Joints
from jaxenvs.fetch.scene import SUBSTEPS, TIMESTEP
from jaxenvs.physics import Frames, PhysicsState
from jaxenvs.physics.rotations import array_module, matrix_to_euler, quat_multiply, quat_to_matrix

STEP_SECONDS = TIMESTEP * SUBSTEPS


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


def arm_frames(model: mujoco.MjModel, qpos: Any, qvel: Any, lag: float) -> Frames:
    """The arm `lag` seconds ago."""
    return Frames(model, qpos[: robot.DOFS] - lag * qvel[: robot.DOFS], np.zeros((1, 3)))


def observe(model: mujoco.MjModel, physics: PhysicsState, lag: float) -> Observation:
    """The present velocities, with the poses of `lag` seconds ago."""
    twists = physics.qvel[robot.DOFS :].reshape(-1, 6)
    poses = object_poses(physics.qpos)
    objects, angles, spins = jax.vmap(_object, (0, 0, None))(poses, twists, lag)
    arm = Joints(physics.qpos, physics.qvel)
    return _observation(model, arm, lag, objects, angles, twists[:, :3], spins)


def at_start(model: mujoco.MjModel, arm: Joints, objects: jax.Array) -> Observation:
    """What `observe` gives for objects that are upright and still, at no cost for a fixed arm."""
    zeros = jnp.zeros_like(objects)
    arm = Joints(*(array_module(x).asarray(x) for x in arm))
    return _observation(model, arm, 0.0, objects, zeros, zeros, zeros)


def _observation(
    model: mujoco.MjModel,
    arm: Joints,
    lag: float,
    objects: jax.Array,
    angles: jax.Array,
    velocities: jax.Array,
    spins: jax.Array,
) -> Observation:
    frames, xp = arm_frames(model, *arm, lag), array_module(arm.qpos)
    grip = frames.pos("grip")
    grip_velocity = xp.zeros_like(grip)
    for joint in map(model.joint, range(robot.ARM_JOINTS)):
        pos, rotation = frames.body_pose(int(joint.bodyid[0]))
        axis = (rotation * joint.axis).sum(1)
        grip_velocity += arm.qvel[joint.id] * xp.cross(axis, grip - pos)
    return Observation(
        grip=grip,
        objects=objects,
        objects_from_grip=objects - grip,
        fingers=arm.qpos[robot.FINGERS],
        object_angles=angles,
        object_velocities=(velocities - grip_velocity) * STEP_SECONDS,
        object_spins=spins * STEP_SECONDS,
        grip_velocity=grip_velocity * STEP_SECONDS,
        finger_velocities=arm.qvel[robot.FINGERS] * STEP_SECONDS,
    )


def _object(pose: jax.Array, twist: jax.Array, lag: Any) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Position, angles and angular velocity in the global frame, `lag` seconds ago."""
    quat = quat_multiply(pose[3:], jnp.append(1.0, -lag / 2 * twist[3:]))
    rotation = quat_to_matrix(quat / jnp.linalg.norm(quat))
    pos = pose[:3] - lag * twist[:3]
    return pos, matrix_to_euler(rotation), (rotation * twist[3:]).sum(1)
