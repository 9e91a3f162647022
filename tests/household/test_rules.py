"""The rules, run in NumPy. test_env.py holds the compiled step to the same results."""

import pytest

from jaxenvs.household.rules.room_state import STEPS_TO_ROOM_TEMPERATURE
from jaxenvs.household.rules.sight import object_at
from tests.household.support import LENS, Scene, kitchen, thing


@pytest.fixture
def scene():
    return Scene(kitchen())


def place(scene):
    position = scene.metadata["agent"]["position"]
    return pytest.approx((position["x"], position["z"]), abs=1e-5)


def test_moves_follow_the_yaw_and_stop_at_furniture_and_walls(scene):
    assert [scene.do("MoveAhead") for _ in range(4)] == [True, True, True, False]
    assert place(scene) == (0, 0.75)
    assert scene.do("RotateLeft") and scene.do("MoveLeft", moveMagnitude=1.25)
    assert place(scene) == (0, -0.5)
    assert not scene.do("MoveAhead", moveMagnitude=1.9)
    assert not scene.do("MoveRight", moveMagnitude=2.29)  # It would end beyond the counter.
    assert place(scene) == (0, -0.5)


def test_a_look_past_a_limit_fails_and_is_not_clamped(scene):
    assert scene.do("LookDown", degrees=50) and not scene.do("LookDown")
    assert scene.do("LookUp", degrees=80) and not scene.do("LookUp", degrees=0.1)
    assert scene.metadata["agent"]["cameraHorizon"] == -30


def test_sight_needs_range_and_the_frame(scene):
    assert scene["Apple"]["visible"] and not scene["Fridge"]["visible"]
    assert scene.do("MoveBack", moveMagnitude=0.5) and not scene["Apple"]["visible"]
    assert not scene.do("PickupObject", "Apple") and scene.force("PickupObject", "Apple")


def test_furniture_hides_what_is_behind_it_and_a_shut_door_what_is_within():
    scene = Scene(kitchen(thing("Vase", (1.6, 1.0, 0.6)), x=1.6, z=-0.7))
    assert not scene["Vase"]["visible"] and not scene["Egg"]["visible"]
    assert scene.do("OpenObject", "Fridge") and scene["Egg"]["visible"]
    assert Scene(kitchen(thing("Vase", (1.6, 1.0, 0.6)), x=0.3, z=0.6, yaw=90))["Vase"]["visible"]


def test_a_point_of_the_frame_gives_the_object_there(scene):
    down = 0.5 + 0.5 * (1.575 - 0.97) / 1.1
    found = [object_at(scene.world, LENS, across, down) for across in (0.5, 0.1)]
    assert [scene._labels.ids[slot] for slot in found] == ["Apple", "Microwave"]


def test_a_carrier_takes_its_contents_along(scene):
    scene.move("Potato", "Pan")
    assert scene["Potato"]["parentReceptacles"] == ["Pan", "CounterTop"]
    assert scene.force("PickupObject", "Pan") and not scene.force("PickupObject", "Apple")
    assert scene["Potato"]["parentReceptacles"] == ["Pan"]
    assert list(scene["Pan"]["position"].values()) == pytest.approx([0, 1.415, 0.38])
    assert not scene.force("PutObject", "Pan")
    assert scene.force("PutObject", "StoveBurner")
    assert scene["Potato"]["parentReceptacles"] == ["Pan", "StoveBurner"]
    assert scene["Potato"]["position"]["x"] == pytest.approx(-1.7, abs=0.15)
    assert "Potato" not in scene["CounterTop"]["receptacleObjectIds"]


def test_what_a_put_refuses():
    scene = Scene(kitchen(thing("Mug|2", (0.6, 0.97, 1.1), inside="CounterTop"), z=0.2))
    assert not scene.force("PutObject", "CounterTop")
    assert scene.do("PickupObject", "Apple")
    assert not scene.force("PutObject", "Fridge") and not scene.force("PutObject", "CoffeeMachine")
    assert not scene.do("PutObject", "Mug") and scene.force("PutObject", "Mug")
    scene.move("Mug", "CoffeeMachine")
    assert scene.force("PickupObject", "Mug|2") and not scene.force("PutObject", "CoffeeMachine")


def test_a_drop_lands_below_the_hand_and_a_throw_breaks(scene):
    assert scene.do("PickupObject", "Mug") and scene.do("DropHandObject")
    assert scene["Mug"]["parentReceptacles"] == ["Floor"] and not scene["Mug"]["isBroken"]
    assert scene["Mug"]["position"] == pytest.approx({"x": 0, "y": 0.05, "z": 0.38}, abs=1e-3)
    assert scene.force("PickupObject", "Mug") and scene.do("ThrowObject", moveMagnitude=50)
    assert scene["Mug"]["isBroken"] and not scene.force("PickupObject", "Mug")
    assert scene.force("PickupObject", "Apple") and scene.do("ThrowObject", moveMagnitude=30)
    assert scene["Apple"]["parentReceptacles"] == ["CounterTop"]


def test_a_microwave_cooks_only_when_shut_and_toasts_nothing(scene):
    assert scene.force("SliceObject", "Bread") and scene.force("OpenObject", "Microwave")
    for food in ("Potato", bread := "Bread|BreadSliced_1"):
        scene.move(food, "Microwave")
    assert not scene.force("ToggleObjectOn", "Microwave")
    assert scene.force("CloseObject", "Microwave") and scene.force("ToggleObjectOn", "Microwave")
    assert not scene.force("OpenObject", "Microwave")
    assert [scene[x]["isCooked"] for x in ("Potato", bread)] == [True, False]
    assert [scene[x]["temperature"] for x in ("Potato", bread)] == ["Hot", "Hot"]
    scene.move(bread, "Toaster")
    assert scene.force("ToggleObjectOn", "Toaster") and scene[bread]["isCooked"]


def test_a_knob_cooks_what_is_in_a_pan_and_its_slices_stay_cooked(scene):
    scene.move("Potato", "Pan")
    scene.move("Pan", "StoveBurner")
    assert not scene.force("ToggleObjectOn", "StoveBurner") and not scene["Potato"]["isCooked"]
    assert scene.force("ToggleObjectOn", "StoveKnob") and scene["Potato"]["isCooked"]
    assert not scene.force("ToggleObjectOn", "StoveKnob")
    assert scene.force("SliceObject", "Potato") and not scene.force("SliceObject", "Potato")
    assert scene["Potato"]["isSliced"] and scene["Potato"]["parentReceptacles"] is None
    piece = scene["Potato|PotatoSliced_2"]
    assert piece["isCooked"] and not piece["isSliced"] and piece["parentReceptacles"][0] == "Pan"


def test_cold_wears_off(scene):
    assert scene.force("PickupObject", "Apple") and scene.force("OpenObject", "Fridge")
    assert scene.force("PutObject", "Fridge") and scene.force("PickupObject", "Apple")
    warmth = scene.world.warmth
    assert warmth[scene.world.held] == 1 - STEPS_TO_ROOM_TEMPERATURE
    scene.world = scene.world.changed(warmth=warmth.clip(-2))
    assert scene.do("Done") and scene["Apple"]["temperature"] == "Cold"
    assert scene.do("Done") and scene["Apple"]["temperature"] == "RoomTemp"


def test_a_tap_washes_and_fills_and_a_machine_pours_coffee(scene):
    assert scene.force("DirtyObject", "Mug")
    scene.move("Mug", "SinkBasin")
    assert scene["Mug"]["isDirty"] and scene.force("ToggleObjectOn", "Faucet")
    assert not scene["Mug"]["isDirty"] and not scene.force("FillObjectWithLiquid", "Mug")
    scene.move("Mug", "CoffeeMachine")
    assert scene.force("EmptyLiquidFromObject", "Mug") and not scene["Mug"]["isFilledWithLiquid"]
    assert scene.force("ToggleObjectOn", "CoffeeMachine")
    assert scene["Mug"]["isFilledWithLiquid"] and scene["Mug"]["temperature"] == "Hot"


def test_things_shatter_crack_and_run_out():
    scene = Scene(
        kitchen(thing("Laptop", (0, 1, 1), isToggled=True), thing("TissueBox", (1, 1, 1)))
    )
    assert scene.force("PickupObject", "Egg") and not scene.force("SliceObject", "Egg")
    assert scene.force("BreakObject", "Egg") and scene.metadata["inventoryObjects"] == []
    assert scene["Egg|EggCracked_0"]["parentReceptacles"] == ["Floor"]
    assert scene.force("BreakObject", "Laptop") and not scene["Laptop"]["isToggled"]
    assert not scene.force("ToggleObjectOn", "Laptop") and scene.force("PickupObject", "Laptop")
    assert [scene.force("UseUpObject", "TissueBox") for _ in range(2)] == [True, False]


@pytest.mark.parametrize(
    ("action", "arguments", "words"),
    [
        ("Fly", {}, "Unknown command"),
        ("MoveAhead", {"degrees": 3}, "MoveAhead argument"),
        ("OpenObject", {"objectId": "Frige"}, "Did you mean 'Fridge'"),
    ],
)
def test_a_wrong_command_is_refused(scene, action, arguments, words):
    with pytest.raises(ValueError, match=words):
        scene.send(action, **arguments)
