"""MuJoCo's own renderer on OSMesa, as the oracle.

It runs in a process of its own, since MuJoCo picks its OpenGL at import and Mesa brings an LLVM
that can clash with XLA's.
"""

import ctypes.util
import json
import os
import subprocess
import sys
from pathlib import Path

import mujoco
import numpy as np
import pytest

_FIRST_SITE_ID = 10_000  # Markers are sites too, numbered after the model's own.


def needs_osmesa(test):
    is_missing = ctypes.util.find_library("OSMesa") is None
    skip = pytest.mark.skipif(is_missing, reason="OSMesa (libosmesa6) is not installed")
    return pytest.mark.integration(skip(test))


def draw(folder, jobs, width, height):
    """Depth, and the name of what each pixel shows, for each camera of each job.

    A job is `(model, qpos, mocap_pos, {marker name: (position, radius)}, cameras)`.
    """
    listed = []
    for index, (model, qpos, mocap_pos, markers, cameras) in enumerate(jobs):
        mujoco.mj_saveModel(model, str(folder / f"{index}.mjb"))
        listed.append([qpos[: model.nq], mocap_pos[: model.nmocap], markers, cameras])
    (folder / "jobs.json").write_text(
        json.dumps([listed, width, height], default=np.ndarray.tolist)
    )
    environment = os.environ | {"MUJOCO_GL": "osmesa", "PYOPENGL_PLATFORM": "osmesa"}
    subprocess.run([sys.executable, __file__, folder], env=environment, check=True, timeout=600)
    return [dict(np.load(folder / f"{index}.npz")) for index in range(len(jobs))]


def _draw_job(model, qpos, mocap_pos, markers, cameras, width, height):
    model.vis.quality.offsamples = 0
    model.vis.map.znear, model.vis.map.zfar = np.array([0.01, 50]) / model.stat.extent
    data = mujoco.MjData(model)
    data.qpos, data.mocap_pos = qpos, np.reshape(mocap_pos, (-1, 3))
    mujoco.mj_forward(model, data)
    names = {geom: model.body(body).name for geom, body in enumerate(model.geom_bodyid)}
    sites = [*(model.body(body).name for body in model.site_bodyid), *markers]
    names |= {-1: "background", **dict(enumerate(sites, _FIRST_SITE_ID))}
    depths, segments = [], []
    with mujoco.Renderer(model, height, width) as renderer:
        for camera in cameras:
            renderer.update_scene(data, camera)
            for number, (pos, radius) in enumerate(markers.values(), model.nsite):
                _add_sphere(renderer.scene, pos, radius, number)
            renderer.enable_depth_rendering()
            depths.append(renderer.render())
            renderer.enable_segmentation_rendering()
            ids, kinds = np.moveaxis(renderer.render(), -1, 0)
            ids = ids + _FIRST_SITE_ID * (kinds == int(mujoco.mjtObj.mjOBJ_SITE))
            segments.append(np.vectorize(names.get, otypes="O")(ids))
    return {"depth": np.array(depths), "names": np.array(segments, str)}


def _add_sphere(scene, pos, radius, number):
    geom, kind = scene.geoms[scene.ngeom], mujoco.mjtGeom.mjGEOM_SPHERE
    mujoco.mjv_initGeom(geom, kind, [radius] * 3, pos, np.eye(3).ravel(), np.ones(4, np.float32))
    geom.objtype, geom.objid, geom.segid = mujoco.mjtObj.mjOBJ_SITE, number, scene.ngeom
    geom.category = mujoco.mjtCatBit.mjCAT_DYNAMIC
    scene.ngeom += 1


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    jobs, *size = json.loads((folder / "jobs.json").read_text())
    for index, job in enumerate(jobs):
        model = mujoco.MjModel.from_binary_path(str(folder / f"{index}.mjb"))
        np.savez(folder / f"{index}.npz", **_draw_job(model, *job, *size))
