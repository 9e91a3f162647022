"""Scenes built from primitives, and the backends that simulate them."""

from jaxenvs.physics._backends import BACKENDS, make_stepper, resolve_backend
from jaxenvs.physics._blueprint import Blueprint
from jaxenvs.physics._kinematics import Frames
from jaxenvs.physics._parts import (
    Body,
    Box,
    Camera,
    Capsule,
    Cylinder,
    Free,
    Hinge,
    Inertia,
    Part,
    Plane,
    Servo,
    Site,
    Slide,
    Sphere,
    Surface,
    Weld,
    turn,
)
from jaxenvs.physics._types import Inputs, PhysicsState, Report, Scene, Stepper

__all__ = [
    "BACKENDS", "Blueprint", "Body", "Box", "Camera", "Capsule", "Cylinder", "Frames", "Free",
    "Hinge", "Inertia", "Inputs", "Part", "PhysicsState", "Plane", "Report", "Scene", "Servo",
    "Site", "Slide", "Sphere", "Stepper", "Surface", "Weld", "make_stepper", "resolve_backend",
    "turn",
]  # fmt: skip
