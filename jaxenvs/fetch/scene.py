"""The robot at its table, and the objects on it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from math import pi
from typing import Literal, NamedTuple

import mujoco
import numpy as np

from jaxenvs.fetch import looks, robot
from jaxenvs.physics import (
    Blueprint,
    Body,
    Box,
    Camera,
    Cylinder,
    Free,
    Inertia,
    Part,
    Plane,
    Scene,
    Sphere,
    Surface,
    turn,
)
from jaxenvs.physics.rotations import quat_multiply
from jaxenvs.physics.scene.parts import Rgba, Vec3
from jaxenvs.robot import RobotOptions

TIMESTEP, SUBSTEPS = 0.002, 20
TABLE_HEIGHT = 0.4
OBJECT_RADIUS = 0.025
PUCK_HEIGHT, PUCK_FRICTION = 0.04, 0.1
RESTING_HEIGHT = 0.42489  # of an object's centre, sunk a little into the table's soft contact
COLOURS: dict[str, Rgba] = {
    "blue": (0.0, 0.0, 0.82, 1.0),
    "green": (0.0, 0.82, 0.0, 1.0),
    "red": (0.82, 0.0, 0.0, 1.0),
    "yellow": (0.59, 0.59, 0.0, 1.0),
    "magenta": (0.59, 0.0, 0.59, 1.0),
    "cyan": (0.0, 0.59, 0.59, 1.0),
    "black": (0.2, 0.2, 0.2, 1.0),
}
_MASS = 2.0
_ICE = Surface(friction=(PUCK_FRICTION, 0.005, 0.0001))


class Item(NamedTuple):
    """One of the things on the table. `shape` is "cube", "sphere" or "puck"."""

    colour: str
    shape: str


class Setting(NamedTuple):
    """Where the robot and the table stand, and how things slide.

    A contact's friction is the larger of its two surfaces'. A cube's or a sphere's is 1.

    Attributes:
        moves_fingers: If not, they have no motors, and are shut again after every step.
    """

    base_x: float = 0.6919
    table_centre: tuple[float, float] = (1.3, 0.75)
    table_half_size: tuple[float, float] = (0.25, 0.35)
    table_friction: float = 1.0
    finger_friction: float = 1.0
    cone: Literal["elliptic", "pyramidal"] = "pyramidal"
    moves_fingers: bool = True


# The round cone that fits inside the pyramid best matches how the fingers drag over the table.
REARRANGEMENT_SETTING = Setting(table_friction=0.5**0.5, finger_friction=0.5**0.5, cone="elliptic")


def object_name(index: int) -> str:
    return f"object{index}"


def _shapes(kind: str) -> tuple[list[Part], Vec3]:
    """An object's shapes, and its moments of inertia."""
    radial = _MASS * OBJECT_RADIUS**2
    if kind == "cube":
        return [Box((OBJECT_RADIUS,) * 3)], (radial * (2 / 3),) * 3
    if kind == "sphere":
        return [Sphere(OBJECT_RADIUS)], (radial * (2 / 5),) * 3
    # A margin rounds a finger's edges, and a strike's direction depends on that. So the puck, and
    # not the finger, is made larger for their contacts.
    skin = replace(_puck(robot.FINGER_MARGIN), layer="skin", rgba=looks.UNSEEN)
    tipping = radial / 4 + _MASS * PUCK_HEIGHT**2 / 12
    return [_puck(0), skin], (tipping, tipping, radial / 2)


def _puck(margin: float) -> Cylinder:
    top = PUCK_HEIGHT / 2 + margin
    ends = (0, 0, -top), (0, 0, top)
    return Cylinder(OBJECT_RADIUS + margin, *ends, surface=_ICE)


def _contacts(items: Sequence[Item]) -> list[tuple[str, str]]:
    pairs = [(part, other) for part in ("finger", "palm") for other in ("table", "hull")]
    pairs.append(("finger", "floor"))
    if items:
        pairs += [("object", other) for other in ("palm", "table", "floor", "object")]
        is_puck = items[0].shape == "puck"  # which is never among other objects
        pairs.append(("bare_finger", "skin") if is_puck else ("finger", "object"))
    return pairs


def _object(index: int, item: Item) -> Body:
    shapes, moments = _shapes(item.shape)
    return Body(
        object_name(index),
        [Free(damping=0.01), *shapes],
        pos=(1.1, 0.5 + 0.1 * index, RESTING_HEIGHT),
        inertia=Inertia(_MASS, moments),
        layer="object",
        rgba=COLOURS[item.colour],
    )


def _camera(name: str, pos: Vec3, heading: float, tilt: float, fovy: float) -> Camera:
    """An upright camera, turned `heading` from the y axis and `tilt` from looking straight down."""
    quat = quat_multiply(np.array(turn("z", heading)), np.array(turn("x", tilt)))
    return Camera(name, pos, tuple(quat), fovy)


def _room(setting: Setting) -> list[Part]:
    half_size = (*setting.table_half_size, TABLE_HEIGHT / 2)
    table = Box(half_size, rgba=looks.TABLE, layer="table")
    far_edge = setting.table_centre[0] + half_size[0]
    top = Surface(friction=(setting.table_friction, 0.005, 0.0001))
    return [
        Plane(layer="floor", rgba=looks.FLOOR),
        Body("table", [table], pos=(*setting.table_centre, TABLE_HEIGHT / 2), surface=top),
        _camera("external_camera_0", (far_edge + 0.4419, 0.7441, 1.2), pi / 2, 0.85, fovy=43.3),
        _camera("question_camera", (1.6915, 0.75, 1.2351), pi / 2, 0.45, fovy=40),
        _camera("overview", (2.2, -0.53, 1.25), 0.733, 1.2, fovy=42),
        Camera("table_camera", (1.3, 0.75, 0.9), fovy=80),
    ]


@cache
def build_scene(
    items: Sequence[Item], setting: Setting, options: RobotOptions
) -> tuple[Scene, mujoco.MjModel]:
    """The scene to simulate, and the model with its sites, cameras and looks."""
    objects = [_object(index, item) for index, item in enumerate(items)]
    blueprint = Blueprint(
        parts=[*robot.robot(setting.base_x, setting.finger_friction), *_room(setting), *objects],
        contacts=_contacts(items),
        servos=robot.SERVOS if setting.moves_fingers else (),
        weld=robot.WELD,
        timestep=TIMESTEP,
        substeps=SUBSTEPS,
        max_pairs=6 + 2 * len(items),
        max_contacts=24 + 6 * len(items),
        objects=[body.name for body in objects],
        cone=setting.cone,
        spread_caps=True,
    )
    return options.scene(blueprint, robot.ARM), blueprint.full_model()
