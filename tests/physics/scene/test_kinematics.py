"""`Frames`, against MuJoCo's own kinematics."""

import jax
import mujoco
import numpy as np
import pytest

from jaxenvs.physics import Frames
from tests.physics.arm import blueprint

BODIES = ("base", "arm", "tip", "block")


@pytest.mark.parametrize("is_traced", [False, True])
def test_frames_agree_with_mujoco(is_traced):
    model, rng = blueprint().full_model(), np.random.default_rng(0)
    data = mujoco.MjData(model)
    data.qpos, data.mocap_pos = 3 * rng.normal(size=model.nq), rng.normal(size=(2, 3))

    def read(qpos, mocap_pos):
        frames = Frames(model, qpos, mocap_pos)
        bodies = [(frames.pos(name), frames.quat(name)) for name in BODIES]
        return bodies, frames.pos("probe"), frames.rotation("probe").ravel()

    run = jax.jit(read) if is_traced else read
    bodies, site_pos, site_rotation = run(data.qpos.copy(), data.mocap_pos.copy())
    mujoco.mj_kinematics(model, data)
    for name, (pos, quat) in zip(BODIES, bodies, strict=True):
        np.testing.assert_allclose(pos, data.body(name).xpos, atol=1e-5)
        np.testing.assert_allclose(quat, data.body(name).xquat, atol=1e-5)
    np.testing.assert_allclose(site_pos, data.site("probe").xpos, atol=1e-5)
    np.testing.assert_allclose(site_rotation, data.site("probe").xmat, atol=1e-5)
