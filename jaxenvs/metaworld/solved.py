"""Posing a Sawyer task's scene as if the task were solved, for a picture of its goal."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.metaworld import layout, sawyer
from jaxenvs.metaworld.stage import Stage, frame
from jaxenvs.metaworld.task import Moment
from jaxenvs.robot.arm import JOINTS, ROBOT_JOINTS

_JOINT = mujoco.mjtJoint
_TRIED_VALUES, _NARROWINGS = 17, 3
_FURTHEST_TRAVEL = {_JOINT.mjJNT_SLIDE: 0.5, _JOINT.mjJNT_HINGE: np.pi}

_MomentAt = Callable[[jax.Array], Moment]


def solved_qpos(stage: Stage, variation: Any, qpos: jax.Array, *others: Any) -> jax.Array:
    """`qpos` with the loose object at the goal; or else the fixture's moving part; or the hand."""
    model = stage.model

    def moment_at(qpos: jax.Array) -> Moment:
        return stage.moment(variation, qpos, *others)

    joints = [model.joint(index) for index in range(ROBOT_JOINTS, model.njnt)]
    free = [joint for joint in joints if joint.type[0] == _JOINT.mjJNT_FREE]
    if free and stage.task.goal_is_for_loose_object:
        place = moment_at(qpos).goal + np.array(stage.task.solved_offset)
        return qpos.at[free[0].qposadr[0] + np.arange(3)].set(place.astype(qpos.dtype))
    fixtures = [joint for joint in joints if _JOINT(joint.type[0]) in _FURTHEST_TRAVEL]
    for joint in fixtures:
        qpos = _with_joint_at_goal(stage, moment_at, qpos, joint)
    return qpos if fixtures else _with_fingertips_at_goal(stage, moment_at(qpos), qpos)


def _with_joint_at_goal(stage: Stage, moment_at: _MomentAt, qpos: jax.Array, joint: Any) -> Any:
    """Search for the joint's value that brings the observed objects nearest the goal.

    A search, as a dial may start opposite its goal, where the distance has no slope. It ignores
    the joint's limits, which are soft: a button or a lever is solved well past them.
    """
    address, travel = int(joint.qposadr[0]), _FURTHEST_TRAVEL[_JOINT(joint.type[0])]

    def remaining(value: jax.Array) -> jax.Array:
        moment = moment_at(qpos.at[address].set(value))
        poses = frame(moment, stage.num_objects)[layout.GRIPPER_SIZE :]
        positions = poses.reshape(-1, layout.POSE_SIZE)[:, :3]
        return jnp.linalg.norm(positions - moment.goal, axis=1).sum()

    def try_value(number: jax.Array, search: Any) -> Any:
        least, best, centre = search
        narrowing, place = jnp.divmod(number, _TRIED_VALUES)
        centre, half = jnp.where(place == 0, best, centre), _TRIED_VALUES // 2
        value = (centre + travel * (place - half) * float(half) ** -(narrowing + 1.0)).astype(
            qpos.dtype
        )
        distance = remaining(value)
        return jnp.minimum(distance, least), jnp.where(distance < least, value, best), centre

    search = remaining(qpos[address]), qpos[address], qpos[address]
    _, best, _ = jax.lax.fori_loop(0, _NARROWINGS * _TRIED_VALUES, try_value, search)
    return qpos.at[address].set(best)


def _with_fingertips_at_goal(stage: Stage, start: Moment, qpos: jax.Array) -> jax.Array:
    pose = start.goal + start.pos("hand") - start.tcp, start.quat("hand")
    return qpos.at[:JOINTS].set(sawyer.ARM.reaching(stage.model, qpos[:JOINTS], *pose))
