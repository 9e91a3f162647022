"""A coffee machine: pressing its button, and moving a mug to it and from it."""

from collections.abc import Sequence
from typing import ClassVar

import jax.numpy as jnp
import numpy as np

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import CLOSE, OPEN, Observation, carry, move, offset
from jaxenvs.metaworld.parts import HARD, RED, STEEL, WHITE
from jaxenvs.metaworld.rewards import GOAL_RADIUS, carrying, distance, tolerance
from jaxenvs.metaworld.task import FULL_REWARD, Array, Moment, Outcome, Variations
from jaxenvs.metaworld.tasks.button import ButtonPress
from jaxenvs.metaworld.tasks.loose import LooseObjectTask
from jaxenvs.metaworld.tasks.original import OriginalTask
from jaxenvs.physics import Body, Box, Cylinder, Free, Inertia, Part, Site, Slide, turn

_SPOUT = 0.22  # how far in front of the machine's centre a mug is filled
_TRAVEL = 0.03  # of the button
_AT_MUG = 0.04  # from the fingers
_NEAR_ZONE = ((-0.1, 0.55, -0.001), (0.1, 0.65, 0.001))
_FAR_ZONE = ((-0.05, 0.7, -0.001), (0.05, 0.75, 0.001))


def machine() -> Body:
    button = Body(
        "button",
        [
            Slide("button_slide", (0, 1, 0), (0, _TRAVEL), damping=1, armature=0.001),
            Cylinder(0.032, (0, -0.22, 0.3), (0, -0.16, 0.3)),
            Site("button_face", (0, -0.22, 0.3)),
        ],
        inertia=Inertia(0.1, (5.56e-5, 5.12e-5, 5.56e-5), (0, -0.19, 0.3)),
        invweight=(3.30033, 0),
        rgba=WHITE,
    )
    housing: list[Part] = [
        Box((0.1, 0.098, 0.185), (0, 0, 0.185), name="tank"),
        # The palm can follow the button into the recess between these four.
        *(Box((0.031, 0.05, 0.035), (x, -0.133, 0.3), layer="recess") for x in (-0.069, 0.069)),
        *(Box((0.1, 0.05, 0.018), (0, -0.133, z)) for z in (0.248, 0.352)),
        Cylinder(0.016, (0, -0.141, 0.111), (0, -0.141, 0.193), rgba=STEEL),
        Cylinder(0.009, (0, -0.127, 0.135), (0, -0.091, 0.135), rgba=STEEL),
        Cylinder(0.039, (0, -0.19, 0.3), (0, -0.176, 0.3), rgba=STEEL, solid=False),
    ]
    return Body("machine", [*housing, button], movable=True, surface=HARD, rgba=(0.6, 0.1, 0.1, 1))


def mug() -> Body:
    return Body(
        "mug",
        [
            Free(),
            Cylinder(0.028, (0, 0, 0.002), (0, 0, 0.068)),
            Cylinder(0.02, (0.034, -0.005, 0.042), (0.034, 0.005, 0.042)),
            Cylinder(0.024, (0, 0, 0.06), (0, 0, 0.0685), rgba=(0.2, 0.1, 0.05, 1), solid=False),
        ],
        pos=(0, 0.6, 0),
        quat=turn("z", -0.06),  # as the original's lands after its drop
        inertia=Inertia(
            0.11,
            (6.8855e-5, 5.8072e-5, 5.0149e-5),
            (0.00309091, 0, 0.0356364),
            (0.699747, 0.101776, 0.101804, 0.699737),
        ),
        surface=HARD,
        rgba=WHITE,
    )


class CoffeeTask(OriginalTask):
    hand_start = (0.0, 0.4, 0.2)
    max_pairs, max_contacts = 19, 68
    contacts: ClassVar[Sequence[tuple[str, str]]] = (
        ("button", "tank"),
        ("recess", "palm"),
        ("recess", "finger"),
    )

    def parts(self) -> list[Part]:
        return [machine(), mug()]


class CoffeeButton(CoffeeTask, ButtonPress):
    """A variation is the machine's position. The rewards are those of button-press."""

    name = "coffee-button-v3"
    description = "Press the button on the coffee machine."
    goal_is_for_loose_object = False
    variations = Variations((-0.1, 0.8, -0.001), (0.1, 0.9, 0.001))
    goal_rgba = RED

    def place(self, variation: Array) -> dict[str, Array]:
        return {"machine": variation, "mug": offset(variation, y=-_SPOUT)}

    def goal(self, w: Moment) -> Array:
        face_y, face_z = -0.22, 0.3
        return offset(w.variation, y=face_y + _TRAVEL, z=face_z)

    def objects(self, w: Moment) -> list[Array]:
        return [w.pos("button_face"), np.array([1.0, 0, 0, 0])]

    def whole_way(self, w: Moment) -> Array:
        return _TRAVEL

    def expert(self, o: Observation) -> Array:
        level = offset(o.obj, z=0.03)
        lined_up = distance(o.hand, level, scale=(1, 0, 1)) < 0.02
        return move(o, offset(level, y=jnp.where(lined_up, -0.02, -0.1)), OPEN)


class MugTask(CoffeeTask, LooseObjectTask):
    """A variation is the mug's position and then the goal."""

    item = "mug"

    def score(self, w: Moment) -> Outcome:
        stretched, at_start = (distance(x, w.goal, scale=(2, 2, 1)) for x in (w.obj, w.start.obj))
        in_place = tolerance(stretched, upper=GOAL_RADIUS, margin=at_start)
        grip = {"radius": 0.02, "pad_slack": 0.05, "xz_slack": 0.05, "full_effort": 0.7}
        grasp = rewards.caging(w, **grip, blend="reach", reach_radius=_AT_MUG)
        carried = (distance(w.obj, w.tcp) < _AT_MUG) & (w.opening > 0)
        reward = jnp.where(stretched < GOAL_RADIUS, FULL_REWARD, carrying(grasp, in_place, carried))
        # The original's `grasp_success` tests for contact with a shape that never collides.
        return self.outcome(w, reward, grasp, in_place)._replace(reward=reward, grasp_success=0.0)

    def reward_v1(self, w: Moment) -> Array:
        return rewards.slide_v1(w)

    def expert(self, o: Observation) -> Array:
        deliver = move(o, offset(o.hand + o.goal - o.obj, z=0.005), CLOSE)
        return carry(o, offset(o.obj, z=0.06), deliver, closed=0.76, clearance=0.075)


class CoffeePush(MugTask):
    name = "coffee-push-v3"
    description = "Push the mug to the goal in front of the coffee machine."
    variations = Variations(
        _NEAR_ZONE[0] + _FAR_ZONE[0], _NEAR_ZONE[1] + _FAR_ZONE[1], min_separation=0.15
    )

    def place(self, variation: Array) -> dict[str, Array]:
        return {"mug": variation[:3], "machine": offset(variation[3:], y=_SPOUT)}


class CoffeePull(MugTask):
    name = "coffee-pull-v3"
    description = "Pull the mug away from the coffee machine to the goal."
    variations = Variations(
        _FAR_ZONE[0] + _NEAR_ZONE[0], _FAR_ZONE[1] + _NEAR_ZONE[1], min_separation=0.15
    )

    def place(self, variation: Array) -> dict[str, Array]:
        return {"mug": variation[:3], "machine": offset(variation[:3], y=_SPOUT)}

    def reward_v1(self, w: Moment) -> Array:
        # The original charges for the mug's distance from the origin, not from the fingers.
        charged = distance(jnp.append(w.obj[:2], w.settled.tcp[2]), 0)
        return super().reward_v1(w) + distance(w.obj, w.tcp) - charged
