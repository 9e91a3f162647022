"""The colours in which MuJoCo shows a model's geoms.

A mesh that is only for show is left out, so the hidden shapes that it collides as stand in for it.
"""

from typing import Any

import mujoco
import numpy as np

from jaxenvs.metaworld.mjcf_support import is_kept, is_solid

_DEFAULT_RGBA = (0.5, 0.5, 0.5, 1.0)
_LAST_SHOWN_GROUP = 2  # MuJoCo's viewers hide the others
_LOOSEST_FIT = 1.25  # of a shape for contact to the mesh that it is for


class Colours:
    def __init__(self, model: Any, geoms: list[int]) -> None:
        data = mujoco.MjData(model)
        self.model, self.data = model, data
        self.shown = [geom for geom in geoms if self._is_shown(geom)]
        mujoco.mj_kinematics(model, data)
        turn, box = data.geom_xmat.reshape(-1, 3, 3), model.geom_aabb
        self.centres = data.geom_xpos + np.einsum("gij,gj->gi", turn, box[:, :3])
        self.half_sizes = np.einsum("gij,gj->gi", abs(turn), box[:, 3:])

    def of(self, geom: int) -> dict[str, Any]:
        """A geom's colour as arguments of `Shape`. Its body's applies unless it has `rgba`."""
        if (mesh := self._stands_in_for(geom)) is not None:
            return {"fallback_rgba": self._rgba(mesh) or _DEFAULT_RGBA}
        return {"rgba": self._rgba(geom) if geom in self.shown else (0.0, 0.0, 0.0, 0.0)}

    def _rgba(self, geom: int) -> tuple[float, ...] | None:
        """None where the file gives no colour. A texture counts as its mean."""
        model = self.model
        rgba, material = model.geom_rgba[geom].astype(float), model.geom_matid[geom]
        is_default = tuple(rgba) == _DEFAULT_RGBA
        if material < 0:
            return None if is_default else tuple(rgba.tolist())
        if is_default:
            rgba = model.mat_rgba[material].astype(float)
        if (texture := model.mat_texid[material, mujoco.mjtTextureRole.mjTEXROLE_RGB]) >= 0:
            count = model.tex_width[texture] * model.tex_height[texture]
            channels = model.tex_nchannel[texture]
            texels = model.tex_data[model.tex_adr[texture] :][: count * channels]
            rgba[:3] *= texels.reshape(count, channels).mean(0)[:3] / 255
        return tuple(rgba.tolist())

    def _is_shown(self, geom: int) -> bool:
        alpha = (self._rgba(geom) or _DEFAULT_RGBA)[3]
        return self.model.geom_group[geom] <= _LAST_SHOWN_GROUP and alpha > 0

    def _stands_in_for(self, geom: int) -> int | None:
        """Of the meshes that move with a solid and hide it, the one that it fits best."""
        model = self.model
        if not is_solid(model, geom):
            return None
        moves_with = model.body_weldid[model.geom_bodyid]
        shown = [x for x in self.shown if moves_with[x] == moves_with[geom]]
        meshes = [x for x in shown if not is_kept(model, x)]
        if geom in shown:
            meshes = [mesh for mesh in meshes if self._covers(mesh, geom)]
        elif any(self._overlap(geom, x) > 0.5 for x in shown if x not in meshes):
            return None  # what it is for is drawn already
        return max(meshes, key=lambda mesh: self._fit(geom, mesh), default=None)

    def _covers(self, mesh: int, geom: int) -> bool:
        """Whether a mesh is seen in place of a geom that is itself shown."""
        model = self.model
        if tuple(model.geom_group[[geom, mesh]]) == (0, 1):  # robosuite's groups: solid, visual
            is_smaller = model.geom_rbound[geom] < _LOOSEST_FIT * model.geom_rbound[mesh]
            return is_smaller and self._overlap(geom, mesh) > 0
        # A ray's length is in units of its vector, so at 1 it leaves the geom's bounding box.
        rays = np.r_[np.eye(3), -np.eye(3)] * self.half_sizes[geom]
        return model.geom_type[mesh] == mujoco.mjtGeom.mjGEOM_MESH and all(
            mujoco.mj_rayMesh(model, self.data, mesh, self.centres[geom], ray) > 0.99
            for ray in rays
        )

    def _overlap(self, geom: int, other: int) -> float:
        """The share of the geom's bounding box that lies in the other's."""
        centres, halves = self.centres[[geom, other]], self.half_sizes[[geom, other]]
        shared = (centres + halves).min(0) - (centres - halves).max(0)
        return float(np.prod(shared.clip(0) / (2 * halves[0])))

    def _fit(self, geom: int, mesh: int) -> tuple[float, float]:
        distance = float(np.linalg.norm(self.centres[geom] - self.centres[mesh]))
        return self._overlap(geom, mesh) * self._overlap(mesh, geom), -distance
