"""Pressing a big button."""

from collections.abc import Sequence
from typing import ClassVar

import jax.numpy as jnp

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import CLOSE, OPEN, Observation, come_down, move, offset
from jaxenvs.metaworld.parts import HARD, RED, WOOD
from jaxenvs.metaworld.rewards import distance, hamacher_product, tolerance
from jaxenvs.metaworld.task import Array, Moment, Outcome, Variations
from jaxenvs.metaworld.tasks.original import OriginalTask
from jaxenvs.physics import Body, Box, Cylinder, Inertia, Part, Site, Slide, turn

_FACE = 0.193  # from the button's origin to the point that is observed


def button_box(tilt: float) -> Body:
    """A sprung button that sticks out of its box along -y, before it is tilted about x."""
    button = Body(
        "button",
        [
            Slide(
                "button_slide",
                (0, -1, 0),
                (-0.06, 0),
                damping=1,
                armature=0.001,
                stiffness=0.5,
                rest=0.5,
            ),
            Cylinder(0.021, (0, -0.089, 0), (0, -0.167, 0)),
            Cylinder(0.026, (0, -0.158, 0), (0, -0.174, 0), name="collar"),
            Cylinder(0.043, (0, -0.172, 0), (0, -0.194, 0), name="head"),
        ],
        inertia=Inertia(0.01, (0.001, 0.001, 0.001), (0, -0.1935, 0)),
        rgba=RED,
    )
    # Four blocks round a channel that the shaft passes through, and that stops the collar.
    blocks = [((0.12, 0.102, 0.048), (0.0, 0.012, z)) for z in (-0.072, 0.072)]
    blocks += [((0.047, 0.102, 0.024), (x, 0.012, 0.0)) for x in (-0.073, 0.073)]
    housing = [Box(*block, rgba=(0.85, 0.7, 0.1, 1), name="housing") for block in blocks]
    sites = [Site("released", (0, -0.1935, 0)), Site("pressed", (0, -0.1, 0))]
    parts: list[Part] = [*housing, button, *sites]
    return Body("button_box", parts, quat=turn("x", tilt), movable=True, surface=HARD)


def wall(y: float) -> Box:
    return Box((0.1, 0.01, 0.075), (0.1, y, 0.075), surface=HARD, rgba=WOOD)


class ButtonTask(OriginalTask):
    """A variation is the box's position. The button travels along `axis`: 1 for y, 2 for z."""

    hand_start = (0.0, 0.4, 0.2)
    goal_rgba: ClassVar[tuple[float, float, float, float] | None] = None
    contacts: ClassVar[Sequence[tuple[str, str]]] = (("collar", "housing"), ("head", "housing"))
    max_pairs, max_contacts = 24, 64
    axis: int
    reach_radius: float = 0.01  # within which the fingers earn all the credit for being near
    success_radius: float

    def goal(self, w: Moment) -> Array:
        return w.pos("pressed")

    def left_to_go(self, w: Moment, point: Array) -> Array:
        return abs(point[self.axis] - w.goal[self.axis])

    def whole_way(self, w: Moment) -> Array:
        return self.left_to_go(w, w.pos("released"))

    def reward(self, w: Moment, reach: Array, near: Array, pressed: Array) -> Array:
        raise NotImplementedError

    def reaches(self, achieved: Array, goal: Array) -> Array:
        return abs(achieved[self.axis] - goal[self.axis]) <= self.success_radius

    def score(self, w: Moment) -> Outcome:
        reach, remaining = distance(w.obj, w.tcp), self.left_to_go(w, w.obj)
        near = tolerance(reach, upper=self.reach_radius, margin=distance(w.obj, w.settled.tcp))
        pressed = tolerance(remaining, upper=0.005, margin=self.whole_way(w))
        return Outcome(
            reward=self.reward(w, reach, near, pressed),
            success=remaining <= self.success_radius,
            near_object=reach <= 0.05,
            grasp_success=w.opening > 0,
            grasp_reward=near,
            in_place_reward=pressed,
            obj_to_target=remaining,
        )

    def progress_v1(self, w: Moment) -> Array:
        return rewards.progress_v1(self.left_to_go(w, w.obj), at_start=self.whole_way(w))


class ButtonPressTopdown(ButtonTask):
    name = "button-press-topdown-v3"
    description = "Press the button down from above."
    variations = Variations((-0.1, 0.8, 0.115), (0.1, 0.9, 0.115))
    axis, success_radius = 2, 0.024
    contact_radius = 0.03  # pressing pays only with the fingers this near

    def parts(self) -> list[Part]:
        return [button_box(tilt=-1.57)]

    def place(self, variation: Array) -> dict[str, Array]:
        return {"button_box": variation}

    def objects(self, w: Moment) -> list[Array]:
        return [offset(w.pos("button"), z=_FACE), w.quat("button")]

    def reward(self, w: Moment, reach: Array, near: Array, pressed: Array) -> Array:
        return 5 * hamacher_product(1 - w.opening, near) + 5 * pressed * (
            reach <= self.contact_radius
        )

    def reward_v1(self, w: Moment) -> Array:
        return rewards.reach_and_move_v1(w, self.progress_v1(w))

    def expert(self, o: Observation) -> Array:
        return come_down(o, offset(o.goal, z=0.05), CLOSE, clearance=0.14, within=0.03)


class ButtonPressTopdownWall(ButtonPressTopdown):
    name = "button-press-topdown-wall-v3"
    description = "Get past the wall and press the button down from above."

    def parts(self) -> list[Part]:
        return [*super().parts(), wall(y=0.7)]

    def reward(self, w: Moment, reach: Array, near: Array, pressed: Array) -> Array:
        return 5 * hamacher_product(w.opening, near) + 5 * pressed * (reach <= self.contact_radius)


class ButtonPress(ButtonTask):
    name = "button-press-v3"
    description = "Press the button in from the front."
    variations = Variations((-0.1, 0.85, 0.115), (0.1, 0.9, 0.115))
    axis, reach_radius, success_radius = 1, 0.05, 0.02

    def parts(self) -> list[Part]:
        return [button_box(tilt=0)]

    def place(self, variation: Array) -> dict[str, Array]:
        return {"button_box": variation, "button_slide": 0.0}

    def objects(self, w: Moment) -> list[Array]:
        return [offset(w.pos("button"), y=-_FACE), w.quat("button")]

    def reward(self, w: Moment, reach: Array, near: Array, pressed: Array) -> Array:
        return 2 * hamacher_product(w.opening, near) + 8 * pressed * (reach <= self.reach_radius)

    def reward_v1(self, w: Moment) -> Array:
        return rewards.reach_and_move_v1(w, self.progress_v1(w), finger=w.left_tip)

    def expert(self, o: Observation) -> Array:
        # The fingers shut to fit behind a wall, then open so that one reaches past the palm.
        in_front = offset(o.obj, y=-0.025, z=0.03)
        lined_up = distance(o.hand, in_front, scale=(1, 0.4, 1)) < 0.025
        push = move(o, offset(o.goal, y=-0.053, z=0.03), OPEN)
        return jnp.where(lined_up, push, come_down(o, in_front, CLOSE, within=0.015))


class ButtonPressWall(ButtonPress):
    name = "button-press-wall-v3"
    description = "Get past the wall and press the button in from the front."
    variations = Variations((-0.05, 0.85, 0.1149), (0.05, 0.9, 0.1151))
    reach_radius, success_radius = 0.01, 0.03

    def parts(self) -> list[Part]:
        return [*super().parts(), wall(y=0.6)]

    def reward(self, w: Moment, reach: Array, near: Array, pressed: Array) -> Array:
        is_far, approaching = reach > 0.07, 2 * hamacher_product((1 - w.opening) / 2, near)
        return jnp.where(is_far, approaching, 4 + 2 * w.opening + 4 * pressed**2)

    def progress_v1(self, w: Moment) -> Array:
        # The original measures the whole way along z, where it is zero.
        return rewards.progress_v1(self.left_to_go(w, w.obj), at_start=0.0)
