import json
import shutil
import signal

import chex
import filelock
import pytest
from flax import serialization

import jaxenvs
from jaxenvs.cli import _one_line
from jaxenvs.cli.options import parse_pairs
from jaxenvs.train import checkpoint, progress
from tests.command_line import exit_code

pytestmark = pytest.mark.usefixtures("quick_compiles")

TRAIN = "train GoRight-v0 --steps 2048 --num-envs 8 --option env_length=3 --set hidden_sizes=[8]"
CHECKPOINT = checkpoint.CHECKPOINT


def run(command, *paths):
    return exit_code(*command.split(), *paths)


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
    assert run("eval --episodes 5 --sample --json", folder) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["episodes"] == 5
    # Three cells are few enough for a sampling policy to stumble on the prize in every episode.
    assert result["success_rate"] == 1


def test_ctrl_c_then_resume_equals_an_unbroken_run(finished, tmp_path, monkeypatch, capsys):
    handler = signal.getsignal(signal.SIGINT)
    with monkeypatch.context() as patch:
        patch.setattr(progress.Monitor, "record", lambda *_: signal.raise_signal(signal.SIGINT))
        assert run(f"{TRAIN} --out", tmp_path) == 130
    assert "--resume" in capsys.readouterr().err
    assert checkpoint.load(tmp_path)[0].steps == 512
    assert signal.getsignal(signal.SIGINT) is handler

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


def test_a_failed_write_keeps_the_old_checkpoint(folder, monkeypatch):
    def disk_full(_):
        raise OSError("No space left on device")

    saved, _ = checkpoint.load(folder)
    monkeypatch.setattr(checkpoint.os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        checkpoint.save(folder, saved.model_copy(update={"updates": 99}), {})
    assert checkpoint.load(folder)[0] == saved


def test_unreadable_checkpoints_are_named(folder, refusal):
    whole = (folder / CHECKPOINT).read_bytes()
    for content in (b"", whole[: len(whole) // 2], b"hello", b"\x01"):
        (folder / CHECKPOINT).write_bytes(content)
        assert "is damaged" in refusal("eval", folder)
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
