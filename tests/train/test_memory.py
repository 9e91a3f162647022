"""PPO's memory, its trials, and its settings for mixes, on tasks whose answers are known."""

import json

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenvs
from jaxenvs import demonstrations
from jaxenvs.core.rollout import Agent
from jaxenvs.metaworld import evaluate_meta
from jaxenvs.train import checkpoint, load_env, load_policy, progress, resume, train
from jaxenvs.train.agent import forward, log_prob
from jaxenvs.train.algorithm import as_rows
from jaxenvs.train.config import PPOConfig, configure
from jaxenvs.train.distributions import Gaussian
from jaxenvs.train.ppo import PPO, _correlated, _TakesChoices
from tests.command_line import exit_code
from tests.train.toy import Doors

pytestmark = pytest.mark.usefixtures("quick_compiles")
KEY = jax.random.key(0)
SMALL = {
    "num_envs": 64,
    "num_steps": 8,
    "hidden_sizes": [16],
    "num_minibatches": 2,
    "learning_rate": 1e-2,
    "discount": 0.9,
    "memory_size": 16,
}


jaxenvs.register("Doors-v0", Doors)


@pytest.fixture(scope="module")
def cued(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "cued"
    train("Doors-v0", folder, quiet=True, total_steps=15_000, **SMALL)
    return folder


@pytest.mark.integration
def test_a_policy_remembers_the_cue_wherever_it_plays(cued):
    assert json.loads((cued / "metrics.json").read_text())["success_rate"] == 1
    (env, params), policy = load_env(cued), load_policy(cued)
    assert jaxenvs.rollout(env, params, policy, KEY, 16, 12).reward.sum() == 16 * 4
    assert demonstrations.collect("Doors-v0", 4, policy=cued).rewards.sum() == 4
    agents = [Agent.of(load_policy(cued)) for _ in range(2)]
    assert len(set(map(jax.tree.structure, agents))) == 1  # so new weights share a program
    obs, state = env.reset(KEY, params)
    memory = policy.first_memory
    for _ in range(3):
        action, memory = policy(KEY, obs, memory)
        obs, state, reward, *_ = env.step(KEY, state, action, params)
    assert reward == 1
    with pytest.raises(TypeError, match=r"has memory.*policy.first_memory"):
        policy(KEY, obs)


@pytest.mark.integration
def test_rl2_finds_the_door_in_one_episode_and_resumes_to_the_same_weights(tmp_path, monkeypatch):
    settings = SMALL | {"trial_episodes": 3, "optimizer": "muon", "total_steps": 40_000}
    settings |= {"env_options": {"cue": False}, "quiet": True}
    metrics = train("Doors-v0", tmp_path / "whole", **settings)
    assert metrics["success_by_episode"][:3] == pytest.approx([0.5, 1, 1], abs=0.15)
    env, params = load_env(tmp_path / "whole")
    policy = load_policy(tmp_path / "whole")
    assert evaluate_meta(env, params, policy, KEY, adaptation_episodes=0).success_rate == 0.5

    def stop(monitor, sums):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(progress.Monitor, "record", stop)
        train("Doors-v0", tmp_path / "parts", **settings)
    resume(tmp_path / "parts", quiet=True)
    chex.assert_trees_all_equal(*(checkpoint.load(tmp_path / x)[1] for x in ("whole", "parts")))


def built(env, **settings):
    config, params = PPOConfig(**SMALL | settings), env.default_params
    about = {"env_id": "Doors-v0", "env_options": {}, **checkpoint.spaces_of(env, params)}
    return PPO(env, params, config, checkpoint.Run(config=config, **about).network, None)


@pytest.mark.parametrize("trial", [0, 2])
def test_the_loss_sees_the_memory_that_the_rollout_had(trial):
    ppo = built(Doors(), num_envs=8, num_steps=14, trial_episodes=trial)

    @jax.jit
    def collect():
        policy = ppo.initial_learner(KEY).policy
        policy = policy.replace(weights=jax.tree.map(lambda x: 5 * x, policy.weights))
        act, remember = (jax.tree_util.Partial(f, policy) for f in (ppo._act, ppo._remember))
        memory = {"memory": ppo._first_explorer, "remember": remember}
        steps, *_ = ppo.collect(act, ppo.initial_worlds(KEY), KEY, _TakesChoices, **memory)
        obs, choices = as_rows((steps.obs, steps.action))
        again = forward(policy, obs, choices.memory._replace(hidden=steps.action.memory.hidden[0]))
        joined, next_values = ppo._next_values(policy, steps)
        return steps, choices, again, joined.truncated, next_values

    steps, choices, again, is_over, next_values = jax.device_get(collect())
    np.testing.assert_allclose(again.value, choices.value, atol=1e-3)
    np.testing.assert_allclose(log_prob(again[0], choices.draws), choices.log_prob, atol=1e-4)
    np.testing.assert_array_equal(steps.action.memory.is_blank[1:], is_over[:-1])
    assert (is_over[-6:].sum(0) == (1 if trial else 2)).all()
    goes_on = ~is_over[:-1]
    np.testing.assert_allclose(
        next_values[:-1][goes_on], steps.action.value[1:][goes_on], atol=1e-3
    )


@pytest.mark.integration
def test_focus_gives_most_episodes_to_the_task_that_fails(tmp_path):
    settings = SMALL | {"task_focus": 0.8, "total_steps": 30_000, "quiet": True}
    last = train("Doors-v0", tmp_path, env_options={"hopeless": True}, **settings)["curve"][-1]
    easy, hopeless = last["tasks"].values()
    expected = 0.2 / 2 + 0.8 / (1 + 1 - easy["success_rate"])
    assert 0.65 < hopeless["episodes"] / last["episodes"] == pytest.approx(expected, abs=0.07)


def test_correlated_noise_keeps_each_draws_distribution():
    each = Gaussian(jnp.full((1, 20_000), 3.0), jnp.log(jnp.full(20_000, 2.0)))
    last = jax.random.normal(jax.random.key(1), (20_000,))
    config = PPOConfig(noise_correlation=0.7)
    (draw,), (noise,) = _correlated([each], [each.draw(KEY)[0]], [last], config)
    assert (draw.mean(), draw.std()) == pytest.approx((3, 2), abs=0.05)
    assert np.corrcoef(noise, last)[0, 1] == pytest.approx(0.7, abs=0.02)


def test_memory_means_trials_on_the_meta_learning_benchmarks_alone():
    assert configure("MetaWorld/ML10-train", {"memory_size": 8}).trial_episodes > 1
    assert configure("MetaWorld/ML10-train", {}).trial_episodes == 0
    assert configure("MetaWorld/MT10", {"memory_size": 8}).trial_episodes == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("Doors-v0 --set trial_episodes=2", "needs a memory"),
        ("Doors-v0 --set memory_size=4 --num-envs 8", "made of whole worlds"),
        ("Doors-v0 --set memory_size=4 --algorithm sac", "Unknown SAC setting 'memory_size'"),
        ("Doors-v0 --set noise_correlation=0.5", "needs continuous actions"),
        ("Doors-v0 --set differences=true", "Meta-World's own vector"),
        ("Doors-v0 --set object_slots=true", "the household's object list"),
        ("Doors-v0 --set layer_norm=3", "Bad layer_norm"),
        ("GoRight-v0 --set memory_size=4 --set trial_episodes=2", "cannot repeat a goal"),
        ("GoRight-v0 --set task_focus=0.5", "tasks can be chosen"),
    ],
)
def test_settings_that_could_not_act_are_refused(arguments, message, tmp_path, capsys):
    assert exit_code("train", *arguments.split(), "--out", tmp_path / "run") == 1
    assert message in capsys.readouterr().err and not (tmp_path / "run").exists()
