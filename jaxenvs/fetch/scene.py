"""The robot at its table, and the objects on it."""

from collections.abc import Sequence
from functools import cache
from math import pi
from typing import NamedTuple

import mujoco
import numpy as np

from jaxenvs.fetch import looks, robot
from jaxenvs.physics import (
    Blueprint,
    Body,
    Box,
    Camera,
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

TIMESTEP, SUBSTEPS = 0.002, 20
TABLE_HEIGHT = 0.4
OBJECT_RADIUS = 0.025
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
_CONTACTS = (
    *((part, other) for part in ("finger", "palm") for other in ("table", "hull", "object")),
    *(("object", other) for other in ("table", "floor", "object")),
    ("finger", "floor"),
)


class Item(NamedTuple):
    """One of the things on the table. `shape` is "cube" or "sphere"."""

    colour: str
    shape: str


def object_name(index: int) -> str:
    return f"object{index}"


def _object(index: int, item: Item) -> Body:
    is_cube = item.shape == "cube"
    moment = _MASS * OBJECT_RADIUS**2 * (2 / 3 if is_cube else 2 / 5)
    return Body(
        object_name(index),
        [Free(damping=0.01), Box((OBJECT_RADIUS,) * 3) if is_cube else Sphere(OBJECT_RADIUS)],
        pos=(1.1, 0.5 + 0.1 * index, RESTING_HEIGHT),
        inertia=Inertia(_MASS, (moment, moment, moment)),
        layer="object",
        rgba=COLOURS[item.colour],
    )


def _camera(name: str, pos: Vec3, heading: float, tilt: float, fovy: float) -> Camera:
    """An upright camera, turned `heading` from the y axis and `tilt` from looking straight down."""
    quat = quat_multiply(np.array(turn("z", heading)), np.array(turn("x", tilt)))
    return Camera(name, pos, tuple(quat), fovy)


def _room() -> list[Part]:
    table = Box((0.25, 0.35, TABLE_HEIGHT / 2), rgba=looks.TABLE, layer="table")
    # A contact takes the larger of two frictions, so objects still slide with their own, 1.
    top = Surface(friction=(robot.SLIDING_FRICTION, 0.005, 0.0001))
    return [
        Plane(layer="floor", rgba=looks.FLOOR),
        Body("table", [table], pos=(1.3, 0.75, TABLE_HEIGHT / 2), surface=top),
        _camera("external_camera_0", (1.9919, 0.7441, 1.2), pi / 2, 0.85, fovy=43.3),
        _camera("question_camera", (1.6915, 0.75, 1.2351), pi / 2, 0.45, fovy=40),
        _camera("overview", (2.2, -0.53, 1.25), 0.733, 1.2, fovy=42),
        Camera("table_camera", (1.3, 0.75, 0.9), fovy=80),
    ]


@cache
def build_scene(items: Sequence[Item]) -> tuple[Scene, mujoco.MjModel]:
    """The scene to simulate, and the model with its sites, cameras and looks."""
    objects = [_object(index, item) for index, item in enumerate(items)]
    blueprint = Blueprint(
        parts=[*robot.robot(), *_room(), *objects],
        contacts=_CONTACTS,
        servos=robot.SERVOS,
        weld=robot.WELD,
        timestep=TIMESTEP,
        substeps=SUBSTEPS,
        max_pairs=6 + 2 * len(items),
        max_contacts=24 + 6 * len(items),
        objects=[body.name for body in objects],
    )
    return blueprint.scene(), blueprint.full_model()
