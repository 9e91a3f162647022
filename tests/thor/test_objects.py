import pytest

from envs_thor_bridge import IncompatibleSceneError, make_task
from jaxenvs.thor.objects import OBJECT_TYPES, RECEPTACLES_FOR, SLICES
from tests.thor.room import PLACES, Room, thing


def can_place(object_type, receptacle_type):
    task = make_task("PlaceIn", placed_object_type=object_type, receptacle_type=receptacle_type)
    objects = [thing(object_type, "pickupable"), thing(receptacle_type, "receptacle")]
    try:
        task.bind({"objects": objects})
    except IncompatibleSceneError:
        return False
    return True


@pytest.mark.parametrize(
    ("object_type", "fits", "does_not_fit"),
    [
        ("Mug", "CoffeeMachine", "Toaster"),
        ("BreadSliced", "Toaster", "Sofa"),
        ("Apple", "Bowl", "Bed"),
        ("Bowl", "Microwave", "Plate"),
        ("Fork", "SinkBasin", "Floor"),
        ("Mug", "Microwave", "Drawer"),
        ("Mug", "Fridge", "Bowl"),
        ("Pan", "StoveBurner", "Microwave"),
        ("Pillow", "ArmChair", "Fridge"),
        ("AlarmClock", "Dresser", "Bathtub"),
        ("Book", "Shelf", "SinkBasin"),
        ("Laptop", "CoffeeTable", "Toilet"),
        ("SoapBar", "BathtubBasin", "Bed"),
        ("Towel", "TowelHolder", "HandTowelHolder"),
    ],
)
def test_a_receptacle_takes_only_what_belongs_in_it(object_type, fits, does_not_fit):
    assert can_place(object_type, fits)
    assert not can_place(object_type, does_not_fit)


@pytest.mark.parametrize("held", [*PLACES, "ScrubBrush"])
def test_a_task_binds_where_unity_would_put_the_object(held):
    for kind in sorted(set().union(*RECEPTACLES_FOR.values()) - {held}):
        room = Room([thing(held, "pickupable isPickedUp"), thing(kind, "receptacle")])
        is_put = room.send("PutObject", objectId=kind)["lastActionSuccess"]
        assert can_place(held, kind) == is_put, kind


def test_the_table_has_the_125_types_of_ithor():
    """A misspelt name or group in any row would count as one more."""
    assert len(OBJECT_TYPES) == 125


def test_a_slice_goes_wherever_the_whole_does():
    for piece in SLICES:
        whole = piece.removesuffix("Sliced").removesuffix("Cracked")
        assert RECEPTACLES_FOR[piece] >= RECEPTACLES_FOR[whole], piece
