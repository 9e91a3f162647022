"""The vocabulary that scenes are written in. Lengths are metres, quaternions scalar-first."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

import numpy as np

Vec3 = tuple[float, float, float]
Quat = tuple[float, float, float, float]
Rgba = tuple[float, float, float, float]

ORIGIN: Vec3 = (0.0, 0.0, 0.0)
UPRIGHT: Quat = (1.0, 0.0, 0.0, 0.0)
LARGEST_MESH = 200_000  # vertices, and triangles


@dataclass(frozen=True)
class Surface:
    """MuJoCo's contact settings, with its defaults.

    Two surfaces mix as they do there: the larger `condim` and `friction`, the mean of `solref`
    and `solimp`, and the sum of `margin`, the gap at which a contact begins to push.
    """

    friction: Vec3 = (1.0, 0.005, 0.0001)
    condim: Literal[1, 3, 4] = 3
    solref: tuple[float, float] = (0.02, 1.0)
    solimp: Vec3 = (0.9, 0.95, 0.001)
    margin: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Shape:
    """What all shapes have.

    Attributes:
        name: Lets contacts and tasks refer to the shape.
        surface: Contact settings, or None to take its body's.
        layer: The contact layer, or None to take its body's.
        rgba: Colour, or None to take its body's. Shapes of zero alpha are not drawn.
        solid: False for a shape that is only drawn.
        fallback_rgba: The colour where neither the shape nor a body round it has one.
        source: The file that `from_mjcf` read it from.
    """

    name: str = ""
    surface: Surface | None = None
    layer: str | None = None
    rgba: Rgba | None = None
    solid: bool = True
    fallback_rgba: Rgba = (0.5, 0.5, 0.5, 1.0)
    source: Any = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Box(Shape):
    """A box with its centre at `pos`."""

    half_size: Vec3
    pos: Vec3 = ORIGIN
    quat: Quat = UPRIGHT


@dataclass(frozen=True)
class Sphere(Shape):
    """A sphere with its centre at `pos`."""

    radius: float
    pos: Vec3 = ORIGIN


@dataclass(frozen=True)
class Capsule(Shape):
    """The points within `radius` of the segment from `start` to `end`."""

    radius: float
    start: Vec3
    end: Vec3


@dataclass(frozen=True)
class Cylinder(Shape):
    """The points within `radius` of the axis from `start` to `end`, between two flat caps.

    With `collides_as`, it is drawn so but collides as a box or a capsule of its width and length.
    """

    radius: float
    start: Vec3
    end: Vec3
    _: KW_ONLY
    collides_as: Literal["box", "capsule", "cylinder"] | None = None


@dataclass(frozen=True)
class Ellipsoid(Shape):
    """An ellipsoid with its centre at `pos`. The tuned engine cannot collide one."""

    radii: Vec3
    pos: Vec3 = ORIGIN
    quat: Quat = UPRIGHT


@dataclass(frozen=True)
class Mesh(Shape):
    """Triangles, which are drawn as they are and collide as their convex hull.

    Attributes:
        vertices: From 4 to 200,000 points, in the frame that `pos` and `quat` give.
        faces: Up to 200,000 triples of indices into them. With none, the hull is drawn.
    """

    vertices: Sequence[Vec3] = field(repr=False)
    faces: Sequence[tuple[int, int, int]] = field(default=(), repr=False)
    pos: Vec3 = ORIGIN
    quat: Quat = UPRIGHT

    def __post_init__(self) -> None:
        what = f"The mesh {self.name!r}" if self.name else "A mesh"
        if max(len(self.vertices), len(self.faces)) > LARGEST_MESH:
            raise ValueError(
                f"{what} has {len(self.vertices):,} vertices and {len(self.faces):,} triangles,"
                f" and the limit is {LARGEST_MESH:,} of each. Simplify it."
            )
        vertices, faces = np.asarray(self.vertices, float), np.asarray(self.faces)
        if vertices.shape[1:] != (3,) or len(vertices) < 4 or not np.isfinite(vertices).all():
            raise ValueError(f"{what} needs four or more vertices, of three finite numbers each.")
        needs_hull = self.solid or not len(faces)
        if needs_hull and np.linalg.matrix_rank(vertices - vertices[0], rtol=1e-6) < 3:
            raise ValueError(f"{what} is flat, so it has no hull. Give it some thickness.")
        if len(faces) and (
            faces.shape[1:] != (3,) or not np.isin(faces, range(len(vertices))).all()
        ):
            raise ValueError(f"{what} needs faces of three indices from 0 to {len(vertices) - 1}.")
        # As tuples, so that meshes compare and hash as the other shapes do.
        object.__setattr__(self, "vertices", tuple(map(tuple, vertices.tolist())))
        object.__setattr__(self, "faces", tuple(map(tuple, faces.astype(int).tolist())))


@dataclass(frozen=True)
class Plane(Shape):
    """The half-space below the local xy plane."""

    pos: Vec3 = ORIGIN
    quat: Quat = UPRIGHT


@dataclass(frozen=True)
class Site:
    """A named frame on a body."""

    name: str
    pos: Vec3 = ORIGIN
    quat: Quat = UPRIGHT


@dataclass(frozen=True)
class Camera:
    """Looks along its -z axis. A `tracking` one follows its body's position but does not turn."""

    name: str
    pos: Vec3
    quat: Quat = UPRIGHT
    fovy: float = 45.0
    tracking: bool = False


@dataclass(frozen=True)
class Joint:
    """What hinges and slides have.

    `rest` is where the spring of `stiffness` is relaxed. The `solref` and `solimp` of `stops` say
    how hard the ends of the range are, and its `margin` how early they push. `frictionloss` is the
    most force or torque of dry friction, and `grip` says likewise how hard that holds.
    """

    name: str
    axis: Vec3
    range: tuple[float, float] | None = None
    _: KW_ONLY
    pos: Vec3 = ORIGIN
    damping: float = 0.0
    armature: float = 0.0
    stiffness: float = 0.0
    rest: float = 0.0
    stops: Surface = Surface()
    frictionloss: float = 0.0
    grip: Surface = Surface()


class Hinge(Joint):
    """A joint that turns about `axis` through `pos`."""


class Slide(Joint):
    """A joint that moves along `axis`."""


@dataclass(frozen=True)
class Free:
    """Lets a top-level body move in all six ways. Its settings are as a hinge's."""

    damping: float = 0.0
    armature: float = 0.0
    frictionloss: float = 0.0
    grip: Surface = Surface()


@dataclass(frozen=True)
class Gearing:
    """A soft constraint that keeps `joint` at a polynomial of the joint `driver`.

    The five `coefficients` start with the constant. The tuned engine cannot step one.
    """

    joint: str
    driver: str
    coefficients: tuple[float, float, float, float, float] = (0.0, 1.0, 0.0, 0.0, 0.0)
    solref: tuple[float, float] = (0.02, 1.0)
    solimp: tuple[float, float, float, float, float] = (0.9, 0.95, 0.001, 0.5, 2.0)


@dataclass(frozen=True)
class Inertia:
    """Mass, principal moments, and the frame that they are about."""

    mass: float
    moments: Vec3
    pos: Vec3 = ORIGIN
    quat: Quat = UPRIGHT


@dataclass(frozen=True)
class Body:
    """A rigid body: its joints, shapes, sites, cameras and child bodies, in one list.

    Attributes:
        inertia: Required of a body with joints.
        movable: A top-level body without joints whose pose is an input of each step.
        invweight: MuJoCo's `body_invweight0`, which scales the softness of the body's contacts,
            where it should differ from the value that follows from the inertia.
        surface, layer, rgba: Defaults for the shapes of this body and its descendants.
        contacts: The pairs of its own and its descendants' shapes that collide, by the shapes'
            names. With None that is left to their layers.
        source: The file that `from_mjcf` read it from.
    """

    name: str
    parts: "list[Part]"
    _: KW_ONLY
    pos: Vec3 = ORIGIN
    quat: Quat = UPRIGHT
    inertia: Inertia | None = None
    movable: bool = False
    invweight: tuple[float, float] | None = None
    surface: Surface | None = None
    layer: str | None = None
    rgba: Rgba | None = None
    contacts: Sequence[tuple[str, str]] | None = None
    source: Any = field(default=None, compare=False, repr=False)


Part = Shape | Site | Camera | Joint | Free | Gearing | Body
"""Anything that a `Body` can hold."""


@dataclass(frozen=True)
class Servo:
    """A position actuator on a joint."""

    joint: str
    gain: float
    range: tuple[float, float]


@dataclass(frozen=True)
class Weld:
    """A soft constraint that pulls `body` onto the pose of the movable body `target`.

    The sign of `relative_quat` decides which way round the body turns to get there.
    """

    target: str
    body: str
    solref: tuple[float, float] = (0.02, 1.0)
    solimp: Vec3 = (0.9, 0.95, 0.001)
    torque_scale: float = 1.0
    relative_quat: Quat = UPRIGHT
