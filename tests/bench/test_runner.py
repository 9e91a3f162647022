import os
import subprocess

import pytest

from bench import timing
from bench.__main__ import COMMANDS, command
from bench.processes import WORKER, call


@pytest.mark.integration
@pytest.mark.parametrize(("group", "name"), [(x, name) for x in COMMANDS for name in COMMANDS[x]])
def test_every_command_loads(group, name, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))  # `cost` sets variables as it loads
    assert command(group, name).params


def test_what_a_worker_prints_is_not_taken_for_its_answer():
    assert call(WORKER, "os:system", command="echo noise") == 0


def test_a_worker_that_fails_is_an_error():
    with pytest.raises(subprocess.CalledProcessError, match="absent"):
        call(WORKER, "os:absent")


def test_rivals_alternate():
    count = iter(range(4)).__next__
    assert timing.in_turns({"a": count, "b": count}, 2) == {"a": [0, 2], "b": [1, 3]}
