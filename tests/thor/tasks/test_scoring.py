"""Hand-built cases for what no recording covers."""

import pytest

from envs_thor_bridge import ConfigError, IncompatibleSceneError, make_task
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


def test_set_ups_that_move_things():
    def hung(name, holder):
        return [
            thing(name, "pickupable", parentReceptacles=[holder]),
            thing(holder, "receptacle", receptacleObjectIds=[name]),
        ]

    room = Room(
        [
            *hung("Apple", "DiningTable"),
            *hung("Towel", "TowelHolder"),
            *hung("ToiletPaper", "ToiletPaperHanger"),
            thing("SoapBar", "pickupable"),
            thing("DiningTable|2", "receptacle"),
        ]
    )
    with pytest.raises(IncompatibleSceneError, match="no SinkBasin"):
        make_task("SetupBath").set_up(room.metadata, room.send)
    room.objects["SinkBasin"] = thing("SinkBasin", "receptacle")
    for name in ("SetupBath", "CleanToilets"):
        make_task(name).set_up(room.metadata, room.send)
    assert room["SoapBar"]["parentReceptacles"] == ["SinkBasin"]
    assert room["Towel"]["parentReceptacles"] is room["ToiletPaper"]["parentReceptacles"] is None
    make_task("ClearDiningTable").set_up(room.metadata, room.send)
    assert room["DiningTable"]["receptacleObjectIds"] == ["Apple"]
    assert room["DiningTable|2"]["receptacleObjectIds"] == ["Towel"]


PLACED = "placed_object_type receptacle_type"
MAXIMA = {
    f"PlaceIn {PLACED}": 4,
    f"PlaceNSameIn {PLACED}": 4,
    f"PlaceCleanedIn {PLACED}": 10,
    f"PlaceHeatedIn {PLACED}": 10,
    f"PlaceCooledIn {PLACED}": 9,
    f"PlaceWithMoveableRecepIn {PLACED} pickupable_receptacle_type": 8,
    "PlaceTwoIn object_type_1 object_type_2 receptacle_type": 8,
    "PlaceInFilledSink placed_object_type": 5,
    "Place3InFilledSink placed_object_type_1 placed_object_type_2 placed_object_type_3": 13,
    "Toggle toggled_object_type": 1,
    "Cook cooked_object_type": 6,
    "BringClose object_type_1 object_type_2": 4,
    "LookInLight looked_at_object_type": 6,
    **{"PourCoffee": 5, "WatchTV": 3, "PrepareMeal": 24, "WashCutlery": 13, "CleanUpKitchen": 16},
    **{"RelaxOnSofa": 11, "ClearDiningTable": 17, "CleanUpLivingRoom": 16, "ReadBookInBed": 8},
    **{"DoHomework": 10, "CleanUpBedroom": 20, "SetupBath": 9, "CleanToilets": 10},
    **{"CleanUpBathroom": 20, "PileUpDishes": 12, "ArrangeCutlery": 16, "PrepareMealOld": 27},
    **{"DoHomeworkOld": 11, "ExtendedPrepareMeal": 30, "ExtendedRelaxOnSofa": 12},
    **{"ExtendedReadBookInBed": 9, "ExtendedSetupBath": 13},
}


def test_the_maxima_of_the_predefined_tasks():
    for call, maximum in MAXIMA.items():
        name, *args = call.split()
        assert make_task(name, **dict.fromkeys(args, "Mug")).max_advancement == maximum, name


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ({"a": {"propertys": {}}}, "^a: .*Did you mean 'properties'"),
        ({"a": {"properties": {"isopen": True}}}, "^a.properties.isopen: .*Did you mean 'isOpen'"),
        ({"a": {"properties": {"objectType": "Aple"}}}, "^a.properties.objectType: .*mean 'Apple'"),
        ({"a": {"properties": {"temperature": "hot"}}}, "Did you mean 'Hot'"),
        ({"a": {"properties": {"isOpen": "false"}}}, "must be true or false"),
        ({"a": {"properties": {"maxObjects": 16}}}, "from 0 to 15"),
        ({"a": {"properties": {"objectType": "Apple"}}}, "asks for nothing"),
        ({"a": {"relations": {"bowls": ["close_to"]}}, "bowl": {}}, "Did you mean 'bowl'"),
        ({"a": {"relations": {"b": ["contained"]}}, "b": {}}, "^a.relations.b: .*'contained_in'"),
        ({"a": {"relations": {"b": {"close_to": {"distance": -1}}}}, "b": {}}, "positive"),
        ({"a": {"relations": {"a": "close_to"}}}, "to itself"),
        (
            {"a": {"relations": {"b": "contained_in"}}, "b": {"relations": {"a": "receptacle_of"}}},
            "one item only",
        ),
        ({"a": "Apple"}, "Expected a mapping"),
        ({}, "from 1 to 32 items"),
    ],
)
def test_a_wrong_graph_is_refused_with_its_place(graph, message):
    with pytest.raises(ConfigError, match=message):
        make_task(graph)
