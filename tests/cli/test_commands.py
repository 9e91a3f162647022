import json

import pytest

import jaxenvs
from jaxenvs.cli import _one_line
from jaxenvs.cli.options import parse_pairs
from jaxenvs.train.checkpoint import CHECKPOINT
from tests.command_line import exit_code
from tests.train.toy import Copy

pytestmark = pytest.mark.usefixtures("quick_compiles")


def run(command, *paths):
    return exit_code(*command.split(), *paths)


def test_list(capsys):
    assert run("list") == 0
    assert capsys.readouterr().out.split() == jaxenvs.ids()
    assert run("list right10") == 0
    assert capsys.readouterr().out == "GoRight10-v0\n"


def test_bench(capsys):
    jaxenvs.register("Copy-v0", Copy)
    assert run("bench Copy-v0 --num-envs 4 --seconds 0.05 --json") == 0
    (row,) = json.loads(capsys.readouterr().out)["rows"]
    assert row["num_envs"] == 4 and row["steps_per_second"] > 0 and row["compile_seconds"] > 0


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
def test_bad_arguments_give_one_line_and_no_folder(arguments, message, capsys, tmp_path):
    assert run(f"train {arguments} --out", tmp_path / "new") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not (tmp_path / "new").exists()


def test_option_values():
    pairs = ["a=1", "b=false", "c=False", "d=v1", "e=[1,2]", "f=1e-3", "g=x=y", 'h="1"']
    values = [1, False, False, "v1", [1, 2], 0.001, "x=y", "1", "mjx"]
    assert list(parse_pairs(pairs, backend="mjx", seed=None).values()) == values


def test_an_error_from_a_callback_is_cut_to_its_cause():
    error = RuntimeError("INTERNAL: Traceback (most recent call last):\n  File x\nOSError: gone")
    assert _one_line(error) == "OSError: gone"
