import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenvs
from jaxenvs.metaworld import evaluate, evaluate_meta
from jaxenvs.metaworld.motions import Observation, move, offset
from tests.train.toy import Doors

pytestmark = pytest.mark.usefixtures("quick_compiles")

KEY = jax.random.key(0)


class Says(Doors):
    """Solved by the action 1 at its last step."""

    def reset_env(self, key, params):
        return super().reset_env(key, params.replace(goal_id=1))


def test_every_goal_runs_once_and_an_early_success_counts():
    env, params = jaxenvs.make(
        "MetaWorld/custom", tasks=["reach-v3", "window-open-v3"], backend="native"
    )

    def reach_left_goals_then_leave(key, obs, steps):
        o = Observation.of(obs)
        go = (o.goal[0] < 0) & (steps < 55)
        return move(
            o, jnp.where(go, offset(o.goal, z=0.045), jnp.array([0, 0.45, 0.4])), 0.0
        ), steps + 1

    params = params.replace(max_steps_in_episode=75)
    result = evaluate(env, params, reach_left_goals_then_leave, KEY, memory=jnp.int32(0))
    on_the_left = env.goal_sets[0, :, 3] < 0
    np.testing.assert_array_equal(result.success[0, :, 0], on_the_left)
    assert result.success_per_task == {
        "reach-v3": pytest.approx(on_the_left.mean()),
        "window-open-v3": 0,
    }
    assert result.success_rate == pytest.approx(on_the_left.mean() / 2)
    assert result.mean_return == pytest.approx(float(result.full_returns.mean()), rel=1e-5)
    assert (
        result.returns_until_success[result.success] < result.full_returns[result.success]
    ).all()
    np.testing.assert_array_equal(
        result.returns_until_success[~result.success], result.full_returns[~result.success]
    )


def test_a_meta_learner_adapts_to_each_hidden_goal():
    env, params = jaxenvs.make("MetaWorld/ML1-test", env_name="reach-v3", backend="native")
    sweep = jnp.array([[x, 0.85, z] for x in (-0.05, 0.05) for z in (0.13, 0.22, 0.31)])

    def explore(key, obs, agent):
        return move(Observation.of(obs), sweep[agent["episodes"]], 0.0), agent

    def count_episodes(agent, step):
        return agent | {"episodes": agent["episodes"] + step.last}

    def remember_the_best_place(agent, steps):
        best = jnp.argmax(steps.reward.ravel())
        return agent | {"target": steps.next_obs.reshape(-1, 39)[best, :3]}

    def policy(key, obs, agent):
        return move(Observation.of(obs), agent["target"], 0.0), agent

    result = evaluate_meta(
        env,
        params.replace(max_steps_in_episode=50),
        policy,
        KEY,
        {"target": jnp.array([0, 0.5, 0.3]), "episodes": jnp.int32(0)},
        explore=explore,
        observe=count_episodes,
        adapt=remember_the_best_place,
        num_goals=8,
        adaptation_episodes=6,
        evaluation_episodes=2,
    )
    assert result.success.shape == (1, 8, 2)
    # The unadapted target is 30 cm from every goal, and no one place is near half of them.
    assert result.success_rate >= 0.5


def test_a_policy_with_no_memory_needs_no_agent_and_no_adaptation():
    env, params = jaxenvs.make("MetaWorld/MT1", backend="native")
    params, counts = params.replace(max_steps_in_episode=60), {"num_goals": 2}
    counts |= {"adaptation_episodes": 0, "evaluation_episodes": 1}
    result = evaluate_meta(env, params, lambda key, obs: env.expert(obs), KEY, **counts)
    assert result.success_by_episode.tolist() == result["success_by_episode"] == [1]
    with pytest.raises(ValueError, match="need a first `memory`"):
        evaluate_meta(env, params, None, KEY, adapt=lambda agent, steps: agent)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"memory": 0}, [0, 0, 0]),
        ({"agent": 0}, [0, 1, 1]),
        ({"memory": 0, "remember": lambda count, step: count - 1 + 3 * step.truncated}, [0, 0, 1]),
    ],
)
def test_each_episode_has_the_memory_that_its_rule_leaves(given, expected):
    def policy(key, obs, count):
        return jnp.int32(count >= 5), count + 1

    result = evaluate_meta(
        Says(),
        Says.default_params,
        policy,
        KEY,
        adaptation_episodes=2,
        evaluation_episodes=1,
        **given,
    )
    assert result.success_by_episode.tolist() == expected
