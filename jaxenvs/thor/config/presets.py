"""RL-THOR's benchmark: twelve tasks, two sets of them, and fifteen single-scene presets."""

from typing import Any

from jaxenvs.thor.config.scenes import floor_plans

# The action groups that a preset may need beyond moving, looking and carrying.
_OPEN, _TOGGLE, _ALL = ("open_close",), ("toggle",), ("open_close", "toggle", "slice")

# The numbers of the FloorPlans that each task is played in.
BENCHMARK = {
    "PrepareMeal": "1-30",
    "WashCutlery": "1-30",
    "RelaxOnSofa": "201 203 209-212 214-216 218 219 222 224-228 230",
    "ClearDiningTable": "201 203-205 208 211 216 218 220 221 223 227 228 230",
    "ReadBookInBed": "301-330",
    "DoHomework": "301-316 318 321 323 326-329",
    "SetupBath": "401-404 407 413 415 419 422 423 426 427",
    "CleanToilets": "401-430",
    "CleanUpKitchen": "1-30",
    "CleanUpLivingRoom": "201-203 205 207 209 210 213 215 217 219 222 225 226 228 230",
    "CleanUpBedroom": "301 303-305 310 313 314 316-319 329",
    "CleanUpBathroom": "401-430",
}
_CLEAN_UP = [task for task in BENCHMARK if task.startswith("CleanUp")]
_SETS = {"MultiTask4": _CLEAN_UP, "MultiTaskFull": list(BENCHMARK)}


def _place(placed: str, receptacle: str) -> dict[str, str]:
    return {"placed_object_type": placed, "receptacle_type": receptacle}


def _two(first: str, second: str, **rest: str) -> dict[str, str]:
    return {"object_type_1": first, "object_type_2": second, **rest}


# Each preset's task, its arguments, its scenes and its action groups.
_SINGLE: dict[str, tuple[str, dict[str, str], str, tuple[str, ...]]] = {
    **{
        name: (name, {}, scenes, _OPEN if name in _CLEAN_UP else _ALL)
        for name, scenes in BENCHMARK.items()
    },
    "BreakBowl": ("Break", {"broken_object_type": "Bowl"}, "1", ("throw",)),
    "PickupPotato": ("Pickup", {"picked_up_object_type": "Potato"}, "1", ()),
    "PourCoffee": ("PourCoffee", {}, "1", _TOGGLE),
    "PlacePotatoInFridge": ("PlaceIn", _place("Potato", "Fridge"), "1", _OPEN),
    "PlaceTomatoPotatoInFridge": (
        "PlaceTwoIn",
        _two("Tomato", "Potato", receptacle_type="Fridge"),
        "1",
        _OPEN,
    ),
    "SwitchOnTV": ("Toggle", {"toggled_object_type": "Television"}, "201", _TOGGLE),
    "WatchTV": ("WatchTV", {}, "201", _TOGGLE),
    "PlaceNewspaperOnSofa": ("PlaceIn", _place("Newspaper", "Sofa"), "201", ()),
    "OpenBook": ("Open", {"opened_object_type": "Book"}, "301", _OPEN),
    "LookBookInLight": ("LookInLight", {"looked_at_object_type": "Book"}, "301", _TOGGLE),
    "PlacePenBookOnDesk": ("PlaceTwoIn", _two("Pen", "Book", receptacle_type="Desk"), "301", ()),
    # RL-THOR gives this one no way to open the book.
    "ReadBookInBedSimple": ("ReadBookInBed", {}, "301", _OPEN + _TOGGLE),
    "OpenToilet": ("Open", {"opened_object_type": "Toilet"}, "401", _OPEN),
    "BringTowelClothesClose": ("BringClose", _two("Towel", "Cloth"), "401", ()),
    "SetupBathSimple": ("SetupBath", {}, "401", _TOGGLE),
}
PRESETS = (*_SINGLE, *_SETS)


def preset_config(name: str, num_scenes: int) -> dict[str, Any]:
    """The settings of a preset, with each task in the first `num_scenes` of its scenes."""
    members = [_SINGLE[member] for member in _SETS.get(name, [name])]
    groups = {group for *_, extra in members for group in extra}
    blueprints = [
        {"task_type": task, "args": args, "scenes": floor_plans(scenes)[:num_scenes]}
        for task, args, scenes, _ in members
    ]
    return {
        "max_episode_steps": 256,
        "action_groups": {f"{group}_actions": group in groups for group in (*_ALL, "throw")},
        "tasks": {"task_blueprints": blueprints},
    }
