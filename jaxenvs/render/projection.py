"""Between points and pixels, in OpenCV's conventions."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.core.checks import check_shape
from jaxenvs.render.raycast.algebra import dot

# From MuJoCo's axes, which have y up and z backwards.
_TO_OPENCV = np.array([1, -1, -1], np.float32)


def intrinsic_matrix(half_height: jax.Array, width: int, height: int) -> jax.Array:
    """For a picture that reaches `half_height` up at a metre. Pixels' centres are whole numbers."""
    focal = height / 2 / half_height
    rows = [[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]]
    return jnp.array(rows, jnp.float32)


def extrinsic_matrix(pose: jax.Array) -> jax.Array:
    """From the global frame to that of a camera whose 4 x 4 `pose` has MuJoCo's axes."""
    axes = pose[:3, :3] * _TO_OPENCV
    return jnp.vstack([jnp.column_stack([axes.T, -dot(axes, pose[:3, 3])]), pose[3]])


def point_cloud(depth: Any, intrinsics: Any, extrinsics: Any = None) -> jax.Array:
    """The point that each pixel of a depth picture shows, as float32 of shape (height, width, 3).

    Points are in the global frame, or without `extrinsics` in the camera's: x to the right, y down
    and z ahead. Those of the sky are 50 m ahead.
    """
    depth, intrinsics = jnp.asarray(depth, jnp.float32), jnp.asarray(intrinsics, jnp.float32)
    if depth.ndim != 2:
        raise ValueError(
            f"The depth must have shape (height, width), not {depth.shape}. Use jax.vmap for a"
            " batch."
        )
    check_shape("intrinsics", intrinsics, (3, 3))
    (focal_x, skew, centre_x), (_, focal_y, centre_y), _ = intrinsics
    row, column = np.indices(depth.shape, np.float32, sparse=True)
    down = (row - centre_y) / focal_y
    seen = [(column - centre_x - skew * down) / focal_x * depth, down * depth, depth]
    if extrinsics is None:
        return jnp.stack(seen, -1)
    check_shape("extrinsics", extrinsics, (4, 4))
    extrinsics = jnp.asarray(extrinsics, jnp.float32)
    return dot([(x - extrinsics[i, 3])[..., None] for i, x in enumerate(seen)], extrinsics[:3, :3])
