"""Where the objects are in a camera's picture."""

from typing import Any

import jax

from jaxenvs.fetch import scene
from jaxenvs.fetch.fetch_env import FetchEnv, FetchState
from jaxenvs.fetch.observation import object_poses
from jaxenvs.render import View

_NEAREST = 1e-3


def project(
    env: FetchEnv, state: FetchState, camera: str | View, params: Any = None
) -> tuple[jax.Array, jax.Array]:
    """The objects' centres (right, up) and radii, in a picture that runs from -1 to 1."""
    pose, half_height = env._locate(state, params, camera)
    apart = object_poses(state.physics.qpos)[:, :3] - pose[:3, 3]
    seen = (apart[:, :, None] * pose[:3, :3]).sum(1)
    half_height *= (-seen[:, 2]).clip(min=_NEAREST)
    return seen[:, :2] / half_height[:, None], scene.OBJECT_RADIUS / half_height
