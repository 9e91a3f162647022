"""The bridge against episodes and scenes that were recorded from real Unity."""

import json

import numpy as np
import pytest

from envs_thor_bridge import PRESETS, IncompatibleSceneError, ITHOREnv, make_task
from jaxenvs.thor.config.presets import BENCHMARK
from jaxenvs.thor.config.scenes import SCENES
from jaxenvs.thor.objects import OBJECT_TYPES, RECEPTACLES_FOR
from tests.thor.launcher import tasks
from tests.thor.recorded import FOLDER, each_episode, load, needs_recordings, scene
from tests.thor.room import Room

pytestmark = [pytest.mark.integration, pytest.mark.may_skip, needs_recordings]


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


def test_the_table_of_types_holds_the_narrower_one_of_ai2thors_manual():
    table = json.loads((FOLDER / "object_types.json").read_text())
    assert sorted(table) == OBJECT_TYPES
    for name, entry in table.items():
        expected = set(entry["compatible_receptacles"]) - {"", "Cart"}
        assert RECEPTACLES_FOR.get(name, set()) >= expected, name
    assert sorted(SCENES) == sorted(p.name.split(".")[0] for p in FOLDER.glob("scenes/*"))


@pytest.mark.parametrize("receptacle", ["Microwave", "Fridge"])
def test_a_mug_can_be_heated_or_cooled_in_every_kitchen(receptacle):
    task = make_task("PlaceIn", placed_object_type="Mug", receptacle_type=receptacle)
    assert [task.bind(scene(name)).max_advancement for name in SCENES[:30]] == [4] * 30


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
