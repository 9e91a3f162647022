"""Each rule of scoring, on a few objects."""

import pytest

from envs_thor_bridge import IncompatibleSceneError, make_task
from tests.thor.room import Room, kitchen, thing

HOT_APPLE = {
    "plate_receptacle": {"properties": {"objectType": "Plate"}},
    "hot_apple": {
        "properties": {"objectType": "Apple", "temperature": "Hot"},
        "relations": {"plate_receptacle": ["contained_in"]},
    },
}
SLICE = "Potato|PotatoSliced_1"
VERBS = {"on": "ToggleObjectOn", "fill": "FillObjectWithLiquid", "drop": "DropHandObject"}


def one(**properties):
    return make_task({"it": {"properties": properties}})


def play(task, script, room=None):
    """The advancement at the start and after each `verb object` of the script."""
    room = room or Room()
    scorer = task.bind(task.set_up(room.metadata, room.send))
    scores = [scorer.advancement(room.metadata)]
    for line in script.split(", "):
        verb, _, target = line.partition(" ")
        metadata = room.send(VERBS.get(verb, f"{verb.title()}Object"), objectId=target)
        assert metadata["lastActionSuccess"], line
        scores.append(scorer.advancement(metadata))
    return scores, scorer.max_advancement


def test_a_hot_apple_in_a_plate():
    script = "pickup Apple, put Microwave, on Microwave, pickup Apple, put Plate"
    assert play(make_task(HOT_APPLE), script) == ([0, 2, 2, 6, 7, 10], 10)


def test_slices_take_the_place_of_the_potato_and_can_be_cooked():
    script = f"pickup Knife, slice Potato, drop, on Microwave, pickup {SLICE}, put Microwave"
    assert play(make_task("SliceAndCookPotato"), script) == ([0, 1, 2, 2, 3, 4, 8], 8)


def test_slices_inherit_whatever_their_type_and_the_whole_is_no_candidate():
    task = make_task("Pickup", picked_up_object_type="Potato")
    script = f"slice Potato, pickup Potato, drop, pickup {SLICE}"
    assert play(task, script) == ([0, 0, 0, 0, 1], 1)


def test_a_sliced_object_may_vanish_and_any_candidate_may():
    room = Room()
    scorer = make_task("PlaceIn", placed_object_type="Potato", receptacle_type="Plate").bind(
        room.metadata
    )
    room.send("SliceObject", objectId="Potato")
    del room.objects["Potato"]
    room.send("PickupObject", objectId=SLICE)
    assert scorer.evaluate(room.send("PutObject", objectId="Plate"))[1]["placed_object_0"] == SLICE
    room.send("PickupObject", objectId=SLICE)
    del room.objects["Plate"]
    assert scorer.advancement(room.metadata) == 1


def test_breaking():
    task = make_task("Break", broken_object_type="Mug")
    assert play(task, "pickup Mug, drop, break Mug") == ([0, 1, 0, 2], 2)


def test_a_broken_egg_stays_the_candidate():
    room = Room([thing("Egg", "pickupable breakable sliceable")])
    scorer = make_task("Break", broken_object_type="Egg").bind(room.metadata)
    room.objects["Egg|Cracked"] = thing("Egg|Cracked", "pickupable", objectType="EggCracked")
    assert scorer.advancement(room.send("BreakObject", objectId="Egg")) == 2


def test_liquids():
    task = one(objectType="Mug", isFilledWithLiquid=True)
    assert play(task, "on Faucet, fill Mug") == ([0, 1, 2], 2)


def test_cleaning_counts_the_basin_under_the_tap():
    room = Room()
    task = make_task("PlaceCleanedIn", placed_object_type="Mug", receptacle_type="CounterTop")
    assert play(task, "pickup Mug, put SinkBasin, on Faucet", room) == ([0, 2, 2, 3], 10)
    room["Mug"]["isDirty"] = False
    assert task.bind(room.metadata).advancement(room.metadata) == 6


def test_cooling():
    task = make_task("CoolDown", cooled_object_type="Apple")
    assert play(task, "pickup Apple, put Fridge") == ([0, 1, 5], 5)


@pytest.mark.parametrize(
    ("count", "is_open", "cleared", "at_most_two"),
    [
        (0, False, 17, 14),
        (1, True, 16, 14),
        (2, False, 14, 14),
        (3, True, 14, 13),
        (20, False, 0, 0),
    ],
)
def test_emptying_a_receptacle(count, is_open, cleared, at_most_two):
    contents = [str(n) for n in range(count)] or None
    metadata = {
        "objects": [thing("Box", "receptacle", isOpen=is_open, receptacleObjectIds=contents)]
    }
    assert one(isCleared=True).bind(metadata).advancement(metadata) == cleared
    assert one(maxObjects=2).bind(metadata).advancement(metadata) == at_most_two


@pytest.mark.parametrize(
    ("wanted", "score"),
    [
        (0.3, 1),
        (0.4, 0),
        ([0, 0.3], 1),
        ({"min": 0.1, "max": 0.3}, 1),
        ({"min": 0.5}, 0),
        (lambda x: x > 0, 1),
    ],
)
def test_kinds_of_test(wanted, score):
    metadata = {"objects": [thing("Box", "openable", openness=0.30000001192)]}
    assert one(openness=wanted).bind(metadata).advancement(metadata) == score


def test_two_of_a_kind_are_distinct_objects():
    task = make_task("PlaceNSameIn", placed_object_type="Apple", receptacle_type="Plate", n=2)
    with pytest.raises(IncompatibleSceneError, match="too few distinct objects"):
        task.bind(Room().metadata)
    room = Room([*kitchen(), thing("Apple|2", "pickupable")])
    script = "pickup Apple, put Plate, pickup Apple|2, put Plate"
    assert play(task, script, room) == ([0, 1, 4, 5, 8], 8)


def test_openable_and_cookable_follow_what_can_be_done():
    metadata = {
        "objects": [
            thing("Blinds", "openable isOpen"),
            thing("Box", "openable"),
            thing("Egg", "visible"),
        ]
    }
    assert make_task("OpenAny").bind(metadata).advancement(metadata) == 0
    assert one(openable=True, visible=True).bind(metadata).evaluate(metadata) == (0, {"it": "Box"})
    assert one(cookable=True, visible=True).bind(metadata).evaluate(metadata) == (1, {"it": "Egg"})


def test_a_scene_without_the_tool_is_refused_and_scorers_share_nothing():
    task = make_task("Cook", cooked_object_type="Potato")
    potato = thing("Potato", "pickupable cookable")
    with pytest.raises(IncompatibleSceneError, match="isCooked needs a Microwave or StoveBurner"):
        task.bind({"objects": [potato]})
    scenes = [
        {"objects": [potato, source]}
        for source in (thing("StoveBurner", "isToggled"), thing("Microwave"))
    ]
    scorers = [task.bind(metadata) for metadata in scenes]
    assert [s.advancement(m) for s, m in zip(scorers, scenes, strict=True)] == [1, 0]


@pytest.mark.parametrize(
    ("wanted", "state", "source_is_on", "score"),
    [
        ("Cold", {"isPickedUp": True}, False, 1),
        ("Cold", {"parentReceptacles": ["Fridge"]}, False, 2),
        ("Cold", {"parentReceptacles": ["Plate", "Fridge"]}, False, 2),
        ("Cold", {"parentReceptacles": ["StoveBurner"]}, True, 0),
        ("Cold", {"temperature": "Cold"}, False, 5),
        ("Hot", {"parentReceptacles": ["Fridge"]}, True, 1),
        ("Hot", {"parentReceptacles": ["StoveBurner"]}, False, 2),
        ("Hot", {"parentReceptacles": ["StoveBurner"]}, True, 1 + 2),
        ("Hot", {"temperature": "Hot"}, False, 6),
    ],
)
def test_credit_while_a_temperature_has_yet_to_change(wanted, state, source_is_on, score):
    others = [thing("Plate"), thing("Fridge"), thing("StoveBurner", isToggled=source_is_on)]
    metadata = {"objects": [thing("Apple", "pickupable", **state), *others]}
    task = one(objectType="Apple", temperature=wanted)
    assert task.bind(metadata).advancement(metadata) == score


def test_cooling_and_then_placing():
    task = make_task("PlaceCooledIn", placed_object_type="Apple", receptacle_type="Plate")
    script = "pickup Apple, put Plate, pickup Apple, put Fridge, pickup Apple, put Plate"
    assert play(task, script) == ([0, 1 + 1, 0 + 4, 1 + 1, 5 + 0, 5 + 1, 5 + 4], 9)


@pytest.mark.parametrize(
    ("parents", "contents", "score"),
    [
        (None, None, 0),
        (["Box"], [], 2),
        ([], ["Pen"], 2),
        (["Desk", "Box"], ["CD", "Pen"], 4),
        (["Desk"], ["CD"], 0),
    ],
)
def test_each_side_of_a_containment_is_scored_from_its_own_list(parents, contents, score):
    pen = thing("Pen", "pickupable", parentReceptacles=parents)
    metadata = {"objects": [pen, thing("Box", "receptacle", receptacleObjectIds=contents)]}
    task = make_task("PlaceIn", placed_object_type="Pen", receptacle_type="Box")
    assert task.bind(metadata).advancement(metadata) == score


@pytest.mark.parametrize(
    ("x", "y", "z", "score"), [(0.5, 1, 0, 4), (0, 9, 0, 4), (0.35, 1, -0.35, 4), (0.4, 1, 0.4, 0)]
)
def test_closeness_is_a_circle_seen_from_above(x, y, z, score):
    pen = thing("Pen", "pickupable", position={"x": x, "y": y, "z": z})
    metadata = {"objects": [pen, thing("Desk")]}
    task = make_task("BringClose", object_type_1="Pen", object_type_2="Desk")
    assert task.bind(metadata).advancement(metadata) == score


def test_a_goal_that_no_object_can_reach_is_refused():
    with pytest.raises(IncompatibleSceneError, match="no object can be"):
        make_task("Pickup", picked_up_object_type="Fridge").bind(Room().metadata)
    with pytest.raises(IncompatibleSceneError, match="too few distinct objects"):
        make_task("BringClose", object_type_1="Fridge", object_type_2="Faucet").bind(
            Room().metadata
        )
