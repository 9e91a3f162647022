"""Pieces of MJCF that several tests use."""

from jaxenvs.metaworld import Task
from jaxenvs.metaworld.task_scene import blueprint_of

BLOCK = '<body name="block"><freejoint/><geom type="box" size=".02 .02 .02" {}/></body>'
RED, GREEN, BLUE, YELLOW = (1, 0, 0, 1), (0, 1, 0, 1), (0, 0, 1, 1), (1, 1, 0, 1)


def in_a_task(*bodies):
    return blueprint_of(type("Shown", (Task,), {"name": "shown", "parts": lambda _: bodies})())


def hinged(joint="", body=""):
    return f'<body name="b" {body}><joint name="j" {joint}/><geom name="g" size=".1"/></body>'


def mesh(setting='rgba="0 1 0 1"'):
    return f'<geom type="mesh" mesh="cube" contype="0" conaffinity="0" group="1" {setting}/>'


def box(setting='group="3"', rgba="0 0 1 1", half=0.02):
    return f'<geom type="box" size="{half} {half} {half}" rgba="{rgba}" {setting}/>'
