"""`import gym_rearrangement`. Expected numbers are from the original's code at f9fa503."""

import copy
import importlib
import pickle

import gymnasium
import numpy as np
import pytest
from matplotlib import pyplot
from PIL import Image

from jaxenvs.compat.gym_rearrangement.any_gym import gym
from jaxenvs.compat.gym_rearrangement.core.flat_env import FlatGoalEnv
from jaxenvs.compat.gym_rearrangement.core.frame_stack import FrameStack
from jaxenvs.compat.gym_rearrangement.core.image_env import ImageEnv
from jaxenvs.compat.gym_rearrangement.core.vqa_image_env import FetchVQAImageEnv
from jaxenvs.compat.gym_rearrangement.core.wrapper_env import NormalizedBoxEnv
from jaxenvs.compat.gym_rearrangement.envs import FetchEnv, FetchPushEnv, Rearrangement  # noqa: F401
from jaxenvs.compat.gym_rearrangement.envs.robotics import robot_env  # noqa: F401
from jaxenvs.compat.gym_rearrangement.envs.robotics.cameras_setup import create_fetch_camera_init

pytestmark = [
    pytest.mark.integration,
    pytest.mark.usefixtures("quick_compiles"),
    pytest.mark.filterwarnings("ignore:.*(Overriding|registered again)"),
]
SIDE = 64
STILL, UP = np.zeros(4), np.array([0, 0, 1, 0.0])


@pytest.fixture
def make(install_all):
    install_all()
    importlib.import_module("gym_rearrangement")
    return gym.make


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    monkeypatch.setattr(f"{ImageEnv.__module__}._PREVIEW_SIDE", SIDE)


def pair(kind=Rearrangement, **options):
    env = kind(n_object=2, **options)
    env.seed(0)
    env.reset()
    return env


def middle_of(picture, channel):
    """The row and column of the pixels that have only this primary colour."""
    others = np.delete(picture, channel, -1).max(-1)
    pixels = np.argwhere((picture[..., channel] > 100) & (others < 50))
    return pixels.mean(0) if len(pixels) else np.full(2, np.nan)


def test_the_readmes_loop_has_four_values_and_the_originals_episode(make):
    np.random.seed(2)
    env = make("FetchRearrangement2Dense-v1")
    obs = env.reset()
    assert isinstance(env, gym.Env) and isinstance(env.unwrapped, gym.Env)
    assert obs["achieved_goal"] == pytest.approx(
        [1.255, 0.865, 0.425, 1.115, 0.865, 0.425], abs=1e-3
    )
    assert obs["desired_goal"] == pytest.approx(
        [1.115, 0.705, 0.425, 1.415, 0.705, 0.425], abs=1e-3
    )
    assert env.obj_id == [0, 1]
    for _ in range(10):
        obs, reward, done, info = env.step(STILL)
    assert obs["observation"][:3] == pytest.approx([1.215, 0.8399, 0.4701], abs=1e-3)
    assert (reward, done) == (pytest.approx(-0.2126 - 0.34, abs=1e-3), False)
    assert info == {"is_success": False, "is_curr_success": 0, "curr_obj_left": 1}
    assert env.render("rgb_array", width=SIDE, height=SIDE).shape == (SIDE, SIDE, 3)
    assert gymnasium.make("FetchRearrangement2-v1").unwrapped.assist_reach
    assert not gymnasium.spec("jaxenvs/FetchRearrangement2-v1").kwargs.get("assist_reach")


def test_the_script_steers_as_assist_reach_does():
    env, ours = pair(), gymnasium.make("jaxenvs/FetchRearrangement2-v1", assist_reach=True)
    obs = env.reset()
    env.obj_id = [1, 0]
    ours.reset(options={"variation": np.r_[obs["achieved_goal"], obs["desired_goal"]]})
    for action in np.random.default_rng(0).uniform(-1, 1, (15, 4)):
        theirs = ours.step(action)[0]["observation"][:9]
        assert env.step(action)[0]["observation"][:9] == pytest.approx(theirs, abs=1e-3)


def test_the_world_stands_still_once_all_is_placed_and_until_the_time_limit(make):
    env = make("FetchRearrangement2-v1")
    env.reset()
    env.unwrapped.goal[:] = env.unwrapped._get_obs()["achieved_goal"]
    steps = [env.step(UP) for _ in range(400)]
    assert [step[3]["is_success"] for step in steps[:3]] == [False, True, True]
    heights = [step[0]["observation"][2] for step in steps]
    assert heights[0] < heights[1] == heights[-1] and {step[1] for step in steps} == {2}
    assert [step[2] for step in steps] == [False] * 399 + [True]
    assert steps[-1][3]["TimeLimit.truncated"] and env.spec.max_episode_steps == 400


def test_without_the_script_the_arm_can_leave_and_pictures_then_hide_the_penalty():
    for wrap, penalty in ((lambda env: env, -50), (lambda env: ImageEnv(env, SIDE), 0)):
        env = wrap(pair(assist_reach=False))
        env.reset()
        rewards = (step[1] for step in map(env.step, [UP] * 10) if step[2])
        assert next(rewards) == penalty


def test_overrides_and_attributes_act():
    class Shaped(Rearrangement):
        def compute_rewards(self, obs):
            return obs["observation"][2]

        def reach_target_policy(self, grip_pos, target_pos):
            return [0, 0, 1]

    env = pair(Shaped)
    start, goal = env.initial_gripper_xpos[2], env.goal + 0.01
    assert ImageEnv(env, SIDE).step(STILL)[1] > start + 0.01
    env.fix_goal, env.goal = True, goal
    assert (env.reset()["desired_goal"] == goal).all()
    env.threshold = 1
    assert [env.step(STILL)[3]["is_success"] for _ in range(2)] == [False, True]


def test_a_seed_decides_the_layouts_and_copies_go_on_alike():
    env = pair()
    assert (pair().goal == env.goal).all()
    twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    expected = env.step(UP)[0]["observation"], env.reset()["desired_goal"]
    for twin in twins:
        np.testing.assert_equal(
            (twin.step(UP)[0]["observation"], twin.reset()["desired_goal"]), expected
        )


def test_the_readmes_picture_loop_has_the_originals_goal_picture(make, tmp_path):
    options = {"reward_type": "img_distance", "img_size": SIDE, "img_path": tmp_path}
    with pytest.warns(UserWarning, match="picture_true_goal"):
        env = ImageEnv(make("FetchRearrangement2-v1"), save_img=True, **options)
    first = env.reset()
    assert (first["img_obs"] == first["img_desired_goal"]).all()
    obs, reward, _, info = env.step(STILL)
    assert set(obs["achieved_goal"][::3].round(3)) <= {1.125, 1.285, 1.465}
    difference = (obs["img_obs"] / 255 - obs["img_desired_goal"] / 255).ravel()
    assert -reward == info["dist"] == pytest.approx(np.linalg.norm(difference)) and reward < 0
    saved = Image.open(tmp_path / "goal" / "episode_001.png")
    np.testing.assert_array_equal(saved, env.recover_img(obs["img_desired_goal"]))
    env.cv_render("external_camera_0")
    np.testing.assert_array_equal(
        pyplot.gcf().axes[0].images[0].get_array(), obs["img_obs"][:, ::-1]
    )
    env.close()


def test_the_true_goal_can_be_pictured():
    env = ImageEnv(pair(), SIDE, reward_type="img_sparse", img_threshold=0, picture_true_goal=True)
    obs = env.reset()
    after, reward, *_ = env.step(STILL)
    assert after["achieved_goal"] == pytest.approx(obs["achieved_goal"], abs=1e-3) and reward == -1
    env.unwrapped._start_at(obs["desired_goal"])
    np.testing.assert_array_equal(env._get_img(), obs["img_desired_goal"])


def test_goals_are_in_pictures_only_after_a_render():
    for visual_targets in (True, False):
        env = pair(visual_targets=visual_targets)
        before = env.get_image(SIDE, SIDE, "external_camera_0")
        env.render("rgb_array", SIDE, SIDE)
        assert (env.get_image(SIDE, SIDE, "external_camera_0") != before).any() == visual_targets


def test_the_free_camera_can_be_moved():
    robot = pair()
    cube = robot._get_obs()["achieved_goal"][:3]
    above = create_fetch_camera_init(np.add(cube, [0, 0.05, 0]), 0.3, elevation=-30, azimuth=180)
    robot.init_camera(above)
    row, column = middle_of(robot.render("rgb_array", SIDE, SIDE), 0)
    assert row == pytest.approx(SIDE / 2, abs=3) and column == pytest.approx(SIDE * 0.3, abs=3)


def test_the_readmes_stack_of_wrappers(make):
    env = ImageEnv(make("FetchPickAndPlaceDense-v2"), reward_type="wrapped_env", img_size=SIDE)
    env = FlatGoalEnv(FrameStack(env, n_frames=4), obs_keys=["img_obs"])
    first = env.reset()
    obs, reward, done, info = env.step(env.action_space.sample())
    env.cv_render()
    env.close()
    assert obs.shape == env.observation_space.shape == (SIDE, SIDE, 12) and reward < 0 and not done
    assert (obs[..., :9] == first[..., :9]).all() and (obs[..., 9:] != first[..., 9:]).any()
    assert info["curr_obj_left"] == 0 and env.use_reach_policy and env._max_episode_steps == 150


def test_grey_pictures_side_by_side_and_scaled_actions():
    env = ImageEnv(NormalizedBoxEnv(pair()), SIDE, grayscale=True, normalize=True)
    env = FlatGoalEnv(env, ["img_obs"], ["img_desired_goal"], append_goal_to_obs=True)
    env.reset()
    obs = env.step(UP)[0]
    assert obs.shape == (SIDE, 2 * SIDE) and 0 < obs.max() <= 1


@pytest.mark.parametrize("transform", [True, False])
def test_answers_are_true_of_the_pictures_and_are_written(transform, tmp_path):
    h5py = pytest.importorskip("h5py")
    options = {"transform": transform, "data_size": 15, "vqa_data_path": tmp_path}
    env = FetchVQAImageEnv(pair(), SIDE, default_camera="question_camera", **options)
    seen = set()
    for _ in range(12):
        obs = env.reset()
        place = middle_of(obs["img_obs"], 0)  # of the red cube
        for question, side in enumerate((place - SIDE / 2) * [1, -1], 1):
            if abs(side) > SIDE / 8:
                assert obs["answer"][question, -2:].tolist() == [side > 0, side < 0]
                seen.add(question)
    assert seen == {1, 2}
    obs = env.step(STILL)[0]
    with pytest.raises(SystemExit):
        env.step(STILL)
    assert (tmp_path / "idx.txt").read_text().split() == list(map(str, range(15)))
    with h5py.File(tmp_path / "data.hy") as file:
        assert len(file) == 15 and (file["7/image"][()] == obs["img_obs"]).all()
        assert (file["7/answer"][()] == obs["answer"][7]).all()


def test_pushing_has_no_script():
    env = FetchPushEnv()
    env.seed(0)
    first = env.reset()
    obs, reward, done, info = env.step(STILL)
    assert obs["observation"][:2] == pytest.approx(first["observation"][:2], abs=3e-3)
    assert (reward, done, info) == (-1, False, {"is_success": 0})
    assert env.compute_reward(obs["desired_goal"], obs["desired_goal"], info) == 0
    env.target_range, env.target_offset = 0, np.array([0.1, 0, 0])
    assert env.reset()["desired_goal"][0] == pytest.approx(env.initial_gripper_xpos[0] + 0.1)


@pytest.mark.parametrize(
    ("code", "error", "words"),
    [
        ("env.sim.data", AttributeError, "no mujoco-py"),
        ("env.n_object = 3", AttributeError, "Pass n_object"),
        ("env.target_range = 0.3", AttributeError, "fix_goal"),
        ("env.viewer.cam.fixedcamid = 0", AttributeError, "fixedcamid"),
        ("env.step([0, 0, 0, float('nan')])", ValueError, "finite"),
        ("env.reward_type = 'Dense'; env.step([0] * 4)", ValueError, "reward_type"),
        ("pair(type('Mine', (Rearrangement,), {'_env_setup': print}))", TypeError, "Mine has"),
        ("patch(robot_env, 'BOX_RANGE_Z', 0, False); env.reset()", TypeError, "check_in_range"),
        ("pair(fix_goals=True)", ValueError, "fix_goals"),
        ("FetchEnv('fetch/mine.xml')", TypeError, "MJCF"),
        ("ImageEnv(env, imsize=48)", TypeError, "imsize"),
        ("ImageEnv(gymnasium.make('GoRight-v0'))", TypeError, "jaxenvs.adapters"),
        ("FrameStack(env, 4)", ValueError, "in the order"),
        ("NormalizedBoxEnv(env, obs_means={})", ValueError, "obs_means"),
        ("import gym_rearrangement.envs.robotics.utils", ModuleNotFoundError, "not provide"),
    ],
)
def test_what_cannot_act_raises(code, error, words, make, monkeypatch):
    with pytest.raises(error, match=words):
        exec(code, globals() | {"env": pair(), "patch": monkeypatch.setattr})
