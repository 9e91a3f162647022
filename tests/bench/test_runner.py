import os
import subprocess

import pytest
import typer

from bench import __main__ as runner
from bench import timing
from bench.__main__ import COMMANDS, command
from bench.fidelity import slippery
from bench.processes import WORKER, call


@pytest.mark.integration
@pytest.mark.parametrize(("group", "name"), [(x, name) for x in COMMANDS for name in COMMANDS[x]])
def test_every_command_loads(group, name, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))  # `cost` sets variables as it loads
    assert command(group, name).help or command(group, name).params


def test_what_a_worker_prints_is_not_taken_for_its_answer():
    assert call(WORKER, "os:system", command="echo noise") == 0


def test_a_worker_that_fails_is_an_error():
    with pytest.raises(subprocess.CalledProcessError, match="absent"):
        call(WORKER, "os:absent")


def test_rivals_alternate():
    count = iter(range(4)).__next__
    assert timing.in_turns({"a": count, "b": count}, 2) == {"a": [0, 2], "b": [1, 3]}


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "PAGES", tmp_path)
    page = tmp_path / "page.md"
    page.write_text("<!-- bench: fidelity slippery --seed 3 -->\n\n| old |\n|---|\n\nText.\n")
    return page


@pytest.mark.parametrize(
    ("ending", "heading"), [(typer.Exit(1), "| Seed |"), (KeyboardInterrupt(), "| old |")]
)
def test_a_finished_table_is_written_even_past_a_limit(page, monkeypatch, ending, heading):
    def measure(seed: int = 0):
        yield {"Seed": seed}
        raise ending

    monkeypatch.setattr(slippery, "main", measure)
    with pytest.raises(SystemExit) as stopped:
        runner.main(["fidelity", "slippery", "--seed", "3", "--write"])
    assert stopped.value.code != 0
    assert page.read_text().splitlines()[2] == heading
    assert page.read_text().endswith("|\n\nText.\n")


def test_a_table_of_other_options_is_not_written(page):
    with pytest.raises(SystemExit, match="bench: fidelity slippery --seed 4"):
        runner.main(["fidelity", "slippery", "--seed", "4", "--write"])
