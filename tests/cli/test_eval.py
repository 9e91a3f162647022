"""`jaxenvs eval` on an id. tests/train has it on a run."""

import json
import sys
from importlib import metadata
from pathlib import Path

import jax
import pytest

from tests.command_line import exit_code

pytestmark = pytest.mark.usefixtures("quick_compiles")
SAMPLE = Path(__file__).parents[1] / "data" / "evaluation-v1.json"
COMMAND = "eval", "GoRight-v0", "--option", "params.max_steps_in_episode=12", "--episodes", 4
POLICIES = """
number = 3

def right(obs):
    print("chatter")
    return [1] * len(obs["position"])

class Right:
    def __call__(self, obs):
        return [[1, 1]] * len(obs["position"])

def broken(obs):
    raise ValueError("my own fault")
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("my_policies.py").write_text(POLICIES)
    yield
    sys.modules.pop("my_policies", None)


def test_it_prints_a_table_and_writes_what_was_run(capsys):
    assert exit_code(*COMMAND, "--policy", "my_policies:right") == 0
    printed = capsys.readouterr()
    assert "95% interval" in printed.out and "chatter" not in printed.out
    assert "compiling" in printed.err
    (path,) = Path().glob("eval-GoRight-v0-*.json")
    record, sample = json.loads(path.read_text()), json.loads(SAMPLE.read_text())
    assert record.keys() >= sample.keys()
    for name in sample.keys() - {"versions", "devices"}:
        assert record[name] == sample[name], name
    assert record["env_options"] == {"params.max_steps_in_episode": 12} and record["episodes"] == 4
    assert record["versions"]["jaxenvs"] == metadata.version("jaxenvs")
    assert record["versions"]["jax"] == jax.__version__


@pytest.mark.parametrize("policy", ["my_policies:Right", "random"])
def test_json_alone_is_printed(policy, capsys):
    assert exit_code(*COMMAND, "--policy", policy, "--json") == 0
    assert json.loads(capsys.readouterr().out)["policy"] == policy
    assert list(Path().glob("*.json")) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "needs a --policy"),
        ("--policy my_policies", "must be module:callable"),
        ("--policy my_policies.py:right", "write tasks.stack:right"),
        ("--policy my_policies:left", "has no 'left'"),
        ("--policy my_policies:number", "cannot be called"),
        ("--policy expert", "no scripted expert"),
        ("--policy random --sample", "Only a trained run"),
        ("--policy random --out my_policies.py", "exists"),
    ],
)
def test_bad_arguments_are_refused(arguments, message, capsys):
    assert exit_code(*COMMAND, *arguments.split()) == 1
    assert message in capsys.readouterr().err
    assert Path("my_policies.py").read_text() == POLICIES


def test_an_error_in_the_policy_keeps_its_traceback():
    with pytest.raises(ValueError, match="my own fault"):
        exit_code(*COMMAND, "--policy", "my_policies:broken")


@pytest.mark.integration
def test_the_expert_is_a_policy(capsys):
    assert exit_code("eval", "FetchReach-v4", "--policy", "expert", "--episodes", 4, "--json") == 0
    assert json.loads(capsys.readouterr().out)["success_rate"] == 1
