from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.environments import spaces
from scipy import stats

import jaxenvs
from jaxenvs.core.episodes import Episodes, first_episode, tally
from jaxenvs.core.spaces import FlatSpace, Leaf
from jaxenvs.train.algorithm import deal
from jaxenvs.train.checkpoint import spaces_of
from jaxenvs.train.config import fit_to_machine
from jaxenvs.train.distributions import Categorical, Gaussian, to_action
from jaxenvs.train.moments import Moments
from jaxenvs.train.ppo import advantages
from tests.train.toy import Copy

pytestmark = pytest.mark.usefixtures("quick_compiles")
PARAMS = Copy.default_params


def one_world(reward, terminated, truncated, **info):
    reward, terminated, truncated, info = jax.tree.map(
        lambda x: jnp.array(x)[:, None],
        (reward, terminated, truncated, {**info, "truncated": truncated}),
        is_leaf=lambda x: isinstance(x, list),
    )
    return jaxenvs.Trajectory(None, None, reward, terminated > 0, truncated > 0, info, None, None)


def test_advantages_bootstrap_through_truncation_only():
    steps = one_world([1.0] * 5, terminated=[0, 0, 0, 1, 0], truncated=[0, 1, 0, 0, 0])
    found = jax.jit(advantages)(steps, jnp.full((5, 1), 2.0), jnp.full((5, 1), 10.0), 0.5, 0.5)
    assert found[:, 0].tolist() == [4 + 4 / 4, 4, 4 - 1 / 4, -1, 4]


def test_an_episode_succeeds_if_any_step_does_and_spans_rollouts():
    first = one_world([1.0, 2.0], [0, 0], [0, 0], success=[1, 0], task_id=[1, 1])
    second = one_world([4.0, 8.0, 16.0], [1, 0, 0], [0, 1, 0], success=[0, 0, 1], task_id=[1, 0, 0])
    follow = jax.jit(partial(tally, Copy(), PARAMS))
    running, _ = follow(Episodes.initial(1), first)

    def sums(first=0):
        return {k: x.tolist() for k, x in follow(running, second, first)[1].items()}

    assert sums() == {"episodes": [1, 1], "return": [8, 7], "success": [0, 1], "diverged": [0, 0]}
    assert sums(first=1)["return"] == [8, 0]


def test_the_first_episode_includes_its_last_step_and_nothing_later():
    steps = one_world([1.0, 2.0, 4.0], [0, 1, 0], [0, 0, 1], success=[0, 0, 1])
    first = first_episode(Copy(), PARAMS, steps)
    assert (first.length, first.reward, first.success, first.ended) == (2, 3, 0, True)
    steps = steps.replace(terminated=steps.truncated)
    assert first_episode(Copy(), PARAMS, steps)[2:4] == (7, 1)
    assert np.isnan(first_episode(Copy(), PARAMS, steps.replace(info={})).success)


@pytest.mark.parametrize("flag", ["success", "is_success"])
def test_an_episode_scores_the_same_in_parts(flag):
    steps = one_world([1.0, 2.0, 4.0, 8.0], [0, 0, 1, 0], [0] * 4, **{flag: [0, 1, 0, 1]})
    so_far = None
    for at in range(4):
        part = jax.tree.map(lambda x, at=at: x[at : at + 1], steps)
        so_far = first_episode(Copy(), PARAMS, part, so_far)
    assert so_far == first_episode(Copy(), PARAMS, steps)
    assert (so_far.reward, so_far.reward_until_flagged) == (7, 3)
    assert so_far.success == (flag == "success")


def test_moments_equal_those_of_all_the_data():
    rng = np.random.default_rng(0)
    values, tasks = rng.normal(500, 3, 90), rng.integers(2, size=90)
    moments = Moments.initial(3)
    update = jax.jit(lambda moments, *data: moments.update(*data, lambda x: x))
    for rows in np.split(np.arange(90), [10, 50]):
        moments = update(moments, values[rows, None], np.eye(3)[tasks[rows]])
    groups = [values[tasks == task] for task in (0, 1)]
    np.testing.assert_allclose(moments.mean, [*map(np.mean, groups), 0], rtol=1e-5)
    np.testing.assert_allclose(moments.variance, [*map(np.var, groups), 1], rtol=1e-3)


def test_distributions_match_scipy():
    gaussian, draw = Gaussian(jnp.array([1.0, -2.0]), jnp.log(jnp.array([0.5, 3.0]))), jnp.ones(2)
    reference = stats.multivariate_normal([1, -2], np.diag([0.25, 9]))
    assert gaussian.log_prob(draw) == pytest.approx(reference.logpdf(draw))
    assert gaussian.entropy() == pytest.approx(reference.entropy())
    categorical = Categorical(jnp.log(jnp.array([1.0, 3.0])))
    assert categorical.log_prob(jnp.array(1)) == pytest.approx(np.log(0.75))
    assert categorical.entropy() == pytest.approx(stats.entropy([1, 3]))


def test_draws_are_scaled_into_bounds_that_survive_json():
    low, high = np.array([0, 0, -np.inf, 0]), np.array([10, 10, np.inf, np.inf])
    (leaf,) = FlatSpace.of_space(spaces.Box(low, high, (4,)), bounds=True).leaves
    leaf = Leaf.model_validate_json(leaf.model_dump_json())
    assert to_action(leaf, jnp.array([0.5, 7, -7, -7])).tolist() == [7.5, 10, -7, 0]


def test_other_spaces_are_refused():
    env = Copy()
    env.action_space = lambda params: spaces.Tuple([spaces.Discrete(2)])
    with pytest.raises(ValueError, match="not Tuple"):
        spaces_of(env, None)


@pytest.mark.parametrize(
    ("platform", "devices", "options", "settings", "num_envs", "total_steps"),
    [
        ("cpu", 1, {}, {}, 128, 1_000_000),
        ("cpu", 1, {}, {"total_steps": 10**8}, 128, 10**8),
        ("gpu", 1, {}, {}, 4096, 32_000_000),
        ("tpu", 3, {}, {}, 3 * 4096, 96_000_000),
        ("gpu", 1, {}, {"total_steps": 10**9}, 4096, 10**9),
        ("gpu", 2, {}, {"total_steps": 5_000_000}, 640, 5_000_000),
        ("gpu", 1, {}, {"total_steps": 1000}, 128, 1000),
        ("gpu", 1, {}, {"num_envs": 64}, 64, 1_000_000),
        ("gpu", 1, {"backend": "native"}, {}, 128, 1_000_000),
    ],
)
def test_the_batch_suits_the_machine(
    platform, devices, options, settings, num_envs, total_steps, monkeypatch
):
    monkeypatch.setattr(jax, "default_backend", lambda: platform)
    monkeypatch.setattr(jax, "device_count", lambda: devices)
    config = fit_to_machine("MetaWorld/reach-v3", options, settings)
    assert (config.num_envs, config.total_steps) == (num_envs, total_steps)
    assert fit_to_machine("THOR", {}, {}).num_envs == 2


def test_a_time_limit_that_the_user_chose_is_not_cut_by_a_default():
    chosen = {"params.max_steps_in_episode": 300}
    assert fit_to_machine("MetaWorld/MT10", {}, {}).episode_limit == 150
    goals = {"goal_conditioned": True}
    assert fit_to_machine("MetaWorld/push-v3", goals, {}, "sac").episode_limit == 200
    assert fit_to_machine("MetaWorld/push-v3", goals | chosen, {}, "sac").episode_limit is None
    assert fit_to_machine("MetaWorld/MT10", chosen, {}).episode_limit is None
    assert fit_to_machine("MetaWorld/MT10", chosen, {"episode_limit": 99}).episode_limit == 99


@pytest.mark.parametrize(("count", "parts"), [(12, 4), (14, 4), (5, 5), (3, 1)])
def test_minibatches_share_no_row_and_favour_none(count, parts):
    keys = jax.random.split(jax.random.key(0), 4000)
    dealt = np.asarray(jax.vmap(lambda key: deal(key, count, parts))(keys))
    assert {len(set(rows.ravel())) for rows in dealt} == {count - count % parts}
    firsts = np.bincount(dealt[:, 0].ravel(), minlength=count) / len(keys)
    np.testing.assert_allclose(firsts, (count // parts) / count, atol=0.03)
