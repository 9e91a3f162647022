"""Reading, setting and storing the state through the original's API."""

import gzip
import pickle

import numpy as np
import pytest

import jaxenvs
import jaxenvs.compat.metaworld as metaworld
from tests.adapters.support import assert_same
from tests.compat.support import ACTIONS, ROOT, rand_vecs, reach

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*(infinity|precision|Constant|values are equal)"),
    pytest.mark.usefixtures("quick_compiles"),
]


@pytest.mark.integration
@pytest.mark.parametrize("task", ["door-lock", "door-unlock", "lever-pull"])
def test_a_goal_on_a_fixture_keeps_every_bit_from_the_reset_on(task):
    env = metaworld.ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE[f"{task}-v3-goal-observable"](seed=5)
    first = env.reset()[0][-3:]
    np.testing.assert_array_equal(env.step(ACTIONS[0])[0][-3:], first)
    np.testing.assert_array_equal(env._target_pos, first)


def test_readings_agree_with_the_observation():
    env = reach()
    obs = [env.step(action)[0] for action in ACTIONS][-1]
    assert_same(env.get_endeff_pos(), obs[:3])
    assert_same(np.r_[env._get_pos_objects(), env._get_quat_objects()], obs[4:11])
    assert_same((env._target_pos, env._get_site_pos("goal")), (obs[-3:],) * 2)
    assert_same(env._get_obs(), np.r_[obs[:18], obs[:18], obs[-3:]])
    left, right = (env._get_site_pos(f"{side}EndEffector") for side in ("left", "right"))
    np.testing.assert_allclose(env.tcp_center, (left + right) / 2)
    np.testing.assert_allclose(env.tcp_center, obs[:3] - [0, 0, 0.045], atol=2e-3)
    assert np.linalg.norm(left - right) == pytest.approx(0.1 * obs[3], abs=1e-3)


def test_data_agrees_with_the_other_readings():
    env = reach()
    for action in ACTIONS:
        env.step(action)
    data, (qpos, qvel) = env.data, env.get_env_state()
    assert_same((data.qpos, data.qvel, data.joint("l_close").qpos), (qpos, qvel, qpos[8:9]))
    assert (env.model.nq, env.model.nv, data.time) == (len(qpos), len(qvel), 12 * env.dt)
    assert_same(data.site("goal").xpos, env._target_pos)
    np.testing.assert_allclose(data.get_body_xpos("hand"), env.get_endeff_pos(), atol=1e-6)
    joints = env.sim.get_state()
    env.reset()
    env.sim.set_state(joints.from_flattened(joints.flatten(), env.sim))
    assert_same(data.qpos, qpos)


def test_the_hand_can_be_settled_elsewhere_before_an_episode():
    env, place = reach(), [0.1, 0.7, 0.3]
    env.data.set_mocap_pos("mocap", [place])
    env.data.set_mocap_quat("mocap", [1, 0, 1, 0])
    env.do_simulation([-1, 1], 50 * env.frame_skip)
    assert env.curr_path_length == 0
    for obs in (env._get_obs(), env.step(np.zeros(4))[0]):
        np.testing.assert_allclose(obs[:3], place, atol=0.01)


def test_a_saved_state_continues_exactly_even_in_another_episode():
    env, other = reach(), reach(seed=1)
    for action in ACTIONS:
        env.step(action)
    saved = pickle.loads(pickle.dumps(env.get_env_state()))
    other.set_env_state(saved)
    assert other.curr_path_length == 0
    assert_same(
        [other.step(action) for action in ACTIONS], [env.step(action) for action in ACTIONS]
    )
    qpos, qvel = saved
    qpos[9:11] = 0.2, 0.8
    for restore in (lambda: env.set_env_state(saved), lambda: env.set_state(qpos, qvel)):
        env.reset()
        restore()
        np.testing.assert_allclose(env._get_obs()[4:6], [0.2, 0.8], atol=1e-6)


def test_version_1_of_a_pickled_environment_task_and_state_opens():
    stored = gzip.decompress((ROOT / "tests/data/pickle-original-api-v1.gz").read_bytes())
    env, task, state, expected = jaxenvs.load_old_pickle(stored)
    assert env.model.cam_fovy[2] == 50
    # The puck, which was stored as a cube at rest, rocks on its one point of contact.
    np.testing.assert_allclose(env.step(ACTIONS[1])[0], expected, atol=5e-4)
    env.set_task(task)
    np.testing.assert_allclose(env.reset()[0][-3:], rand_vecs([task])[0][3:], atol=1e-6)
    env.set_env_state(state)
    np.testing.assert_allclose(env.step(ACTIONS[1])[0], expected, atol=5e-4)


@pytest.mark.parametrize("version", [2, 3])
def test_a_later_version_of_a_pickled_environment_opens(version):
    stored = (ROOT / f"tests/data/pickle-original-api-v{version}.gz").read_bytes()
    env, action, expected = pickle.loads(gzip.decompress(stored))
    np.testing.assert_allclose(env.step(action)[0], expected, atol=5e-4)
    assert (env.model.vis.map.zfar, env.model.nq, env.width, env.height) == (1.5, 16, 32, 24)
    assert_same(env.render(), env.render(camera_name="corner4"))  # where corner2 was moved to
