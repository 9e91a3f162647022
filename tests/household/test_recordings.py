"""Against data from real Unity, where it is present."""

from itertools import permutations

import numpy as np
import pytest
from scipy import ndimage

from envs_thor_bridge import NoCompatibleSceneError
from jaxenvs.household import Household
from jaxenvs.household.rooms.catalogue import CATALOGUE
from jaxenvs.household.rooms.metadata import read_scene
from jaxenvs.household.rooms.scene_files import find_scenes, load_scene
from jaxenvs.household.rules.body import is_free
from jaxenvs.household.rules.room_state import BIT, VISIBLE
from jaxenvs.household.rules.sight import look
from jaxenvs.thor.config.scenes import SCENE_GROUPS
from jaxenvs.thor.objects import fits_in
from tests.household.support import LENS, config
from tests.thor import recorded

pytestmark = [pytest.mark.may_skip, recorded.needs_recordings]

STATES = [field for field in BIT if field not in ("visible", "isInteractable")]


@pytest.fixture(scope="module")
def worlds():
    paths = find_scenes(recorded.FOLDER / "scenes")
    return {name: read_scene(load_scene(path, name))[0] for name, path in paths.items()}


def pose(metadata):
    agent = metadata["agent"]
    return [*agent["position"].values(), agent["rotation"]["y"], agent["cameraHorizon"]]


@recorded.each_episode
def test_an_episode_scores_and_replays_as_recorded(path):
    episode = recorded.load(path)
    task = episode["task"]["task_type"], episode["task"]["args"]
    override = config(task, scenes=episode["scene"])
    env = Household(config_override=override, num_rooms=1)
    _, followed = _, replayed = env.reset_to(episode["events"][0])
    read = {x for row in env._tasks[0].bind(episode["events"][0]).candidates for x in row}
    scores = [(followed.advancement, replayed.advancement)]
    for action, event in zip(episode["actions"][1:], episode["events"][1:], strict=True):
        followed, replayed = env.set_metadata(followed, event), env.send(replayed, **action)
        scores.append((followed.advancement, replayed.advancement))
        ours = env.metadata(replayed)
        # One recorded move ends on a 5 cm grid, 5 mm from where it would without snapping.
        assert ours["lastActionSuccess"] and pose(ours) == pytest.approx(pose(event), abs=5e-3)
        for mine, real in zip(ours["objects"], event["objects"], strict=True):
            assert [mine[x] for x in ("objectId", *STATES)] == [
                real[x] for x in ("objectId", *STATES)
            ]
            if mine["objectId"] in read:
                assert mine["temperature"] == real["temperature"]
                assert set(mine["parentReceptacles"] or ()) == set(real["parentReceptacles"] or ())
            if mine["isPickedUp"]:
                assert mine["position"] == pytest.approx(real["position"], abs=0.01)
    assert [(int(a), int(b)) for a, b in scores] == [(x, x) for x in episode["advancement"]]


def test_visible_in_the_first_views(worlds):
    real = np.concatenate([world.has(VISIBLE) for world in worlds.values()])
    ours = np.concatenate([look(world, LENS).has(VISIBLE) for world in worlds.values()])
    assert (real & ours).sum() >= 0.9 * max(real.sum(), ours.sum())


def test_real_agents_stood_where_this_one_can_walk(worlds):
    floors, reached = recorded.load(recorded.FOLDER / "floors.json.gz"), []
    for name, world in worlds.items():
        xs, zs = (np.arange(*world.walls[axis::2], 0.1, dtype=np.float32) for axis in (0, 1))
        regions = ndimage.label(is_free(world, *np.meshgrid(xs, zs, indexing="ij")))[0]
        x, z = np.float32([(world.pose.x, world.pose.z), *floors[name]["starts"]]).T
        # Each point belongs to the regions of the four grid points around it.
        rows, columns = np.searchsorted(xs, x), np.searchsorted(zs, z)
        home, *others = (
            set(regions[max(i - 1, 0) : i + 1, max(j - 1, 0) : j + 1].ravel()) - {0}
            for i, j in zip(rows, columns, strict=True)
        )
        reached += list(is_free(world, x, z)[1:] & [bool(home & each) for each in others])
    assert np.mean(reached) >= 0.97


@pytest.mark.parametrize("kind", SCENE_GROUPS)
def test_the_catalogue_has_every_real_model(kind):
    for obj in (x for name in SCENE_GROUPS[kind] for x in recorded.scene(name)["objects"]):
        entry = CATALOGUE[obj["objectType"]]
        traits = {field for field in STATES if obj[field]} - {"isDirty"}  # an unmade bed
        assert kind in entry.counts and any(traits <= x for x in entry.models()), obj["name"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", SCENE_GROUPS)
def test_generated_rooms_hold_every_placement_that_a_real_one_does(kind):
    scenes = [recorded.scene(name)["objects"] for name in SCENE_GROUPS[kind]]
    pairs = {
        (a["objectType"], b["objectType"])
        for objects in scenes
        for a, b in permutations(objects, 2)
        if a["pickupable"] and b["receptacle"] and fits_in(a, b)
    }
    refused = []
    for placed, receptacle in sorted(pairs):
        task = "PlaceIn", {"placed_object_type": placed, "receptacle_type": receptacle}
        try:
            Household(None, config(task, scenes=kind))
        except NoCompatibleSceneError:
            refused.append((placed, receptacle))
    assert len(pairs) > 100 and refused == []
