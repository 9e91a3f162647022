"""Where named things are, given joint positions. Tasks and the renderer read poses from here."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.core.checks import unknown

Array = Any  # a NumPy array where the value is known while tracing, else a JAX array

_JOINT = mujoco.mjtJoint
_IDENTITY = np.array([1.0, 0.0, 0.0, 0.0])


def _xp(*arrays: Array) -> Any:
    return jnp if any(isinstance(array, jax.Array) for array in arrays) else np


def _dot(a: Array, b: Array) -> Array:
    """`a @ b` for a matrix `a`, spelt out so that no GPU runs it in reduced precision."""
    return (a * b).sum(-1) if b.ndim == 1 else (a[:, :, None] * b[None]).sum(1)


def quat_multiply(a: Array, b: Array) -> Array:
    w, x, y, z = b
    rows = [[w, -x, -y, -z], [x, w, z, -y], [y, -z, w, x], [z, y, -x, w]]
    return _dot(_xp(b).array(rows), a)


def quat_to_matrix(quat: Array) -> Array:
    w, x, y, z = quat
    rows = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ]
    return _xp(quat).array(rows)


class Frames:
    """The world poses of a model's bodies and sites, each computed when first asked for.

    Args:
        model: A model whose bodies and sites have names.
        qpos: Joint positions; padding at the end is ignored.
        mocap_pos: Positions of the movable bodies, which keep the orientation in the model.
        moved: Replacements, by name, for a joint's value or a top-level body's position. That of
            a free body may go on with its quaternion.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        qpos: Array,
        mocap_pos: Array,
        moved: Mapping[str, Array] | None = None,
    ) -> None:
        self._model, self._qpos, self._mocap_pos = model, qpos, mocap_pos
        self._moved = moved or {}
        self._poses = {0: (np.zeros(3), np.eye(3))}

    def joint(self, name: str) -> Array:
        """The angle of a hinge or the travel of a slide."""
        return self._moved.get(name, self._qpos[self._model.joint(name).qposadr[0]])

    def pos(self, name: str) -> Array:
        body, offset, _ = self._find(name)
        pos, rotation = self.body_pose(body)
        return pos + _dot(rotation, offset) if offset.any() else pos

    def rotation(self, name: str) -> Array:
        """The matrix whose columns are the frame's axes."""
        body, _, quat = self._find(name)
        return _dot(self.body_pose(body)[1], quat_to_matrix(quat))

    def quat(self, name: str) -> Array:
        """The orientation, scalar first, with the sign that MuJoCo's `xquat` has."""
        body, _, quat = self._find(name)
        return quat_multiply(self._body_quat(body), quat)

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

    def _joints(self, body: int) -> list[Any]:
        return [self._model.joint(j) for j in np.flatnonzero(self._model.jnt_bodyid == body)]

    def _free_qpos(self, body: int) -> Array | None:
        joints = self._joints(body)
        if not joints or joints[0].type[0] != _JOINT.mjJNT_FREE:
            return None
        start, moved = joints[0].qposadr[0], self._moved.get(self._model.body(body).name, ())
        return moved if len(moved) == 7 else self._qpos[start : start + 7]

    def _compute_pose(self, body: int) -> tuple[Array, Array]:
        model = self._model
        name, local = model.body(body).name, quat_to_matrix(model.body_quat[body])
        if (free := self._free_qpos(body)) is not None:
            return self._moved.get(name, free)[:3], quat_to_matrix(self._body_quat(body))
        if (mocap := model.body_mocapid[body]) >= 0:
            return self._moved.get(name, self._mocap_pos[mocap]), local
        pos, rotation = self.body_pose(int(model.body_parentid[body]))
        # Accumulate in the parent's frame, where all but the joint values are constants.
        offset = model.body_pos[body]
        for joint in self._joints(body):
            value = self.joint(joint.name)
            if joint.type[0] == _JOINT.mjJNT_SLIDE:
                offset = offset + _dot(local, joint.axis) * value
                continue
            along, across = np.outer(joint.axis, joint.axis), np.cross(np.eye(3), joint.axis)
            xp = _xp(value)
            turned = (
                _dot(local, along)
                + _dot(local, np.eye(3) - along) * xp.cos(value)
                + _dot(local, across) * xp.sin(value)
            )
            if joint.pos.any():
                offset = offset + _dot(local - turned, joint.pos)
            local = turned
        return pos + _dot(rotation, offset), _dot(rotation, local)

    def _body_quat(self, body: int) -> Array:
        if body == 0:
            return _IDENTITY
        if (free := self._free_qpos(body)) is not None:
            return free[3:] / (free[3:] ** 2).sum() ** 0.5
        parent = self._body_quat(int(self._model.body_parentid[body]))
        quat = quat_multiply(parent, self._model.body_quat[body])
        for joint in self._joints(body):
            if joint.type[0] == _JOINT.mjJNT_HINGE:
                half = self.joint(joint.name) / 2
                turned = quat_multiply(quat, np.r_[0.0, joint.axis])
                quat = quat * _xp(half).cos(half) + turned * _xp(half).sin(half)
        return quat
