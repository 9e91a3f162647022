"""The three meanings of an action: the hand's position, its whole pose, or the arm's joints.

The last number is always the gripper's. Each family moves the hand's position in its original's
way. A turn or a joint's action moves a target that the state remembers, so the arm does not creep
under a load.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.physics import PhysicsState
from jaxenvs.physics.rotations import quat_multiply
from jaxenvs.robot.arm import JOINTS, ROBOT_JOINTS, Arm, holding_torques, joint_ranges, turn_between

# How far a target may get from a blocked arm, in radians. This bounds the force, and keeps the arm
# from flying off once it is free.
_LONGEST_TURN, _LONGEST_JOINT_LEAD = 0.5, 0.25
_RIGHTING = 2.0  # the turning action for each radian that the fingers are from pointing down
_POSITION_SIZE, _POSE_SIZE = 4, 7


class Steering(NamedTuple):
    """What an action comes to.

    Attributes:
        action: x, y, z and the grip, for the family's own control.
        target: The next `state.target`.
        ctrl: For the arm's servos, if it has any.
    """

    action: jax.Array
    target: Any = None
    ctrl: Any = None


@dataclass(frozen=True)
class PositionControl:
    """x, y and z, and the grip. The fingers stay down.

    Attributes:
        model: Any with the robot in it.
        reading_sizes: What is added to the observation, in order.
    """

    name: ClassVar[str] = "position"
    action_size: ClassVar[int] = _POSITION_SIZE
    reading_sizes: ClassVar[dict[str, int]] = {}
    arm: Arm
    model: mujoco.MjModel

    def target_at(self, angles: jax.Array, quat: Any) -> Any:
        """The target that holds the arm at these angles, at which the hand is turned by `quat`."""
        return None

    def steer(self, target: Any, qpos: jax.Array, action: jax.Array, gain: Any) -> Steering:
        """`gain` is the factor on the servos' gains."""
        return Steering(action)

    def readings(self, physics: PhysicsState) -> dict[str, jax.Array]:
        angles = physics.qpos[:JOINTS]
        _, quat = self.arm.hand_pose(self.model, angles)
        every = {"hand_quat": quat, "joints": angles, "joint_speeds": physics.qvel[:JOINTS]}
        return {name: every[name] for name in self.reading_sizes}

    def translated(self, action: jax.Array, readings: dict[str, Any]) -> jax.Array:
        """An expert's action, which may be written for a simpler control, as one of this."""
        if action.shape == (self.action_size,):
            return action
        if action.shape not in [(_POSITION_SIZE,), (_POSE_SIZE,)] or len(action) > self.action_size:
            wanted = {x.action_size: name for name, x in CONTROLS.items()}.get(action.size)
            advice = f" Make the environment with control={wanted!r}." if wanted else ""
            raise ValueError(
                f"The expert's action has shape {action.shape}, which control={self.name!r} cannot"
                f" take.{advice}"
            )
        return self._from_simpler(action, readings)

    def _from_simpler(self, action: jax.Array, readings: dict[str, Any]) -> jax.Array:
        raise NotImplementedError


@dataclass(frozen=True)
class PoseControl(PositionControl):
    """x, y and z, turns about the global x, y and z, and the grip."""

    name = "pose"
    action_size = _POSE_SIZE
    reading_sizes: ClassVar[dict[str, int]] = {"hand_quat": 4}

    def target_at(self, angles: jax.Array, quat: Any) -> jax.Array:
        return jnp.asarray(quat, angles.dtype)

    def steer(self, target: Any, qpos: jax.Array, action: jax.Array, gain: Any) -> Steering:
        half = self.arm.turn_per_action * action[3:6] / 2
        tangent = half * (1 + (half**2).sum() / 3)  # as a series, which has a gradient at zero
        turned = quat_multiply(jnp.append(1, tangent), target)
        turned /= jnp.linalg.norm(turned)
        _, hand = self.arm.hand_pose(self.model, qpos[:JOINTS])
        now, then = (jnp.abs((quat * hand).sum()) for quat in (target, turned))
        is_allowed = then >= jnp.minimum(now, np.cos(_LONGEST_TURN / 2))
        return Steering(jnp.append(action[:3], action[6]), jnp.where(is_allowed, turned, target))

    def _from_simpler(self, action: jax.Array, readings: dict[str, Any]) -> jax.Array:
        return jnp.hstack([action[:3], jnp.zeros(3, action.dtype), action[3]])


@dataclass(frozen=True)
class JointControl(PositionControl):
    """The seven joints from the shoulder on, and the grip. The servos carry the arm's weight."""

    name = "joints"
    action_size = JOINTS + 1
    reading_sizes: ClassVar[dict[str, int]] = {
        "hand_quat": 4,
        "joints": JOINTS,
        "joint_speeds": JOINTS,
    }

    def target_at(self, angles: jax.Array, quat: Any) -> jax.Array:
        return angles

    def steer(self, target: Any, qpos: jax.Array, action: jax.Array, gain: Any) -> Steering:
        low = jnp.minimum(qpos[:JOINTS] - _LONGEST_JOINT_LEAD, target)
        high = jnp.maximum(qpos[:JOINTS] + _LONGEST_JOINT_LEAD, target)
        target = (target + self.arm.radians_per_action * action[:JOINTS]).clip(low, high)
        target = target.clip(*joint_ranges(self.model))
        torques = holding_torques(self.model, qpos[:ROBOT_JOINTS])
        ctrl = target + torques / (gain * np.array(self.arm.gains, np.float32))
        return Steering(jnp.pad(action[JOINTS:], (3, 0)), target, ctrl)

    def _from_simpler(self, action: jax.Array, readings: dict[str, Any]) -> jax.Array:
        arm = self.arm
        if len(action) == _POSE_SIZE:
            turn = arm.turn_per_action * action[3:6]
        else:
            tilt = turn_between(readings["hand_quat"], np.array(arm.down, np.float32))
            turn = _RIGHTING * arm.turn_per_action * tilt
        shift = arm.metres_per_action * action[:3]
        motion = arm.joint_motion(self.model, readings["joints"], shift, turn)
        motion /= jnp.maximum(jnp.abs(motion).max(), arm.radians_per_action)
        return jnp.append(motion, action[-1])


CONTROLS = {control.name: control for control in (PositionControl, PoseControl, JointControl)}
