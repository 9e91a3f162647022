"""Where the objects are in a camera's picture."""

from typing import Any

import jax
import numpy as np

from jaxenvs.fetch import scene
from jaxenvs.fetch.fetch_env import FetchEnv, FetchState
from jaxenvs.fetch.observation import object_poses
from jaxenvs.render import View

_NEAREST = 1e-3


def project(
    env: FetchEnv, state: FetchState, camera: str | View, params: Any = None
) -> tuple[jax.Array, jax.Array]:
    """The objects' centres (right, up) and radii, in a picture that runs from -1 to 1."""
    return _project(env, state, camera, params, object_poses(state.physics.qpos)[:, :3])


def middle_of_table(
    env: FetchEnv, state: FetchState, camera: str | View, params: Any = None
) -> jax.Array:
    """Where in the picture an object at the middle of the table would be."""
    middle = np.array([[*env._setting.table_centre, scene.RESTING_HEIGHT]], np.float32)
    return _project(env, state, camera, params, middle)[0][0]


def _project(
    env: FetchEnv, state: FetchState, camera: str | View, params: Any, points: Any
) -> tuple[jax.Array, jax.Array]:
    pose, half_height = env._locate(state, params, camera)
    seen = ((points - pose[:3, 3])[:, :, None] * pose[:3, :3]).sum(1)
    half_height *= (-seen[:, 2]).clip(min=_NEAREST)
    return seen[:, :2] / half_height[:, None], scene.OBJECT_RADIUS / half_height
