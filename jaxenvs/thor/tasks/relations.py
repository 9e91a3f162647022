"""What a task can ask of two objects. Tables hold a value for every ordered pair of objects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from jaxenvs.core.checks import match_choice
from jaxenvs.thor.names import match_keys
from jaxenvs.thor.objects import Object, fits_in

# A relation that holds scores 2 for each of its two objects.
RELATION_MAXIMUM = 4


def _flags(objects: Sequence[Object], field: str) -> np.ndarray:
    return np.array([obj[field] for obj in objects], float)


@dataclass(frozen=True)
class ContainedIn:
    """The first object is in the second."""

    flags = ("pickupable", "receptacle")  # What the first and the second must be.

    def compatible(self, objects: Sequence[Object]) -> np.ndarray:
        return np.array([[fits_in(a, b) for b in objects] for a in objects])

    def scores(self, objects: Sequence[Object]) -> np.ndarray:
        index = {obj["objectId"]: i for i, obj in enumerate(objects)}

        def side(field: str, partial_credit: str) -> np.ndarray:
            table = _flags(objects, partial_credit)[:, None].repeat(len(objects), axis=1)
            for row, obj in enumerate(objects):
                for other in obj[field] or ():
                    if other in index:
                        table[row, index[other]] = 2
            return table

        # Unity's two lists do not always agree, so each side is scored from its own.
        return side("parentReceptacles", "isPickedUp") + side("receptacleObjectIds", "isOpen").T


@dataclass(frozen=True)
class CloseTo:
    """The objects are within `distance` of each other, seen from above."""

    distance: float = 1.0
    flags = (None, None)

    def compatible(self, objects: Sequence[Object]) -> np.ndarray:
        movable = np.array([obj["pickupable"] or obj["moveable"] for obj in objects])
        return movable[:, None] | movable

    def scores(self, objects: Sequence[Object]) -> np.ndarray:
        x, z = np.array([(obj["position"]["x"], obj["position"]["z"]) for obj in objects]).T
        held = _flags(objects, "isPickedUp")
        is_close = np.hypot(x[:, None] - x, z[:, None] - z) <= self.distance
        return np.where(is_close, RELATION_MAXIMUM, held[:, None] + held)


Relation = ContainedIn | CloseTo


def parse_relations(declared: Any) -> list[tuple[Relation, bool]]:
    """Relations from a name, a mapping of names to parameters, or a list of those.

    Each comes with whether it runs from the other item to the one that declares it.
    """
    if isinstance(declared, str):
        return [_parse_relation(declared, None)]
    if isinstance(declared, Mapping) and declared:
        return [_parse_relation(name, parameters) for name, parameters in declared.items()]
    if isinstance(declared, list | tuple | set) and declared:
        return [relation for entry in declared for relation in parse_relations(entry)]
    raise ValueError(f"Expected relations such as ['contained_in'], not {declared!r}.")


def _parse_relation(name: str, parameters: Any) -> tuple[Relation, bool]:
    name = match_choice("relation", name, ("contained_in", "receptacle_of", "close_to"))
    if parameters in (None, [], ()):
        parameters = {}
    if name != "close_to":
        if parameters != {}:
            raise ValueError(f"{name} takes no parameters, not {parameters!r}.")
        return ContainedIn(), name == "receptacle_of"
    if not isinstance(parameters, Mapping):
        raise ValueError(f"Expected parameters such as {{'distance': 0.5}}, not {parameters!r}.")
    parameters = match_keys("close_to parameter", parameters, ("distance",))
    distance = parameters.get("distance", CloseTo.distance)
    if isinstance(distance, bool) or not isinstance(distance, Real) or not float(distance) > 0:
        raise ValueError(f"distance must be a positive number of metres, not {distance!r}.")
    return CloseTo(float(distance)), False
