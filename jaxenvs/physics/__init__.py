"""Scenes built from shapes, and the backends that simulate them."""

from jaxenvs.physics.backends.choice import (
    BACKENDS,
    is_differentiable,
    kernel_options,  # noqa: F401 - for RobotEnv, and not public
    make_stepper,
    resolve_backend,
)
from jaxenvs.physics.interface import Inputs, PhysicsState, Report, Scaling, Scene, Stepper
from jaxenvs.physics.rotations import turn
from jaxenvs.physics.scene.blueprint import Blueprint
from jaxenvs.physics.scene.kinematics import Frames
from jaxenvs.physics.scene.parts import (
    Body,
    Box,
    Camera,
    Capsule,
    Cylinder,
    Ellipsoid,
    Free,
    Gearing,
    Hinge,
    Inertia,
    Mesh,
    Part,
    Plane,
    Servo,
    Site,
    Slide,
    Sphere,
    Surface,
    Weld,
)

__all__ = [
    "BACKENDS", "Blueprint", "Body", "Box", "Camera", "Capsule", "Cylinder", "Ellipsoid",
    "Frames", "Free", "Gearing", "Hinge", "Inertia", "Inputs", "Mesh", "Part", "PhysicsState",
    "Plane", "Report", "Scaling", "Scene", "Servo", "Site", "Slide", "Sphere", "Stepper", "Surface",
    "Weld", "is_differentiable", "make_stepper", "resolve_backend", "turn",
]  # fmt: skip
