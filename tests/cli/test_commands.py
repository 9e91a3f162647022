import json
import shutil
import signal
from functools import partial

import chex
import filelock
import pytest
from flax import serialization
from PIL import Image

import jaxenvs
from jaxenvs.cli import _one_line
from jaxenvs.cli.options import parse_pairs
from jaxenvs.train import checkpoint, environment, progress, results
from jaxenvs.train import run as training
from tests.command_line import exit_code
from tests.full_disk import files_limited_to

pytestmark = pytest.mark.usefixtures("quick_compiles", "shared_programs")

TRAIN = (
    "train GoRight-v0 --steps 2048 --num-envs 8 --option env_length=3 --set hidden_sizes=[8]"
    " --set eval_episodes=5"
)
CHECKPOINT = checkpoint.CHECKPOINT


def run(command, *paths):
    return exit_code(*command.split(), *paths)


@pytest.fixture(scope="module")
def shared_programs():
    """Runs that differ only in their numbers share an environment and a PPO, and compile once."""
    made, built, make, build = {}, {}, environment.make, training._build

    def make_once(env_id, **options):
        return made.setdefault(repr((env_id, options)), make(env_id, **options))

    def build_once(run, env, *rest):
        return built.setdefault((env, run.network, run.config.batch_size), build(run, env, *rest))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(environment, "make", make_once)
        patch.setattr(training, "_build", build_once)
        patch.setattr(results, "write_video", partial(results.write_video, steps=3))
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
    assert run(f"{TRAIN} --out", folder) == 0
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def test_list(capsys):
    assert run("list") == 0
    assert capsys.readouterr().out.split() == jaxenvs.ids()
    assert run("list right10") == 0
    assert capsys.readouterr().out == "GoRight10-v0\n"


def test_bench(capsys):
    assert run("bench GoRight-v0 --num-envs 4 --seconds 0.05 --json") == 0
    (row,) = json.loads(capsys.readouterr().out)["rows"]
    assert row["num_envs"] == 4 and row["steps_per_second"] > 0 and row["compile_seconds"] > 0


def test_eval_loads_the_run(folder, capsys):
    assert run("eval --episodes 6 --sample --json", folder) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["episodes"] == 6
    # Three cells are few enough for a sampling policy to stumble on the prize in every episode.
    assert result["success_rate"] == 1


def test_training_leaves_a_video_and_its_policy_can_be_played(folder, capsys, refusal):
    with Image.open(folder / "video.gif") as video:
        assert video.size == (352, 96)
    arguments = ["--policy", folder, "--out", folder / "trained.gif", "--overwrite"]
    assert run(f"play GoRight-v0 --steps {10**22} --width 16 --height 8", *arguments) == 0
    assert capsys.readouterr().out.startswith("Episode 1: 500 steps")
    assert "other observations than the GoRight-v0" in refusal("play GoRight10-v0", *arguments)


@pytest.mark.usefixtures("no_pictures")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_then_resume_equals_an_unbroken_run(stop, finished, tmp_path, monkeypatch, capsys):
    handler = signal.getsignal(stop)
    with monkeypatch.context() as patch:
        patch.setattr(progress.Monitor, "record", lambda *_: signal.raise_signal(stop))
        assert run(f"{TRAIN} --out", tmp_path) == 130
    assert "--resume" in capsys.readouterr().err
    assert checkpoint.load(tmp_path)[0].steps == 512
    assert signal.getsignal(stop) is handler

    assert run(f"{TRAIN} --resume --out", tmp_path) == 0
    assert "steps" in capsys.readouterr().err
    chex.assert_trees_all_equal(checkpoint.load(tmp_path)[1], checkpoint.load(finished)[1])
    resumed, unbroken = (json.loads((f / "metrics.json").read_text()) for f in (tmp_path, finished))
    assert (resumed["steps"], resumed["return"]) == (2048, unbroken["return"])


def test_a_folder_in_use_is_left_alone(folder, refusal):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert "--resume" in refusal(f"{TRAIN} --out", folder)
    assert "is not empty" in refusal(f"{TRAIN} --out", folder.parent)
    assert "seed=0, not 1" in refusal("train --resume --seed 1 --out", folder)
    assert "id=GoRight-v0" in refusal("train GoRight10-v0 --resume --out", folder)
    assert "env_length=3" in refusal("train --resume --option env_length=4 --out", folder)
    assert "past 512" in refusal("train --resume --steps 512 --out", folder)
    assert "other observations" in refusal("eval --option num_prize_indicators=3", folder)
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
        patch.setattr(training, "check_training_fits", lambda *_: None)
        patch.setattr("jaxenvs.core.limits._host_memory", lambda: 50_000)
        assert run(f"{TRAIN} --seed 1 --out", folder) == 1
    assert "GB of memory" in capsys.readouterr().err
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


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("GoRight", "Did you mean 'GoRight-v0'"),
        ("GoRight-v0 --backend mjx", "Unknown GoRight-v0 option 'backend'"),
        ("GoRight-v0 --option env_length", "Expected KEY=VALUE"),
        ("GoRight-v0 --set learning_rat=1", "Did you mean 'learning_rate'"),
        ("GoRight-v0 --set discount=2", "Bad discount 2"),
        ("GoRight-v0 --steps 0", "Bad total_steps 0"),
        ("GoRight-v0 --num-envs 1 --set num_steps=2", "too few for num_minibatches"),
        ("GoRight-v0 --resume", f"has no {CHECKPOINT}"),
        ("", "Name an environment"),
    ],
)
def test_bad_arguments_give_one_line_and_no_folder(arguments, message, refusal, tmp_path):
    assert message in refusal(f"train {arguments} --out", tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_option_values():
    pairs = ["a=1", "b=false", "c=False", "d=v1", "e=[1,2]", "f=1e-3", "g=x=y", 'h="1"']
    values = [1, False, False, "v1", [1, 2], 0.001, "x=y", "1", "mjx"]
    assert list(parse_pairs(pairs, backend="mjx", seed=None).values()) == values


def test_an_error_from_a_callback_is_cut_to_its_cause():
    error = RuntimeError("INTERNAL: Traceback (most recent call last):\n  File x\nOSError: gone")
    assert _one_line(error) == "OSError: gone"
