"""`Frames`, against MuJoCo's own kinematics."""

import copy

import jax
import mujoco
import numpy as np
import pytest

from jaxenvs.physics import Frames

SHAPE = '<geom size=".1"/>'
MODEL = mujoco.MjModel.from_xml_string(f"""
<mujoco><worldbody>
  <body name="stand" mocap="true" pos="0 0 1" euler="0 30 10">
    <body name="arm" pos=".1 0 .1" euler="20 0 0">{SHAPE}
      <joint name="reach" type="slide" axis="1 1 0" ref=".3"/>
      <joint axis="0 1 1" pos=".1 0 .05" ref="25"/><joint axis="1 0 0"/>
      <body name="hand" pos=".4 0 .1" euler="0 0 50">{SHAPE}
        <joint type="slide" axis="0 1 0"/><joint name="wrist" type="ball" pos=".1 .2 0"/>
        <body name="tip" pos="0 .2 0" euler="5 6 7">
          <site name="probe" pos=".1 .2 .3" euler="0 20 0"/></body></body></body></body>
  <body name="door" pos="1 0 0" euler="0 0 40">{SHAPE}
    <joint name="door" pos=".2 0 0" ref="-40"/></body>
  <body name="block" pos="2 0 0" euler="10 0 0">{SHAPE}<freejoint name="loose"/>
    <body name="lid" pos="0 0 .1">{SHAPE}<joint type="ball"/></body></body>
</worldbody></mujoco>""")
BODIES = [MODEL.body(index).name for index in range(MODEL.nbody)]


def scattered(model=MODEL):
    data, rng = mujoco.MjData(model), np.random.default_rng(0)
    data.qpos, data.mocap_pos = 3 * rng.normal(size=model.nq), rng.normal(size=(1, 3))
    return data


def poses(qpos, mocap_pos, moved=None):
    frames = Frames(MODEL, qpos, mocap_pos, moved)
    bodies = [(frames.pos(name), frames.quat(name), frames.rotation(name)) for name in BODIES]
    return bodies, frames.pos("probe"), frames.rotation("probe").ravel()


def assert_as_in_mujoco(found, model, data):
    bodies, site_pos, site_rotation = found
    mujoco.mj_kinematics(model, data)
    for name, (pos, quat, rotation) in zip(BODIES, bodies, strict=True):
        body = data.body(name)
        expected = np.r_[body.xpos, body.xquat, body.xmat]
        found = np.r_[pos, quat, np.ravel(rotation)]
        np.testing.assert_allclose(found, expected, atol=1e-5, err_msg=name)
    np.testing.assert_allclose(site_pos, data.site("probe").xpos, atol=1e-5)
    np.testing.assert_allclose(site_rotation, data.site("probe").xmat, atol=1e-5)


@pytest.mark.parametrize("run", [poses, jax.jit(poses)], ids=["known", "traced"])
def test_every_kind_of_joint_agrees_with_mujoco(run, quick_compiles):
    data = scattered()
    assert_as_in_mujoco(run(data.qpos.copy(), data.mocap_pos.copy()), MODEL, data)


def test_a_joints_value_is_its_part_of_qpos():
    data = scattered()
    frames = Frames(MODEL, data.qpos, data.mocap_pos)
    for name in ("reach", "door", "wrist", "loose"):
        np.testing.assert_array_equal(
            frames.joint(name), data.joint(name).qpos.squeeze(), strict=True
        )


@pytest.mark.parametrize(
    ("name", "shape", "field"),
    [
        ("reach", (), lambda model, data: data.joint("reach").qpos),
        ("wrist", (4,), lambda model, data: data.joint("wrist").qpos),
        ("loose", (7,), lambda model, data: data.joint("loose").qpos),
        ("block", (7,), lambda model, data: data.joint("loose").qpos),
        ("block", (3,), lambda model, data: data.joint("loose").qpos[:3]),
        ("stand", (3,), lambda model, data: data.mocap_pos[0]),
        ("door", (), lambda model, data: data.joint("door").qpos),
        ("door", (3,), lambda model, data: model.body("door").pos),
    ],
)
def test_what_is_moved_takes_the_place_of_its_field(name, shape, field):
    model, value = copy.copy(MODEL), np.random.default_rng(1).normal(size=shape)
    data = scattered(model)
    found = poses(data.qpos.copy(), data.mocap_pos.copy(), {name: value})
    field(model, data)[:] = value
    assert_as_in_mujoco(found, model, data)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"qpos": np.ones(MODEL.nq - 1)}, f"needs {MODEL.nq}"),
        ({"qpos": np.ones((2, MODEL.nq))}, "vmap"),
        ({"mocap_pos": np.zeros((0, 3))}, "mocap_pos has 0"),
        ({"moved": {"dor": 1.0}}, "'dor'"),
        ({"moved": {"hand": np.zeros(3)}}, "top-level body 'hand'"),
        ({"moved": {"wrist": 1.0}}, r"'wrist' that takes the shape \(\)"),
    ],
)
def test_what_does_not_fit_the_model_is_refused(changes, words):
    with pytest.raises(ValueError, match=words):
        poses(**{"qpos": MODEL.qpos0, "mocap_pos": np.zeros((1, 3))} | changes)
