"""What a task can ask of one object, and the partial credit for getting there."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from jaxenvs.core.checks import match_choice
from jaxenvs.thor.names import match_keys
from jaxenvs.thor.objects import (
    BASINS,
    HANG_UNITY,
    HEAT_SOURCES,
    OBJECT_TYPES,
    SLICES,
    WATER_SOURCES,
    Object,
    Snapshot,
    has_flag,
)

_FLAGS = (
    *("receptacle", "toggleable", "breakable", "canFillWithLiquid", "dirtyable", "canBeUsedUp"),
    *("cookable", "isHeatSource", "isColdSource", "sliceable", "openable"),
    *("pickupable", "moveable"),
)
_CHOICES: dict[str, tuple[str, Collection[str]]] = {
    "objectType": ("object type", OBJECT_TYPES),
    "temperature": ("temperature", ("Hot", "Cold", "RoomTemp")),
}
_KNIVES, _FRIDGES = frozenset({"Knife"}), frozenset({"Fridge"})
# Each object taken out of a receptacle earns a point, once fewer than this many are left.
COUNTED_CONTENTS = 16


@dataclass(frozen=True)
class _Rule:
    """A property scores `maximum` when it holds, and `partial(obj, scene)` when it does not."""

    maximum: int = 1
    # The flag that an object needs for the property to be able to change.
    flag: str | None = None
    partial: Callable[[Object, Snapshot], int] = lambda obj, scene: 0
    # The scene must hold an object of one of these types.
    tools: frozenset[str] = frozenset()


def _brought_to(places: frozenset[str], obj: Object, scene: Snapshot) -> int:
    return 2 if scene.is_in(obj, places) else int(obj["isPickedUp"])


def _treated_by(sources: frozenset[str], places: frozenset[str], flag: str | None) -> _Rule:
    """For heating and washing, where one of `sources` is on and the object is in `places`."""

    def partial(obj: Object, scene: Snapshot) -> int:
        return scene.any(sources, "isToggled") + _brought_to(places, obj, scene)

    return _Rule(6, flag, partial, sources)


def _contents(obj: Object) -> int:
    return len(obj["receptacleObjectIds"] or ())


def _emptiness(obj: Object, scene: Snapshot) -> int:
    return max(0, COUNTED_CONTENTS - _contents(obj))


_RULES = {
    "visible": _Rule(),
    "isInteractable": _Rule(),
    "temperature": _Rule(),
    "isToggled": _Rule(flag="toggleable"),
    "isUsedUp": _Rule(flag="canBeUsedUp"),
    "isOpen": _Rule(flag="openable"),
    "openness": _Rule(flag="openable"),
    "isPickedUp": _Rule(flag="pickupable"),
    "isBroken": _Rule(2, "breakable", lambda obj, scene: int(obj["isPickedUp"])),
    "isSliced": _Rule(2, "sliceable", lambda obj, scene: scene.any(_KNIVES, "isPickedUp"), _KNIVES),
    "isFilledWithLiquid": _Rule(
        2,
        "canFillWithLiquid",
        lambda _, scene: scene.any(WATER_SOURCES, "isToggled"),
        WATER_SOURCES,
    ),
    "isCooked": _treated_by(HEAT_SOURCES, HEAT_SOURCES, "cookable"),
    # A tap is no receptacle, so being in a basin earns the partial credit.
    "isDirty": _treated_by(WATER_SOURCES, WATER_SOURCES | BASINS, "dirtyable"),
    "isCleared": _Rule(
        COUNTED_CONTENTS + 1,
        "receptacle",
        lambda obj, scene: _emptiness(obj, scene) + obj["isOpen"],
    ),
}
_TEMPERATURE_RULES = {
    "Hot": _treated_by(HEAT_SOURCES, HEAT_SOURCES, None),
    "Cold": _Rule(5, None, lambda obj, scene: _brought_to(_FRIDGES, obj, scene), _FRIDGES),
}
_FIXED = ("objectType", *_FLAGS)
PROPERTY_NAMES = (*_FIXED, *_RULES, "maxObjects")


class Property:
    """A test of one object. Fixed properties choose candidates; the others are scored."""

    def __init__(self, name: str, wanted: Any) -> None:
        self.name = name = match_choice("property", name, PROPERTY_NAMES)
        self.wanted = wanted = _respelled(name, wanted)
        self.is_fixed = name in _FIXED
        if name == "maxObjects":
            if type(wanted) is not int or not 0 <= wanted < COUNTED_CONTENTS:
                raise ValueError(f"maxObjects must be a whole number from 0 to 15, not {wanted!r}.")
            self._accepts: Callable[[Any], bool] = lambda count: count <= wanted
            rule = _Rule(COUNTED_CONTENTS - wanted, "receptacle", _emptiness)
        elif name == "isCleared" and wanted is not True:
            raise ValueError(f"isCleared can only be true, not {wanted!r}.")
        else:
            self._accepts = _parse_test(name, wanted)
            rule = _RULES.get(name, _Rule(maximum=0))
        if name == "temperature" and isinstance(wanted, str):
            rule = _TEMPERATURE_RULES.get(wanted, rule)
        self._rule = rule
        self.maximum, self.tools = rule.maximum, rule.tools

    def accepts(self, value: Any) -> Any:
        """Whether the field may have this value. For `maxObjects`, that is a count."""
        return self._accepts(value)

    def holds(self, obj: Object) -> bool:
        if self.name in _FLAGS:
            return self._accepts(has_flag(obj, self.name))
        if self.name == "isSliced":
            return self._accepts(obj["isSliced"] or obj["objectType"] in SLICES)
        if self.name == "isCleared":
            return _contents(obj) == 0
        return self._accepts(_contents(obj) if self.name == "maxObjects" else obj[self.name])

    def admits(self, obj: Object, type_is_named: bool) -> bool:
        """Whether `obj` can be a candidate for an item with this property."""
        flag = self._rule.flag
        if self.is_fixed:
            return self.holds(obj)
        if flag is None or (flag == "sliceable" and obj["objectType"] in SLICES):
            return True
        # `has_flag` leaves out Blinds and the like, but a task may still ask for them by name.
        return has_flag(obj, flag) or (type_is_named and obj[flag])

    def would_hang_unity(self, obj: Object) -> bool:
        """Whether it takes a command that Unity never answers to make this true of `obj`."""
        is_stuck = self._rule.flag == "openable" and obj["objectType"] in HANG_UNITY
        return is_stuck and not self.holds(obj)

    def score(self, obj: Object, scene: Snapshot) -> int:
        return self.maximum if self.holds(obj) else self._rule.partial(obj, scene)


def types_allowed_by(properties: Sequence[Property]) -> list[str]:
    tests = [prop for prop in properties if prop.name == "objectType"]
    return [name for name in OBJECT_TYPES if all(test.accepts(name) for test in tests)]


def values_of(wanted: Any) -> list[Any]:
    return list(wanted) if isinstance(wanted, list | tuple | set | frozenset) else [wanted]


def _respelled(name: str, wanted: Any) -> Any:
    """With Unity's spelling of names, and a single value in place of a list of one."""
    if len(values := values_of(wanted)) == 1:
        (wanted,) = values
    if name == "openness" and isinstance(wanted, Mapping):
        return match_keys("range key", wanted, ("min", "max"))
    if name not in _CHOICES or callable(wanted):
        return wanted
    what, valid = _CHOICES[name]
    names = [match_choice(what, value, valid) for value in values_of(wanted)]
    return names[0] if len(names) == 1 else names


def _parse_test(name: str, wanted: Any) -> Callable[[Any], bool]:
    if callable(wanted):
        return wanted
    if name == "openness" and isinstance(wanted, Mapping):
        for value in wanted.values():
            _check_value(name, value)
        low, high = wanted.get("min", 0), wanted.get("max", 1)
        if low > high:
            raise ValueError(f"The range from {low} to {high} is empty.")
        return lambda value: low <= value <= high or _same(value, low) or _same(value, high)
    if not (values := values_of(wanted)):
        raise ValueError("The list of values is empty.")
    for value in values:
        _check_value(name, value)
    if name == "openness":
        return lambda found: any(_same(found, value) for value in values)
    return frozenset(values).__contains__


def _same(found: float, wanted: float) -> bool:
    return math.isclose(found, wanted, abs_tol=1e-6)  # Unity's numbers are single precision.


def _check_value(name: str, value: Any) -> None:
    if name == "openness":
        if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
            raise ValueError(f"openness must be a number from 0 to 1, not {value!r}.")
    elif name not in _CHOICES and not isinstance(value, bool):
        raise ValueError(f"{name} must be true or false, not {value!r}.")
