"""Shapes that make the robot look like a Fetch. They are drawn, and touch nothing."""

from jaxenvs.physics import Box, Capsule, Cylinder, Part, Sphere
from jaxenvs.physics.scene.parts import Rgba

UNSEEN = (0.0, 0.0, 0.0, 0.0)
DARK = (0.356, 0.361, 0.376, 1.0)
_WHITE = (0.95, 0.95, 0.95, 1.0)
_BLUE = (0.086, 0.506, 0.767, 1.0)
_BLACK = (0.08, 0.08, 0.1, 1.0)
TABLE = (0.72, 0.72, 0.72, 1.0)
FLOOR = (0.15, 0.25, 0.35, 1.0)
FINISHES = {TABLE: "wood", FLOOR: "floor", DARK: "metal"}


def _tube(radius: float, start: float, end: float, rgba: Rgba) -> Cylinder:
    return Cylinder(radius, (start, 0, 0), (end, 0, 0), rgba=rgba, solid=False)


def _drum(radius: float, half_width: float, rgba: Rgba) -> Cylinder:
    """The housing of a joint that bends."""
    return Cylinder(radius, (0, -half_width, 0), (0, half_width, 0), rgba=rgba, solid=False)


BASE: list[Part] = [
    Cylinder(0.275, (0, 0, 0.02), (0, 0, 0.26), rgba=DARK, solid=False),
    Cylinder(0.265, (0, 0, 0.26), (0, 0, 0.359), rgba=_WHITE, solid=False),
    Box((0.068, 0.155, 0.23), (-0.187, 0, 0.589), rgba=_BLUE, solid=False),
]
TORSO: list[Part] = [
    Box((0.08, 0.15, 0.31), (-0.02, 0, 0.29), rgba=_WHITE, solid=False),
    Cylinder(0.065, (0.1195, 0, 0.22), (0.1195, 0, 0.3), rgba=DARK, solid=False),
    Cylinder(0.135, (0.07, 0, 0.603), (0.07, 0, 0.715), rgba=DARK, solid=False),
    Capsule(0.052, (0.1956, -0.07, 0.661), (0.1956, 0.07, 0.661), rgba=_BLUE, solid=False),
    *(Sphere(0.016, (0.234, y, 0.668), rgba=_BLACK, solid=False) for y in (-0.045, 0.045)),
]
LINKS: dict[str, list[Part]] = {
    "shoulder_pan": [
        Cylinder(0.052, (0, 0, -0.048), (0, 0, 0.1), rgba=_WHITE, solid=False),
        Box((0.06, 0.045, 0.045), (0.06, 0, 0.06), rgba=_WHITE, solid=False),
    ],
    "shoulder_lift": [_drum(0.06, 0.068, _BLUE), _tube(0.054, 0, 0.172, _BLUE)],
    "upperarm_roll": [_tube(0.051, -0.047, 0.133, _WHITE)],
    "elbow_flex": [_drum(0.054, 0.066, _BLUE), _tube(0.05, 0, 0.166, _BLUE)],
    "forearm_roll": [_tube(0.048, -0.031, 0.1245, _WHITE)],
    "wrist_flex": [_drum(0.052, 0.06, _BLUE), _tube(0.049, 0, 0.1165, _BLUE)],
    "wrist_roll": [_tube(0.052, -0.022, 0.0195, DARK)],
}
HAND: list[Part] = [
    _tube(0.04, -0.147, -0.1, _WHITE),
    Box((0.036, 0.063, 0.034), (-0.068, 0, 0), rgba=_WHITE, solid=False),
]
