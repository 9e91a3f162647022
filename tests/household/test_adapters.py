"""The household in other libraries' interfaces, and on the command line."""

import pickle

import gymnasium
import jax
import numpy as np
import pytest
from PIL import Image

import jaxenvs
from jaxenvs import adapters
from tests.command_line import exit_code

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_compiles")]

ID, ROOMS = "Household/OpenToilet-v0", {"num_rooms": 2}


def test_the_expert_finishes_in_gymnasium_and_a_pickle_goes_on():
    env = gymnasium.make("jaxenvs/OpenToilet-v0", **ROOMS)
    obs, _ = env.reset(seed=0)
    twin = pickle.loads(pickle.dumps(env.unwrapped))
    assert type(twin.jax_env) is type(env.unwrapped.jax_env)
    for _ in range(60):
        obs, reward, terminated, _, _ = env.step(env.unwrapped.expert(obs))
        assert env.observation_space.contains(obs)
        if terminated:
            break
    assert reward == 11


def test_the_configuration_sets_the_time_limit_of_a_batch():
    options = ROOMS | {"config_override": {"max_episode_steps": 2}}
    envs = gymnasium.make_vec("jaxenvs/OpenToilet-v0", 2, **options)
    envs.reset(seed=0)
    assert [envs.step(np.array([4, 5]))[3].all() for _ in range(2)] == [False, True]


def test_stable_baselines():
    pytest.importorskip("stable_baselines3")
    envs = adapters.SB3VecEnv(ID, 2, **ROOMS)
    envs.reset()
    assert envs.step(np.array([4, 5]))[0]["objects"].shape == (2, 16, 21)


def test_gym3():
    env = adapters.Gym3Env(ID, 2, **ROOMS)
    env.act(np.array([4, 5]))
    assert env.observe()[1]["objects"].shape == (2, 16, 21)


def test_brax():
    pytest.importorskip("brax")
    env = adapters.BraxEnv(ID, **ROOMS)
    state = jax.eval_shape(
        env.step, jax.eval_shape(env.reset, jax.random.key(0)), np.ones(env.action_size)
    )
    assert state.reward.shape == ()


def test_cameras_are_observations():
    env, params = jaxenvs.make(ID, cameras="first_person", image_size=16, depth=True, **ROOMS)
    obs, _ = jax.eval_shape(env.reset, jax.random.key(0), params)
    assert obs["first_person_image"].shape == (16, 16, 3)


def test_play_and_collect(tmp_path, capsys):
    rooms = ("--option", "num_rooms=2")
    assert exit_code("play", ID, "--out", str(tmp_path / "a.gif"), "--steps", "60", *rooms) == 0
    assert ", success" in capsys.readouterr().out
    assert Image.open(tmp_path / "a.gif").size == (600, 300)
    assert (
        exit_code("collect", ID, "--out", str(tmp_path / "a.npz"), "--episodes", "4", *rooms) == 0
    )
