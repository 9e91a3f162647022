import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.tree_util import Partial

import jaxenvs
from jaxenvs.core.rollout import staggered_reset

pytestmark = pytest.mark.usefixtures("quick_compiles")

KEY = jax.random.key(0)
ENV, DEFAULTS = jaxenvs.make("GoRight-v0")
PARAMS = DEFAULTS.replace(max_steps_in_episode=5)


def go_right(key, obs):
    return 1


def test_steps_line_up():
    steps = jaxenvs.rollout(ENV, PARAMS, go_right, KEY, 3, 7, keep_states=True)
    chex.assert_tree_shape_prefix(steps.replace(end=None), (7, 3))
    assert steps.obs["position"][:, 0, 0].round().tolist() == [0, 1, 2, 3, 4, 0, 1]
    assert steps.state.position[:, 0].tolist() == [0, 1, 2, 3, 4, 0, 1]
    led_to = steps.info["final_observation"]["position"]
    assert led_to[:, 0, 0].round().tolist() == [1, 2, 3, 4, 5, 1, 2]
    assert steps.truncated[:, 0].tolist() == [0, 0, 0, 0, 1, 0, 0]
    assert (steps.reward == -1).all() and not steps.terminated.any()

    more = jaxenvs.rollout(ENV, PARAMS, go_right, KEY, 3, 2, start=steps.end)
    assert more.obs["position"][:, 0, 0].round().tolist() == [2, 3]
    assert more.state is None


def test_random_actions_differ_by_world_step_and_key():
    first, again, other = (
        np.asarray(jaxenvs.rollout(ENV, PARAMS, None, jax.random.key(seed), 32, 32).action)
        for seed in (0, 0, 1)
    )
    assert (first == again).all() and (first != other).any()
    assert len(np.unique(first, axis=0)) == len(np.unique(first.T, axis=0)) == 32


def test_new_weights_and_params_do_not_compile_again():
    @chex.assert_max_traces(n=1)
    def policy(limit, key, obs):
        return (obs["position"][0] < limit).astype(int)

    for limit, horizon in [(1.5, 50), (3.5, 60)]:
        params = PARAMS.replace(max_steps_in_episode=horizon)
        steps = jaxenvs.rollout(ENV, params, Partial(policy, limit), KEY, 2, 9)
        assert steps.obs["position"].max().round() == limit + 0.5


def test_vmap_over_seeds_and_params():
    def episodes(key, limit):
        params = PARAMS.replace(max_steps_in_episode=limit)
        return jaxenvs.rollout(ENV, params, None, key, 2, 12).truncated.sum()

    assert jax.vmap(episodes)(jax.random.split(KEY), jnp.array([3, 4])).tolist() == [8, 6]


def test_staggered_worlds_end_at_different_times():
    start = staggered_reset(ENV, PARAMS, KEY, 100)
    ends = jaxenvs.rollout(ENV, PARAMS, None, KEY, 100, 5, start=start).truncated
    assert (ends.sum(0) == 1).all() and (ends.sum(1) > 5).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"num_envs": 0}, "num_envs must be a whole number"),
        ({"num_steps": 1e3}, "num_steps must be a whole number"),
        ({"start": (np.zeros(3), np.zeros(3))}, "first axis of num_envs=2"),
        ({"policy": lambda key, obs: jnp.zeros(2)}, r"action must have shape \(\)"),
        ({"policy": {"weights": 1}}, "must be a function"),
    ],
)
def test_bad_arguments_are_named(change, message):
    arguments = {"policy": None, "key": KEY, "num_envs": 2, "num_steps": 2} | change
    with pytest.raises((ValueError, TypeError), match=message):
        jaxenvs.rollout(ENV, PARAMS, **arguments)


def counting(key, obs, count):
    return count % 2, count + 1


def test_a_policys_memory_is_carried_and_starts_again_with_each_episode():
    env, params = jaxenvs.make("GoRight-v0")
    params, key = params.replace(max_steps_in_episode=np.array([3, 5])), jax.random.key(0)
    first = jaxenvs.rollout(env, params, counting, key, 2, 4, memory=0)
    assert first.action.T.tolist() == [[0, 1, 0, 0], [0, 1, 0, 1]]
    assert first.end[2].tolist() == [1, 4]
    second = jaxenvs.rollout(env, params, counting, key, 2, 4, memory=0, start=first.end)
    assert second.action.T.tolist() == [[1, 0, 0, 1], [0, 0, 1, 0]]


def test_remember_sees_each_step_and_may_keep_memory_across_episodes():
    env, params = jaxenvs.make("GoRight-v0")
    steps = jaxenvs.rollout(
        env,
        params.replace(max_steps_in_episode=3),
        lambda key, obs, total: (1, total),
        jax.random.key(0),
        2,
        7,
        memory=0.0,
        remember=lambda total, step: total + step.reward,
    )
    assert steps.end[2].tolist() == steps.reward.sum(0).tolist() == [-7, -7]


@pytest.mark.parametrize(
    ("policy", "arguments", "message"),
    [
        (None, {"memory": 0}, "needs a policy"),
        (lambda key, obs, memory: 1, {"memory": 0}, r"pair \(action, memory\)"),
        (lambda key, obs: 1, {"remember": lambda memory, step: memory}, "first `memory`"),
    ],
)
def test_memory_and_policy_must_agree(policy, arguments, message):
    env, params = jaxenvs.make("GoRight-v0")
    with pytest.raises((TypeError, ValueError), match=message):
        jaxenvs.rollout(env, params, policy, jax.random.key(0), 2, 2, **arguments)
