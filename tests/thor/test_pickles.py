"""What version 0.1.0 pickled still opens. Never write that file again: add another."""

import pickle
import subprocess
import sys
from pathlib import Path

import cloudpickle
import pytest

from envs_thor_bridge import ConfigError, ITHOREnv, make_task
from jaxenvs import load_old_pickle
from tests.thor.room import Room

STORED = Path(__file__).with_name("version-0.1.0.pickle")


def test_a_configuration_a_task_a_scorer_and_an_error():
    stored = load_old_pickle(STORED.read_bytes())
    config = ITHOREnv(config_override={"preset": "PickupPotato", "seed": 7}).config
    assert stored["config"] == config
    assert type(stored["error"]) is ConfigError
    # The task: anything in any receptacle, and within 0.5 m of a third object.
    room = Room()
    scorers = [stored["scorer"], stored["task"].bind(room.metadata)]
    assert [scorer.advancement(room.metadata) for scorer in scorers] == [0 + 4] * 2
    room.send("PickupObject", objectId="Apple")
    room.send("PutObject", objectId="CounterTop")
    assert [scorer.advancement(room.metadata) for scorer in scorers] == [4 + 4] * 2


@pytest.mark.integration
def test_it_opens_in_a_program_that_has_not_imported_the_bridge():
    program = "import jaxenvs, sys; stored = jaxenvs.load_old_pickle(sys.stdin.buffer.read())"
    program += "; print(stored['config'].preset)"
    output = subprocess.check_output([sys.executable, "-c", program], input=STORED.read_bytes())
    assert output.split() == [b"PickupPotato"]


def test_cloudpickle_takes_a_task_with_its_properties_and_set_up():
    task = make_task("PlaceCleanedIn", placed_object_type="Mug", receptacle_type="CounterTop")
    task, room = pickle.loads(cloudpickle.dumps(task)), Room()
    scorer = task.bind(task.set_up(room.metadata, room.send))
    assert scorer.advancement(room.send("PickupObject", objectId="Mug")) == 1 + 1
