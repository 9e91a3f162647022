"""The manual's commands run, at reduced size."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from jaxenvs.lerobot.configs import DatasetConfig
from tests.command_line import exit_code

ROOT = Path(__file__).parents[2]
PLUG_IN = "--env.discover_packages_path=jaxenvs.lerobot --env.type=jaxenvs"
FEW = "--eval.n_episodes=2 --eval.batch_size=2 --eval.max_episode_steps=3"


def first_in_manual(program):
    text = (ROOT / "docs/guides/lerobot.md").read_text().replace("\\\n", " ")
    return shlex.split(next(x for x in text.splitlines() if x.startswith(f"{program} ")))[1:]


def run(program, more):
    command = [Path(sys.executable).with_name(program), *first_in_manual(program), *more.split()]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, check=True)


@pytest.mark.integration
def test_a_policy_is_trained_and_then_tested_on_its_datasets_inputs(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    assert exit_code(*first_in_manual("jaxenvs"), "--episodes", "2") == 0
    run("lerobot-train", f"--steps=2 --env_eval_freq=2 {PLUG_IN} {FEW}")
    assert len(list(Path("act/eval").rglob("*.mp4"))) == 4
    run("lerobot-eval", FEW)
    groups = json.loads(Path("scores/eval_info.json").read_text())["per_group"]
    counts = {name: x["n_episodes"] for name, x in groups.items()}
    assert counts == {"drawer-open-v3": 2, "button-press-v3": 2}
    about = json.loads(Path("demos/meta/jaxenvs.json").read_text())
    given = json.loads(Path("scores/task_descriptions.json").read_text())
    assert list(given.values()) == about["task_descriptions"]

    monkeypatch.setattr(sys, "argv", ["lerobot-eval", *first_in_manual("lerobot-eval")])
    DatasetConfig()
    assert "The policy gets" not in caplog.text
    Path("demos/meta/jaxenvs.json").touch()
    DatasetConfig()
    assert "written after the checkpoint" in caplog.text
    Path("demos").rename("other")
    DatasetConfig(dataset="other")
    assert "the policy's dataset is demos" in caplog.text
