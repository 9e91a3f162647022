"""Quaternions, rotation matrices and poses, for the tasks, the engine and the renderer alike.

Quaternions are scalar-first. An array's first axes hold its components, and any later ones are a
batch. Products are written as sums, since a GPU would run a matrix product in reduced precision.

A batch goes through the tables below. A single quaternion has its formulas written out, because
the tables' zeros add a third to the arithmetic of a Fetch task, physics aside.
"""

import math
from typing import Any, Literal

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.core.transforms.xla import fused_sum

Array = Any  # a NumPy array where the value is known while tracing, else a JAX array

_GIMBAL_LOCK = 1e-6
_LEVI_CIVITA = np.cross(np.eye(3)[:, None], np.eye(3)[None])
# `(a * b)[i] = sum(_PRODUCT[i, j, k] * a[j] * b[k])`
_PRODUCT = np.zeros((4, 4, 4))
_PRODUCT[0] = np.diag([1, -1, -1, -1])
_PRODUCT[1:, 0, 1:] = _PRODUCT[1:, 1:, 0] = np.eye(3)
_PRODUCT[1:, 1:, 1:] = _LEVI_CIVITA
# `rotation[i, j] = sum(_ROTATION[i, j, a, b] * q[a] * q[b])`, from `q * e_j * conjugate(q)`.
_ROTATION = np.einsum("imb,maj,b->ijab", _PRODUCT, _PRODUCT, [1, -1, -1, -1])[1:, 1:]


def array_module(array: Array) -> Any:
    """`jax.numpy` for a JAX array, else NumPy, so that constants stay out of the traced program."""
    return jnp if isinstance(array, jax.Array) else np


def turn(axis: Literal["x", "y", "z"], angle: float) -> tuple[float, float, float, float]:
    """The rotation by `angle` radians about a coordinate axis."""
    x, y, z = (math.sin(angle / 2) * (axis == name) for name in "xyz")
    return (math.cos(angle / 2), x, y, z)


def quat_multiply(a: Array, b: Array) -> Array:
    """The rotation `b` followed by `a`."""
    if a.ndim == 1:
        w, x, y, z = b
        rows = [[w, -x, -y, -z], [x, w, z, -y], [y, -z, w, x], [z, y, -x, w]]
        return (array_module(b).array(rows) * a).sum(-1)
    return fused_sum(_for_batch(_PRODUCT, a.ndim - 1) * a[:, None] * b[None], (1, 2))


def quat_to_matrix(quat: Array) -> Array:
    """The rotation matrix of a unit quaternion."""
    if quat.ndim == 1:
        w, x, y, z = quat
        rows = [
            [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
        ]
        return array_module(quat).array(rows)
    return fused_sum(_for_batch(_ROTATION, quat.ndim - 1) * quat[:, None] * quat[None], (2, 3))


def matrix_to_quat(matrix: jax.Array) -> jax.Array:
    """One of the two unit quaternions of a rotation matrix."""
    axes = matrix.ndim - 2
    symmetric = (_ROTATION + _ROTATION.swapaxes(2, 3)) / 2
    outer = fused_sum(_for_batch(symmetric, axes) * matrix[:, :, None, None], (0, 1))
    outer += _for_batch(np.eye(4), axes)  # now 4 q q', whose longest row is the most accurate
    longest = jnp.argmax(fused_sum(outer * outer, (1,)), axis=0)
    is_longest = _for_batch(np.arange(4), axes + 1, np.int32) == longest
    quat = fused_sum(jnp.where(is_longest, outer, 0), (0,))
    return quat * jax.lax.rsqrt(fused_sum(quat * quat, (0,)) + 1e-30)


def matrix_to_euler(matrix: jax.Array) -> jax.Array:
    """The angles of turns about x, then the new y, then the newest z, that make `matrix`."""
    cos_y = jnp.hypot(matrix[1, 2], matrix[2, 2])
    is_locked = cos_y < _GIMBAL_LOCK
    x = jnp.where(is_locked, 0, _angle(-matrix[1, 2], matrix[2, 2]))
    z_if_locked = _angle(matrix[1, 0], matrix[1, 1])
    z = jnp.where(is_locked, z_if_locked, _angle(-matrix[0, 1], matrix[0, 0]))
    return jnp.stack([x, _angle(matrix[0, 2], cos_y), z])


@jax.custom_jvp
def _angle(y: jax.Array, x: jax.Array) -> jax.Array:
    """`arctan2`, with a derivative of zero at the origin, where it has none."""
    return jnp.arctan2(y, x)


@_angle.defjvp
def _angle_tangent(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    (y, x), (dy, dx) = primals, tangents
    return _angle(y, x), (x * dy - y * dx) / jnp.maximum(x * x + y * y, _GIMBAL_LOCK**2)


def cross_matrix(axis: np.ndarray) -> np.ndarray:
    """The matrix that takes a vector `v` to `cross(axis, v)`."""
    return -_LEVI_CIVITA @ axis


def rodrigues_terms(axis: np.ndarray) -> np.ndarray:
    """A rotation about a unit axis, as the matrices that multiply 1, cos(angle) and sin(angle)."""
    along = np.outer(axis, axis)
    return np.array([along, np.eye(3) - along, cross_matrix(axis)])


def pose_matrix(pos: Any = (0, 0, 0), quat: Any = (1, 0, 0, 0)) -> np.ndarray:
    """The 4 x 4 matrix of one pose that is known before tracing."""
    pose, rotation = np.eye(4), np.empty(9)
    mujoco.mju_quat2Mat(rotation, np.array(quat, float) / np.linalg.norm(quat))
    pose[:3, :3], pose[:3, 3] = rotation.reshape(3, 3), pos
    return pose


def _for_batch(table: np.ndarray, axes: int, dtype: Any = np.float32) -> np.ndarray:
    return table.astype(dtype).reshape(table.shape + (1,) * axes)
