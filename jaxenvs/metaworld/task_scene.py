"""A task's whole scene: its parts, the arm and the table, and what collides with what."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from jaxenvs.metaworld import mjcf_files, sawyer
from jaxenvs.metaworld.task import Task, felt_names
from jaxenvs.physics import Blueprint, Body, Free, Part, Scene, Site
from jaxenvs.physics.scene.parts import Joint, Shape
from jaxenvs.robot import RobotOptions

_LEAST_PAIRS, _PAIRS_PER_SHAPE, _CONTACTS_PER_PAIR = 32, 8, 4
_LAYER_CONTACTS = (
    ("finger", "table"),
    ("finger", "far_rim"),
    *((part, other) for part in ("finger", "palm") for other in ("fixture", "object")),
    *(("object", other) for other in ("table", "floor", "rim", "fixture", "inner", "object")),
)
# What a hand that points down, within `hand_range`, never meets.
_TURNED_CONTACTS = (("palm", "table"), ("palm", "rim"), ("finger", "rim"))


def _walk(parts: Sequence[Part]) -> Iterator[Part]:
    for part in parts:
        yield part
        if isinstance(part, Body):
            yield from _walk(part.parts)


def _layers(parts: Sequence[Part], inherited: str | None = None) -> Iterator[str | None]:
    for part in parts:
        if isinstance(part, Body):
            yield from _layers(part.parts, part.layer or inherited)
        elif isinstance(part, Shape) and part.solid:
            yield from (part.layer or inherited, part.name)


def _with_layer(part: Any) -> Part:
    if not isinstance(part, Body | Shape) or part.layer is not None:
        return part
    free = isinstance(part, Body) and any(isinstance(child, Free) for child in part.parts)
    return replace(part, layer="object" if free else "fixture")


def _frame_names(parts: Sequence[Part]) -> set[str]:
    return {part.name for part in _walk(parts) if isinstance(part, Body | Site)}


def sources_of(parts: Sequence[Part]) -> list[mjcf_files.Source]:
    return [part.source for part in _walk(parts) if isinstance(part, Body | Shape) and part.source]


def held_names(task: Task) -> Sequence[str]:
    return [task.held] if isinstance(task.held, str) and task.held else task.held or []


def blueprint_of(task: Task) -> Blueprint:
    own = [_with_layer(part) for part in task.parts()]
    # A site called "hand" would otherwise be observed in place of the hand.
    if taken := _frame_names(own) & _frame_names(sawyer.arm()):
        raise ValueError(f"{task.name} uses names that are the robot's: {sorted(taken)}.")
    objects = [
        part
        for part in own
        if isinstance(part, Body) and any(isinstance(p, Joint | Free) for p in _walk([part]))
    ]
    shapes = sum(isinstance(part, Shape) and part.solid for part in _walk(objects))
    pairs = max(_LEAST_PAIRS, _PAIRS_PER_SHAPE * shapes)
    parts = [*sawyer.arm(task.palm), *task.table(), *(sawyer.rim() if task.has_rim else ()), *own]
    present = set(_layers(parts))
    return Blueprint(
        parts=parts,
        contacts=[*(pair for pair in _LAYER_CONTACTS if present >= set(pair)), *task.contacts],
        servos=sawyer.SERVOS,
        weld=sawyer.WELD,
        timestep=0.0025,
        substeps=5,
        box_stiffness=0.5 if task.imitates_mujoco_3_3 else 1.0,
        # The thin fingers mostly meet a fixture edge on edge.
        edge_contacts=[("finger", "fixture")] if "fixture" in present else [],
        multiccd=not task.imitates_mujoco_3_3,
        max_pairs=pairs if task.max_pairs is None else task.max_pairs,
        max_contacts=_CONTACTS_PER_PAIR * pairs if task.max_contacts is None else task.max_contacts,
        touches=[(pad, held) for held in held_names(task) for pad in ("left_pad", "right_pad")],
        objects=[body.name for body in objects],
        felt=felt_names(task),
    )


def scene_of(blueprint: Blueprint, options: RobotOptions) -> Scene:
    """A task's scene under these options."""
    if options.control != "position":
        present = set(_layers(blueprint.parts))
        turned = [pair for pair in _TURNED_CONTACTS if present >= set(pair)]
        blueprint = replace(blueprint, contacts=[*blueprint.contacts, *turned])
    return options.scene(blueprint, sawyer.ARM)
