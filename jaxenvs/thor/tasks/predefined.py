"""RL-THOR's predefined tasks, and `make_task`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from jaxenvs.core.checks import match_choice
from jaxenvs.thor.errors import ConfigError, at
from jaxenvs.thor.names import match_keys
from jaxenvs.thor.objects import LIGHT_SOURCES
from jaxenvs.thor.tasks.graph import MOST_ITEMS
from jaxenvs.thor.tasks.properties import Property
from jaxenvs.thor.tasks.setup import (
    SetupStep,
    clutter_empty_tables,
    drop,
    ensure,
    move_soap_to_sink,
)
from jaxenvs.thor.tasks.task import HouseholdTask

_Graph = dict[str, Any]

# Distances in metres.
_SIDE_BY_SIDE, _IN_THE_LIGHT = 0.5, 1.0


class _Goal(NamedTuple):
    description: str
    graph: _Graph
    setup: Sequence[SetupStep] = ()

    def extended(self, description: str, graph: _Graph, *setup: SetupStep) -> "_Goal":
        return _Goal(
            f"{self.description}; {description}", self.graph | graph, [*setup, *self.setup]
        )


def _item(
    types: Any, inside: str | None = None, near: tuple[str, float] | None = None, **properties: Any
) -> dict[str, Any]:
    relations: dict[str, Any] = {inside: ["contained_in"]} if inside else {}
    if near:
        relations[near[0]] = {"close_to": {"distance": near[1]}}
    return {"properties": {"objectType": types, **properties}, "relations": relations}


def _gather(receptacle: str, *types: str, **properties: Any) -> _Goal:
    graph = {"receptacle": _item(receptacle)}
    for index, object_type in enumerate(types):
        graph[f"placed_object_{index}"] = _item(object_type, "receptacle", **properties)
    return _Goal(f"Put {', '.join(map(str, types))} in one {receptacle}", graph)


def _change(verb: str, object_type: Any, **properties: Any) -> _Goal:
    return _Goal(f"{verb} {object_type}", {"object": _item(object_type, **properties)})


def _place_n(placed_object_type: str, receptacle_type: str, n: int = 1) -> _Goal:
    if type(n) is not int or not 1 <= n < MOST_ITEMS:
        raise ConfigError(f"n must be a whole number from 1 to {MOST_ITEMS - 1}, not {n!r}.")
    return _gather(receptacle_type, *[placed_object_type] * n)


def _place_treated(adjective: str, **properties: Any) -> Callable[..., _Goal]:
    def build(placed_object_type: str, receptacle_type: str) -> _Goal:
        return _Goal(
            f"Put {adjective} {placed_object_type} in {receptacle_type}",
            _gather(receptacle_type, placed_object_type, **properties).graph,
            [ensure(placed_object_type, isDirty=True)] if "isDirty" in properties else [],
        )

    return build


def _place_in_carrier(
    placed_object_type: str, pickupable_receptacle_type: str, receptacle_type: str
) -> _Goal:
    return _Goal(
        f"Put {placed_object_type} in {pickupable_receptacle_type}, and that in {receptacle_type}",
        {
            "receptacle": _item(receptacle_type),
            "pickupable_receptacle": _item(pickupable_receptacle_type, "receptacle"),
            "placed_object": _item(placed_object_type, "pickupable_receptacle"),
        },
    )


def _soak(*types: str) -> _Goal:
    tap = {"faucet": _item("Faucet", isToggled=True)}
    return _gather("SinkBasin", *types).extended("turn on a Faucet", tap)


def _bring_close(object_type_1: str, object_type_2: str) -> _Goal:
    return _Goal(
        f"Bring {object_type_1} and {object_type_2} within half a metre of each other",
        {
            "object_1": _item(object_type_1),
            "object_2": _item(object_type_2, near=("object_1", _SIDE_BY_SIDE)),
        },
    )


def _look_in_light(looked_at_object_type: str) -> _Goal:
    return _Goal(
        f"Hold {looked_at_object_type} near a light that is on",
        {
            "light": _item(sorted(LIGHT_SOURCES), isToggled=True),
            "object": _item(looked_at_object_type, near=("light", _IN_THE_LIGHT), isPickedUp=True),
        },
        [ensure(LIGHT_SOURCES, isToggled=False)],
    )


def _cooked_slice(types: list[str], inside: str | None = None) -> dict[str, Any]:
    return _item(types, inside, isSliced=True, isCooked=True)


_POTATO = ["Potato", "PotatoSliced"]
_PLATE_ON_COUNTER = {"counter": _item("CounterTop"), "plate": _item("Plate", "counter")}
_LIGHT_OFF = {"light_switch": _item("LightSwitch", isToggled=False)}

_MEAL = _Goal(
    "Serve a cooked potato slice on a plate, on a counter with a fork and a knife",
    _PLATE_ON_COUNTER
    | {"potato": _cooked_slice(_POTATO, "plate")}
    | {"fork": _item("Fork", "counter"), "knife": _item("Knife", "counter")},
)
_SOFA = _Goal(
    "Put a newspaper and a running laptop on a sofa, then turn on the television and face it",
    {
        "sofa": _item("Sofa"),
        "newspaper": _item("Newspaper", "sofa"),
        "laptop": _item("Laptop", "sofa", isToggled=True),
        "television": _item("Television", isToggled=True, visible=True),
    },
    [ensure("Laptop", isToggled=False, isOpen=False), ensure("Television", isToggled=False)],
)
_BEDTIME = _Goal(
    "Switch off the room's light, and hold an open book near a lit desk lamp",
    _LIGHT_OFF
    | {"lamp": _item("DeskLamp", isToggled=True)}
    | {"book": _item("Book", near=("lamp", _IN_THE_LIGHT), isOpen=True, isPickedUp=True)},
    [
        ensure("Book", isOpen=False),
        ensure("DeskLamp", isToggled=False),
        ensure("LightSwitch", isToggled=True),
    ],
)
_BATH = _Goal(
    "Hang up a towel, put the soap in the bathtub and turn on the shower",
    {
        "holder": _item("TowelHolder"),
        "towel": _item("Towel", "holder"),
        "bathtub": _item("Bathtub"),
        "soap": _item("SoapBar", "bathtub"),
        "shower": _item("ShowerHead", isToggled=True),
    },
    [
        ensure("ShowerHead", isToggled=False),
        move_soap_to_sink,
        drop("Towel", lambda towel, scene: towel["parentReceptacles"], manualInteract=True),
    ],
)

_GOALS: dict[str, _Goal | Callable[..., _Goal]] = {
    "PlaceIn": lambda placed_object_type, receptacle_type: _gather(
        receptacle_type, placed_object_type
    ),
    "PlaceNSameIn": _place_n,
    "PlaceCleanedIn": _place_treated("clean", isDirty=False),
    "PlaceHeatedIn": _place_treated("hot", temperature="Hot"),
    "PlaceCooledIn": _place_treated("cold", temperature="Cold"),
    "PlaceWithMoveableRecepIn": _place_in_carrier,
    "PlaceTwoIn": lambda object_type_1, object_type_2, receptacle_type: _gather(
        receptacle_type, object_type_1, object_type_2
    ),
    "PlaceInFilledSink": lambda placed_object_type: _soak(placed_object_type),
    "Place3InFilledSink": lambda placed_object_type_1, placed_object_type_2, placed_object_type_3: (
        _soak(placed_object_type_1, placed_object_type_2, placed_object_type_3)
    ),
    "Pickup": lambda picked_up_object_type: _change(
        "Pick up", picked_up_object_type, isPickedUp=True
    ),
    "Open": lambda opened_object_type: _change("Open", opened_object_type, isOpen=True),
    "Toggle": lambda toggled_object_type: _change("Turn on", toggled_object_type, isToggled=True),
    "Break": lambda broken_object_type: _change("Break", broken_object_type, isBroken=True),
    "CoolDown": lambda cooled_object_type: _change("Cool", cooled_object_type, temperature="Cold"),
    "Cook": lambda cooked_object_type: _change("Cook", cooked_object_type, isCooked=True),
    "BringClose": _bring_close,
    "LookInLight": _look_in_light,
    "OpenAny": _Goal("Open anything", {"object": {"properties": {"isOpen": True}}}),
    "SliceAndCookPotato": _Goal("Slice a potato and cook it", {"potato": _cooked_slice(_POTATO)}),
    "PourCoffee": _Goal(
        "Put a mug in the coffee machine and turn it on",
        {"machine": _item("CoffeeMachine", isToggled=True), "mug": _item("Mug", "machine")},
    ),
    "WatchTV": _Goal(
        "Switch off the light, turn on the television and hold the remote control",
        _LIGHT_OFF
        | {"remote": _item("RemoteControl", isPickedUp=True)}
        | {"television": _item("Television", isToggled=True)},
    ),
    # The twelve tasks of RL-THOR's benchmark.
    "PrepareMeal": _MEAL,
    "WashCutlery": _soak("Knife", "Fork", "Spoon"),
    "CleanUpKitchen": _gather("GarbageCan", "Apple", "Tomato", "Potato", "Egg"),
    "RelaxOnSofa": _SOFA,
    "ClearDiningTable": _Goal(
        "Take everything off a dining table",
        {"table": _item("DiningTable", isCleared=True)},
        [clutter_empty_tables],
    ),
    "CleanUpLivingRoom": _gather("Box", "CreditCard", "KeyChain", "RemoteControl", "Watch"),
    "ReadBookInBed": _BEDTIME,
    "DoHomework": _Goal(
        "Shut the phone, off, in a drawer, shut down the laptop, and face the desk with a pencil",
        {
            "desk": _item("Desk", visible=True),
            "drawer": _item("Drawer", isOpen=False),
            "phone": _item("CellPhone", "drawer", isToggled=False),
            "laptop": _item("Laptop", isToggled=False, isOpen=False),
            "pencil": _item("Pencil", isPickedUp=True),
        },
        [
            ensure("CellPhone", first_only=True, isToggled=True, isPickedUp=True),
            ensure("Laptop", isOpen=True, isToggled=True),
        ],
    ),
    "CleanUpBedroom": _gather("Box", "KeyChain", "CD", "CellPhone", "Pen", "Pencil"),
    "SetupBath": _BATH,
    "CleanToilets": _Goal(
        "Hang up toilet paper, put a spray bottle on the open toilet and hold a scrub brush",
        {
            "hanger": _item("ToiletPaperHanger"),
            "paper": _item("ToiletPaper", "hanger"),
            "toilet": _item("Toilet", isOpen=True),
            "spray": _item("SprayBottle", "toilet"),
            "brush": _item("ScrubBrush", isPickedUp=True),
        },
        [
            drop(
                "ToiletPaper",
                lambda roll, scene: scene.is_in(roll, frozenset({"ToiletPaperHanger"})),
            )
        ],
    ),
    "CleanUpBathroom": _gather(
        "GarbageCan", "Cloth", "SoapBar", "SoapBottle", "SprayBottle", "ToiletPaper"
    ),
    # RL-THOR defines these too, but its configuration files cannot name them.
    "PileUpDishes": _Goal(
        "Stack a spoon in a bowl on a plate on a counter",
        _PLATE_ON_COUNTER | {"bowl": _item("Bowl", "plate"), "spoon": _item("Spoon", "bowl")},
    ),
    "ArrangeCutlery": _Goal(
        "Lay a knife, a fork and a spoon on a plate on a counter",
        _PLATE_ON_COUNTER
        | {name.lower(): _item(name, "plate") for name in ("Knife", "Fork", "Spoon")},
    ),
    "PrepareMealOld": _Goal(
        "Serve a fried egg on a plate, on a counter with a cold, full cup",
        _PLATE_ON_COUNTER
        | {"egg": _cooked_slice(["Egg", "EggCracked"], "plate")}
        | {"cup": _item("Cup", "counter", isFilledWithLiquid=True, temperature="Cold")},
    ),
    "DoHomeworkOld": _Goal(
        "Hold a pen and face an open book that is on a desk with a pencil",
        {
            "desk": _item("Desk"),
            "book": _item("Book", "desk", isOpen=True, visible=True),
            "pencil": _item("Pencil", "desk"),
            "pen": _item("Pen", isPickedUp=True),
        },
    ),
    "ExtendedPrepareMeal": _MEAL.extended(
        "wash the plate",
        {"plate": _item("Plate", "counter", isDirty=False)},
        ensure("Plate", isDirty=True),
    ),
    "ExtendedRelaxOnSofa": _SOFA.extended(
        "switch off the light", _LIGHT_OFF, ensure("LightSwitch", isToggled=True)
    ),
    "ExtendedReadBookInBed": _BEDTIME.extended(
        "close the blinds", {"blinds": _item("Blinds", isOpen=False)}
    ),
    "ExtendedSetupBath": _BATH.extended(
        "throw a cloth away",
        {"bin": _item("GarbageCan"), "cloth": _item("Cloth", "bin")},
        drop("Cloth"),
    ),
}
TASK_TYPES = tuple(_GOALS)


def make_task(task: str | Mapping[str, Any], /, **args: Any) -> HouseholdTask:
    """A predefined task from its name and arguments, or a custom one from its graph.

    A graph takes one argument, `description`.
    """
    task, args = checked_request(task, args)
    if isinstance(task, Mapping):
        return HouseholdTask(task, description=args.get("description"))
    goal = _GOALS[task]
    description, graph, setup = goal(**args) if callable(goal) else goal
    # The sentences have room for one type, and not for a list or a function.
    is_plain = all(isinstance(value, str | int) for value in args.values())
    return HouseholdTask(graph, task, description if is_plain else None, setup)


def arguments_of(task_type: str) -> Mapping[str, inspect.Parameter]:
    goal = _GOALS[task_type]
    return inspect.signature(goal).parameters if callable(goal) else {}


def checked_request(
    task: str | Mapping[str, Any], args: Mapping[str, Any]
) -> tuple[str | Mapping[str, Any], dict[str, Any]]:
    """The arguments of `make_task`, with each name in its own letter case."""
    if isinstance(task, Mapping):
        with at("args"):
            return task, match_keys("argument", args, ("description",))
    with at("task_type"):
        task = match_choice("task type", task, _GOALS)
    parameters, checked = arguments_of(task), {}
    for key, value in args.items():
        with at(f"args.{key}"):
            if not parameters:
                raise ValueError(f"{task} takes no arguments.")
            if (name := match_choice(f"{task} argument", key, parameters)) in checked:
                raise ValueError(f"{name} is given twice.")
            checked[name] = Property("objectType", value).wanted if "type" in name else value
    missing = [key for key, p in parameters.items() if key not in checked and p.default is p.empty]
    if missing:
        raise ConfigError(f"args: {task} needs {' and '.join(missing)}.")
    return task, checked
