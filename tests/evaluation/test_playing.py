import gymnax
import jax
import numpy as np
import pytest
from scipy.stats import binomtest

import jaxenvs
from jaxenvs import metaworld, train
from jaxenvs.evaluation import playing
from tests.train.toy import Copy

pytestmark = pytest.mark.usefixtures("quick_compiles")
KEY = jax.random.key(0)
ENV, PARAMS = Copy(), Copy.default_params


def right_in_the_first_task(key, obs):
    half = (obs["picture"][0, 0, 0] == 0) ^ (obs["more"]["task"] == 1)
    return {"half": half.astype(int), "dial": obs["more"]["target"][None]}


def guessing(key, obs):
    return {"half": jax.random.bernoulli(key).astype(int), "dial": obs["more"]["target"][None]}


def wilson(wins, count):
    return pytest.approx(tuple(binomtest(wins, count).proportion_ci(method="wilson")), abs=1e-5)


def test_there_is_one_function():
    assert jaxenvs.evaluate is train.evaluate is metaworld.evaluate


def test_tasks_weigh_alike_whatever_their_shares():
    result = jaxenvs.evaluate(ENV, PARAMS, right_in_the_first_task, KEY, 7)
    assert (result.success_rate, result.mean_return, result.diverged) == (0.5, 1.25, 0)
    assert result.return_per_task == {"endless": 2, "one-shot": 0.5}
    assert result["episodes"] == 7 and result.success.shape == (1, 7, 1)
    assert result["tasks"]["endless"] == {
        "success_rate": 1,
        "return": 2,
        "episodes": 4,
        "diverged": 0,
        "interval": wilson(4, 4),
    }
    assert "one-shot" in str(result) and "95% interval" in str(result)


def test_intervals_are_wilsons():
    result = jaxenvs.evaluate(ENV, PARAMS, guessing, KEY)
    assert result.success.shape == (2, 100, 1) and result.task_id[:, 7, 0].tolist() == [0, 1]
    assert tuple(map(float, result.interval)) == wilson(int(result.success.sum()), 200)
    for wins, interval in zip(result.success, result.interval_per_task.values(), strict=True):
        assert tuple(map(float, interval)) == wilson(int(wins.sum()), 100)


def test_a_chosen_task_is_the_only_one_played():
    result = jaxenvs.evaluate(ENV, PARAMS.replace(task_id=1), right_in_the_first_task, KEY, 7)
    assert result.success_per_task == {"one-shot": 0} and result.success_rate == 0


def test_tasks_keep_their_turns_over_several_batches(monkeypatch):
    monkeypatch.setattr(playing, "_MOST_WORLDS", 7)
    result = jaxenvs.evaluate(ENV, PARAMS, right_in_the_first_task, KEY, 20)
    assert result.success.mean((1, 2)).tolist() == [1, 0] and result.episodes == 20


def test_under_jit_and_vmap_it_gives_the_same():
    def returns(key):
        return jaxenvs.evaluate(ENV, PARAMS, guessing, key, 7).mean_return

    keys = jax.random.split(KEY)
    np.testing.assert_allclose(jax.jit(jax.vmap(returns))(keys), list(map(returns, keys)), 1e-6)


def test_an_environment_with_no_success_flag_has_no_rate():
    result = jaxenvs.evaluate(*gymnax.make("CartPole-v1"), None, KEY, 8)
    assert np.isnan(result.success_rate) and result.mean_return > 5
    assert (result["success_rate"], result["interval"]) == (None, None)
