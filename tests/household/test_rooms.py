import gzip
import json
import pickle

import gymnasium
import jax
import numpy as np
import pytest

import jaxenvs
from envs_thor_bridge import ConfigError, NoCompatibleSceneError
from jaxenvs.household import Household, generate_room
from jaxenvs.household.rooms.catalogue import CATALOGUE, ROOMS
from jaxenvs.household.rooms.scene_files import load_scene, save_scene
from jaxenvs.thor.objects import OBJECT_TYPES, fits_in
from tests.household.support import Scene, config, kitchen

PICKUP = ("Pickup", {"picked_up_object_type": "Potato"})
SAMPLE = "tests/data/scene-v1.json.gz"


def starts(env):
    return [start for _, start in env._start_table._starts]


def test_the_catalogue_has_every_type_of_ithor():
    assert set(OBJECT_TYPES) - set(CATALOGUE) == {"TargetCircle"}


@pytest.mark.parametrize("kind", ROOMS)
def test_a_room_follows_its_key_and_its_objects_are_where_they_may_be(kind):
    room, again, other = (generate_room(jax.random.key(seed), kind) for seed in (0, 0, 1))
    assert room == again and room["objects"] != other["objects"]
    assert 25 <= len(room["objects"]) <= 90  # as in iTHOR
    by_id = {obj["objectId"]: obj for obj in room["objects"]}
    for obj in (x for x in room["objects"] if x["pickupable"]):
        parent = by_id[obj["parentReceptacles"][0]]
        assert fits_in(obj, parent) and obj["objectId"] in parent["receptacleObjectIds"]
        box = parent["axisAlignedBoundingBox"]
        assert all(abs(obj["position"][x] - box["center"][x]) <= box["size"][x] / 2 for x in "xz")


def test_splits_and_seeds_share_no_room():
    options = [{}, {"split": "test"}, {"room_seed": 1}]
    envs = [Household(preset="OpenToilet", num_rooms=4, **each) for each in options]
    assert len({x.world.walls.tobytes() for env in envs for x in starts(env)}) == 12
    assert all(x.is_proven for env in envs for x in starts(env))
    twin = pickle.loads(pickle.dumps(envs[1]))
    assert [x.labels for x in starts(twin)] == [x.labels for x in starts(envs[1])]


def test_a_task_that_the_actions_cannot_finish_warns():
    env = Household(
        None, config(("Break", {"broken_object_type": "Mirror"}), scenes="Bathroom"), num_rooms=1
    )
    with pytest.warns(UserWarning, match="may have no solution"):
        assert len(starts(env)) == 1


def place(placed, receptacle, task="PlaceIn"):
    return task, {"placed_object_type": placed, "receptacle_type": receptacle}


HOT_APPLE = {
    "plate": {"properties": {"objectType": "Plate"}},
    "apple": {
        "properties": {"objectType": "Apple", "temperature": "Hot"},
        "relations": {"plate": ["contained_in"]},
    },
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("task", "kind"),
    [
        (HOT_APPLE, "Kitchen"),
        (place("Tomato", "Bowl", "PlaceCooledIn"), "Kitchen"),
        (place("Knife", "Sink"), "Kitchen"),
        (place("SoapBar", "Sink"), "Bathroom"),
        (place("Vase", "Safe"), "Kitchen"),
        (place("Mug", "Cabinet"), "Kitchen"),
        (place("Book", "Sofa"), "Bedroom"),
        (place("Book", "Cabinet"), "Bedroom"),
        (place("Towel", "TowelHolder"), "Bathroom"),
        (place("Boots", "Floor"), "LivingRoom"),
        (("Toggle", {"toggled_object_type": "DeskLamp"}), "Bedroom"),
    ],
)
def test_a_room_gets_what_its_task_needs_and_is_checked(task, kind):
    env = Household(None, config(task, scenes=kind), num_rooms=2)
    assert [start.is_proven for start in starts(env)] == [True, True]


def test_a_rare_type_is_left_to_the_rooms_where_it_is_usual():
    override = config(place("Mug", "CounterTop"), scenes=["Kitchen", "Bedroom"])
    env = Household(None, override, num_rooms=3)
    assert [start.labels.scene.split("-")[0] for start in starts(env)] == ["Kitchen"] * 3


def test_the_planner_is_not_said_to_fail_where_it_cannot_try():
    override = config(PICKUP, action_discrete_param_values={"rotation_degrees": 60})
    with pytest.warns(UserWarning, match="cannot steer"):
        assert len(starts(Household(None, override, num_rooms=1))) == 1


def test_names_match_in_any_letter_case():
    env = Household(None, {"Preset": "OPENTOILET"}, preset="opentoilet", split="TEST", num_rooms=1)
    assert starts(env)[0].labels.scene.startswith("Bathroom-test")
    assert generate_room(jax.random.key(0), "livingroom")["sceneName"].startswith("LivingRoom")
    scene = Scene(kitchen())
    scene.send("openobject", OBJECTID="fridge", forceaction=True)
    assert scene["Fridge"]["isOpen"]


@pytest.mark.parametrize("name", ["jaxenvs/Household-custom", "Household/custom"])
def test_a_configuration_of_ones_own_has_a_gymnasium_id(name):
    options = {"config_override": config(PICKUP), "num_rooms": 1}
    assert gymnasium.make(name, **options).unwrapped.task_descriptions == ("Pick up Potato",)
    assert gymnasium.make_vec(name, 2, **options).observation_space["objects"].shape == (2, 16, 21)
    assert gymnasium.spec("jaxenvs/custom").kwargs["jaxenvs_id"] == "MetaWorld/custom"


UNTYPED = {name: {"properties": {"visible": True}} for name in "abc"}


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        (config(PICKUP, scenes="Bathroom"), NoCompatibleSceneError, "No generated Bathroom"),
        (config(UNTYPED), ConfigError, "limit is 100,000"),
        (config(PICKUP, action_groups={"push_pull_actions": True}), ConfigError, "push_pull"),
        (config(PICKUP, scene_randomization={"random_lighting": True}), ConfigError, "lighting"),
    ],
)
def test_what_cannot_be_played_is_refused_by_make(options, error, words):
    with pytest.raises(error, match=words):
        jaxenvs.make("Household/custom", config_override=options)


def test_a_folder_of_scenes_is_played_and_randomised(tmp_path):
    save_scene(tmp_path / "FloorPlan1.json.gz", "FloorPlan1", kitchen())
    (start,) = starts(Household(scenes=tmp_path, preset="PickupPotato"))
    assert start.labels.scene == "FloorPlan1" and not start.poses.any() and start.is_proven
    spawns = {"random_agent_spawn": True, "random_object_spawn": True}
    env = Household(
        None, {"scene_randomization": spawns}, tmp_path, preset="PickupPotato", num_rooms=4
    )
    assert len({x.world.position.tobytes() for x in starts(env)}) == len(starts(env)) > 1
    assert all(len(np.unique(x.poses, axis=0)) > 16 for x in starts(env))
    with pytest.raises(ValueError, match="no scene of blueprint 0, such as FloorPlan401"):
        Household(scenes=tmp_path, preset="OpenToilet")


def test_the_first_format_opens(pytestconfig):
    assert (
        load_scene(pytestconfig.rootpath / SAMPLE, "FloorPlan1")["objects"][11]["name"] == "Apple"
    )


def test_a_missing_agent_is_found_from_distances_and_sight(tmp_path):
    metadata = Scene(kitchen(x=0.5, z=-0.25, yaw=90)).metadata
    text = json.dumps({"objects": metadata["objects"]})
    (tmp_path / "a.json").write_text(text, encoding="utf-8-sig")
    agent = load_scene(tmp_path / "a.json", "a")["agent"]
    assert agent["position"] == pytest.approx(metadata["agent"]["position"], abs=1e-4)
    assert agent["rotation"]["y"] == 90


def changed(**fields):
    scene = kitchen()
    scene["objects"][0].update(fields)
    return gzip.compress(json.dumps(scene).encode())


WIDE = {"center": dict.fromkeys("xyz", 0), "size": dict.fromkeys("xyz", 99)}
DAMAGED = {
    "cut short": (changed()[:-20], "ended before"),
    "not gzip": (b"{}", "Not a gzipped"),
    "vast": (gzip.compress(b" " * (17 << 20), 1), "over the limit"),
    "a list": (gzip.compress(b"[]"), "valid dictionary"),
    "newer": (gzip.compress(json.dumps(kitchen() | {"version": 2}).encode()), "version"),
    "NaN": (changed(position=dict.fromkeys("xyz", np.nan)), r"objects\[0\].position.x"),
    "twice": (changed(objectId="Apple"), "'Apple' more than once"),
    "wide": (changed(axisAlignedBoundingBox=WIDE), "30 m across"),
    "crowded": (gzip.compress(json.dumps({"objects": kitchen()["objects"] * 20}).encode()), "247"),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_scene_is_named(tmp_path, damage):
    content, words = DAMAGED[damage]
    (tmp_path / "FloorPlan1.json.gz").write_bytes(content)
    with pytest.raises(ValueError, match=rf"FloorPlan1\.json\.gz cannot be used.*{words}"):
        jaxenvs.make("Household/PickupPotato-v0", scenes=tmp_path)
