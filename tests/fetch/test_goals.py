"""`compute_reward` gives each step's reward, under any threshold and any wrapper."""

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenvs
from jaxenvs.adapters import ImageEnv
from jaxenvs.fetch import FetchParams, questions
from jaxenvs.train import train
from jaxenvs.train.replay import Replay
from jaxenvs.wrappers import ImageObservation

pytestmark = pytest.mark.usefixtures("quick_compiles")
KEY, STILL = jax.random.key(0), np.zeros(4, np.float32)
START = np.array([1.3418, 0.7491, 0.5347])
NEAR = START + np.array([0.03, 0, 0])


def test_the_reward_and_the_success_read_one_threshold():
    env, params = jaxenvs.make("FetchReach-v4")
    _, state = env.reset_to(np.r_[START, NEAR], params)
    for threshold, expected in [(None, (0, 1)), (0.02, (-1, 0)), (0.04, (0, 1))]:
        own = params.replace(distance_threshold=threshold)
        _, _, reward, _, _, info = env.step(KEY, state, STILL, own)
        assert (reward, info["is_success"]) == expected
        assert env.compute_reward(START, NEAR, info) == reward
    with pytest.raises(ValueError, match="distance_threshold must be finite and above 0"):
        env.reset(KEY, params.replace(distance_threshold=-1.0))


def test_each_task_has_its_own_threshold_unless_one_is_given():
    env, params = jaxenvs.make("FetchRearrangement1-v1")
    assert params.distance_threshold == 0.03
    assert env.goal_settings(FetchParams())["distance_threshold"] == np.float32(0.03)
    env, _ = jaxenvs.make("FetchReach-v4", **{"params.distance_threshold": 0.02})
    assert env.distance_threshold == 0.02
    assert env.compute_reward(START, NEAR) == -1 and not env.compute_success(START, NEAR)


def test_gymnasium_robotics_attributes():
    env = gym.make("FetchReach-v4").unwrapped
    assert env.goal.shape == (0,)
    obs, _ = env.reset(options={"variation": np.r_[START, NEAR]})
    np.testing.assert_array_equal(env.goal, obs["desired_goal"])
    with pytest.raises(ValueError, match="read-only"):
        env.goal[0] = 0
    env.distance_threshold = 0.02
    _, reward, _, _, info = env.step(STILL)
    assert (reward, info["is_success"]) == (-1, 0)
    assert env.compute_reward([START] * 2, [NEAR] * 2, [{}, {}]).tolist() == [-1, -1]


@pytest.mark.parametrize("env_id", ["FetchReach-v4", "FetchSlide-v4", "FetchRearrangement1-v1"])
def test_the_grippers_first_position(env_id):
    env = gym.make(env_id).unwrapped
    first = env.jax_env.reset(KEY)[0]["observation"][:3]
    np.testing.assert_allclose(env.initial_gripper_xpos, first, atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"action_repeat": 3},
        {"action_repeat": 2, "reward_type": "dense"},
        {"sparse_reward": True, "action_repeat": 2, "params.distance_threshold": 0.02},
        {"terminate_on_success": True, "action_repeat": 3},
    ],
    ids=str,
)
@pytest.mark.integration
def test_a_wrapper_gives_its_own_reward_and_ending_for_any_goal(options):
    env, params = jaxenvs.make("FetchReach-v4", **options)
    run = jaxenvs.rollout(env, params, lambda _, obs: 0.3 * env.expert(obs), KEY, 8, 20)
    seen = run.info["final_observation"]
    goals = seen["achieved_goal"], seen["desired_goal"]
    assert len(np.unique(run.reward)) > 2
    np.testing.assert_allclose(env.compute_reward(*goals, run.info), run.reward, atol=1e-6)
    np.testing.assert_array_equal(env.compute_terminated(*goals, run.info), run.terminated)
    infos = [jax.tree.map(lambda x, world=world: x[0, world], run.info) for world in range(8)]
    listed = env.compute_reward(goals[0][0], goals[1][0], infos)
    np.testing.assert_allclose(listed, run.reward[0], atol=1e-6)


def test_without_an_info_every_repeated_step_counts_as_the_last():
    env, _ = jaxenvs.make("FetchPush-v4", action_repeat=3)
    assert env.compute_reward([START, START], [START, START + 1]).tolist() == [0, -3]


@pytest.mark.integration
def test_sac_relabels_under_action_repeat_with_the_runs_threshold(tmp_path, monkeypatch):
    scores, draw = [], Replay.draw

    def spy(self, key, hindsight, score):
        scores.append(score)
        return draw(self, key, hindsight, score)

    monkeypatch.setattr(Replay, "draw", spy)
    monkeypatch.setattr("jaxenvs.train.results.can_film", lambda env: False)
    options = {"action_repeat": 2, "params.distance_threshold": 0.02}
    sizes = {"total_steps": 8, "num_envs": 2, "num_steps": 4, "replay_size": 16}
    sizes |= {"gradient_steps": 1, "hidden_sizes": [4], "eval_episodes": 2}
    train("FetchReach-v4", tmp_path, algorithm="SAC", env_options=options, quiet=True, **sizes)
    assert scores[0](START, NEAR)[0] == -2


def test_a_picture_reward_has_the_penalty_for_leaving():
    functional = ImageObservation(
        jaxenvs.make("FetchRearrangement1-v1")[0], 8, reward_type="img_sparse"
    )
    adapter = ImageEnv(gym.make("FetchRearrangement1-v1"), 8, reward_type="img_sparse")
    pictures = np.zeros((2, 8, 8, 3), np.uint8)
    for env in (functional, adapter):
        for info in ({"left_workspace": np.array([True, False])}, [{"left_workspace": True}, {}]):
            assert env.compute_reward(pictures, pictures, info).tolist() == [-50, 0]


@pytest.mark.parametrize("camera", [None, "question_camera", "table_camera"])
def test_both_halves_hold_objects(camera):
    env, _ = jaxenvs.make("FetchRearrangement6-v1")
    _, states = jax.vmap(env.reset)(jax.random.split(KEY, 64))
    answers = jax.vmap(lambda state: questions.answer(env, state, camera))(states)
    is_yes = answers.reshape(64, 6, 5, -1)[..., questions.ANSWERS.index("yes")]
    shares = jnp.mean(is_yes, (0, 1))[1:3]
    assert ((shares > 0.25) & (shares < 0.75)).all()
