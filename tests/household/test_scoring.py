"""The array scorer equals the bridge's, in any state."""

import numpy as np
import pytest

from envs_thor_bridge import TASK_TYPES, IncompatibleSceneError, make_task
from jaxenvs.household.rooms.catalogue import ROOMS
from jaxenvs.household.rooms.generator import make_room
from jaxenvs.household.rooms.starts import wanted_types
from jaxenvs.household.rules.commands import AIMED
from jaxenvs.household.rules.scoring import RoomScorer, candidate_rows, pack, with_pieces
from jaxenvs.thor.actions import TARGET_FLAGS
from tests.household.support import Scene

PLACE = {"placed_object_type": "Mug", "receptacle_type": "CounterTop"}
ARGUMENTS = {
    **dict.fromkeys(["PlaceIn", "PlaceCleanedIn", "PlaceHeatedIn", "PlaceCooledIn"], PLACE),
    "PlaceNSameIn": PLACE | {"n": 3},
    "PlaceWithMoveableRecepIn": PLACE | {"pickupable_receptacle_type": "Plate"},
    "PlaceTwoIn": {"object_type_1": "Egg", "object_type_2": "Apple", "receptacle_type": "Pot"},
    "PlaceInFilledSink": {"placed_object_type": "Cup"},
    "Place3InFilledSink": {f"placed_object_type_{n}": "Fork" for n in (1, 2, 3)},
    "Pickup": {"picked_up_object_type": "Apple"},
    "Open": {"opened_object_type": "Cabinet"},
    "Toggle": {"toggled_object_type": "StoveKnob"},
    "Break": {"broken_object_type": "Egg"},
    "CoolDown": {"cooled_object_type": "Tomato"},
    "Cook": {"cooked_object_type": "Bread"},
    "BringClose": {"object_type_1": "Pen", "object_type_2": "Pen"},
    "LookInLight": {"looked_at_object_type": "Book"},
}
NEEDS = TARGET_FLAGS | {"DirtyObject": "dirtyable"}
ODDS = {"BreakObject": 0.2, "PutObject": 3}
GRAPHS = {
    "untyped": {
        "thing": {"properties": {"isSliced": False}, "relations": {"place": "contained_in"}},
        "place": {"properties": {"maxObjects": 2}},
    },
    "loop": {
        "a": {"properties": {"objectType": ["Mug", "Cup"]}, "relations": {"b": "close_to"}},
        "b": {"properties": {"isFilledWithLiquid": True}, "relations": {"c": "close_to"}},
        "c": {"properties": {"openness": {"min": 0.3}}, "relations": {"a": "close_to"}},
    },
    "tests": {
        "a": {"properties": {"temperature": ["Hot", "Cold"], "isUsedUp": lambda used: used}},
        "b": {"properties": {"isInteractable": True, "isBroken": False}},
    },
}


def hold(task, rng):
    for kind in ROOMS:
        scene = Scene(make_room(rng, kind, kind, wanted_types(task, kind)))
        try:
            return scene, task.bind(task.set_up(scene.metadata, scene.send))
        except IncompatibleSceneError:
            pass
    return hold(task, rng)


# No room can hold PileUpDishes.
@pytest.mark.parametrize("name", [*(x for x in TASK_TYPES if x != "PileUpDishes"), *GRAPHS])
def test_after_any_commands(name):
    task = make_task(GRAPHS.get(name, name), **ARGUMENTS.get(name, {}))
    rng = np.random.default_rng(list(name.encode()))
    scene, scorer = hold(task, rng)
    rows = with_pieces(candidate_rows(scorer, scene._labels.ids), scene.world)
    widths = [len(row) + 1 for row in rows]
    tools = ("Microwave", "Fridge", "Faucet", "SinkBasin", "Knife")
    ids = [i for i in scene._labels.ids if i.split("|")[0] in tools]
    ids += [scene._labels.ids[slot] for row in rows for slot in rng.choice(row, 3)]
    metadata = scene.metadata
    for _ in range(30):
        target = next(x for x in rng.permutation(metadata["objects"]) if x["objectId"] in ids)
        actions = [x for x in AIMED if target[NEEDS[x]]] or ["PutObject"]
        action = rng.choice(actions, p=(p := np.array([ODDS.get(x, 1) for x in actions])) / p.sum())
        if action == "PickupObject" and scene.world.held:
            scene.do("DropHandObject")
        metadata = scene.send(str(action), objectId=target["objectId"], forceAction=True)
        score = RoomScorer(scene.world, pack(rows, widths, sum(widths))).advancement(task, widths)
        assert score == scorer.advancement(metadata)
