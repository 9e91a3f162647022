"""The wrappers that change actions, rewards and endings, on a counter whose values are known."""

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct
from gymnax.environments import environment, spaces

import jaxenvs
from jaxenvs.core.environment import Env
from jaxenvs.core.episodes import episode_length
from jaxenvs.wrappers import (
    ActionDelay,
    ActionNoise,
    ActionRepeat,
    FlattenObservation,
    ObservationNoise,
    SparseReward,
    TerminateOnSuccess,
)

pytestmark = pytest.mark.usefixtures("quick_compiles")
KEY = jax.random.key(0)


@struct.dataclass
class CounterState(environment.EnvState):
    last_action: jax.Array


class Counter(Env):
    """Shows its time and last action, pays its time, and succeeds at time 5 alone."""

    def __init__(self, terminates_at=-1, diverges_at=-1, flag="success"):
        self.terminates_at, self.diverges_at, self.flag = terminates_at, diverges_at, flag

    @property
    def default_params(self):
        return environment.EnvParams(max_steps_in_episode=10)

    def reset_env(self, key, params):
        state = CounterState(jnp.int32(0), jnp.zeros(1))
        return self.get_obs(state), state

    def reset_to(self, variation, params=None):
        state = CounterState(jnp.int32(0), jnp.asarray(variation))
        return self.get_obs(state), state

    def step_env(self, key, state, action, params):
        state = CounterState(state.time + 1, jnp.asarray(action))
        info = {
            self.flag: (state.time == 5).astype(jnp.float32),
            "diverged": state.time == self.diverges_at,
            "unscaled_reward": 2.0 * state.time,
            "random": jax.random.uniform(key),
            "time": state.time,
        }
        return self.get_obs(state), state, 1.0 * state.time, state.time == self.terminates_at, info

    def get_obs(self, state, params=None, key=None):
        return jnp.append(state.time, state.last_action)

    def action_space(self, params=None):
        return spaces.Box(-1.0, 1.0, (1,), jnp.float32)

    def observation_space(self, params=None):
        return spaces.Box(-1.0, 10.0, (2,), jnp.float32)


jaxenvs.register("Counter-v0", Counter)


def run(env, steps, policy=lambda key, obs: jnp.zeros(1), worlds=1):
    return jaxenvs.rollout(env, env.default_params, policy, KEY, worlds, steps)


def test_a_repeat_sums_rewards_keeps_success_and_stops_at_the_time_limit():
    env = ActionRepeat(Counter(), 3)
    steps = run(env, 5)
    assert steps.reward[:, 0].tolist() == [6, 15, 24, 10, 6]
    assert steps.info["unscaled_reward"][:, 0].tolist() == [12, 30, 48, 20, 12]
    assert steps.info["success"][:, 0].tolist() == [0, 1, 0, 0, 0]
    assert steps.info["time"][:, 0].tolist() == [3, 6, 9, 10, 3]
    assert steps.info["final_observation"][:, 0, 0].tolist() == [3, 6, 9, 10, 3]
    assert steps.obs[:, 0, 0].tolist() == [0, 3, 6, 9, 0]
    assert steps.truncated[:, 0].tolist() == [False, False, False, True, False]
    assert episode_length(env, env.default_params) == 4
    assert episode_length(ActionNoise(ActionRepeat(env, 2), 0.1), env.default_params) == 2


@pytest.mark.parametrize(
    ("ending", "flag"), [("terminates_at", "terminated"), ("diverges_at", "truncated")]
)
def test_a_repeat_takes_nothing_from_after_the_end(ending, flag):
    steps = run(ActionRepeat(Counter(**{ending: 4}), 3), 3)
    assert steps.reward[:, 0].tolist() == [6, 4, 6]
    assert getattr(steps, flag)[:, 0].tolist() == [False, True, False]
    assert not steps.info["success"].any()


@pytest.mark.parametrize("flag", ["success", "is_success"])
def test_the_sparse_reward_is_the_success_flag(flag):
    assert run(SparseReward(Counter(flag=flag)), 7).reward[:, 0].tolist() == [0, 0, 0, 0, 1, 0, 0]


@pytest.mark.parametrize("wrapper", [SparseReward, TerminateOnSuccess])
def test_a_missing_success_flag_is_named(wrapper):
    with pytest.raises(ValueError, match="needs `success` or `is_success`"):
        run(wrapper(Counter(flag="other")), 1)


def test_success_terminates_and_the_next_episode_starts():
    env = FlattenObservation(TerminateOnSuccess(Counter()))
    steps = run(env, 7)
    assert steps.terminated[:, 0].tolist() == [False] * 4 + [True, False, False]
    assert steps.obs[:, 0, 0].tolist() == [0, 1, 2, 3, 4, 0, 1]
    assert not steps.truncated.any()
    state = env.reset(KEY)[1]
    for time in range(1, 6):
        state = env.step_env(KEY, state, jnp.zeros(1), None)[1]
        assert env.is_terminated(state, None) == (time == 5)


def test_a_delayed_action_arrives_late_and_never_in_the_next_episode():
    env = ActionDelay(Counter(terminates_at=4), 2, first_action=[-1.0])
    steps = run(env, 8, lambda key, obs: (obs[:1] + 1) / 8)
    assert steps.info["final_observation"][:, 0, 1].tolist() == [-1, -1, 1 / 8, 2 / 8] * 2


def test_a_delay_takes_discrete_actions():
    env, params = jaxenvs.make("GoRight-v0", has_state_offset=False, action_delay=2)
    steps = jaxenvs.rollout(env, params, lambda key, obs: 1, KEY, 1, 6)
    assert steps.obs["position"].ravel().tolist() == [0, 0, 0, 1, 2, 3]


def test_action_noise_has_its_spread_and_cannot_be_escaped_past_the_bounds():
    env = ActionNoise(Counter(), 0.1)
    taken = run(env, 20, worlds=200).info["final_observation"][..., 1]
    assert abs(taken.mean()) < 0.01 and taken.std() == pytest.approx(0.1, rel=0.05)
    taken = run(env, 20, lambda key, obs: jnp.full(1, 9.0), 200).info["final_observation"][..., 1]
    assert taken.max() == 1 and (taken < 1).mean() == pytest.approx(0.5, abs=0.05)
    assert np.isinf(env.step(KEY, env.reset(KEY)[1], jnp.full(1, jnp.inf))[0][1])


@pytest.mark.parametrize("outer", [lambda env: env, SparseReward])
def test_observation_noise_is_new_each_time_and_leaves_the_worlds_alone(outer):
    env = outer(ObservationNoise(Counter(), [0.5, 0.1]))
    noisy, clean = run(env, 12, worlds=500), run(outer(Counter()), 12, worlds=500)
    np.testing.assert_array_equal(noisy.info["random"], clean.info["random"])
    noise = np.asarray(noisy.obs - clean.obs)
    np.testing.assert_allclose(noise.std(1), np.tile([0.5, 0.1], (12, 1)), rtol=0.15)
    last = np.asarray(noisy.info["final_observation"] - clean.info["final_observation"])
    np.testing.assert_allclose(last[:9], noise[1:10], atol=2e-6)
    correlations = np.corrcoef([*noise[..., 0], last[9, :, 0]]) - np.eye(13)
    assert np.abs(correlations).max() < 0.2
    obs, state = jax.tree.map(lambda x: x[0], noisy.end)
    np.testing.assert_allclose(env.get_obs(state), obs, atol=1e-6)


def test_two_noises_are_independent():
    env = ObservationNoise(ObservationNoise(Counter(), 1.0), 1.0)
    assert run(env, 12, worlds=500).obs[..., 1].std() == pytest.approx(2**0.5, rel=0.05)


def test_chosen_starts_get_noise_of_their_own():
    env = ObservationNoise(Counter(), 1.0)
    obs, _ = jax.vmap(env.reset_to)(jnp.linspace(0, 1, 500)[:, None])
    assert obs[:, 0].std() == pytest.approx(1, rel=0.15)


def test_the_options_stack_so_that_success_is_paid_once():
    options = {"sparse_reward": True, "terminate_on_success": True, "action_repeat": 4}
    env, _ = jaxenvs.make("Counter-v0", frame_stack=2, **options)
    steps = run(env, 3)
    assert steps.reward[:, 0].tolist() == [0, 1, 0]
    assert steps.terminated[:, 0].tolist() == [False, True, False]
    assert steps.info["final_observation"][1, 0].tolist() == [4, 0, 5, 0]


def test_options_at_their_defaults_add_no_wrapper():
    options = {"action_repeat": 1, "action_noise": 0.0, "action_delay": 0, "cameras": None}
    assert type(jaxenvs.make("Counter-v0", **options)[0]) is Counter


def test_params_set_by_an_option_hold_when_none_are_passed():
    env, params = jaxenvs.make("Counter-v0", **{"params.max_steps_in_episode": 1})
    assert params.max_steps_in_episode == 1
    assert env.step(KEY, env.reset(KEY)[1], jnp.zeros(1))[4]


@pytest.mark.parametrize(
    ("env_id", "options", "message"),
    [
        ("Counter-v0", {"action_repeat": 0}, "action_repeat must be a whole number"),
        ("Counter-v0", {"action_repeat": 10**9}, "action_repeat can be at most"),
        ("Counter-v0", {"action_repeats": 2}, "Did you mean 'action_repeat'"),
        ("Counter-v0", {"action_delay": 1.5}, "action_delay must be a whole number"),
        ("Counter-v0", {"action_noise": -1}, "finite and 0 or more"),
        ("Counter-v0", {"action_noise": "much"}, "finite and 0 or more"),
        ("Counter-v0", {"observation_noise": [1, 2, 3]}, r"have shape \(2,\)"),
        ("Counter-v0", {"sparse_reward": "yes"}, "sparse_reward"),
        ("Counter-v0", {"depth": True}, "needs the option `cameras`"),
        ("Counter-v0", {"cameras": "corner"}, "has no cameras"),
        ("Counter-v0", {"params.max_steps": 1}, "Did you mean 'max_steps_in_episode'"),
        ("GoRight-v0", {"params.max_steps_in_episode": 0}, "must be 1 or more"),
        ("GoRight-v0", {"action_noise": 0.1}, "needs continuous actions"),
    ],
)
def test_a_bad_option_is_named(env_id, options, message):
    with pytest.raises(ValueError, match=message):
        jaxenvs.make(env_id, **options)


def test_goals_are_scored_only_where_the_environment_scores_them():
    env, _ = jaxenvs.make("GoRight-v0")
    assert not hasattr(ActionRepeat(env, 2), "compute_reward")
    assert not hasattr(SparseReward(env), "compute_reward")


def test_in_gymnasium_a_repeat_leaves_the_episode_as_long_in_time():
    env = gymnasium.make("jaxenvs/GoRight-v0", action_repeat=100)
    env.reset(seed=0)
    assert [env.step(0)[3] for _ in range(5)] == [False] * 4 + [True]
    envs = gymnasium.make_vec("jaxenvs/GoRight-v0", 2, action_repeat=100)
    envs.reset(seed=0)
    assert [envs.step(np.zeros(2, int))[3][0] for _ in range(5)] == [False] * 4 + [True]
