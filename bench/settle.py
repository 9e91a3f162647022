# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["mujoco==3.3.0"]
# ///
"""The part of settled_starts.py that runs on MuJoCo 3.3: a job in, joint positions out, as JSON."""

import json
import sys

import mujoco

if __name__ == "__main__":
    if mujoco.__version__ != "3.3.0":
        sys.exit(f"This needs MuJoCo 3.3.0, not {mujoco.__version__}.")
    job = json.load(sys.stdin)
    model = mujoco.MjModel.from_xml_string(job["xml"])
    model.body_invweight0 = job["invweight"]
    model.opt.iterations, model.opt.ls_iterations, model.opt.tolerance = 50, 50, 1e-10
    data, settled = mujoco.MjData(model), []
    for point in job["points"]:
        mujoco.mj_resetData(model, data)
        data.qpos, data.mocap_pos, data.mocap_quat = (
            job["qpos"],
            job["mocap_pos"],
            job["mocap_quat"],
        )
        data.mocap_pos[1, :2], data.ctrl = point, (-1, 1)
        mujoco.mj_step(model, data, job["substeps"])
        settled.append(data.qpos.tolist())
    json.dump(settled, sys.stdout)
