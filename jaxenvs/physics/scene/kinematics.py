"""Where named bodies and sites are, given joint positions. Tasks read their poses from here.

The engine and the renderer pose every body from tables. `Frames` traces only the chains that a task
asks for, with the constants folded: for a hand and a puck, a twelfth of the renderer's arithmetic.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.core.checks import unknown
from jaxenvs.physics.rotations import (
    Array,
    array_module,
    quat_multiply,
    quat_to_matrix,
    rodrigues_terms,
)

_IDENTITY = np.array([1.0, 0.0, 0.0, 0.0])
_FREE, _BALL, _SLIDE, _HINGE = range(4)  # as in `mujoco.mjtJoint`
_QPOS_SHAPES = {_FREE: (7,), _BALL: (4,), _SLIDE: (), _HINGE: ()}


def _dot(a: Array, b: Array) -> Array:
    """`a @ b` for a matrix `a`, spelt out so that no GPU runs it in reduced precision."""
    return (a * b).sum(-1) if b.ndim == 1 else (a[:, :, None] * b[None]).sum(1)


def _unit(quat: Array) -> Array:
    return quat / (quat**2).sum() ** 0.5


class Frames:
    """The global poses of a model's bodies and sites, each computed when first asked for.

    Args:
        model: Any MuJoCo model, such as one from `Blueprint.full_model`.
        qpos: One world's joint positions; padding at the end is ignored.
        mocap_pos: Positions of the movable bodies, which keep the orientation in the model.
        moved: Replacements, by name, for a joint's value or a top-level body's position. That of
            a free body may go on with its quaternion.
        sizes: By name, the factor by which a top-level body and all on it have grown.
        qvel: The joints' velocities; None for a scene at rest.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        qpos: Array,
        mocap_pos: Array,
        moved: Mapping[str, Array] | None = None,
        sizes: Mapping[str, Array] | None = None,
        qvel: Array = None,
    ) -> None:
        self._model, self._qpos, self._mocap_pos, self._qvel = model, qpos, mocap_pos, qvel
        self._moved, self._sizes = moved, sizes or {}
        if np.ndim(qpos) != 1:
            raise ValueError(f"qpos has the shape {np.shape(qpos)}. Use jax.vmap for a batch.")
        self._moved_joints: dict[int, Array] = {}
        self._moved_bodies: dict[int, Array] = {}
        for name, value in (moved or {}).items():
            self._move(name, value)
        self._poses = {0: (np.zeros(3), np.eye(3))}

    def joint(self, name: str) -> Array:
        """A joint's part of `qpos`: one number for a hinge or a slide."""
        return self._value(self._model.joint(name))

    def pos(self, name: str) -> Array:
        body, offset, _ = self._find(name)
        pos, rotation = self.body_pose(body)
        return pos + _dot(rotation, self._grown(body, offset)) if offset.any() else pos

    def rotation(self, name: str) -> Array:
        """The matrix whose columns are the frame's axes."""
        body, _, quat = self._find(name)
        return _dot(self.body_pose(body)[1], quat_to_matrix(quat))

    def quat(self, name: str) -> Array:
        """The orientation, scalar first, with the sign that MuJoCo's `xquat` has."""
        body, _, quat = self._find(name)
        return quat_multiply(self._body_quat(body), quat)

    def joint_speed(self, name: str) -> Array:
        """How fast the value of a hinge or a slide changes."""
        return self._rate(lambda frames: frames.joint(name))

    def velocity(self, name: str) -> Array:
        """How fast the position of a body or a site changes."""
        return self._rate(lambda frames: frames.pos(name))

    def angular_velocity(self, name: str) -> Array:
        """About the global axes, in radians a second."""
        spin = _dot(self._rate(lambda frames: frames.rotation(name)), self.rotation(name).T)
        return jnp.stack([spin[2, 1], spin[0, 2], spin[1, 0]])

    def _rate(self, read: Callable[["Frames"], Array]) -> jax.Array:
        """The derivative of a pose in time."""
        qpos, rates = jnp.asarray(self._qpos), []
        if self._qvel is None:
            return jnp.zeros(np.shape(read(self)), qpos.dtype)
        for joint in map(self._model.joint, range(self._model.njnt)):
            speeds = self._qvel[joint.dofadr[0] :]
            if joint.type[0] in (_SLIDE, _HINGE):
                rates.append(speeds[0])
                continue
            shifts = 3 * (joint.type[0] == _FREE)
            spin = jnp.append(0, speeds[shifts : shifts + 3])  # in the body's own frame
            rates += [speeds[:shifts], quat_multiply(self._value(joint)[-4:], spin) / 2]

        def posed(qpos: jax.Array) -> jax.Array:
            frames = Frames(self._model, qpos, self._mocap_pos, self._moved, self._sizes)
            return jnp.asarray(read(frames), qpos.dtype)

        return jax.jvp(posed, [qpos[: self._model.nq]], [jnp.hstack(rates, dtype=qpos.dtype)])[1]

    def _grown(self, body: int, offset: Array) -> Array:
        """An offset in this body, at the body's size."""
        size = self._sizes.get(self._model.body(self._model.body_rootid[body]).name)
        return offset if size is None else size * offset

    def body_pose(self, body: int) -> tuple[Array, Array]:
        """The position and rotation matrix of the body with this index."""
        if body not in self._poses:
            self._poses[body] = self._compute_pose(body)
        return self._poses[body]

    def _find(self, name: str) -> tuple[int, np.ndarray, np.ndarray]:
        model = self._model
        if (site := mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_SITE, name)) >= 0:
            return int(model.site_bodyid[site]), model.site_pos[site], model.site_quat[site]
        if (body := mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, name)) >= 0:
            return body, np.zeros(3), _IDENTITY
        sites = [model.site(i).name for i in range(model.nsite)]
        raise unknown(
            "body or site", name, sites + [model.body(i).name for i in range(model.nbody)]
        )

    def _move(self, name: str, value: Array) -> None:
        """Note a replacement. A joint and a body may share a name, so the shape decides too."""
        model, shape = self._model, np.shape(value)
        joint = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_JOINT, name)
        body = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, name)
        if joint >= 0 and shape == _QPOS_SHAPES[model.jnt_type[joint]]:
            self._moved_joints[joint] = value
        elif body > 0 and shape == (7,) and (free := self._free_joint(body)):
            self._moved_joints[free.id] = value
        elif body > 0 and shape == (3,) and model.body_parentid[body] == 0:
            self._moved_bodies[body] = value
        else:
            raise ValueError(
                f"The model has no joint or top-level body {name!r} that takes the shape {shape}."
            )

    def _joints(self, body: int) -> list[Any]:
        return [self._model.joint(j) for j in np.flatnonzero(self._model.jnt_bodyid == body)]

    def _free_joint(self, body: int) -> Any:
        return next((joint for joint in self._joints(body) if joint.type[0] == _FREE), None)

    def _value(self, joint: Any) -> Array:
        if joint.id in self._moved_joints:
            return self._moved_joints[joint.id]
        start, shape = joint.qposadr[0], _QPOS_SHAPES[joint.type[0]]
        end = start + math.prod(shape)
        _check_length("qpos", self._qpos, end)
        return self._qpos[start:end] if shape else self._qpos[start]

    def _travel(self, joint: Any) -> Array:
        """How far a hinge or a slide is from its `ref`, at which the model is posed."""
        return self._value(joint) - joint.qpos0[0] if joint.qpos0[0] else self._value(joint)

    def _compute_pose(self, body: int) -> tuple[Array, Array]:
        model, moved = self._model, self._moved_bodies.get(body)
        local = quat_to_matrix(model.body_quat[body])
        if free := self._free_joint(body):
            pos = self._value(free)[:3] if moved is None else moved
            return pos, quat_to_matrix(self._body_quat(body))
        if (mocap := model.body_mocapid[body]) >= 0 and moved is None:
            _check_length("mocap_pos", self._mocap_pos, mocap + 1)
            moved = self._mocap_pos[mocap]
        if mocap >= 0:
            return moved, local
        pos, rotation = self.body_pose(parent := int(model.body_parentid[body]))
        # Accumulate in the parent's frame, where all but the joint values are constants.
        offset = self._grown(parent, model.body_pos[body]) if moved is None else moved
        for joint in self._joints(body):
            if joint.type[0] == _SLIDE:
                offset = offset + _dot(local, joint.axis) * self._travel(joint)
                continue
            if joint.type[0] == _BALL:
                turned = _dot(local, quat_to_matrix(_unit(self._value(joint))))
            else:
                fixed, by_cos, by_sin = (_dot(local, term) for term in rodrigues_terms(joint.axis))
                angle = self._travel(joint)
                xp = array_module(angle)
                turned = fixed + by_cos * xp.cos(angle) + by_sin * xp.sin(angle)
            if joint.pos.any():
                offset = offset + _dot(local - turned, joint.pos)
            local = turned
        return pos + _dot(rotation, offset), _dot(rotation, local)

    def _body_quat(self, body: int) -> Array:
        if body == 0:
            return _IDENTITY
        if free := self._free_joint(body):
            return _unit(self._value(free)[3:])
        parent = self._body_quat(int(self._model.body_parentid[body]))
        quat = quat_multiply(parent, self._model.body_quat[body])
        for joint in self._joints(body):
            if joint.type[0] == _BALL:
                quat = quat_multiply(quat, _unit(self._value(joint)))
            elif joint.type[0] == _HINGE:
                half = self._travel(joint) / 2
                turned, xp = quat_multiply(quat, np.r_[0.0, joint.axis]), array_module(half)
                quat = quat * xp.cos(half) + turned * xp.sin(half)
        return quat


def _check_length(name: str, array: Array, least: int) -> None:
    """JAX would take an index past the end for the last one."""
    if len(array) < least:
        raise ValueError(f"{name} has {len(array)} entries, and this pose needs {least}.")


def subtrees(model: mujoco.MjModel) -> np.ndarray:
    """Whether the second body is the first or a descendant of it."""
    within = np.eye(model.nbody, dtype=bool)
    for body in range(1, model.nbody):
        within[:, body] |= within[:, model.body_parentid[body]]
    return within
