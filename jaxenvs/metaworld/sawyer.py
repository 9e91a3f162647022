"""The Sawyer arm, its gripper and its table: what every task's scene starts from."""

from dataclasses import replace
from math import cos, pi, sin
from typing import Any

import numpy as np

from jaxenvs.metaworld import looks
from jaxenvs.metaworld.parts import UNSEEN
from jaxenvs.physics import (
    Body,
    Box,
    Camera,
    Cylinder,
    Hinge,
    Inertia,
    Mesh,
    Part,
    Servo,
    Site,
    Slide,
    Surface,
    Weld,
    turn,
)
from jaxenvs.robot import Arm

HAND_TARGET = "hand_target"
TABLE_SIZE = (0.7, 0.4, 0.46)  # half of each side
HAND_QUAT = turn("y", pi / 2)  # fingers down
# Offsets from the point that is observed as the hand's position, with the fingers down.
FINGERTIP_DEPTH, PALM_HEIGHT = 0.045, 0.066
PALM_EDGE = (0.0, 0.055, 0.07)  # as the original's rewards take it
WELD = Weld(HAND_TARGET, "hand", torque_scale=5.0, relative_quat=(-1.0, 0.0, 0.0, 0.0))
SERVOS = (Servo("right_finger", 400.0, (-1.0, 1.0)), Servo("left_finger", 400.0, (-1.0, 1.0)))
ARM = Arm(
    fingers=("left_claw", "right_claw"),
    down=HAND_QUAT,
    observed=(0, 0, 0),
    metres_per_action=0.01,
    turn_per_action=0.05,
    radians_per_action=0.03,
    gains=(1500, 1500, 1000, 1000, 300, 300, 150),
    servo_seconds=0.07,
    armature=0.3,
)
_TURN_INVWEIGHT = 284.89506102
# The gripper's base: a barrel along the fingers' travel, under the flange that joins it to the arm.
PALM = Body(
    "gripper_base",
    [
        Cylinder(0.0265, (-0.05, 0.0027, 0.079), (0.05, 0.0027, 0.079)),
        Cylinder(0.032, (0, 0.0095, 0.055), (0, 0.0095, 0.059)),
        Cylinder(0.008, (0, 0.0338, 0.055), (0, 0.021, 0.094)),  # the slope from one to the other
    ],
    invweight=(0.67174909, _TURN_INVWEIGHT),
    layer="palm",
    rgba=UNSEEN,
)


def _arc(radius: float, first: float, last: float, count: int) -> list[tuple[float, float]]:
    angles = np.radians(np.linspace(first, last, count))
    return [(radius * cos(angle), radius * sin(angle)) for angle in angles]


def _palm_outline() -> list[tuple[float, float, float]]:
    """The barrel's ends are bevelled, and lean in towards the fingers."""
    rims = ((0.0475, _arc(0.0268, 0, 337.5, 16)), (0.0512, _arc(0.017, 0, 315, 8)))
    half = [(end - 0.105 * z, 0.0027 + y, 0.079 + z) for end, rim in rims for y, z in rim]
    half += [(0.036, -0.0227, 0.0545), (0.032, 0.029, 0.096)]  # the corners of its housing
    flange = [(x, 0.0095 + y, 0.055) for x, y in _arc(0.032, 45, 135, 7)]
    return [*half, *((-x, y, z) for x, y, z in half), *flange]


# Within 3 mm of the gripper's outline, but twice as slow as `PALM` where there is no kernel.
HULL_PALM = replace(PALM, parts=[Mesh(_palm_outline())])

_CLAW = Surface(condim=4, solimp=(0.8, 0.9, 0.01), margin=0.001)
_PAD = Surface((2.0, 0.1, 0.002), 4, solref=(0.01, 1.0), solimp=(0.95, 0.99, 0.01), margin=0.001)
_FINGER_SIZE = (0.045, 0.003, 0.015)

# Base to wrist: position and orientation on the last link, joint range, and inertia.
_LINKS = (
    ((0, 0, 0.08), (1, 0, 0, 0), (-3.0503, 3.0503),
     # This link only turns about z, so one moment describes it and the head that it carries.
     Inertia(6.901, (0.03246973, 0.03246973, 0.03246973))),
    ((0.081, 0.05, 0.237), (1, -1, 1, 1), (-3.8, -0.5),
     Inertia(4.505, (0.0224339, 0.0221624, 0.0097097), (-0.0030849, -0.026811, 0.092521),
             (0.424888, 0.891987, 0.132364, -0.0794296))),
    ((0, -0.14, 0.1425), (1, 1, 0, 0), (-3.0426, 3.0426),
     Inertia(1.745, (0.0257928, 0.025506, 0.00292515), (-0.00016044, -0.014967, 0.13582),
             (0.707831, -0.0524761, 0.0516007, 0.702537))),
    ((0, -0.042, 0.26), (1, -1, 0, 0), (-3.0439, 3.0439),
     Inertia(2.5097, (0.0102404, 0.0096997, 0.00369622), (-0.0048135, -0.0281, -0.084154),
             (0.902999, 0.385391, -0.0880901, 0.168247))),
    ((0, -0.125, -0.1265), (1, 1, 0, 0), (-2.9761, 2.9761),
     Inertia(1.1137, (0.0136549, 0.0135493, 0.00127353), (-0.0018844, 0.0069001, 0.1341),
             (0.803612, 0.031257, -0.0298334, 0.593582))),
    ((0, 0.031, 0.275), (1, -1, 0, 0), (-2.9761, 2.9761),
     Inertia(1.5625, (0.00474131, 0.00422857, 0.00190672), (0.0061133, -0.023697, 0.076416),
             (0.404076, 0.9135, 0.0473125, 0.00158335))),
    ((0, -0.11, 0.1053), (0.0616248, 0.06163, -0.704416, 0.704416), (-4.7124, 4.7124),
     Inertia(0.3292, (0.000360258, 0.000311068, 0.000214974), (-8.0726e-06, 0.0085838, -0.0049566),
             (0.479044, 0.515636, -0.513069, 0.491322))),
)  # fmt: skip

# The original's corner cameras are upside down; these are rolled by half a turn.
_CAMERAS = (
    Camera("topview", (0, 0.5, 1.5)),
    Camera("corner", (-1.1, -0.4, 0.6), (0.736838, 0.557335, -0.230856, -0.305208)),
    Camera("corner2", (1.3, -0.2, 1.1), (0.765363, 0.434937, 0.262667, 0.395038), fovy=60),
    Camera("corner3", (0.9, 0, 1.5), (0.823850, 0.255944, 0.105737, 0.494554)),
    Camera("corner4", (0.75, 0.075, 0.7), (0.765363, 0.434937, 0.262667, 0.395038), fovy=60),
)


def _finger(side: str, inward: int, travel: tuple[float, float], invweight: float) -> Body:
    pad = (0, 0.003 * inward, 0)
    return Body(
        f"{side}_claw",
        [
            Slide(f"{side}_finger", (0, 1, 0), travel, damping=1000, armature=100),
            Box(_FINGER_SIZE, surface=_CLAW),
            Box(_FINGER_SIZE, pad, surface=_PAD, name=f"{side}_pad"),
            Site(f"{side}_pad", pad),
            Site(f"{side}_tip", (FINGERTIP_DEPTH, 0, 0)),
        ],
        pos=(0, -0.05 * inward, 0),
        inertia=Inertia(0.0162, (1.2636e-06, 1.215e-05, 1.09836e-05)),
        invweight=(invweight, _TURN_INVWEIGHT),
        layer="finger",
        rgba=(1, 1, 1, 1) if side == "right" else (0, 1, 1, 1),
    )


def _wrist_parts(palm: Part) -> list[Part]:
    hand_quat = (-0.5, -0.5, 0.5, -0.5)
    hand = Body(
        "hand",
        [
            _finger("right", 1, (0, 0.04), 2.74604057),
            _finger("left", -1, (-0.03, 0), 2.69377287),
            looks.RAIL,
            Camera("behindGripper", (0, 0, -0.5), (0, 1, 0, 0), fovy=60, tracking=True),
            Camera("gripperPOV", (0.04, -0.06, 0), (-1, -1.3, 0, 0), fovy=90, tracking=True),
        ],
        pos=(0, 0, 0.1445),
        quat=hand_quat,
        invweight=(6.10562716, _TURN_INVWEIGHT),  # sets how softly the hand follows its target
    )
    return [palm, hand]


def arm(palm: Part = PALM) -> list[Part]:
    """The robot in its room, the target that its hand follows, and the cameras."""
    carried = _wrist_parts(palm)
    for index, (pos, quat, limits, inertia) in reversed(list(enumerate(_LINKS))):
        joint = Hinge(f"joint{index}", (0, 0, 1), limits, damping=10, armature=0.001)
        parts = [joint, *looks.LINKS[index], *carried]
        carried = [Body(f"link{index}", parts, pos=pos, quat=quat, inertia=inertia)]
    target = Body(HAND_TARGET, [], quat=HAND_QUAT, movable=True)
    return [*looks.ROOM, *looks.PEDESTAL, *carried, target, *_CAMERAS]


def table() -> list[Part]:
    """A table with its top at height zero, and the floor that things fall to from it."""
    return [
        Box(TABLE_SIZE, (0, 0.6, -0.46), layer="table", rgba=UNSEEN),
        Box((0.7, 0.4, 0.027), (0, 0.6, -0.027), rgba=looks.TABLE, solid=False),
        Box((20, 20, 0.5), (0, 0, -1.413), layer="floor", rgba=UNSEEN),
    ]


def rim() -> list[Part]:
    """The low wall round the table. Only its far side is within the hand's reach."""
    metal: dict[str, Any] = {"rgba": looks.RIM, "layer": "rim"}
    return [
        Box((0.7, 0.01, 0.06), (0, 0.99, 0.06), name="far_rim", **metal),
        # These end 1 mm past the table's edge, so that they share no face with a raised table top.
        Box((0.701, 0.0105, 0.06), (0, 0.2095, 0.06), **metal),
        *(Box((0.0105, 0.38, 0.06), (x, 0.6, 0.06), **metal) for x in (-0.6905, 0.6905)),
    ]
