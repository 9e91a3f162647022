"""An instruction in English that says all that a graph asks for."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from jaxenvs.thor.objects import BASINS, OBJECT_TYPES
from jaxenvs.thor.tasks.graph import Edge
from jaxenvs.thor.tasks.properties import Property, types_allowed_by, values_of
from jaxenvs.thor.tasks.relations import CloseTo

# What to do for each value of a property.
_ACTIONS: dict[str, dict[Any, str]] = {
    "isSliced": {True: "slice {}", False: "keep {} unsliced"},
    "isDirty": {True: "get {} dirty", False: "clean {}"},
    "isFilledWithLiquid": {True: "fill {} with liquid", False: "empty {} of liquid"},
    "isCooked": {True: "cook {}", False: "keep {} uncooked"},
    "temperature": {
        "Hot": "heat {}",
        "Cold": "cool {}",
        "RoomTemp": "bring {} to room temperature",
    },
    "isUsedUp": {True: "use {} up", False: "keep {} from being used up"},
    "isBroken": {True: "break {}", False: "keep {} unbroken"},
    "isCleared": {True: "clear everything from {}"},
    "isOpen": {True: "open {}", False: "close {}"},
    "isToggled": {True: "turn {} on", False: "turn {} off"},
    "isPickedUp": {True: "pick {} up", False: "put {} down"},
    "visible": {True: "look at {}", False: "keep {} out of sight"},
    "isInteractable": {True: "get within reach of {}", False: "keep {} out of reach"},
}
# These are said after the relations, which they could get in the way of.
_LAST = ("isOpen", "openness", "isToggled", "isPickedUp", "visible", "isInteractable")
_ABILITIES = {
    "receptacle": "hold things",
    "toggleable": "be switched",
    "breakable": "be broken",
    "canFillWithLiquid": "be filled",
    "dirtyable": "get dirty",
    "canBeUsedUp": "be used up",
    "cookable": "be cooked",
    "isHeatSource": "heat things",
    "isColdSource": "cool things",
    "sliceable": "be sliced",
    "openable": "be opened",
    "pickupable": "be picked up",
    "moveable": "be pushed",
}
# Things go in these, and on any other receptacle.
_CONTAINERS = BASINS | {
    *("Bowl", "Box", "Cabinet", "CoffeeMachine", "Cup", "Drawer", "Fridge", "GarbageCan"),
    *("LaundryHamper", "Microwave", "Mug", "Pan", "Pot", "Safe", "Toaster"),
}
# The types whose own words cannot follow "a".
_NOUNS = {
    "AluminumFoil": "roll of aluminum foil",
    "Blinds": "set of blinds",
    "Boots": "pair of boots",
    "Bread": "loaf of bread",
    "Curtains": "pair of curtains",
    "EggCracked": "cracked egg",
    "ToiletPaper": "roll of toilet paper",
}
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")


class _Clause(NamedTuple):
    """Any one of the `choices` will do. Each has a `{}` for each of the `items`."""

    topic: str
    choices: Sequence[str]
    items: Sequence[int]


def instruction(properties: Sequence[Sequence[Property]], edges: Sequence[Edge]) -> str:
    """For example, "Heat an apple and put it on a plate"."""
    types = [types_allowed_by(each) for each in properties]
    nouns = _told_apart([_noun(*each) for each in zip(types, properties, strict=True)])
    met: set[int] = set()
    last = None

    def mention(item: int) -> str:
        article = "the" if item in met else "an" if re.match("[aeiou]", nouns[item]) else "a"
        met.add(item)
        return f"{article} {nouns[item]}"

    parts = []
    for clause in sorted(_clauses(properties, edges, types), key=lambda x: x.topic in _LAST):
        choices = []
        for choice in clause.choices or [f"get the {clause.topic} of {{}} right"]:
            first, *rest = clause.items
            mentions = ["it" if first == last else mention(first), *map(mention, rest)]
            choices.append(_filled(choice, mentions))
            last = None if rest else first
        parts.append(" or ".join(choices))
    text = _listed(parts, "and")
    if others := [mention(item) for item in range(len(nouns)) if item not in met]:
        text += f", with {_listed(others, 'and')} in the room"
    return text[0].upper() + text[1:]


def _clauses(
    properties: Sequence[Sequence[Property]], edges: Sequence[Edge], types: Sequence[Sequence[str]]
) -> Iterator[_Clause]:
    for item, each in enumerate(properties):
        for prop in each:
            if prop.name == "maxObjects":
                most = f"at most {prop.wanted} object{'s' * (prop.wanted != 1)}"
                choices = [f"leave {most} {_preposition(types[item])} {{}}"]
            elif prop.name == "openness":
                choices = [f"leave {{}} {amount} open" for amount in _opennesses(prop)]
            elif prop.is_fixed:
                continue
            else:
                choices = [text for x, text in _ACTIONS[prop.name].items() if prop.accepts(x)]
            yield _Clause(prop.name, choices, [item])
    for edge in edges:
        if isinstance(edge.relation, CloseTo):
            text = f"bring {{}} and {{}} within {edge.relation.distance:.12g} m of each other"
        else:
            text = f"put {{}} {_preposition(types[edge.second])} {{}}"
        yield _Clause("relation", [text], [edge.first, edge.second])


def _opennesses(prop: Property) -> list[str]:
    if isinstance(prop.wanted, Mapping):
        spans = [(prop.wanted.get("min", 0), prop.wanted.get("max", 1))]
    elif callable(prop.wanted):
        runs = groupby((x / 100 for x in range(101)), lambda x: bool(prop.accepts(x)))
        spans = [(min(run := list(xs)), max(run)) for is_accepted, xs in runs if is_accepted]
    else:
        spans = [(x, x) for x in sorted(values_of(prop.wanted))]
    return [" to ".join(f"{100 * x:g}%" for x in dict.fromkeys(span)) for span in spans]


def _filled(template: str, mentions: Sequence[str]) -> str:
    """With "turn on a lamp", but "turn it on"."""
    if mentions != ["it"]:
        template = re.sub(r"\{\} (on|off|up|down)$", r"\1 {}", template)
    return template.format(*mentions)


def _noun(types: Sequence[str], properties: Sequence[Property]) -> str:
    others = [name for name in OBJECT_TYPES if name not in types]
    if not others:
        noun = "object"
    elif 0 < len(types) <= len(others):
        noun = _listed([_words(name) for name in types], "or")
    else:
        noun = f"object other than any {_listed([_words(name) for name in others], 'or')}"
    abilities = [
        f"{'can' if prop.accepts(True) else 'cannot'} {_ABILITIES[prop.name]}"
        for prop in properties
        if prop.name in _ABILITIES and bool(prop.accepts(True)) != bool(prop.accepts(False))
    ]
    return f"{noun} that {_listed(abilities, 'and')}" if abilities else noun


def _words(object_type: str) -> str:
    words = re.findall("[A-Z][a-z]+|[A-Z]+(?![a-z])", object_type)
    text = " ".join(word if word.isupper() else word.lower() for word in words)
    return _NOUNS.get(object_type, text.replace("sliced", "slice"))


def _told_apart(nouns: Sequence[str]) -> list[str]:
    """With "first mug" and "second mug" for two items that are alike."""

    def numbered(noun: str, place: int) -> str:
        return f"{_ORDINALS[place]} {noun}" if place < len(_ORDINALS) else f"{noun} no. {place + 1}"

    return [
        numbered(noun, nouns[:item].count(noun)) if nouns.count(noun) > 1 else noun
        for item, noun in enumerate(nouns)
    ]


def _preposition(types: Sequence[str]) -> str:
    return " or ".join(sorted({"in" if name in _CONTAINERS else "on" for name in types}))


def _listed(parts: Sequence[str], conjunction: str) -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
