"""Rigid poses, many at a time, as 4 x 4 matrices along the first two axes.

With the long axis last XLA vectorises them, and sums spelt out fuse into one kernel that no GPU
runs in reduced precision.
"""

from typing import Any

import mujoco
import numpy as np

IDENTITY = np.eye(4)


def dot(a: Any, b: Any) -> Any:
    """The sum of products along the first axis."""
    return sum((a[i] * b[i] for i in range(1, len(a))), a[0] * b[0])


def product(a: Any, b: Any) -> Any:
    """Matrix products, of shapes (i, k, ...) and (k, j, ...)."""
    return dot(a.swapaxes(0, 1)[:, :, None], b[:, None])


def pose(pos: Any = (0, 0, 0), quat: Any = (1, 0, 0, 0)) -> np.ndarray:
    """One pose that is known before tracing."""
    rotation = np.zeros(9)
    mujoco.mju_quat2Mat(rotation, np.array(quat, float))
    return np.block([[rotation.reshape(3, 3), np.reshape(pos, (3, 1))], [IDENTITY[3]]])


def _quadratic_form() -> np.ndarray:
    """The rotation matrix of a unit quaternion, as coefficients of its 16 pairwise products."""
    units = [pose(quat=unit) for unit in IDENTITY]
    form = np.zeros((4, 4, 4, 4), np.float32)
    for i, j in np.ndindex(4, 4):
        mixed = pose(quat=(IDENTITY[i] + IDENTITY[j]) / 2**0.5) - (units[i] + units[j]) / 2
        form[i, j, :3, :3] = (units[i] if i == j else mixed)[:3, :3]
    return form.reshape(16, 4, 4, 1)


_ROTATION = _quadratic_form()


def rotations(quat: Any) -> Any:
    """From quaternions (4, n) of any length to poses (4, 4, n) that are zero outside the turn."""
    pairs = (quat[:, None] * quat).reshape(16, 1, 1, -1)
    return (_ROTATION * pairs).sum(0) / (dot(quat, quat) + 1e-30)
