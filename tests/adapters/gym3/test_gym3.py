"""gym3's interface in both directions, with gym3's own classes as the clients."""

import gymnasium as gym
import jax
import numpy as np
import pytest
from gymnasium.error import ClosedEnvironmentError

import jaxenvs
from jaxenvs import adapters
from jaxenvs.host import from_gymnasium
from tests.adapters.support import assert_same, client

RIGHT = np.ones(3, np.int32)


@pytest.fixture(scope="module")
def gym3():
    return client("gym3")


def corridor(num=3, **options):
    return adapters.Gym3Env("GoRight-v0", num, **{"seed": 0, "max_episode_steps": 4} | options)


def run(env, steps=9):
    return [(env.observe(), env.act(RIGHT), env.get_info()) for _ in range(steps)]


def test_it_follows_the_same_step_vector_env():
    env = corridor()
    envs = gym.make_vec("GoRight-v0", 3, autoreset_mode="SameStep", max_episode_steps=4)
    assert_same(env.observe(), (np.zeros(3, np.float32), envs.reset(seed=0)[0], np.ones(3, bool)))
    assert [info["success"] for info in env.get_info()] == [0, 0, 0]
    for _ in range(8):
        env.act(RIGHT)
        obs, reward, _, truncated, info = envs.step(RIGHT)
        assert_same(env.observe(), (reward.astype(np.float32), obs, truncated))
    assert_same(env.get_info()[1]["terminal_observation"], info["final_obs"][1])


def test_states_restore_and_move_between_worlds_and_batches():
    env, other = corridor(), corridor(seed=50)
    env.act(RIGHT)
    states = env.callmethod("get_state")
    expected = run(env)
    assert other.callmethod("set_state", states) == [None] * 3
    assert_same(run(other), expected)
    env.callmethod("set_state", [states[2]] * 3)
    assert (run(env)[-1][0][1]["position"] == expected[-1][0][1]["position"][2]).all()


def test_pictures_and_methods():
    env = corridor(render_mode="rgb_array")
    env.act(np.array([0, 1, 0]))
    pictures = [info["rgb"] for info in env.get_info()]
    assert pictures[0].shape == (96, 352, 3) and (pictures[0] != pictures[1]).any()
    env.callmethod("set_wrapper_attr", ["max_steps_in_episode"] * 3, value=[2, 9, 2])
    env.act(RIGHT)
    assert env.observe()[2].tolist() == [True, False, True]


def test_misuse_raises_plain_errors():
    env = corridor()
    with pytest.raises(ValueError, match=r"shape \(3,\)"):
        env.act(np.ones(2))
    with pytest.raises(ValueError, match="list of 3 values, not a str"):
        env.callmethod("get_wrapper_attr", "abc")
    for junk in (b"junk", b"", "text", b"\x01"):
        with pytest.raises(ValueError, match="get_state"):
            env.callmethod("set_state", [junk] * 3)
    with pytest.raises(ValueError, match="does not fit"):
        env.set_state(adapters.Gym3Env("GoRight10-v0", 3).get_state())
    env.close()
    for call in (env.observe, env.get_info, lambda: env.act(RIGHT)):
        with pytest.raises(ClosedEnvironmentError):
            call()


@pytest.mark.integration
def test_construction_from_paths(gym3):
    built = gym3.call_func("jaxenvs.adapters:Gym3Env", env="GoRight-v0", num=3)
    assert isinstance(built, gym3.Env) and built.num == 3
    env = adapters.Gym3Env("jaxenvs.goright:GoRight", 2, num_prize_indicators=5)
    assert env.ob_space["prize_indicators"] == gym3.types.TensorType(gym3.types.Real(), (5,))


@pytest.mark.integration
def test_concat_env_and_a_wrapper(gym3):
    class Doubled(gym3.Wrapper):
        def observe(self):
            reward, obs, first = self.env.observe()
            return 2 * reward, obs, first

    env = Doubled(gym3.ConcatEnv([corridor(), corridor(1, seed=9)]))
    actions = gym3.types_np.sample(env.ac_space, (env.num,), np.random.RandomState(0))
    states, before = env.callmethod("get_state"), env.observe()
    env.act(actions)
    assert env.observe()[0].tolist() == (-2 * actions).tolist() and len(env.get_info()) == 4
    env.callmethod("set_state", states)
    assert_same(env.observe(), before)


@pytest.mark.integration
def test_to_gym_env_and_to_baselines_vec_env(gym3):
    client("gym")
    env = gym3.ToGymEnv(corridor(1, render_mode="rgb_array"))
    assert env.observation_space.contains(env.reset())
    assert [env.step(1)[1:3] for _ in range(4)] == [(-1, False)] * 3 + [(-1, True)]
    assert env.render("rgb_array").shape == (96, 352, 3)
    envs = gym3.ToBaselinesVecEnv(corridor())
    envs.reset()
    obs, reward, done, infos = [envs.step(RIGHT) for _ in range(4)][-1]
    assert done.all() and (reward == -1).all() and len(infos) == envs.num_envs == 3
    assert abs(obs["position"]).max() <= 0.25


def test_a_host_batch():
    env = adapters.Gym3Env(from_gymnasium("CartPole-v1", 3, threads=False), seed=0)
    assert sum(step[0][2].sum() for step in run(env, 14)) == 6
    with pytest.raises(ValueError, match="cannot be copied"):
        env.get_state()
    env.close()


@pytest.mark.integration
def test_gym3s_own_environment_driven_from_jax(gym3):
    # It pays 1 for repeating the observation, and 0 for anything else.
    env, params = adapters.from_gym3(
        "gym3.testing:IdentityEnv", space=gym3.types.discrete_scalar(9), episode_len=4
    )
    key = jax.random.key(0)
    right = jaxenvs.rollout(env, params, lambda _, obs: obs, key, 1, 10)
    wrong = jaxenvs.rollout(env, params, lambda _, obs: (obs + 1) % 9, key, 1, 10)
    assert (right.reward == 1).all() and (wrong.reward == 0).all()
    for steps in (right, wrong):
        assert np.flatnonzero(steps.terminated[:, 0]).tolist() == [3, 7]


def test_a_round_trip_keeps_truncations_and_last_observations():
    env, params = adapters.from_gym3(corridor(has_state_offset=False), info={"success": -1.0})
    keys = jax.random.split(jax.random.key(0), 3)
    _, state = jax.vmap(env.reset)(keys)
    for _ in range(4):
        obs, state, _, terminated, truncated, info = jax.vmap(env.step)(keys, state, RIGHT)
    assert truncated.all() and not terminated.any() and not info["success"].any()
    assert (info["final_observation"]["position"] == 4).all() and not obs["position"].any()
    jax.vmap(env.step)(keys, state, RIGHT)
    with pytest.raises(RuntimeError, match="mid-episode"):
        jax.block_until_ready(jax.vmap(env.reset, (0, None))(keys, params))
