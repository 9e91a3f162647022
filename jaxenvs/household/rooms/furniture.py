"""Pieces of furniture as boxes, each in its own frame: along its width, out from its back, up."""

from typing import NamedTuple

import numpy as np

from jaxenvs.household.rooms.catalogue import CATALOGUE

_WORKTOP, _COLUMN = 0.92, 0.5
_WALL_CABINETS = (1.5, 2.15)
# The furniture that stands with drawers or shelves in it: the part, and its columns and rows.
_FITTED = {
    "Dresser": ("Drawer", 2, 3),
    "Desk": ("Drawer", 1, 2),
    "SideTable": ("Drawer", 1, 1),
    "TVStand": ("Cabinet", 1, 1),
    "ShelvingUnit": ("Shelf", 1, 4),
}
# How many bowls each kind of counter's sink has.
_BOWLS = {"CounterTop": 0, "Washstand": 1, "DoubleWashstand": 2}

_Span = tuple[float, float]


class Part(NamedTuple):
    """A box's ends on each axis. `controls` counts from a knob to its burner among the parts."""

    object_type: str
    along: _Span
    out: _Span
    up: _Span
    controls: int = 0


def furniture(name: str, rng: np.random.Generator) -> list[Part]:
    """The parts of one of the catalogue's types, or of a "Stove" or a washstand."""
    if name == "Stove":
        return _stove()
    if name in _BOWLS:
        return _counter(rng, _BOWLS[name])
    entry = CATALOGUE[name]
    width, depth, height = (entry.size * rng.uniform(0.88, 1.12, 3)).tolist()
    bottom = int(entry.place[1]) / 100 if entry.place[0] == "hung" else 0
    parts = [Part(name, (0, width), (0, depth), (bottom, bottom + height))]
    if name in _FITTED:
        parts += _fittings(*_FITTED[name], width, depth, height)
    if name == "Bathtub":
        parts += [
            Part("BathtubBasin", (0.12, width - 0.12), (0.12, depth - 0.12), (0.1, height - 0.02)),
            Part("Faucet", (0.1, 0.3), (0, 0.2), (height, height + 0.2)),
            Part("ShowerHead", (0.5, 0.64), (0, 0.25), (1.6, 1.9)),
        ]
        if rng.random() < 0.5:
            parts += [Part("ShowerCurtain", (width - 0.4, width), (depth - 0.08, depth), (0.6, 2))]
    return parts


def _fittings(
    name: str, columns: int, rows: int, width: float, depth: float, height: float
) -> list[Part]:
    pitch = (height - 0.1) / rows
    pitch = min(pitch, 0.22) if name == "Drawer" else pitch
    each = (width - 0.06) / columns
    each = each if name == "Shelf" else min(each, 0.65)
    tops = [height - 0.05 - row * pitch for row in range(rows)]
    lefts = [0.03 + column * each for column in range(columns)]
    return [
        Part(name, (left, left + each - 0.01), (0.08, depth + 0.02), (top - pitch + 0.02, top))
        for left in lefts
        for top in tops
    ]


def _counter(rng: np.random.Generator, bowls: int) -> list[Part]:
    columns, column = int(rng.integers(3, 5)), _COLUMN * rng.uniform(0.88, 1.08)
    depth, top = rng.uniform(0.56, 0.66), _WORKTOP + rng.uniform(-0.03, 0.03)
    parts = [Part("CounterTop", (0, columns * column), (0, depth), (top - 0.04, top))]
    for index in range(columns):
        along, front = (index * column + 0.01, (index + 1) * column - 0.01), depth - 0.02
        has_drawer = rng.random() < 0.55 and index >= bowls
        parts.append(Part("Cabinet", along, (0, front), (0.08, top - 0.05 - 0.19 * has_drawer)))
        if has_drawer:
            parts.append(Part("Drawer", along, (0.1, front), (top - 0.23, top - 0.05)))
        if not bowls and rng.random() < 0.5:
            parts.append(Part("Cabinet", along, (0, 0.32), _WALL_CABINETS))
    if bowls:
        # As in iTHOR, a Sink is its basin's shell or, if it is a receptacle, the bowl beside it.
        along = (0.03, 0.65) if bowls == 1 else (0.63, 1.17)
        parts += [
            Part("Sink", along, (0.1, depth - 0.02), (top - 0.15, top + 0.005)),
            Part("SinkBasin", (0.07, 0.61), (0.16, depth - 0.05), (top - 0.13, top + 0.01)),
            Part("Faucet", (0.24, 0.44), (0, 0.2), (top, top + 0.22)),
        ]
    return parts


def _stove() -> list[Part]:
    spots = [(along, out) for along in (0.07, 0.41) for out in (0.05, 0.33)]
    burners = [Part("StoveBurner", (a, a + 0.22), (o, o + 0.22), (0.9, 0.92)) for a, o in spots]
    knobs = [
        Part("StoveKnob", (along, along + 0.07), (0.57, 0.63), (0.9, 0.97), controls=-len(burners))
        for along in (0.03, 0.22, 0.41, 0.6)
    ]
    # iTHOR lists no object for a stove's body, and a cabinet stands in for it.
    return [Part("Cabinet", (0, 0.7), (0, 0.6), (0.08, 0.9)), *burners, *knobs]
