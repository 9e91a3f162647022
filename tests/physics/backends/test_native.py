"""The native backend, against MuJoCo's own functions."""

import copy
from concurrent.futures import ThreadPoolExecutor

import mujoco
import numpy as np

from tests.physics.arm import SCENE, batch, native_step, start


def test_native_is_the_c_engine_with_each_worlds_own_mass():
    state, report = native_step(*batch(start(0.5), start(0.5, mass_scale=3.0)))
    for world, scale in enumerate([1.0, 3.0]):
        model = copy.copy(SCENE.model)
        model.body("block").mass *= scale
        model.body("block").inertia *= scale
        data = mujoco.MjData(model)
        mujoco.mj_setConst(model, data)
        data.ctrl = 0.5
        mujoco.mj_step(model, data, SCENE.substeps)
        np.testing.assert_allclose(state.qvel[world], data.qvel, atol=1e-4, rtol=1e-4)
    assert report.touch.all()


def test_heavy_and_light_objects_fall_alike():
    worlds = [start(mass_scale=scale) for scale in (0.1, 1.0, 10.0)]
    for state, _ in worlds:
        state.qpos[5] = 1.0
    state, report = native_step(*batch(*worlds))
    np.testing.assert_allclose(state.qvel[:, 5], -9.81 * 0.008, rtol=1e-5)
    assert not report.touch.any()


def test_a_broken_world_is_marked_quietly_and_alone(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sound, (state, inputs) = start(), start()
    broken = state.replace(qvel=np.full_like(state.qvel, np.nan)), inputs
    stepped, _ = native_step(*batch(sound, broken))
    np.testing.assert_array_equal(stepped.qpos[0], native_step(*batch(sound, sound))[0].qpos[0])
    assert np.isnan(stepped.qpos[1]).all()
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


def test_native_may_be_called_from_several_threads():
    jobs = [batch(*[start(ctrl)] * 64) for ctrl in np.linspace(-1, 1, 40)]
    expected = [np.array(native_step(*job)[0].qvel) for job in jobs]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda job: np.array(native_step(*job)[0].qvel), jobs))
    np.testing.assert_array_equal(found, expected)
    assert len(np.unique(expected, axis=0)) == len(jobs)
