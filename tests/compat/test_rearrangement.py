"""gym-rearrangement's ids and wrappers."""

import pickle

import gymnasium as gym
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from matplotlib import pyplot
from PIL import Image, ImageSequence

from jaxenvs import wrappers
from jaxenvs.adapters import FlatGoalEnv, FrameStack, ImageEnv, OldGymEnv
from tests.adapters.support import assert_same

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*(infinity|different from the unwrapped)"),
    pytest.mark.usefixtures("quick_compiles"),
]
SIDE = 24
ACTION = np.array([1, 0.5, -1, 0], np.float32)


def fetch(**options):
    return gym.make("FetchPickAndPlaceDense-v2", **options)


def test_check_env_and_the_goal_interface():
    env = fetch().unwrapped
    check_env(env, skip_render_check=True)
    obs, reward, _, _, info = env.step(ACTION)
    goals = [np.stack([obs[key]] * 2) for key in ("achieved_goal", "desired_goal")]
    rewards = env.compute_reward(*goals, [info, {"left_workspace": True}])
    assert type(rewards) is np.ndarray and rewards.tolist() == pytest.approx([reward, -50])


@pytest.mark.integration
def test_the_stack_gives_what_the_functional_wrappers_give():
    env = ImageEnv(fetch(), reward_type="img_distance", img_size=SIDE)
    env = FlatGoalEnv(FrameStack(env, n_frames=4), obs_keys=["img_obs"])
    inner = env.unwrapped
    functional = wrappers.ImageObservation(inner.jax_env, SIDE, reward_type="img_distance")
    functional = wrappers.FlattenObservation(wrappers.FrameStack(functional, 4), ["img_obs"])
    obs, _ = env.reset(seed=0)
    expected, state = jax.jit(functional.reset_to)(inner.state.variation, inner.params)
    step = jax.jit(functional.step_env)
    for _ in range(3):
        # Separate compilations may round a pixel at an edge differently.
        assert obs in env.observation_space and (obs != expected).mean() < 0.01
        obs, reward, _, _, info = env.step(ACTION)
        expected, state, expected_reward, *_ = step(None, state, ACTION, inner.params)
        assert reward == -info["dist"] == pytest.approx(float(expected_reward), rel=0.02)
    assert obs.shape == (SIDE, SIDE, 12) and (obs[..., :3] != obs[..., -3:]).any()
    twin = pickle.loads(pickle.dumps(env))
    assert_same(twin.step(ACTION), env.step(ACTION))
    check_env(env, skip_render_check=True)


@pytest.mark.integration
def test_old_scripts_recover_save_and_show_pictures(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxenvs.adapters.gymnasium.goal_wrappers._PREVIEW_SIDE", SIDE)
    (tmp_path / "kept.txt").touch()
    options = {"img_size": SIDE, "normalize": True, "save_img": True, "img_path": tmp_path}
    env = OldGymEnv(FrameStack(ImageEnv(fetch(), **options), n_frames=2))
    env.reset()
    obs, reward, done, _ = env.step(ACTION)
    assert not done and env.compute_rewards(obs) == pytest.approx(reward)
    saved = Image.open(tmp_path / "goal" / "episode_001.png")
    np.testing.assert_array_equal(saved, env.recover_img(obs["img_desired_goal"]))
    assert (tmp_path / "kept.txt").exists()
    env.cv_render("external_camera_0")
    shown = pyplot.gcf().axes[0].images[0].get_array()
    assert (shown != env.recover_img(obs["img_achieved_goal"])).mean() < 0.01
    env.close()


@pytest.mark.parametrize("normalize", [False, True])
def test_a_goal_can_be_saved_and_set_again(normalize):
    env = FrameStack(ImageEnv(fetch(), img_size=SIDE, normalize=normalize), n_frames=2)
    with pytest.raises(gym.error.ResetNeeded):
        env.get_goal()
    first, _ = env.reset(seed=0)
    goal = env.get_goal()
    for given in (goal, first, {"desired_goal": goal["desired_goal"]}):
        other, _ = env.reset(seed=1)
        assert (other["img_desired_goal"] != first["img_desired_goal"]).any()
        env.set_goal(given)
        obs, reward, *_ = env.step(ACTION)
        for name in ("desired_goal", "img_desired_goal"):
            np.testing.assert_allclose([obs[name], goal[name]], [first[name]] * 2, atol=1e-6)
        assert -reward == pytest.approx(np.linalg.norm(obs["achieved_goal"] - goal["desired_goal"]))

    env.set_goal({"img_desired_goal": np.zeros_like(goal["img_desired_goal"])})
    bad_picture = goal["img_desired_goal"] + 2.0
    for bad in ({"goal": 0}, {"desired_goal": [1, 2]}, other | {"img_desired_goal": bad_picture}):
        with pytest.raises(ValueError, match="desired_goal"):
            env.set_goal(bad)
    obs = env.step(ACTION)[0]
    assert not obs["img_desired_goal"].any() and (obs["desired_goal"] == goal["desired_goal"]).all()


def test_pictures_are_taken_converted_and_joined_in_a_gif(tmp_path):
    env = ImageEnv(fetch(), img_size=SIDE, img_path=tmp_path)
    obs, _ = env.reset(seed=0)
    assert (env.get_image(SIDE, SIDE) != obs["img_obs"]).mean() < 0.01
    floats = env.normalize_img(np.arange(256, dtype=np.uint8))
    assert floats[-1] == 1 and env.unnormalize_img(floats).tolist() == list(range(256))
    with pytest.raises(FileNotFoundError, match="no frames"):
        env.make_gif()
    for number, level in ((1000, 200), (998, 0), (999, 100)):
        Image.new("L", (4, 4), level).save(tmp_path / f"{number:03}.png")
    with Image.open(env.make_gif(tmp_path / "films")) as gif:
        levels = [frame.convert("L").getpixel((0, 0)) for frame in ImageSequence.Iterator(gif)]
    assert levels == [0, 100, 200]


def test_recompute_reward_and_grey_pictures():
    options = {"reward_type": "img_sparse", "recompute_reward": False, "grayscale": True}
    env, plain = ImageEnv(fetch(), img_size=SIDE, **options), fetch()
    obs, _ = env.reset(seed=0)
    plain.reset(seed=0)
    assert env.step(ACTION)[1] == plain.step(ACTION)[1]
    assert Image.fromarray(env.recover_img(obs["img_obs"])).mode == "L"


def test_the_picture_wrappers_settings_can_be_changed():
    settings = {
        "reward_type": "img_sparse",
        "img_threshold": 0,
        "default_camera": "external_camera_0",
    }
    env = ImageEnv(fetch(), img_size=SIDE, default_camera="lidar")
    made = ImageEnv(fetch(), img_size=SIDE, **settings)
    for name, value in settings.items():
        setattr(env, name, value)
    assert_same(*((each.reset(seed=0), each.step(ACTION)) for each in (env, made)))
    assert env.step(ACTION)[1] == -1
    env.recompute_reward = False
    assert -1 < env.step(ACTION)[1] < 0
    with pytest.raises(ValueError, match="camera"):
        env.default_camera = "corner"
    flat = FlatGoalEnv(FrameStack(env))
    for name in ("img_size", "grayscale", "normalize", "n_frames", "obs_keys", "goal_keys"):
        with pytest.raises(AttributeError, match=f"{name} cannot be changed. Pass it to"):
            flat.set_wrapper_attr(name, 7)


def test_flat_goal_env_appends_the_goal_and_passes_params_inwards():
    env = FlatGoalEnv(fetch(), append_goal_to_obs=True)
    parts, _ = fetch().reset(seed=1)
    assert_same(env.reset(seed=1)[0], np.r_[parts["observation"], parts["desired_goal"]])
    assert env.goal_space.shape == (3,)
    env.set_wrapper_attr("object_mass_scale", 2.0)
    assert env.unwrapped.params.object_mass_scale == 2


def test_pictures_can_go_outside_a_flat_observation():
    flat = FlatGoalEnv(fetch(), append_goal_to_obs=True)
    env, usual = ImageEnv(flat, img_size=SIDE), ImageEnv(fetch(), img_size=SIDE)
    obs, expected = env.reset(seed=0)[0], usual.reset(seed=0)[0]
    assert_same(obs["observation"], np.r_[expected["observation"], expected["desired_goal"]])
    assert_same(obs["img_obs"], expected["img_obs"])


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: ImageEnv(gym.make("GoRight-v0")), "needs a robot"),
        (lambda: ImageEnv(fetch(), reward_type="img_hidden_space"), "reward_type"),
        (lambda: ImageEnv(fetch(), init_camera=print), "default_camera"),
        (lambda: ImageEnv(OldGymEnv(fetch())), "outermost"),
        (lambda: FrameStack(fetch(), n_frames=4), "img_obs"),
        (lambda: FlatGoalEnv(fetch(), obs_keys=["observatoin"]), "Did you mean 'observation'"),
    ],
)
def test_wrong_arguments(make, words):
    with pytest.raises((ValueError, TypeError), match=words):
        make()
