import pytest

from jaxenvs.thor.tasks.properties import PROPERTY_NAMES
from tests.thor import recorded
from tests.thor.room import Room, thing

msgpack = pytest.importorskip("msgpack")
take_objects = pytest.importorskip("envs_thor_bridge.unity.brief").take_objects


def check_reply(event):
    objects, rest = take_objects(msgpack.dumps({"agents": [event], "sequenceId": 3}))
    for brief, whole in zip(objects, event["objects"], strict=True):
        assert all(brief[name] == whole[name] for name in whole.keys() & set(PROPERTY_NAMES))
        assert all(brief["position"][axis] == whole["position"][axis] for axis in "xz")
    assert msgpack.loads(rest)["agents"][0]["lastAction"] == event["lastAction"]


def test_a_brief_reply_keeps_every_field_that_a_task_can_ask_for():
    fields = set(PROPERTY_NAMES) - {"isCleared", "maxObjects"}  # These two are ours, not Unity's.
    # Each value is its field's name, so that no two can be swapped unnoticed.
    objects = [thing("Mug", x=1, z=2, **{name: name for name in fields}), thing("Apple")]
    check_reply(Room().metadata | {"objects": objects})


@pytest.mark.may_skip
@recorded.needs_recordings
@recorded.each_episode
def test_a_recorded_reply_keeps_them_too(path):
    check_reply(recorded.load(path)["events"][-1])
