import pytest

from envs_thor_bridge import IncompatibleSceneError, Task, make_task
from jaxenvs.thor.tasks.setup import ensure
from tests.thor import house, recorded
from tests.thor.room import Room, thing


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
    ],
)
@pytest.mark.parametrize("start", [True, False])
@pytest.mark.parametrize(
    "scene", [pytest.param(house.scene, id="made-up"), recorded.as_case(recorded.scene)]
)
def test_set_up_reaches_its_state_from_either_side(task_type, name, expected, start, scene):
    room = Room(scene(name)["objects"])
    for obj in room.objects.values():
        obj.update(isOpen=start and obj["openable"], isToggled=start and obj["toggleable"])
    objects = make_task(task_type).set_up(room.metadata, room.send)["objects"]
    for object_type, true_fields in expected.items():
        first = next(obj for obj in objects if obj["objectType"] == object_type)
        found = {field for field in ("isOpen", "isToggled", "isPickedUp") if first[field]}
        assert found == set(true_fields.split())


@pytest.mark.parametrize(
    "scene", [pytest.param(house.scene, id="made-up"), recorded.as_case(recorded.scene)]
)
def test_closed_blinds_stay_closed_and_score(scene):
    scores = []
    for task in map(make_task, ("ReadBookInBed", "ExtendedReadBookInBed")):
        room = Room(scene("FloorPlan301")["objects"])
        metadata = task.set_up(room.metadata, room.send)
        scores.append(task.bind(metadata).advancement(metadata))
    assert scores[1] == scores[0] + 1


@pytest.mark.parametrize(
    ("task", "obj"),
    [
        (make_task("ExtendedReadBookInBed"), thing("Blinds", "openable isOpen")),
        (make_task("Open", opened_object_type="Blinds"), thing("Blinds", "openable")),
        (
            make_task({"it": {"properties": {"objectType": "ShowerCurtain", "openness": 0.5}}}),
            thing("ShowerCurtain", "openable"),
        ),
        (
            Task({"it": {"properties": {"visible": True}}}, setup=[ensure("Blinds", isOpen=True)]),
            thing("Blinds", "openable"),
        ),
    ],
)
def test_a_task_that_would_have_to_hang_unity_is_refused(task, obj):
    room = Room([obj])
    with pytest.raises(IncompatibleSceneError, match=f"{obj['objectType']} .*hangs Unity"):
        task.set_up(room.metadata, room.send)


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
