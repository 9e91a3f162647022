"""Pictures and cameras through the original's API."""

import copy
import importlib.util
import pickle

import mujoco
import numpy as np
import pytest

import jaxenvs.compat.metaworld as metaworld
from jaxenvs.render import View
from tests.adapters.support import assert_same, client
from tests.compat.support import ACTIONS, SIZE, reach
from tests.render.opengl import needs_osmesa

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*(infinity|precision|Constant|values are equal)"),
    pytest.mark.usefixtures("quick_compiles"),
]


def test_each_spelling_of_render_has_its_versions_orientation():
    env = reach(render_mode="rgb_array", camera_name="corner2", **SIZE)
    picture = env.render()
    upright = np.array(env.jax_env.render(env.state, camera="corner2", **SIZE))
    assert np.mean(picture[::-1, ::-1] == upright) > 0.98 > np.mean(picture == upright)
    env.camera_name = "topview"
    assert np.mean(env.render() == env.jax_env.render(env.state, camera="topview", **SIZE)) > 0.98
    for same in (
        env.render("rgb_array", camera_id=2),
        env.render(mode="rgb_array", camera_name="corner2", **SIZE),
        env.mujoco_renderer.render("rgb_array", camera_name="corner2"),
        env.render(offscreen=True, resolution=(32, 24))[::-1],
        env.render(True, "corner2", (32, 24))[::-1],
        env.sim.render(32, 24, mode="offscreen", camera_name="corner2", device_id=0)[::-1],
    ):
        assert_same(same, picture)


@pytest.mark.parametrize(
    "move",
    [
        "env.model.cam_pos[2] = place",
        "env.model.cam_pos[2][:] = place",
        "env.model.camera('corner2').pos = place",
        "env.model.cam(2).pos[:] = place",
        "env.sim.model.cam_pos[env.sim.model.camera_name2id('corner2')] = place",
    ],
)
def test_a_moved_corner2_is_corner4_in_that_environment_alone(move):
    env, other = (reach(render_mode="rgb_array", camera_name="corner2", **SIZE) for _ in range(2))
    exec(move, {"env": env, "place": [0.75, 0.075, 0.7]})
    for moved in (env, copy.deepcopy(env), pickle.loads(pickle.dumps(env))):
        assert_same(moved.render(), other.render(camera_name="corner4"))
    assert (env.render() != other.render()).any()


@pytest.mark.integration
def test_under_old_gym_a_positional_mode_means_offscreen(install):
    install(old_gym=True)
    env = reach()
    expected = env.sim.render(640, 480, camera_name="corner2")
    assert expected.shape == (480, 640, 3)
    for mode in ("rgb_array", "human"):
        assert_same(env.render(mode), expected)
    assert_same(env.render(mode="rgb_array", **SIZE)[::-1], env.sim.render(**SIZE))
    assert_same(env.render("rgb_array", "topview", (32, 24)), env.render(True, "topview", (32, 24)))


def test_mujocos_own_functions_take_the_model():
    env, camera = reach(render_mode="rgb_array", **SIZE), mujoco.mjtObj.mjOBJ_CAMERA
    assert isinstance(env.model, mujoco.MjModel)
    assert mujoco.mj_id2name(env.model, camera, 2) == "corner2"
    env.mujoco_renderer.camera_id = mujoco.mj_name2id(env.model, camera, "corner")
    assert env.mujoco_renderer.camera_id == 1
    assert_same(env.render(), env.render(camera_name="corner"))
    with pytest.raises(TypeError):  # It would step a model with no joints.
        mujoco.mj_step(env.model, env.data)


def test_the_offscreen_buffer_is_the_size_of_the_picture():
    env = reach(render_mode="rgb_array")
    buffer = env.mujoco_renderer.model.vis.global_
    buffer.offwidth, buffer.offheight = 32, 24
    for each in (env, pickle.loads(pickle.dumps(env))):
        assert_same(each.render(), reach(render_mode="rgb_array", **SIZE).render())
    env.width = 16
    assert (buffer.offwidth, env.mujoco_renderer.height) == (16, 24)


@pytest.mark.integration
def test_a_new_renderer_of_gymnasiums_chooses_the_camera_and_the_size():
    renderer = client("gymnasium.envs.mujoco.mujoco_rendering").MujocoRenderer
    env = reach(render_mode="rgb_array")
    env.mujoco_renderer = renderer(env.model, env.data, camera_name="corner3", **SIZE)
    assert_same(env.render(), reach().render("rgb_array", "corner3", (32, 24)))
    with pytest.raises(AttributeError, match="default_cam_config"):
        env.mujoco_renderer = renderer(env.model, env.data, {"distance": 1.0})


@pytest.mark.integration
def test_a_goal_sent_to_infinity_is_hidden_until_the_next_step():
    view = {"mode": "rgb_array", "camera_name": View((0, 0.85, 0.7), (0, 0.85, 0)), **SIZE}
    env, shown, hidden = reach(), reach(), reach(visual_targets=False)
    env._set_pos_site("goal", np.full(3, np.inf))
    assert_same(env.render(**view), hidden.render(**view))
    assert (env.render(**view) != shown.render(**view)).any()
    for each in (env, shown):
        each.step(ACTIONS[0])
    assert_same(env.render(**view), shown.render(**view))
    with pytest.raises(ValueError, match="no site 'goal'"):
        metaworld.ALL_V3_ENVIRONMENTS["faucet-open-v3"]()._set_pos_site("goal", np.full(3, np.inf))


def test_a_camera_can_be_turned_and_zoomed():
    env = reach(render_mode="rgb_array", **SIZE)
    camera = env.model.camera("topview")
    camera.quat, camera.fovy = [0.96, 0.28, 0, 0], 30
    view = View((0, 0.5, 1.5), quat=(0.96, 0.28, 0, 0), fovy=30)
    assert_same(env.render(camera_id=0), env.render(camera_name=view))


def test_depth_is_opengls_and_converts_back_to_metres():
    env = reach()
    env.sim.model.vis.map.znear, env.sim.model.vis.map.zfar = 0.1, 1.5
    _, depth = env.sim.render(**SIZE, camera_name="topview", depth=True)
    near, far = 0.1 * env.model.stat.extent, 1.5 * env.model.stat.extent
    metres = near / (1 - depth[::-1] * (1 - near / far))
    expected = env.jax_env.render_depth(env.state, camera="topview", **SIZE)
    np.testing.assert_allclose(metres, np.minimum(expected, far), rtol=1e-4)


@pytest.mark.integration
def test_a_hidden_goal_is_still_drawn_unless_that_is_turned_off(install):
    view = {"mode": "rgb_array", "camera_name": View((0, 0.85, 0.7), (0, 0.85, 0)), **SIZE}
    shown = reach().render(**view)
    assert_same(reach("hidden").render(**view), shown)
    install(visual_targets=False)
    assert (reach("hidden").render(**view) != shown).any()
    assert_same(reach(visual_targets=True).render(**view), shown)


def test_a_randomised_look_is_new_in_each_episode_and_follows_the_seed():
    def pictures(env):
        env.colour_jitter = 1.0
        return [env.render("rgb_array", **SIZE).tobytes() for _ in range(2) if env.reset()]

    first = pictures(reach())
    assert first[0] != first[1] and pictures(reach()) == first


@pytest.mark.integration
@needs_osmesa
def test_the_original_look_still_finds_the_originals_files(install):
    if not importlib.util.find_spec("metaworld"):
        pytest.skip("metaworld is not installed")
    install(look="original")
    env = reach(render_mode="rgb_array", camera_name="corner4", **SIZE)
    upright = env.jax_env.render(env.state, camera="corner4", look="original", **SIZE)
    assert np.abs(env.render()[::-1, ::-1] - np.array(upright, int)).mean() < 3
    assert (
        np.abs(
            env.render() - reach(look="plain").render("rgb_array", "corner4", (32, 24)).astype(int)
        ).mean()
        > 10
    )
