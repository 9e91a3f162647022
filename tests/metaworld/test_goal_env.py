"""`goal_conditioned=True`."""

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenvs
from jaxenvs.metaworld import BENCHMARKS, Task
from jaxenvs.metaworld.tasks import built_in_tasks

KEY = jax.random.key(0)
pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("quick_compiles")]


@pytest.mark.parametrize(
    "tasks",
    [
        pytest.param(["assembly-v3", "window-open-v3"], id="two"),
        pytest.param(BENCHMARKS["MT50"], id="MT50", marks=pytest.mark.slow),
    ],
)
def test_reaching_the_goal_is_each_tasks_own_success(tasks):
    env, params = jaxenvs.make("MetaWorld/custom", tasks=tasks, use_one_hot=True)
    goals, _ = jaxenvs.make("MetaWorld/custom", tasks=tasks, goal_conditioned=True)

    def clumsy(key, obs):
        return env.expert(obs) + 0.3 * jax.random.normal(key, (4,))

    count = 4 * len(env.task_names)
    every = params.replace(task_id=np.arange(count) // 4)
    run = jaxenvs.rollout(env, every, clumsy, KEY, count, 250, keep_states=True)
    obs = jax.jit(jax.vmap(jax.vmap(goals.last_obs)))(jax.tree.map(lambda x: x[1:], run.state))
    info = jax.tree.map(lambda x: x[:-1], run.info)
    reward = goals.compute_reward(obs["achieved_goal"], obs["desired_goal"], info)
    solved = np.reshape(info["success"].T, (-1, 4 * 249))
    differ = (solved != np.reshape(reward.T + 1, solved.shape)).mean(1)
    assert solved.any(1).all() and not solved.all(1).any()
    # In stick-push the task also asks that both pads press on the lifted stick.
    limits = [0.02 if name == "stick-push-v3" else 0.002 for name in env.task_names]
    assert [x for x in zip(env.task_names, differ, limits, strict=True) if x[1] > x[2]] == []
    assert not obs["observation"][..., 36:39].any()


def test_steps_pay_what_compute_reward_gives_and_follow_a_moved_goal():
    env, params = jaxenvs.make("MetaWorld/push-v3", goal_conditioned=True)
    run = jaxenvs.rollout(env, params, lambda key, obs: env.expert(obs), KEY, 4, 120)
    last = run.info["final_observation"]
    paid = env.compute_reward(last["achieved_goal"], last["desired_goal"])
    np.testing.assert_array_equal(run.reward, paid)
    np.testing.assert_array_equal(run.info["success"], paid + 1)
    assert (
        (paid[0] == -1).all() and (paid[-1] == 0).all() and run.info["unscaled_reward"].max() == 10
    )
    obs, state = env.reset(KEY, params)
    state = env.place(state, {"goal": obs["achieved_goal"]})
    assert env.step(KEY, state, np.zeros(4), params)[2] == 0
    assert env.step(KEY, state, np.full(4, np.nan), params)[2] == -500


def test_gymnasium_has_the_goal_interface():
    env = gymnasium.make("jaxenvs/reach-v3", goal_conditioned=True, backend="native")
    obs, _ = env.reset(seed=0)
    assert obs in env.observation_space and env.step(np.zeros(4, np.float32))[1] == -1
    near = obs["desired_goal"] + np.array([[0.04, 0, 0], [0.06, 0, 0]])
    assert env.unwrapped.compute_reward(near, obs["desired_goal"], [{}, {}]).tolist() == [0, -1]


def test_what_has_no_goal_test_is_refused():
    class Bare(Task):
        name, variations = "bare-v0", built_in_tasks()["reach-v3"].variations
        parts, place = (lambda self: []), (lambda self, variation: {})

    with pytest.raises(ValueError, match="bare-v0 needs a `success_radius`"):
        jaxenvs.make("MetaWorld/custom", tasks=[Bare], goal_conditioned=True)
    with pytest.raises(ValueError, match="needs goal_observable=True"):
        jaxenvs.make("MetaWorld/ML10-train", goal_conditioned=True)
    env, _ = jaxenvs.make("MetaWorld/MT10", goal_conditioned=True)
    with pytest.raises(ValueError, match="needs a `task_id`"):
        env.compute_reward(jnp.zeros(3), jnp.zeros(3))
