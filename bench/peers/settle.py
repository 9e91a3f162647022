# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["mujoco==3.3.0"]
# ///
"""Lets the arm settle on the original's version of MuJoCo."""

from collections.abc import Iterator
from typing import Any

import mujoco

from bench.processes import serve


def settle(xml: str, invweight: Any, start: Any, points: Any, substeps: int) -> Iterator[Any]:
    """The joint positions that follow `start`, with the fixture at each of the points."""
    if mujoco.__version__ != "3.3.0":
        raise RuntimeError(f"This needs MuJoCo 3.3.0, not {mujoco.__version__}.")
    model = mujoco.MjModel.from_xml_string(xml)
    model.body_invweight0 = invweight
    model.opt.iterations, model.opt.ls_iterations, model.opt.tolerance = 50, 50, 1e-10
    data = mujoco.MjData(model)
    for point in points:
        mujoco.mj_resetData(model, data)
        data.qpos, data.mocap_pos, data.mocap_quat = start
        data.mocap_pos[1, :2], data.ctrl = point, (-1, 1)
        mujoco.mj_step(model, data, substeps)
        yield data.qpos.tolist()


if __name__ == "__main__":
    serve()
