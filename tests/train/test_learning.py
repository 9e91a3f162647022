import json

import gymnasium
import jax
import numpy as np
import pytest
from PIL import Image

import jaxenvs
from jaxenvs.cli.evaluate import describe
from jaxenvs.host import from_gymnasium
from jaxenvs.train import checkpoint, load_env, load_policy, resume, train
from jaxenvs.train.agent import forward
from tests.train.toy import Copy

pytestmark = pytest.mark.usefixtures("quick_compiles")

SMALL = {"num_envs": 32, "num_steps": 8, "num_minibatches": 2, "hidden_sizes": [32], "quiet": True}
KEY = jax.random.key(0)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    jaxenvs.register("Copy-v0", Copy)
    folder = tmp_path_factory.mktemp("copy")
    settings = {"total_steps": 25_600, "discount": 0.8, "learning_rate": 3e-3, **SMALL}
    train("Copy-v0", folder, env_options={"pay": 100.0}, **settings)
    return folder


def test_it_learns_from_pictures_and_reports_each_task(folder):
    metrics = json.loads((folder / "metrics.json").read_text())
    assert metrics["curve"][0]["success_rate"] < 0.3
    assert metrics["success_rate"] > 0.95
    assert metrics["tasks"]["endless"]["return"] == pytest.approx(200, rel=0.05)
    assert metrics["tasks"]["one-shot"]["return"] == pytest.approx(100, rel=0.05)
    assert [line.split()[0] for line in describe(metrics).splitlines()] == [
        *Copy.task_names,
        "mean",
    ]
    assert Image.open(folder / "learning_curve.png").format == "PNG"


def test_values_run_on_through_truncation_and_stop_at_termination(folder):
    env, _ = load_env(folder)
    obs, state = jax.vmap(env.reset)(jax.random.split(KEY, 50))
    moments = checkpoint.load(folder)[1]["learner"]["return_moments"]
    scores = jax.jit(forward)(load_policy(folder), obs)[1]
    values = moments["mean"][state.task_id] + np.sqrt(moments["variance"])[state.task_id] * scores
    np.testing.assert_allclose(values, np.array([100 / (1 - 0.8), 100])[state.task_id], rtol=0.15)


@pytest.mark.parametrize("deterministic", [True, False])
def test_a_loaded_policy_acts(folder, deterministic):
    env, params = load_env(folder)
    obs, _ = env.reset(KEY, params)
    policy = load_policy(folder, deterministic=deterministic)
    actions = jax.jit(jax.vmap(policy, (0, None)))(jax.random.split(KEY, 64), obs)
    assert env.action_space(params).contains({**actions, "half": actions["half"].max()})
    assert actions["dial"].mean() == pytest.approx(obs["more"]["target"], abs=15)
    assert (np.ptp(actions["dial"]) < 1e-3) == deterministic
    with pytest.raises(ValueError, match="observation picture must have shape"):
        policy(KEY, obs | {"picture": obs["picture"][None]})


@pytest.mark.integration
def test_a_host_environment_trains_resumes_and_is_closed(tmp_path):
    closed = []

    class Watched(gymnasium.Wrapper):
        def close(self):
            closed.append(self)

    def factory():
        return from_gymnasium(lambda: Watched(gymnasium.make("CartPole-v1")), 2)[0]

    jaxenvs.register("Host-v0", factory)
    settings = SMALL | {"num_envs": 2, "num_steps": 32, "eval_episodes": 3}
    metrics = train("Host-v0", tmp_path, total_steps=128, **settings)
    assert (metrics["success_rate"], metrics["episodes"], len(closed)) == (None, 3, 2)
    assert metrics["return"] >= 8
    assert resume(tmp_path, total_steps=256, quiet=True)["steps"] == 256
    assert len(closed) == 4
