"""Lays textures as the original's MuJoCo, 3.3, does, where ours would lay them otherwise."""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

# A texture follows its mesh's axes of inertia. In a symmetric mesh these are MuJoCo's choice.
MESH_AXES = {
    "box/bin": (-0.081966, 0.70234, 0.081966, 0.70234),
    "dial/dial": (0.380497, 0.596005, -0.380497, 0.596005),
    "faucet/faucetbase": (0.707107, 0, 0, 0.707107),
    "lever_pull/lever_rodbase": (0.165354, 0.687501, -0.165354, 0.687501),
}


def shift_floor(model: Any) -> None:
    """A plane's texture starts half a tile further on."""
    for flat in np.flatnonzero(model.tex_type == mujoco.mjtTexture.mjTEXTURE_2D):
        shape = (model.tex_height[flat], model.tex_width[flat], model.tex_nchannel[flat])
        pixels = model.tex_data[model.tex_adr[flat] :][: np.prod(shape)].reshape(shape)
        pixels[:] = np.roll(pixels, (shape[0] // 2, shape[1] // 2), (0, 1))


def turn_mesh_axes(model: Any, mesh: int, quat: Sequence[float]) -> None:
    """Give a mesh these axes, and leave its surface where it is."""
    turn = _rotation(model.mesh_quat[mesh]).inv() * _rotation(quat)
    for vectors in (
        model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]],
        model.mesh_normal[model.mesh_normaladr[mesh] :][: model.mesh_normalnum[mesh]],
    ):
        vectors[:] = turn.apply(vectors, inverse=True)
    geoms = (model.geom_type == mujoco.mjtGeom.mjGEOM_MESH) & (model.geom_dataid == mesh)
    model.geom_quat[geoms] = (_rotation(model.geom_quat[geoms]) * turn).as_quat(scalar_first=True)
    model.geom_sameframe[geoms] = mujoco.mjtSameFrame.mjSAMEFRAME_NONE


def _rotation(quat: Any) -> Rotation:
    return Rotation.from_quat(quat, scalar_first=True)
