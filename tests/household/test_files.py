"""The user's files: which are found, and that an environment keeps what they held."""

import copy
import gzip
import json
import pickle
from functools import partial

import pytest
import yaml

from jaxenvs.household import Household
from tests.household.support import config, kitchen


def pickup(object_type, scenes="FloorPlan1"):
    return config(("Pickup", {"picked_up_object_type": object_type}), scenes=scenes)


def write(path, scene, **layout):
    text = json.dumps(scene, **layout).encode()
    path.write_bytes(gzip.compress(text) if path.suffix.lower() == ".gz" else text)


def starts(env):
    return [start for _, start in env._start_table._starts]


def test_scene_files_are_found_in_any_letter_case(tmp_path):
    names = ["FloorPlan2.JSON", "floorplan3.json", "FLOORPLAN4_Physics.JSON.GZ"]
    for name in [*names, "FloorPlan9.json", "._FloorPlan2.JSON"]:
        write(tmp_path / name, kitchen())
    scenes = ["FloorPlan2", "FloorPlan3", "FloorPlan4"]
    env = Household(None, pickup("Potato", scenes), tmp_path)
    assert [start.labels.scene for start in starts(env)] == scenes
    assert sorted(env.sources) == sorted(names)


def test_absent_scenes_are_named(tmp_path):
    write(tmp_path / "FloorPlan1.json", kitchen())
    write(tmp_path / "FloorPlan2.json.txt", kitchen())
    with pytest.warns(UserWarning, match="2 of the configuration's 3 .*: FloorPlan2, FloorPlan3."):
        Household(None, pickup("Potato", ["FloorPlan1", "FloorPlan2", "FloorPlan3"]), tmp_path)


def test_two_files_of_one_scene_must_agree(tmp_path):
    write(tmp_path / "FloorPlan1.json.gz", kitchen())
    write(tmp_path / "FloorPlan1.json", kitchen(), indent=2, sort_keys=True)
    assert len(starts(Household(None, pickup("Potato"), tmp_path))) == 1
    write(tmp_path / "FloorPlan1.json", kitchen(x=0.25))
    with pytest.raises(ValueError, match=r"FloorPlan1\.json and FloorPlan1\.json\.gz"):
        Household(None, pickup("Potato"), tmp_path)


def test_sources_and_copies_keep_what_the_files_held(tmp_path):
    path, scene = tmp_path / "environment_config.yaml", tmp_path / "FloorPlan1.json"
    path.write_text(yaml.safe_dump(pickup("Mug")))
    write(scene, kitchen())
    env = Household(tmp_path, scenes=tmp_path)
    assert env.sources == {path.name: pickup("Mug"), scene.name: env.sources[scene.name]}

    path.write_text(yaml.safe_dump(pickup("Potato")))
    write(scene, kitchen(x=0.25))
    edited = Household(path, scenes=tmp_path)
    assert all(edited.sources[name] != env.sources[name] for name in (path.name, scene.name))
    for twin in (pickle.loads(pickle.dumps(env)), copy.deepcopy(env)):
        assert (twin.task_descriptions, twin.sources) == (("Pick up Mug",), env.sources)
        assert starts(twin)[0].world.pose.x == 0


def test_a_copy_ignores_later_edits_of_the_override():
    item = {"objectType": "Mug", "isPickedUp": True}
    env = Household(None, config({"item": {"properties": item}}))
    item["objectType"] = "Potato"
    assert copy.deepcopy(env)._tasks[0].possible_types(0) == {"Mug"}
    assert env.sources == {}


def test_a_pickle_of_the_arguments_opens():
    class Released:
        def __reduce__(self):
            return partial(Household, None, None, None, preset="OpenToilet", split="test"), ()

    assert pickle.loads(pickle.dumps(Released())).task_descriptions == ("Open Toilet",)
