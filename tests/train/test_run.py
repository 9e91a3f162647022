"""Whole runs of `jaxenvs train`. They are in one file so that they share their programs."""

import json
import re
import shutil
import signal

import chex
import filelock
import gymnasium
import jax
import numpy as np
import pytest
from flax import serialization
from PIL import Image

import jaxenvs
from jaxenvs.core.evaluation import describe
from jaxenvs.host import from_gymnasium
from jaxenvs.train import (
    checkpoint,
    environment,
    load_env,
    load_policy,
    progress,
    results,
    resume,
    train,
)
from jaxenvs.train import run as training
from jaxenvs.train.agent import forward
from jaxenvs.train.checkpoint import CHECKPOINT
from tests.command_line import exit_code
from tests.full_disk import files_limited_to
from tests.train.toy import Copy

pytestmark = pytest.mark.usefixtures("quick_compiles", "shared_programs")

KEY = jax.random.key(0)
LEARN = (
    "train Copy-v0 --option pay=100.0 --num-envs 32 --set num_steps=8 --set num_minibatches=2"
    " --set hidden_sizes=[32] --set discount=0.8 --set learning_rate=3e-3"
)
TRAIN = f"{LEARN} --steps 1024"


def run(command, *paths):
    return exit_code(*command.split(), *paths)


@pytest.fixture(scope="module")
def shared_programs():
    """Runs that differ only in their numbers share an environment and a PPO, and compile once."""
    jaxenvs.register("Copy-v0", Copy)
    made, built, make, build = {}, {}, environment.make, training._build

    def make_once(env_id, **options):
        if env_id != "Copy-v0":
            return make(env_id, **options)
        return made.setdefault(repr(options), make(env_id, **options))

    def build_once(run, env, *rest):
        return built.setdefault((env, run.network, run.config.batch_size), build(run, env, *rest))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(environment, "make", make_once)
        patch.setattr(training, "_build", build_once)
        yield


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr(results, "can_film", lambda env: False)
    monkeypatch.setattr(results, "_plot", lambda metrics: b"")


@pytest.fixture
def refusal(capsys):
    def refusal(command, *paths):
        assert run(command, *paths) == 1
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return refusal


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "a run"
    assert run(f"{LEARN} --steps 25600 --out", folder) == 0
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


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


def test_eval_loads_the_run(folder, capsys):
    assert run("eval --json", folder) == 0
    likeliest = json.loads(capsys.readouterr().out)
    assert likeliest["success_rate"] > 0.95
    assert run("eval --episodes 6 --sample --json", folder) == 0
    sampled = json.loads(capsys.readouterr().out)
    assert sampled["episodes"] == 6 and 100 < sampled["return"] < likeliest["return"]


def test_training_leaves_a_video_and_its_policy_can_be_played(folder, capsys, refusal):
    with Image.open(folder / "video.gif") as video:
        assert video.size == (8, 8)
    arguments = ["--policy", folder, "--out", folder / "trained.gif", "--overwrite"]
    assert run(f"play Copy-v0 --steps {10**22}", *arguments) == 0
    steps, earned = re.match(
        r"Episode 1: (.) steps, return (.*), success", capsys.readouterr().out
    ).groups()
    assert float(earned) == pytest.approx(100 * int(steps), rel=0.1)  # so `pay` is the run's
    assert "other observations than the Copy-v0" in refusal("play GoRight-v0", *arguments)


@pytest.mark.usefixtures("no_pictures")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_then_resume_equals_an_unbroken_run(
    stop, tmp_path_factory, tmp_path, monkeypatch, capsys
):
    whole = tmp_path_factory.mktemp("unbroken")
    assert run(f"{TRAIN} --out", whole) == 0
    handler = signal.getsignal(stop)
    with monkeypatch.context() as patch:
        patch.setattr(progress.Monitor, "record", lambda *_: signal.raise_signal(stop))
        assert run(f"{TRAIN} --out", tmp_path) == 130
    assert "--resume" in capsys.readouterr().err
    assert checkpoint.load(tmp_path)[0].steps == 256
    assert signal.getsignal(stop) is handler

    assert run(f"{TRAIN} --resume --out", tmp_path) == 0
    assert "steps" in capsys.readouterr().err
    chex.assert_trees_all_equal(checkpoint.load(tmp_path)[1], checkpoint.load(whole)[1])
    resumed, unbroken = (json.loads((f / "metrics.json").read_text()) for f in (tmp_path, whole))
    assert (resumed["steps"], resumed["return"]) == (1024, unbroken["return"])


def test_a_folder_in_use_is_left_alone(folder, refusal):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert "--resume" in refusal(f"{TRAIN} --out", folder)
    assert "is not empty" in refusal(f"{TRAIN} --out", folder.parent)
    assert "seed=0, not 1" in refusal("train --resume --seed 1 --out", folder)
    assert "id=Copy-v0" in refusal("train GoRight10-v0 --resume --out", folder)
    assert "pay=100.0" in refusal("train --resume --option pay=4 --out", folder)
    assert "past 512" in refusal("train --resume --steps 512 --out", folder)
    assert "other observations" in refusal("eval --option side=16", folder)
    with filelock.FileLock(folder / ".lock"):
        assert "Another run" in refusal("train --resume --out", folder)
    assert {path: path.read_bytes() for path in before} == before


def test_a_loss_that_is_not_finite_leaves_the_last_sound_weights(tmp_path, capsys):
    assert run(f"{TRAIN} --set learning_rate=1e38 --out", tmp_path) == 1
    assert "loss stopped being finite after 0 steps" in capsys.readouterr().err
    chex.assert_tree_all_finite(checkpoint.load(tmp_path)[1])


@pytest.mark.usefixtures("no_pictures")
def test_a_run_that_made_no_update_leaves_its_folder_free(tmp_path, monkeypatch, capsys):
    folder = tmp_path / "run"
    with files_limited_to(100):
        assert run(f"{TRAIN} --out", folder) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert str(folder / CHECKPOINT) in line and not folder.exists()

    with monkeypatch.context() as patch:
        patch.setattr("jaxenvs.core.machine.limits._host_memory", lambda: 1000)
        assert run(f"{TRAIN} --seed 1 --out", folder) == 1
    assert "GB of memory" in capsys.readouterr().err and not folder.exists()

    with monkeypatch.context() as patch:
        patch.setattr(training._Session, "_update", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            train("GoRight-v0", folder, seed=1, num_envs=4, hidden_sizes=[4], quiet=True)
    assert checkpoint.load(folder)[0].updates == 0

    (folder / f"{CHECKPOINT}.0.partial").write_text("left by SIGKILL")
    assert run(f"{TRAIN} --out", folder) == 0
    assert checkpoint.load(folder)[0].config.seed == 0 and not list(folder.glob("*.partial"))


@pytest.mark.usefixtures("no_pictures")
def test_a_full_disk_loses_no_results(folder, monkeypatch, capsys):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    monkeypatch.setattr(training._Session, "_save", lambda _: None)
    with files_limited_to(100):
        assert run("train --resume --out", folder) == 1
    assert str(folder / "metrics.json") in capsys.readouterr().err.splitlines()[-1]
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_unreadable_checkpoints_are_named(folder, refusal):
    whole = (folder / CHECKPOINT).read_bytes()
    for content in (b"", whole[: len(whole) // 2], b"hello", b"\x01"):
        (folder / CHECKPOINT).write_bytes(content)
        assert "is damaged" in refusal("eval", folder)
        assert "holds a run" in refusal(f"{TRAIN} --out", folder)
    (folder / CHECKPOINT).write_bytes(serialization.to_bytes({"format_version": 99}))
    assert "format version 99" in refusal("eval", folder)
    assert f"has no {CHECKPOINT}" in refusal("eval", folder.parent)


@pytest.mark.integration
def test_a_host_environment_trains_resumes_and_is_closed(tmp_path):
    closed = []

    class Watched(gymnasium.Wrapper):
        def close(self):
            closed.append(self)

    def factory():
        return from_gymnasium(lambda: Watched(gymnasium.make("CartPole-v1")), 2)[0]

    jaxenvs.register("Host-v0", factory)
    settings = {"num_envs": 2, "num_steps": 32, "hidden_sizes": [32], "eval_episodes": 3}
    metrics = train("Host-v0", tmp_path, total_steps=128, quiet=True, **settings)
    assert (metrics["success_rate"], metrics["episodes"], len(closed)) == (None, 3, 2)
    assert metrics["return"] >= 8
    assert resume(tmp_path, total_steps=256, quiet=True)["steps"] == 256
    assert len(closed) == 4
