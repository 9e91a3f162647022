"""The scene builder, the kinematics and the native backend, against MuJoCo's own functions."""

import copy
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

from jaxenvs.physics import (
    Blueprint,
    Body,
    Box,
    Capsule,
    Cylinder,
    Frames,
    Free,
    Hinge,
    Inertia,
    Inputs,
    PhysicsState,
    Plane,
    Servo,
    Site,
    Slide,
    Surface,
    Weld,
    make_stepper,
    turn,
)  # fmt: skip

INERTIA = Inertia(1.0, (0.01, 0.01, 0.01))


def blueprint(contacts=(("block", "floor"),)):
    tip = Body(
        "tip",
        [
            Slide("slide", (0, 1, 0), damping=1),
            Hinge("wrist", (1, 0, 1), pos=(0.02, 0, 0.05), damping=1),
            Site("probe", (0.1, 0.2, 0.3), turn("y", 0.4)),
            Capsule(0.01, (0, 0, 0), (0, 0, 0.1)),
        ],
        pos=(0.2, 0, 0),
        quat=turn("x", 1.0),
        inertia=INERTIA,
    )
    block = Cylinder(0.05, (0, 0, -0.05), (0, 0, 0.05), surface=Surface((2, 0.1, 0), 4))
    return Blueprint(
        parts=[
            Plane(name="floor"),
            Body("target", [], pos=(0.2, 0, 1), movable=True),
            Body(
                "base",
                [
                    Body("arm", [Hinge("shoulder", (0, 0, 1)), tip], inertia=INERTIA),
                    Box((0.1,) * 3),
                ],
                pos=(0, 0, 1),
                quat=turn("z", 0.3),
                movable=True,
            ),
            Body("block", [Free(), block], pos=(1, 0, 0.049), inertia=INERTIA),
        ],
        contacts=contacts,
        servos=[Servo("slide", 10, (-1, 1))],
        weld=Weld("target", "tip"),
        timestep=0.002,
        substeps=4,
        max_pairs=4,
        max_contacts=8,
        touches=[("block", "floor")],
        objects=["block"],
    )


SCENE = blueprint().scene()


def start(ctrl=0.0, mass_scale=1.0):
    data = mujoco.MjData(SCENE.model)
    state = PhysicsState(data.qpos, data.qvel, data.qacc_warmstart)
    inputs = Inputs(np.full(1, ctrl), data.mocap_pos, data.mocap_quat, mass_scale, 1.0)
    return jax.tree.map(np.float32, (state, inputs))


def batch(*worlds):
    return jax.tree.map(lambda *leaves: np.stack(leaves), *worlds)


@pytest.fixture(scope="module")
def step():
    stepper = make_stepper([SCENE], "native")
    return jax.jit(jax.vmap(lambda state, inputs: stepper(0, state, inputs)))


@pytest.mark.parametrize("as_array", [np.asarray, jnp.asarray])
def test_frames_agree_with_mujoco(as_array):
    model, rng = blueprint().full_model(), np.random.default_rng(0)
    data = mujoco.MjData(model)
    data.qpos, data.mocap_pos = 3 * rng.normal(size=model.nq), rng.normal(size=(2, 3))
    frames = Frames(model, as_array(data.qpos.copy()), as_array(data.mocap_pos))
    mujoco.mj_kinematics(model, data)
    for name in ("base", "arm", "tip", "block"):
        np.testing.assert_allclose(frames.pos(name), data.body(name).xpos, atol=1e-5)
        np.testing.assert_allclose(frames.quat(name), data.body(name).xquat, atol=1e-5)
    np.testing.assert_allclose(frames.pos("probe"), data.site("probe").xpos, atol=1e-5)
    np.testing.assert_allclose(frames.rotation("probe").ravel(), data.site("probe").xmat, atol=1e-5)


def test_only_listed_pairs_collide_and_surfaces_mix():
    model = SCENE.model
    assert (model.npair, model.pair_dim[0], model.pair_friction[0, 0]) == (1, 4, 2)
    assert not model.geom_contype.any()
    assert mujoco.mjtGeom.mjGEOM_CYLINDER not in model.geom_type
    with pytest.raises(ValueError, match="Did you mean 'floor'"):
        blueprint(contacts=[("block", "flor")]).scene()


def test_native_is_the_c_engine_with_each_worlds_own_mass(step):
    state, report = step(*batch(start(0.5), start(0.5, mass_scale=3.0)))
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


def test_heavy_and_light_objects_fall_alike(step):
    worlds = [start(mass_scale=scale) for scale in (0.1, 1.0, 10.0)]
    for state, _ in worlds:
        state.qpos[5] = 1.0
    state, report = step(*batch(*worlds))
    np.testing.assert_allclose(state.qvel[:, 5], -9.81 * 0.008, rtol=1e-5)
    assert not report.touch.any()


def test_a_broken_world_is_marked_quietly_and_alone(step, capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sound, (state, inputs) = start(), start()
    broken = state.replace(qvel=np.full_like(state.qvel, np.nan)), inputs
    stepped, _ = step(*batch(sound, broken))
    np.testing.assert_array_equal(stepped.qpos[0], step(*batch(sound, sound))[0].qpos[0])
    assert np.isnan(stepped.qpos[1]).all()
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


def test_native_may_be_called_from_several_threads(step):
    jobs = [batch(*[start(ctrl)] * 64) for ctrl in np.linspace(-1, 1, 40)]
    expected = [np.array(step(*job)[0].qvel) for job in jobs]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda job: np.array(step(*job)[0].qvel), jobs))
    np.testing.assert_array_equal(found, expected)
    assert len(np.unique(expected, axis=0)) == len(jobs)


def test_plain_mjx_follows_the_c_engine_on_the_device_at_full_precision(step, quick_compiles):
    stepper = make_stepper([SCENE], "mjx", tuned=False)
    state, inputs = start(0.5, mass_scale=2.0)
    inputs.mocap_pos[1] += 0.05  # the arm's base, which its links must follow
    lowered = jax.jit(lambda *world: stepper(0, *world)).lower(state, inputs)
    products = [line for line in lowered.as_text().splitlines() if "dot_general" in line]
    assert products
    assert all("HIGHEST" in line for line in products)
    assert "callback" not in lowered.as_text()
    ours, report = lowered.compile()(state, inputs)
    expected = step(*batch((state, inputs)))[0].qvel[0]
    # MJX's weld leaves out a term in the velocities, hence the slack.
    np.testing.assert_allclose(ours.qvel, expected, atol=0.03 * abs(expected).max())
    assert report.touch.all()
