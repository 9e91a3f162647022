"""The designs as arrays, with a row for each part and each kind of object."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from jaxenvs.household.drawing.designs import COLOURS, DESIGNS, GLOWS
from jaxenvs.household.rooms.catalogue import CATALOGUE
from jaxenvs.household.rules import kinds
from jaxenvs.render.raycast.colours import pack_colour
from jaxenvs.render.raycast.rays import ABSENT, BOX, CAPSULE, CYLINDER
from jaxenvs.render.raycast.scenery import tabulate

STATES = ("on", "open", "cooked", "dirty", "full", "used", "broken", "hot", "above")
GLOWING = 1 << 24  # a bit above those of a colour
SHARDS = len(kinds.KINDS)  # the design of what has shattered
_SHAPES = {
    "box": (BOX, 2),
    "rod": (CYLINDER, 0),
    "disc": (CYLINDER, 1),
    "post": (CYLINDER, 2),
    "ball": (CAPSULE, -1),
}
_DOOR_DEGREES, _LID_DEGREES, _DRAWER_TRAVEL = 100.0, 95.0, 0.85
_LEAN = (-50.0, 40.0)


class Part(NamedTuple):
    """Lengths are shares of the object's box, from its centre: across, forward and up.

    Attributes:
        axis: The one that a round shape lies along, or -1 for its longest.
        needs, bars: The bits of `STATES` that must be set for it to show, and must not be.
        turn: Its own degrees about the forward axis and the upright one.
        hinge, opens: The point about which it opens, and by how many degrees about the first axis
            and the last.
        slides: How far forward it opens.
        is_metric: Whether its lengths are metres instead, from the middle of the object's top.
    """

    shape: Any = ABSENT
    axis: Any = 2
    colour: Any = 0
    centre: Any = (0.0, 0.0, 0.0)
    half: Any = (0.5, 0.5, 0.5)
    needs: Any = 0
    bars: Any = 0
    turn: Any = (0.0, 0.0)
    hinge: Any = (0.0, 0.0, 0.0)
    opens: Any = (0.0, 0.0)
    slides: Any = 0.0
    is_metric: Any = 0


def _palette(table: str, glow: int) -> dict[str, int]:
    words = table.split()
    return {
        name: pack_colour([x / 255 for x in bytes.fromhex(code)]) | glow
        for name, code in zip(words[::2], words[1::2], strict=True)
    }


PALETTE = _palette(COLOURS, 0) | _palette(GLOWS, GLOWING)


def _span(text: str) -> tuple[float, float]:
    low, _, high = text.partition(":")
    return float(low) / 100 - 0.5, (float(high) if high else 100 - float(low)) / 100 - 0.5


def _read_part(shape: str, colour: str, *words: str) -> Iterator[Part]:
    """The part, and its mirror images."""
    low, high = np.array([_span(word) for word in words[:3]]).T
    part = Part(*_SHAPES[shape], PALETTE[colour], (low + high) / 2, (high - low) / 2)
    for name, *numbers in (word.split(":") for word in words[3:] if word not in ("=u", "=v")):
        values = [float(x) for x in numbers]
        match name:
            case "swing":
                part = part._replace(hinge=(-0.5, 0.5, 0.0), opens=(0.0, _DOOR_DEGREES))
            case "lift":
                hinge = (0.0, *(x / 100 - 0.5 for x in values))
                part = part._replace(hinge=hinge, opens=(_LID_DEGREES, 0.0))
            case "slide":
                part = part._replace(slides=_DRAWER_TRAVEL)
            case "leaning":
                part = part._replace(turn=_LEAN)
            case "cm":
                part = part._replace(is_metric=1)
            case "tilt" | "yaw":
                part = part._replace(turn=(-values[0], 0.0) if name == "tilt" else (0.0, values[0]))
            case _ if name.startswith("!"):
                part = part._replace(bars=part.bars | 1 << STATES.index(name[1:]))
            case _:
                part = part._replace(needs=part.needs | 1 << STATES.index(name))
    for u, v in product(*([1, -1] if word in words else [1] for word in ("=u", "=v"))):
        yield part._replace(centre=part.centre * (u, v, 1), turn=np.multiply(part.turn, (u, u * v)))


def _read_designs() -> dict[str, list[Part]]:
    designs: dict[str, list[Part]] = {}
    for line in filter(None, DESIGNS.replace("\n  ", "; ").splitlines()):
        names, text = line.split(": ", 1)
        pieces = (designs.get(each) or _read_part(*each.split()) for each in text.split("; "))
        parts = [part for piece in pieces for part in piece]
        designs |= dict.fromkeys(names.split(), parts)
    for name, entry in CATALOGUE.items():
        if "pickupable" in entry.traits:
            designs[name] = designs[name] + designs["steam"]
    return designs | {"": [], "Floor": []}


_DESIGNS = _read_designs()
# Each field is (designs, ..., parts).
PARTS = tabulate([_DESIGNS[name] for name in (*kinds.KINDS, "Shards")], Part())
