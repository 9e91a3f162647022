"""`mujoco.Renderer`, in a process without JAX because OSMesa's LLVM clashes with XLA's."""

from functools import cache
from typing import Any

import mujoco
import numpy as np

from bench.processes import serve
from bench.timing import lap


@cache
def open_renderer(path: str, size: int) -> tuple[Any, Any, Any]:
    model = mujoco.MjModel.from_binary_path(path)
    model.vis.quality.offsamples = model.vis.quality.shadowsize = 0
    model.vis.global_.offwidth = model.vis.global_.offheight = size
    return model, mujoco.MjData(model), mujoco.Renderer(model, size, size)


def frame_rate(path: str, size: int, camera: str, poses: Any, seconds: float) -> float:
    model, data, renderer = open_renderer(path, size)
    poses = [tuple(map(np.array, pose)) for pose in poses]

    def draw() -> int:
        for data.qpos, data.mocap_pos in poses:
            mujoco.mj_kinematics(model, data)
            mujoco.mj_camlight(model, data)
            renderer.update_scene(data, camera)
            renderer.render()
        return len(poses)

    return lap(draw, seconds)


if __name__ == "__main__":
    serve()
