"""Where named bodies and sites are, given joint positions. Tasks read their poses from here.

The engine and the renderer pose every body from tables. `Frames` traces only the chains that a task
asks for, with the constants folded: for a hand and a puck, a twelfth of the renderer's arithmetic.
"""

from collections.abc import Mapping
from typing import Any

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

_JOINT = mujoco.mjtJoint
_IDENTITY = np.array([1.0, 0.0, 0.0, 0.0])


def _dot(a: Array, b: Array) -> Array:
    """`a @ b` for a matrix `a`, spelt out so that no GPU runs it in reduced precision."""
    return (a * b).sum(-1) if b.ndim == 1 else (a[:, :, None] * b[None]).sum(1)


class Frames:
    """The global poses of a model's bodies and sites, each computed when first asked for.

    Args:
        model: A model from `Blueprint.full_model`. Ball joints and `ref` are not supported.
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
            fixed, by_cos, by_sin = (_dot(local, term) for term in rodrigues_terms(joint.axis))
            xp = array_module(value)
            turned = fixed + by_cos * xp.cos(value) + by_sin * xp.sin(value)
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
                turned, xp = quat_multiply(quat, np.r_[0.0, joint.axis]), array_module(half)
                quat = quat * xp.cos(half) + turned * xp.sin(half)
        return quat
