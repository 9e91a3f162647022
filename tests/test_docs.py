"""The code blocks of the README and of docs/ run, a page's blocks in order and at reduced size."""

import importlib.util
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from envs_thor_bridge import gymnasium_env
from jaxenvs import cli
from jaxenvs.metaworld import benchmarks
from jaxenvs.thor.config.loading import load_config
from tests.command_line import exit_code
from tests.thor.launcher import StandIn

ROOT = Path(__file__).parents[1]
REAL_HOME = Path.home()
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
NEEDS = {
    "stable_baselines3": "stable_baselines3",
    "import torch": "torch",
    "from brax": "brax",
    "num_envs=8)\nwith env": "ai2thor",
    "ITHOREnv": "ai2thor",
}
SMALL = {
    "train": "--steps 256 --num-envs 4 --set eval_episodes=2",
    "eval": "--episodes 2",
    "play": "--steps 10 --width 64 --height 64",
    "collect": "--episodes 10",
    "vqa": "--samples 8",
    "parity": "--tasks reach-v3 --episodes 2",
}
SMALL_SCRIPTS = {
    "health": "--tasks reach-v3",
    "fetch": "--tasks Reach --episodes 2",
    **dict.fromkeys(("train", "transfer", "report"), "--tasks reach-v3 --runs runs"),
    "kernel": "--worlds 8",
    "profile": "--worlds 4",
}
# These need other machines, a display or a browser. Their own folders' tests run them.
NOT_HERE = ("--distributed", "--coordinator", "doctor", "export", "view")


def blocks(page, language):
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.S | re.M)


def commands(page):
    lines = filter(None, "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines())
    words = [shlex.split(line.removeprefix("uv run "), comments=True) for line in lines]
    return [rest for program, *rest in words if program == "jaxenvs"]


def scripts(page):
    found = re.findall(r"(?m)^uv run python -m bench (\S+) (\S+)(.*)", "".join(blocks(page, "sh")))
    # The packer would replace the checkout's own pack. tests/bench runs it elsewhere.
    return [(group, name, rest) for group, name, rest in found if name != "pack"]


def pages_with(find):
    pages = list(filter(find, PAGES))
    names = [page.relative_to(ROOT).as_posix().removeprefix("docs/") for page in pages]
    return pytest.mark.parametrize("page", pages, ids=names)


@pytest.fixture
def sandbox(tmp_path, monkeypatch, quick_compiles):
    """An empty folder with the manual's YAML file, where the stand-in takes Unity's place."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    Path("my_tasks.yaml").write_text(*blocks(ROOT / "docs/environments/household-tasks.md", "yaml"))
    controller = {"controller_parameters": StandIn(tmp_path).config()["controller_parameters"]}

    def with_stand_in(path, override):
        return load_config(path, controller | (override or {}))

    monkeypatch.setattr(gymnasium_env, "load_config", with_stand_in)
    monkeypatch.setattr(benchmarks, "_registered", {})


@pages_with(lambda page: blocks(page, "python"))
@pytest.mark.integration
def test_python_blocks_run(page, sandbox):
    namespace, absent = {"__name__": "docs"}, set()
    for number, block in enumerate(blocks(page, "python"), 1):
        needed = {module for sign, module in NEEDS.items() if sign in block}
        if missing := {module for module in needed if not importlib.util.find_spec(module)}:
            absent |= missing
            continue
        block = re.sub(r"\b[\d_]+_000\b", "1100", block)
        exec(compile(block, f"{page.name}, block {number}", "exec"), namespace)
    if absent:
        pytest.skip(f"the blocks that need {sorted(absent)} were not run")


@pages_with(commands)
def test_commands_parse(page, sandbox):
    for arguments in commands(page):
        command = typer.main.get_command(cli.app)
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        command.make_context(command.name, arguments)


@pytest.mark.slow
@pages_with(commands)
def test_commands_run(page, sandbox, monkeypatch):
    for number, arguments in enumerate(commands(page)):
        if set(arguments) & set(NOT_HERE):
            continue
        small = SMALL.get(arguments[0], "").split()
        if "memory_size" in shlex.join(arguments):  # Each minibatch needs a world of its own.
            small = ["--steps", "256", "--num-envs", "8"]
        if "runs/rl2" in arguments and arguments[0] == "eval":  # It has a protocol of its own.
            small = []
        if arguments[0] == "train" and "--out" not in arguments:
            small += ["--out", f"run{number}"]
        if "--table" in arguments:
            small += ["--table", f"table{number}.md"]
        if arguments[0] == "parity":
            monkeypatch.setenv("HOME", str(REAL_HOME))  # uv keeps the original there.
        assert exit_code(*arguments, *small) == 0, arguments


@pytest.mark.slow
@pages_with(scripts)
def test_scripts_run(page, sandbox, monkeypatch):
    monkeypatch.setenv("HOME", str(REAL_HOME))  # uv keeps the peers' environments there.
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    for group, name, arguments in scripts(page):
        program = shlex.join([sys.executable, "-m", "bench", group, name])
        small = SMALL_SCRIPTS[name]
        if name == "train":
            small += " --steps 8192 --seeds 1 --episode-limit 150"
        subprocess.run(f"{program} {arguments} {small}", shell=True, check=True)


@pages_with(None)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
