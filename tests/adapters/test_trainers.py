"""Stable-Baselines3, Brax and rejax on their adapters."""

import copy

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.error import ClosedEnvironmentError, ResetNeeded
from gymnax.wrappers import LogWrapper

import jaxenvs
from jaxenvs import adapters
from tests.adapters.support import assert_same, client

# In 20 steps of GoRight the prize is out of reach: a random policy gets -10, and the best one 0.
SHORT = 20


@pytest.mark.integration
def test_sb3_matches_dummy_vec_env_step_for_step():
    vec_env = client("stable_baselines3.common.vec_env")
    ours = adapters.SB3VecEnv("GoRight-v0", 3, render_mode="rgb_array")
    theirs = vec_env.DummyVecEnv(
        [lambda: adapters.GymnasiumEnv("GoRight-v0", render_mode="rgb_array")] * 3
    )
    assert isinstance(ours, vec_env.VecEnv)
    with pytest.raises(ResetNeeded):
        ours.step(np.zeros(3, int))
    for envs in (ours, theirs):
        envs.seed(3)
        envs.set_attr("max_steps_in_episode", 3)
        envs.set_attr("max_steps_in_episode", 4, indices=1)
    assert_same(ours.reset(), dict(theirs.reset()))
    for actions in np.random.default_rng(0).integers(2, size=(12, 3)):
        result, (obs, *rest) = ours.step(actions), theirs.step(actions)
        assert_same(result, (dict(obs), *rest))
    assert all(info["TimeLimit.truncated"] and "terminal_observation" in info for info in rest[2])
    assert_same(ours.render(), theirs.render())
    assert ours.env_method("get_wrapper_attr", "env_length", indices=[0, 2]) == [11, 11]
    assert not ours.has_attr("compute_reward")
    with pytest.raises(ValueError, match=r"shape \(3,\)"):
        ours.step(np.zeros((3, 1), int))
    ours.close()
    with pytest.raises(ClosedEnvironmentError):
        ours.reset()


@pytest.mark.integration
def test_sb3_ppo_learns():
    sb3 = client("stable_baselines3")
    client("torch").set_num_threads(1)
    envs = sb3.common.vec_env.VecMonitor(
        adapters.SB3VecEnv("GoRight-v0", 32, max_episode_steps=SHORT)
    )
    options = {"n_steps": SHORT, "batch_size": 160, "n_epochs": 4, "learning_rate": 3e-3}
    model = sb3.PPO("MultiInputPolicy", envs, seed=0, stats_window_size=32, **options)
    model.learn(8 * 32 * SHORT)
    assert np.mean([episode["r"] for episode in model.ep_info_buffer]) > -3


@pytest.mark.integration
def test_sb3_sac_trains_on_fetch_with_hindsight():
    sb3 = client("stable_baselines3")
    client("torch").set_num_threads(1)
    envs = adapters.SB3VecEnv(gym.make_vec("FetchPickAndPlaceDense-v2", max_episode_steps=10))
    model = sb3.SAC(
        "MultiInputPolicy",
        envs,
        replay_buffer_class=sb3.HerReplayBuffer,
        buffer_size=100,
        learning_starts=20,
        batch_size=32,
        policy_kwargs={"net_arch": [16]},
        seed=0,
    )
    before = model.policy.parameters_to_vector()
    model.learn(40)
    after, batch = model.policy.parameters_to_vector(), model.replay_buffer.sample(32)
    assert np.isfinite(after).all() and (after != before).any()
    offsets = batch.next_observations["achieved_goal"] - batch.observations["desired_goal"]
    np.testing.assert_allclose(batch.rewards[:, 0], -offsets.norm(dim=1), atol=1e-6)
    assert batch.rewards.max() > -0.01 and not batch.dones.any()


@pytest.mark.integration
def test_braxs_wrappers_start_each_episode_anew():
    envs = client("brax.envs")
    env = adapters.BraxEnv("GoRight-v0")
    assert isinstance(env, envs.Env)
    assert (env.observation_size, env.action_size, env.episode_length) == (4, 2, 500)
    wrapped = envs.training.wrap(env, episode_length=2)
    state = jax.jit(wrapped.reset)(jax.random.split(jax.random.PRNGKey(0), 3))
    step, starts = jax.jit(wrapped.step), []
    for time in range(1, 7):
        state = step(state, jnp.tile(jnp.array([-0.5, 0.5]), (3, 1)))
        assert (state.reward == -1).all()
        assert (state.done == state.info["truncation"]).all() and state.done[0] == (time % 2 == 0)
        assert (state.obs[:, 0].round() == state.pipeline_state.env_state.position).all()
        starts += state.obs[:, 0].tolist() if state.done[0] else []
    assert len(set(starts)) == 9 and max(map(abs, starts)) <= 0.25
    with pytest.raises(ValueError, match=r"shape \(2,\)"):
        step(state, jnp.zeros((3, 4)))


def brax_ppo(env_id, episode_length, **options):
    """The evaluation's return before and after training."""
    train = client("brax.training.agents.ppo.train").train
    returns = []
    train(
        adapters.BraxEnv(env_id),
        episode_length=episode_length,
        num_envs=32,
        num_eval_envs=32,
        num_evals=2,
        unroll_length=10,
        batch_size=16,
        num_minibatches=2,
        learning_rate=3e-3,
        progress_fn=lambda _, metrics: returns.append(metrics["eval/episode_reward"]),
        **options,
    )
    return returns


@pytest.mark.slow
def test_brax_ppo_learns():
    before, after = brax_ppo("GoRight-v0", SHORT, num_timesteps=10_000)
    assert before < -7 and after > -3


@pytest.mark.slow
def test_brax_ppo_learns_on_a_robot():
    before, after = brax_ppo(
        "MetaWorld/reach-v3", 100, num_timesteps=80_000, normalize_observations=True
    )
    assert after > 1.2 * before


def test_five_values():
    env, params = jaxenvs.make("GoRight-v0")
    old = copy.deepcopy(adapters.FiveValueEnv((env, params.replace(max_steps_in_episode=1))))
    key = jax.random.key(0)
    obs, state = old.reset(key)
    assert obs.shape == old.observation_space(params).shape == (4,)
    obs, state, reward, done, info = old.step(key, state, 1)
    assert (reward, done, info["truncated"], info["terminated"]) == (-1, True, True, False)
    assert not old.step(key, state, 1, params)[3]
    logged = adapters.FiveValueEnv(LogWrapper(env), flatten=False)
    assert "returned_episode" in logged.step(key, logged.reset(key)[1], 1)[4]
    assert copy.deepcopy(adapters.FiveValueEnv("MetaWorld/reach-v3")).name == "MetaWorld/reach-v3"


@pytest.mark.slow
def test_rejax_ppo_learns():
    env = adapters.FiveValueEnv("GoRight-v0")
    algorithm = client("rejax").PPO.create(
        env=env,
        env_params=env.default_params.replace(max_steps_in_episode=SHORT),
        total_timesteps=8192,
        eval_freq=8192,
        num_envs=32,
        num_steps=16,
        num_epochs=4,
        num_minibatches=2,
        learning_rate=3e-3,
    )
    _, (_, returns) = jax.jit(algorithm.train)(jax.random.PRNGKey(0))
    assert returns[0].mean() < -7 and returns[-1].mean() > -3
