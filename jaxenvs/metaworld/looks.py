"""What is only drawn: the Sawyer's shell and pedestal, the room, and the finishes of surfaces."""

from functools import partial

from jaxenvs.metaworld.parts import CHROME, STEEL, WOOD
from jaxenvs.physics import Box, Capsule, Cylinder, Part, Plane

_RED = (0.66, 0.11, 0.11, 1.0)
_BLACK = (0.16, 0.16, 0.17, 1.0)
_GREY = (0.5, 0.51, 0.53, 1.0)
_SCREEN = (0.82, 0.87, 0.9, 1.0)
_LEG = (0.45, 0.33, 0.22, 1.0)
_FLOOR = (0.56, 0.58, 0.61, 1.0)
_FLOOR_HEIGHT = -0.913
TABLE = (0.72, 0.55, 0.38, 1.0)
DECK = (0.78, 0.61, 0.43, 1.0)
RIM = (0.62, 0.63, 0.65, 1.0)
# In a look with textures, any shape of one of these colours has the finish.
FINISHES = {
    **dict.fromkeys((TABLE, DECK, WOOD, _LEG), "wood"),
    **dict.fromkeys((RIM, CHROME, STEEL, _GREY), "metal"),
    _FLOOR: "floor",
}

_shell = partial(Capsule, rgba=_RED, solid=False)
_drum = partial(Cylinder, rgba=_RED, solid=False)
_cap = partial(Cylinder, rgba=_BLACK, solid=False)
_block = partial(Box, rgba=_BLACK, solid=False)

# Base to wrist, each in its link's frame. A link runs along its own axis, then turns to the next.
LINKS: tuple[list[Part], ...] = (
    [
        _drum(0.072, (0, 0, 0), (0, 0, 0.29)),
        _drum(0.07, (0.081, -0.055, 0.237), (0.081, 0.05, 0.237)),
        _cap(0.042, (0, 0, 0.29), (0, 0, 0.52)),
        _block((0.014, 0.125, 0.08), (0.045, 0, 0.41)),
        _block((0.002, 0.105, 0.06), (0.059, 0, 0.41), rgba=_SCREEN),
    ],
    [
        _cap(0.064, (0, 0, 0), (0, 0, 0.02)),
        _shell(0.066, (0, 0, 0.05), (0, 0, 0.1425)),
        _shell(0.062, (0, 0, 0.1425), (0, -0.1, 0.1425)),
    ],
    [
        _cap(0.059, (0, 0, -0.02), (0, 0, 0.005)),
        _drum(0.055, (0, 0, 0), (0, 0, 0.26)),
        _drum(0.057, (0, 0.055, 0.26), (0, -0.042, 0.26)),
    ],
    [
        _cap(0.052, (0, 0, 0.103), (0, 0, -0.03)),
        _shell(0.054, (0, 0, -0.06), (0, 0, -0.1265)),
        _shell(0.049, (0, 0, -0.1265), (0, -0.1, -0.1265)),
    ],
    [
        _cap(0.048, (0, 0, -0.01), (0, 0, 0.012)),
        _drum(0.044, (0, 0, 0), (0, 0, 0.275)),
        _drum(0.047, (0, -0.045, 0.275), (0, 0.031, 0.275)),
    ],
    [
        _cap(0.042, (0, 0, -0.082), (0, 0, 0.025)),
        _shell(0.044, (0, 0, 0.05), (0, 0, 0.1053)),
        _shell(0.043, (0, 0, 0.1053), (0, -0.06, 0.1053)),
    ],
    [
        _drum(0.044, (0, 0, -0.035), (0, 0, 0.022), rgba=_GREY),
        _cap(0.035, (0, 0, 0.022), (0, 0, 0.054)),
        _block((0.049, 0.026, 0.019), (0, 0.004, 0.0715), rgba=_RED),
    ],
)
RAIL = _block((0.005, 0.055, 0.005), (-0.05, 0, 0), rgba=_GREY)


# These belong to the root: a body of their own would cost the physics time at every step.
PEDESTAL: list[Part] = [
    _cap(0.095, (0, 0, 0), (0, 0, 0.08)),
    _cap(0.15, (0, 0, -0.03), (0, 0, 0), rgba=_GREY),
    _cap(0.09, (0, 0, -0.78), (0, 0, -0.03)),
    _block((0.11, 0.17, 0.265), (-0.27, 0, -0.5)),
    _block((0.385, 0.2, 0.075), (-0.1225, -0.02, _FLOOR_HEIGHT + 0.075)),
]
ROOM: list[Part] = [
    Plane((0, 0, _FLOOR_HEIGHT), rgba=_FLOOR, solid=False),
    *(
        _block((0.035, 0.035, 0.43), (x, y, _FLOOR_HEIGHT + 0.43), rgba=_LEG)
        for x in (-0.62, 0.62)
        for y in (0.28, 0.92)
    ),
]
