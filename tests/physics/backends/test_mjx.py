"""Plain MJX, which `tuned=False` selects."""

import re
from contextlib import nullcontext
from dataclasses import replace

import jax
import mujoco
import numpy as np
import pytest
from mujoco import mjx
from mujoco.mjx._src.collision_driver import _COLLISION_FUNC

from jaxenvs.physics import Box, make_stepper, turn
from jaxenvs.physics.backends.mjx import _is_full, _with_one_contact_buffer, links_computed_once
from tests.physics.arm import SCENE, batch, blueprint, native_step, start

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("quick_compiles")]


def two_blocks(slots):
    """Each rests on four corners. Only the second has friction against spinning."""
    return mujoco.MjModel.from_xml_string(f"""
    <mujoco>
      <option cone="elliptic"/>
      <default><geom contype="0" conaffinity="0"/><pair friction="1 1 .1 .1 .1"/></default>
      <custom><numeric name="max_contact_points" data="{slots}"/></custom>
      <worldbody>
        <geom name="floor" type="plane" size="1 1 1"/>
        <body pos="0 0 .099"><freejoint/><geom name="a" type="box" size=".1 .1 .1"/></body>
        <body pos="1 0 .099"><freejoint/><geom name="b" type="box" size=".1 .1 .1"/></body>
      </worldbody>
      <contact>
        <pair geom1="floor" geom2="a" condim="3"/><pair geom1="floor" geom2="b" condim="4"/>
      </contact>
    </mujoco>""")


def test_one_buffer_leaves_the_physics_as_it_was():
    def acceleration(model):
        data = mujoco.MjData(model)
        data.qvel[:] = [0.1, 0, 0, 0, 0, 2] * 2
        mujoco.mj_forward(model, data)
        return data.qacc

    model = two_blocks(6)
    merged = _with_one_contact_buffer(model)
    assert model.pair_dim.tolist() == [3, 4]
    np.testing.assert_allclose(acceleration(merged), acceleration(model), rtol=1e-4, atol=1e-4)


def test_overflow_is_reported_when_the_blocks_together_have_too_many_contacts():
    source = _with_one_contact_buffer(two_blocks(6))
    model, data = mjx.put_model(source, impl="jax"), mjx.make_data(source, impl="jax")

    @jax.jit
    def is_full(qpos):
        placed = mjx.kinematics(model, data.replace(qpos=qpos))
        return _is_full(mjx.collision(model, placed)._impl.contact, 6)

    assert data._impl.contact.dim.tolist() == [4] * 6
    assert is_full(data.qpos)
    assert not is_full(data.qpos.at[2].add(0.1))


@pytest.mark.may_skip
@pytest.mark.skipif(
    jax.default_backend() != "cpu" or jax.__version_info__ >= (0, 11, 2), reason="needs no hint"
)
def test_an_arm_is_not_fused_into_one_loop():
    link = '<body pos="0 .1 .1" euler="10 20 30"><joint/><geom size=".01"/>'
    source = mujoco.MjModel.from_xml_string(
        f"<mujoco><worldbody>{link * 4}{'</body>' * 4}</worldbody></mujoco>"
    )
    model, data = mjx.put_model(source, impl="jax"), mjx.make_data(source, impl="jax")

    def largest_loop(context):
        def poses(qpos):
            with context():
                return mjx.kinematics(model, data.replace(qpos=qpos)).xquat

        hlo = jax.jit(jax.vmap(poses)).lower(np.zeros((2, 4), np.float32)).compile().as_text()
        return max(loop.count("\n") for loop in re.findall(r"(?ms)^%fused.*?^}", hlo))

    assert largest_loop(links_computed_once) < largest_loop(nullcontext) / 2


def test_plain_mjx_follows_the_c_engine_on_the_device_at_full_precision():
    stepper = make_stepper([SCENE], "mjx", tuned=False)
    state, inputs = start(0.5, mass_scale=2.0)
    inputs.mocap_pos[1] += 0.05  # the arm's base, which its links must follow
    lowered = jax.jit(lambda *world: stepper(0, *world)).lower(state, inputs)
    products = [line for line in lowered.as_text().splitlines() if "dot_general" in line]
    assert products
    assert all("HIGHEST" in line for line in products)
    assert "callback" not in lowered.as_text()
    ours, report = lowered.compile()(state, inputs)
    expected = native_step(*batch((state, inputs)))[0].qvel[0]
    # MJX's weld leaves out a term in the velocities, hence the slack.
    np.testing.assert_allclose(ours.qvel, expected, atol=0.03 * abs(expected).max())
    assert report.touch.all()


def test_plain_mjx_gives_a_cylinder_one_point_and_keeps_its_own_colliders():
    parts = [Box((2, 2, 0.5), (0, 0, -0.5), name="floor"), *blueprint().parts[1:]]
    scene, own = replace(blueprint(), parts=parts, multiccd=False).scene(), dict(_COLLISION_FUNC)
    state, inputs = start()
    state.qpos[-4:] = turn("x", 0.02)
    ours, theirs = (
        jax.jit(make_stepper([scene], backend, **options))(0, state, inputs)[0].qvel[-6:]
        for backend, options in (("mjx", {"tuned": False}), ("native", {}))
    )
    np.testing.assert_allclose(ours, theirs, atol=0.01 * abs(theirs).max())
    assert own == _COLLISION_FUNC
