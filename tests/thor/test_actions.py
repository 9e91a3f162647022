import numpy as np
import pytest

from envs_thor_bridge import ConfigError
from jaxenvs.thor.actions import Actions
from jaxenvs.thor.config.loading import load_config
from jaxenvs.thor.config.schema import ActionGroups
from tests.thor.room import Room, thing

FORCE = {"forceAction": False}
# Action, the command that it sends at a parameter of 0.75, and the command's arguments.
EXPECTED = [
    ("MoveForward", "MoveAhead", {"moveMagnitude": 0.75}),
    ("MoveBackward", "MoveBack", {"moveMagnitude": 0.75}),
    ("MoveLeft", "MoveLeft", {"moveMagnitude": 0.75}),
    ("MoveRight", "MoveRight", {"moveMagnitude": 0.75}),
    ("RotateLeft", "RotateLeft", {"degrees": 135}),
    ("RotateRight", "RotateRight", {"degrees": 135}),
    ("LookUp", "LookUp", {"degrees": 67.5}),
    ("LookDown", "LookDown", {"degrees": 67.5}),
    ("CrouchDown", "Crouch", {}),
    ("StandUp", "Stand", {}),
    *(
        (
            f"MoveHeldObject{name}",
            "MoveHeldObject",
            {"ahead": 0, "right": 0, "up": 0, axis: 0.25, "forceVisible": True},
        )
        for name, axis in [("ForwardBackward", "ahead"), ("LeftRight", "right"), ("UpDown", "up")]
    ),
    *(
        (
            f"RotateHeldObject{axis.title()}",
            "RotateHeldObject",
            {"roll": 0, "pitch": 0, "yaw": 0, axis: 90},
        )
        for axis in ("roll", "pitch", "yaw")
    ),
    ("DropHeldObject", "DropHandObject", FORCE),
    ("ThrowHeldObject", "ThrowObject", FORCE | {"moveMagnitude": 75}),
    ("PickupObject", "PickupObject", FORCE | {"objectId": "Knife", "manualInteract": False}),
    ("PutDownObject", "PutObject", FORCE | {"objectId": "CounterTop", "placeStationary": True}),
    ("PushObject", "PushObject", FORCE | {"objectId": "Microwave", "moveMagnitude": 150}),
    ("PullObject", "PullObject", FORCE | {"objectId": "Microwave", "moveMagnitude": 150}),
    ("CloseObject", "CloseObject", FORCE | {"objectId": "Fridge"}),
    ("OpenObject", "OpenObject", FORCE | {"objectId": "Fridge"}),
    ("ToggleObjectOn", "ToggleObjectOn", FORCE | {"objectId": "Faucet"}),
    ("ToggleObjectOff", "ToggleObjectOff", FORCE | {"objectId": "Faucet"}),
    (
        "FillObjectWithLiquid",
        "FillObjectWithLiquid",
        FORCE | {"objectId": "Mug", "fillLiquid": "water"},
    ),
    ("EmptyLiquidObject", "EmptyLiquidFromObject", FORCE | {"objectId": "Mug"}),
    ("BreakObject", "BreakObject", FORCE | {"objectId": "Mug"}),
    ("SliceObject", "SliceObject", FORCE | {"objectId": "Potato"}),
    ("UseUpObject", "UseUpObject", FORCE | {"objectId": "TissueBox"}),
]


def actions(hand_control=False, **modifiers):
    groups = dict.fromkeys(ActionGroups.model_fields, True) | {"hand_control_actions": hand_control}
    return Actions(load_config(None, {"action_groups": groups, "action_modifiers": modifiers}))


def perform(actions, name, room=None, **choice):
    """The commands that an action sends, and the metadata that it gives."""
    room, sent = room or Room(), []

    def send(action, **arguments):
        sent.append((action, arguments))
        return room.send(action, **arguments)

    choice["action_index"] = actions.names.index(name)
    return sent, actions.perform(choice, room.metadata, send)


def test_every_action_in_order():
    every = actions(hand_control=True, discrete_actions=False)
    assert list(every.names) == [name for name, *_ in EXPECTED]
    for name, command, arguments in EXPECTED:
        room = Room()
        room.send("PickupObject", objectId="Knife")
        room.send("ToggleObjectOn", objectId="Faucet")
        sent, _ = perform(every, name, room, action_parameter=np.float32(0.75))
        assert sent == [(command, arguments)]


def test_discrete_values_and_modifiers():
    discrete = actions(force_action=True, static_pickup=True, simple_movement_actions=True)
    assert discrete.names[:2] == ("MoveForward", "RotateLeft")
    names = ("MoveForward", "RotateLeft", "LookUp", "ThrowHeldObject", "PushObject", "PickupObject")
    assert [perform(discrete, name)[0][0][1] for name in names] == [
        {"moveMagnitude": 0.25},
        {"degrees": 45},
        {"degrees": 30},
        {"moveMagnitude": 50, "forceAction": True},
        {"moveMagnitude": 100, "forceAction": True, "objectId": "Microwave"},
        {"manualInteract": True, "forceAction": True, "objectId": "Mug"},
    ]


def test_partial_openness_replaces_open_and_close():
    partial = actions(partial_openness=True, discrete_actions=False)
    assert [name for name in partial.names if "Open" in name or "Close" in name] == [
        "PartialOpenObject"
    ]
    sent, _ = perform(partial, "PartialOpenObject", action_parameter=7.0)
    assert sent == [("OpenObject", FORCE | {"objectId": "Fridge", "openness": 1.0})]
    with pytest.warns(UserWarning, match="PartialOpenObject cannot be used"):
        discrete = actions(partial_openness=True)
    with pytest.raises(ConfigError, match="discrete_actions"):
        perform(discrete, "PartialOpenObject")


@pytest.mark.parametrize("name", ["OpenObject", "CloseObject", "PartialOpenObject"])
@pytest.mark.parametrize("kind", ["Blinds", "ShowerCurtain"])
@pytest.mark.parametrize("closest", [True, False])
def test_nothing_is_sent_that_would_hang_unity(name, kind, closest):
    modifiers = {"partial_openness": "Partial" in name, "target_closest_object": closest}
    choice = {"action_parameter": 0.5, "target_object_coordinates": [0, 0]}
    room = Room([thing(kind, "openable")])
    sent, metadata = perform(actions(discrete_actions=False, **modifiers), name, room, **choice)
    assert (sent[-1][0], metadata["lastActionSuccess"]) == ("Done", False)


def test_a_continuous_look_goes_to_the_nearest_tenth_of_a_degree():
    continuous, rng = actions(discrete_actions=False), np.random.default_rng(0)
    for fraction in np.float32([0.2345, *rng.uniform(0.001, 0.33, 50)]):
        for name, sign in (("LookUp", -1), ("LookDown", 1)):
            metadata = perform(continuous, name, action_parameter=fraction)[1]
            assert metadata["lastActionSuccess"]
            assert abs(metadata["agent"]["cameraHorizon"] - sign * 90 * fraction) <= 0.0501


@pytest.mark.parametrize(
    ("name", "fraction"),
    [("LookUp", 0), ("LookDown", 0.0005), ("LookDown", -1), ("RotateLeft", 0), ("MoveLeft", 0)],
)
def test_a_motion_of_zero_fails_and_moves_nothing(name, fraction):
    sent, metadata = perform(actions(discrete_actions=False), name, action_parameter=fraction)
    assert (sent, metadata["lastActionSuccess"]) == ([("Done", {})], False)
    assert metadata["agent"] == Room().metadata["agent"]


@pytest.mark.parametrize("name", ["SliceObject", "FillObjectWithLiquid", "UseUpObject", "MoveLeft"])
def test_an_action_that_cannot_be_tried_is_a_failed_step(name):
    room = Room()
    room["TissueBox"]["isInteractable"] = False
    sent, metadata = perform(actions(discrete_actions=False), name, room, action_parameter=np.nan)
    assert sent == [("Done", {})]
    assert (metadata["lastAction"], metadata["lastActionSuccess"]) == (name, False)


@pytest.mark.parametrize(
    ("point", "then"),
    [((0.125, 0.25), "PickupObject"), ((0.1875, 0.25), "Done"), ((0.125, 1), "Done")],
)
def test_coordinate_targets(point, then):
    pointing = actions(target_closest_object=False)
    sent, _ = perform(pointing, "PickupObject", target_object_coordinates=np.float32(point))
    assert sent[0] == ("GetObjectInFrame", {"x": point[0], "y": point[1], "checkVisible": False})
    assert (sent[1][0], sent[1][1].get("objectId", "Mug")) == (then, "Mug")


@pytest.mark.parametrize(
    "choice", [3, {}, {"action_index": -1}, {"action_index": 99}, {"action_index": 0.5}]
)
def test_a_malformed_action(choice):
    with pytest.raises(ValueError, match="action_index"):
        actions().perform(choice, {}, None)


def test_groups_that_need_a_held_object_go_with_pickup():
    with pytest.warns(UserWarning, match="drop_actions"):
        config = load_config(
            None, {"action_groups": {"pickup_put_actions": False, "drop_actions": True}}
        )
    assert len(Actions(config).names) == 12
