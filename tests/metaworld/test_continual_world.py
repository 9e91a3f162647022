"""Continual World's sequences, and its measures on runs that can be worked out by hand."""

from functools import cache

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenvs
from jaxenvs import train
from jaxenvs.metaworld import Evaluation, average_performance, forgetting, forward_transfer

KEY = jax.random.key(0)
SHORT = ("window-close-v3", "faucet-close-v3", "window-close-v3")

pytestmark = pytest.mark.usefixtures("quick_compiles")


@cache
def short():
    env, params = jaxenvs.make("MetaWorld/CW10", tasks=SHORT, backend="native")
    return env, params.replace(steps_per_task=5, max_steps_in_episode=3)


@pytest.fixture(scope="module")
def steps():
    """Worlds that start at the beginning, start late, and are held in one task."""
    env, params = short()
    params = params.replace(first_step=jnp.array([0, 9, 0]), task_id=jnp.array([-1, -1, 1]))
    return jax.device_get(jaxenvs.rollout(env, params, None, KEY, 3, 18, keep_states=True))


def ends(flags):
    return (np.flatnonzero(flags) + 1).tolist()


def test_the_ids_are_the_published_sequences():
    published = """hammer push-wall faucet-close push-back stick-pull handle-press-side push
    shelf-place window-close peg-unplug-side"""
    names = tuple(f"{name}-v3" for name in published.split())
    for env_id, tasks in (("CW10", names), ("CW20", names + names)):
        env, params = jaxenvs.make(f"MetaWorld/{env_id}")
        assert (env.task_names, env.goals) == (tasks, "fresh")
        assert env.observation_space(params).shape == (39 + len(tasks),)
        assert (params.steps_per_task, params.max_steps_in_episode) == (1_000_000, 200)
        assert gymnasium.spec(f"jaxenvs/{env_id}").max_episode_steps == 200


def test_a_world_goes_through_the_tasks(steps):
    expected = 5 * [0] + 5 * [1] + 8 * [2]
    assert steps.info["task_id"][:, 0].tolist() == expected
    assert steps.obs[:, 0, 39:].argmax(1).tolist() == expected
    assert ends(steps.truncated[:, 0]) == [3, 5, 8, 10, 13, 15, 18]
    assert ends(steps.info["sequence_ended"][:, 0]) == [15, 16, 17, 18]
    assert not (steps.terminated | steps.info["diverged"]).any()


def test_a_world_may_start_late_or_stay_in_one_task(steps):
    assert steps.info["task_id"][:3, 1].tolist() == [1, 2, 2]
    assert (steps.info["task_id"][:, 2] == 1).all()
    assert ends(steps.truncated[:, 2]) == [3, 6, 9, 12, 15, 18]
    assert steps.end[1].sequence_step.tolist() == [18, 27, 0]


@pytest.mark.parametrize("value", [0, 2.5, 2**30])
def test_a_wrong_budget_is_refused(value):
    env, params = short()
    with pytest.raises(ValueError, match="steps_per_task must be a whole number from 1"):
        env.reset(KEY, params.replace(steps_per_task=value))


@pytest.mark.parametrize("wrappers", [{}, pytest.param({"frame_stack": 2}, marks=pytest.mark.slow)])
@pytest.mark.integration
def test_gymnasium_keeps_its_place_until_it_is_seeded(wrappers):
    options = {"tasks": SHORT, "params.steps_per_task": 5, "max_episode_steps": 3}
    env, tasks = gymnasium.make("jaxenvs/CW10", **options, **wrappers), []
    env.reset(seed=0)
    for _ in range(12):
        *_, truncated, info = env.step(np.zeros(4, np.float32))
        tasks.append(info["task_id"])
        if truncated:
            env.reset()
    assert tasks == 5 * [0] + 5 * [1] + 2 * [2]
    env.reset(seed=0)
    assert env.step(np.zeros(4, np.float32))[-1]["task_id"] == 0


@pytest.mark.integration
def test_the_trainer_evaluates_whole_episodes_of_every_task():
    env, params = short()
    params = params.replace(max_steps_in_episode=120)
    result = train.evaluate(env, params, lambda key, obs: env.expert(obs), KEY, episodes=3)
    assert list(result["tasks"]) == [*SHORT[:2], "window-close-v3 (2)"]
    assert result["success_rate"] == 1


def test_a_task_that_comes_twice_is_reported_twice():
    wins, tasks = np.array([[0, 0], [0, 1], [1, 1]])[..., None], np.arange(6).reshape(3, 2, 1) // 2
    found = Evaluation(SHORT, wins > 0, wins, wins, tasks, wins < 0, True).success_per_task
    assert found == {SHORT[0]: 0, SHORT[1]: 0.5, "window-close-v3 (2)": 1}


# Two evaluations during each of three tasks.
SUCCESS = np.array([
    [0.4, 0.0, 0.0],
    [0.8, 0.1, 0.0],
    [0.5, 0.6, 0.0],
    [0.3, 1.0, 0.2],
    [0.2, 0.9, 0.1],
    [0.0, 0.7, 0.5],
])  # fmt: skip
BASELINE = np.array([[0.4, 0.2, 0.3], [0.8, 0.8, 0.7]])


def test_performance_and_forgetting():
    assert average_performance(SUCCESS) == pytest.approx(0.4)
    np.testing.assert_allclose(average_performance(SUCCESS, 2, per_task=True), [0.1, 0.8, 0.3])
    np.testing.assert_allclose(forgetting(SUCCESS, per_task=True), [0.8, 0.3, 0])
    assert forgetting(SUCCESS, window=2) == pytest.approx(0.5 / 3)
    assert forgetting([SUCCESS, np.zeros((6, 3))]) == pytest.approx(1.1 / 6)


def test_forward_transfer():
    each = forward_transfer(SUCCESS, BASELINE, per_task=True)
    np.testing.assert_allclose(each, [0, 0.6, -0.4], atol=1e-12)
    # The mean of the two baselines' own ratios would be another number.
    assert forward_transfer(SUCCESS, [BASELINE - 0.2, BASELINE + 0.2]) == pytest.approx(0.2 / 3)


@pytest.mark.parametrize(
    ("measure", "arguments", "words"),
    [
        (forgetting, (SUCCESS[1:],), "shared evenly"),
        (forgetting, (SUCCESS.T,), "shared evenly"),
        (forgetting, (SUCCESS[0],), "must have shape"),
        (forgetting, (SUCCESS, 3), "at most 2"),
        (average_performance, (100 * SUCCESS,), "from 0 to 1, not 40"),
        (average_performance, (SUCCESS * np.nan,), "not nan"),
        (forward_transfer, (SUCCESS, BASELINE.T), r"shape \(2, 3\)"),
        (forward_transfer, (SUCCESS, np.maximum(BASELINE, [0, 1, 0])), r"tasks \[1\]"),
    ],
)
def test_wrong_rates_are_named(measure, arguments, words):
    with pytest.raises(ValueError, match=words):
        measure(*arguments)
