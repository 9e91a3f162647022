import json
from unittest.mock import Mock

import msgpack
import numpy as np
import pytest

from envs_thor_bridge import PRESETS, IncompatibleSceneError, ITHOREnv, make_task
from envs_thor_bridge.config.presets import BENCHMARK
from envs_thor_bridge.config.scenes import SCENES
from envs_thor_bridge.objects import OBJECT_TYPES, RECEPTACLES_FOR
from envs_thor_bridge.tasks import assignment
from envs_thor_bridge.tasks.properties import PROPERTY_NAMES
from envs_thor_bridge.unity.brief import take_objects
from tests.thor.launcher import tasks
from tests.thor.recorded import EPISODES, FOLDER, load, needs_recordings, scene
from tests.thor.room import Room

pytestmark = needs_recordings
each_episode = pytest.mark.parametrize("path", EPISODES, ids=lambda path: path.name.split(".")[0])


@each_episode
def test_the_scorer_reproduces_the_episode(path):
    episode = load(path)
    task = make_task(episode["task"]["task_type"], **episode["task"]["args"])
    scorer = task.bind(episode["events"][0])
    scores = [scorer.advancement(event) for event in episode["events"]]
    assert scorer.max_advancement == episode["max_advancement"]
    assert scores == episode["advancement"]
    assert [score == scorer.max_advancement for score in scores] == episode["terminated"]


@each_episode
@pytest.mark.parametrize("whole", [True, False], ids=["gymnasium", "as-for-jax"])
def test_the_environment_reproduces_the_episode(path, whole, stand_in, monkeypatch):
    monkeypatch.setattr(ITHOREnv, "_shows_metadata", whole)
    episode = load(path)
    stand_in.set(replay=str(path))
    blueprint = tasks(episode["task"]["task_type"], episode["scene"], **episode["task"]["args"])
    with ITHOREnv(config_override=stand_in.config(tasks=blueprint)) as env:
        # The recorded commands ignore reach, so no action of the agent's would send them.
        monkeypatch.setattr(env._actions, "perform", lambda command, _, send: send(**command))
        first = env.reset()[1]
        commands = [{k: v for k, v in c.items() if k != "sequenceId"} for c in episode["actions"]]
        _, rewards, terminated, _, infos = zip(*map(env.step, commands[1:]), strict=True)
    assert [info["task_advancement"] for info in (first, *infos)] == episode["advancement"]
    assert list(terminated) == episode["terminated"][1:]
    assert list(rewards) == (np.diff(episode["advancement"]) + 10 * np.array(terminated)).tolist()


@pytest.mark.parametrize("preset", [name for name in PRESETS if not name.startswith("Multi")])
def test_a_preset_binds_to_each_of_its_scenes_and_starts_unsolved(preset):
    env = ITHOREnv(config_override={"preset": preset, "preset_num_scenes": 30})
    (blueprint,) = env.task_blueprints
    assert len(blueprint.scenes) >= (12 if preset in BENCHMARK else 1)
    for name in blueprint.scenes:
        room = Room(scene(name)["objects"])
        blueprint.task.bind(room.metadata)
        metadata = blueprint.task.set_up(room.metadata, room.send)
        scorer = blueprint.task.bind(metadata)
        assert scorer.advancement(metadata) < scorer.max_advancement, name


@pytest.mark.parametrize(
    ("task_type", "name", "expected"),
    [
        (
            "DoHomework",
            "FloorPlan301",
            {"CellPhone": "isToggled isPickedUp", "Laptop": "isOpen isToggled"},
        ),
        ("ReadBookInBed", "FloorPlan301", {"LightSwitch": "isToggled", "DeskLamp": "", "Book": ""}),
        ("RelaxOnSofa", "FloorPlan201", {"Television": "", "Laptop": ""}),
        ("ExtendedReadBookInBed", "FloorPlan301", {"Blinds": "isOpen"}),
    ],
)
@pytest.mark.parametrize("start", [True, False])
def test_set_up_reaches_its_state_from_either_side(task_type, name, expected, start):
    room = Room(scene(name)["objects"])
    for obj in room.objects.values():
        obj.update(isOpen=start and obj["openable"], isToggled=start and obj["toggleable"])
    objects = make_task(task_type).set_up(room.metadata, room.send)["objects"]
    for object_type, true_fields in expected.items():
        first = next(obj for obj in objects if obj["objectType"] == object_type)
        found = {field for field in ("isOpen", "isToggled", "isPickedUp") if first[field]}
        assert found == set(true_fields.split())


def test_the_table_of_types_agrees_with_the_recorded_one():
    table = json.loads((FOLDER / "object_types.json").read_text())
    assert sorted(table) == OBJECT_TYPES
    table["Mug"]["compatible_receptacles"].append("CoffeeMachine")
    for name, entry in table.items():
        expected = set(entry["compatible_receptacles"]) - {"", "Cart", "Sink"}
        assert RECEPTACLES_FOR.get(name, set()) == expected, name
    assert sorted(SCENES) == sorted(p.name.split(".")[0] for p in FOLDER.glob("scenes/*"))


def test_tasks_that_bind_in_no_scene_upstream_or_in_too_many():
    kitchen = scene("FloorPlan1")
    cleaned = make_task("PlaceCleanedIn", placed_object_type="Mug", receptacle_type="CounterTop")
    assert cleaned.bind(kitchen).max_advancement == 10
    with pytest.raises(IncompatibleSceneError, match="no object can be"):
        make_task("Pickup", picked_up_object_type="Fridge").bind(kitchen)


def test_eight_loose_items_in_the_largest_scene():
    metadata = scene("FloorPlan30")
    most_held = max(
        sum(
            obj["pickupable"]
            and holder["objectId"] in (obj["parentReceptacles"] or ())
            and obj["objectId"] in holder["receptacleObjectIds"]
            for obj in metadata["objects"]
        )
        for holder in metadata["objects"]
        if holder["objectType"] == "SinkBasin"
    )
    graph = {f"thing_{n}": {"relations": {"basin": ["contained_in"]}} for n in range(7)}
    graph["basin"] = {"properties": {"objectType": "SinkBasin"}}
    assert make_task(graph).bind(metadata).advancement(metadata) == 4 * most_held == 8


@pytest.mark.parametrize(
    ("relation", "partner"),
    [
        ("contained_in", lambda n: 0),
        ({"close_to": {"distance": 0.2}}, lambda n: 0),
        ({"close_to": {"distance": 0.3}}, lambda n: n - 1),
        ("close_to", lambda n: n // 2),
    ],
    ids=["containment", "star", "chain", "tree"],
)
def test_the_search_stays_small_for_eight_untyped_items(relation, partner, monkeypatch):
    """There are over 10**11 assignments."""
    metadata = scene("FloorPlan30")
    graph = {"0": {}} | {str(n): {"relations": {str(partner(n)): relation}} for n in range(1, 8)}
    scorer = make_task(graph).bind(metadata)
    solve = Mock(wraps=assignment.linear_sum_assignment)
    monkeypatch.setattr(assignment, "linear_sum_assignment", solve)
    assert scorer.advancement(metadata) > 0
    assert solve.call_count < 2000
    solve.reset_mock()
    scorer.advancement(metadata)
    solve.assert_not_called()


@each_episode
def test_a_brief_reply_keeps_every_field_that_a_task_can_ask_for(path):
    event = load(path)["events"][-1]
    objects, rest = take_objects(msgpack.dumps({"agents": [event], "sequenceId": 3}))
    for brief, whole in zip(objects, event["objects"], strict=True):
        assert all(brief[name] == whole[name] for name in whole.keys() & set(PROPERTY_NAMES))
        assert all(brief["position"][axis] == whole["position"][axis] for axis in "xz")
    assert msgpack.loads(rest)["agents"][0]["lastAction"] == event["lastAction"]
