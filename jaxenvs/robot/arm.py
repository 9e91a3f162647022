"""A robot's seven-joint arm: its kinematics, and the servos that drive its joints."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.physics import Blueprint, Body, Frames, Hinge, Part, Servo
from jaxenvs.physics.rotations import quat_multiply

JOINTS = 7  # which come first in every scene
ROBOT_JOINTS = JOINTS + 2  # with the fingers
HAND = "hand"
_NO_MOCAP = np.zeros((1, 3))
_ANY_CTRL = (-1e3, 1e3)
_CONJUGATE = np.array([1, -1, -1, -1], np.float32)
_NEWTON_STEPS, _DAMPING = 40, 1e-3
_LONGEST_NEWTON_STEP, _NEAR_LIMIT = 0.3, 0.3  # radians


@dataclass(frozen=True)
class Arm:
    """What the controllers need to know of a robot. Its gripper is the body "hand".

    Attributes:
        fingers: The bodies of the left finger and the right.
        down: The hand's quaternion with the fingers down.
        observed: From that body to the point that is observed as the hand, in the body's frame.
        metres_per_action, turn_per_action, radians_per_action: How far an action of 1 moves the
            hand's target, turns it, and moves a joint's target.
        gains: Each joint's servo, in newton metres for a radian.
        servo_seconds: The servos' time constant, which sets the joints' damping.
        armature: The inertia of each joint's motor.
        closing: The grip's action that closes the fingers.
    """

    fingers: tuple[str, str]
    down: tuple[float, float, float, float]
    observed: tuple[float, float, float]
    metres_per_action: float
    turn_per_action: float
    radians_per_action: float
    gains: tuple[float, ...]
    servo_seconds: float
    armature: float
    closing: float = 1.0

    def with_servos(self, blueprint: Blueprint) -> Blueprint:
        """The scene with a servo on each of the arm's joints, in place of the hand's weld."""
        servos: list[Servo] = []

        def driven(parts: Sequence[Part]) -> list[Part]:
            found = []
            for part in parts:
                if isinstance(part, Body):
                    part = replace(part, parts=driven(part.parts))
                elif isinstance(part, Hinge) and len(servos) < JOINTS:
                    servos.append(Servo(part.name, gain := self.gains[len(servos)], _ANY_CTRL))
                    damping = gain * self.servo_seconds
                    part = replace(part, damping=damping, armature=self.armature, stiffness=0)
                found.append(part)
            return found

        parts = driven(blueprint.parts)
        return replace(blueprint, parts=parts, servos=[*blueprint.servos, *servos], weld=None)

    def hand_pose(self, model: mujoco.MjModel, angles: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The observed point's position, and the hand's quaternion."""
        frames = Frames(model, angles, _NO_MOCAP)
        offset = (frames.rotation(HAND) * np.array(self.observed)).sum(1)
        return (frames.pos(HAND) + offset).astype(angles.dtype), _like(frames.quat(HAND), angles)

    def joint_motion(self, model: mujoco.MjModel, angles: Any, shift: Any, turn: Any) -> jax.Array:
        """The least change of the angles that shifts and turns the hand so, to first order."""
        point, _ = self.hand_pose(model, angles)
        slopes = jnp.stack(
            [jnp.append(jnp.cross(axis, point - at), axis) for at, axis in _axes(model, angles)]
        )
        wanted = jnp.append(shift, turn)

        def least_squares(mobility: Any) -> jax.Array:
            """Damped, so that it stays small near a singular pose."""
            weighted = slopes * jnp.reshape(mobility, (-1, 1))
            normal = (weighted[:, :, None] * slopes[:, None]).sum(0) + _DAMPING * jnp.eye(6)
            return (weighted * _solve(normal, wanted)).sum(1)

        # A joint that is heading for its limit leaves the work to the others.
        low, high = joint_ranges(model)
        room = jnp.where(least_squares(1.0) > 0, high - angles, angles - low)
        return _like(least_squares((room / _NEAR_LIMIT).clip(0, 1) ** 2), angles)

    def reaching(self, model: mujoco.MjModel, angles: Any, pos: Any, quat: Any) -> jax.Array:
        """Angles near these that put the hand in this pose, or as close as the arm can get."""

        def improve(_: Any, angles: jax.Array) -> jax.Array:
            now, turned = self.hand_pose(model, angles)
            step = self.joint_motion(model, angles, pos - now, turn_between(turned, quat))
            step /= jnp.maximum(jnp.abs(step).max() / _LONGEST_NEWTON_STEP, 1)
            return (angles + step).clip(*joint_ranges(model))

        return jax.lax.fori_loop(0, _NEWTON_STEPS, improve, angles)


def joint_ranges(model: mujoco.MjModel) -> np.ndarray:
    """The lowest and the highest angles."""
    is_limited, ranges = model.jnt_limited[:JOINTS], model.jnt_range[:JOINTS]
    return np.where(is_limited, ranges.T, np.array(_ANY_CTRL)[:, None]).astype(np.float32)


def holding_torques(model: mujoco.MjModel, qpos: jax.Array) -> jax.Array:
    """What each joint needs to carry the robot's own weight. `qpos` includes the fingers."""
    frames, first = Frames(model, qpos, _NO_MOCAP), model.jnt_bodyid[0]
    own = (model.body_rootid == model.body_rootid[first]) & (model.body_mass > 0)
    torques = []
    for joint, (at, axis) in enumerate(_axes(model, qpos)):
        moment = np.zeros(3)
        # Bodies are numbered along the chain, so a joint carries all from its own on.
        for body in np.flatnonzero(own & (np.arange(model.nbody) >= model.jnt_bodyid[joint])):
            pos, rotation = frames.body_pose(int(body))
            centre = pos + (rotation * model.body_ipos[body]).sum(1)
            moment = moment + model.body_mass[body] * (centre - at)
        torques.append(-(axis * jnp.cross(moment, model.opt.gravity)).sum())
    return _like(jnp.stack(torques), qpos)


def turn_between(start: Any, end: Any) -> jax.Array:
    """The axis, in the global frame, of the short way round, times twice the half angle's sine."""
    change = quat_multiply(jnp.asarray(end), start * _CONJUGATE)
    return jnp.where(change[0] < 0, -2, 2) * change[1:]


def _axes(model: mujoco.MjModel, angles: jax.Array) -> list[tuple[Any, Any]]:
    """A point on each joint's axis, and its direction."""
    frames = Frames(model, angles, _NO_MOCAP)
    poses = [frames.body_pose(int(body)) for body in model.jnt_bodyid[:JOINTS]]
    return [(pos, (turned * model.jnt_axis[i]).sum(1)) for i, (pos, turned) in enumerate(poses)]


def _like(array: Any, other: jax.Array) -> jax.Array:
    return jnp.asarray(array, other.dtype)


def _solve(matrix: jax.Array, vector: jax.Array) -> jax.Array:
    """Gauss-Jordan elimination. With LAPACK's call in it, no task of a mix could be a kernel."""
    rows = jnp.column_stack([matrix, vector])
    for column in range(len(vector)):
        pivot = rows[column] / rows[column, column]
        rows = (rows - rows[:, column, None] * pivot).at[column].set(pivot)
    return rows[:, -1]
