"""Where the objects are in a camera's picture."""

import jax
import numpy as np

from jaxenvs.core.checks import check_choice
from jaxenvs.fetch import scene
from jaxenvs.fetch.fetch_env import FetchEnv, FetchState
from jaxenvs.fetch.observation import object_poses
from jaxenvs.physics import Frames
from jaxenvs.physics.rotations import quat_to_matrix

_NEAREST = 1e-3


def project(env: FetchEnv, state: FetchState, camera: str) -> tuple[jax.Array, jax.Array]:
    """The objects' centres (right, up) and radii, in a picture that runs from -1 to 1."""
    check_choice("camera", camera, env.cameras)
    _, model = scene.build_scene(env.objects)
    lens, qpos = model.camera(camera), state.physics.qpos
    origin, rotation = Frames(model, qpos, np.zeros((1, 3))).body_pose(int(lens.bodyid[0]))
    on_mount = ((object_poses(qpos)[:, :3] - origin)[:, :, None] * rotation).sum(1)
    seen = ((on_mount - lens.pos)[:, :, None] * quat_to_matrix(lens.quat)).sum(1)
    half_height = (-seen[:, 2]).clip(min=_NEAREST) * np.tan(np.radians(lens.fovy[0]) / 2)
    return seen[:, :2] / half_height[:, None], scene.OBJECT_RADIUS / half_height
