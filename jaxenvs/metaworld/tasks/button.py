"""Pressing a big button."""

import jax.numpy as jnp

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import CLOSE, OPEN, Observation, come_down, move, offset
from jaxenvs.metaworld.parts import HARD, RED, WOOD
from jaxenvs.metaworld.rewards import both, distance, tolerance
from jaxenvs.metaworld.task import Array, Outcome, Task, Variations, World
from jaxenvs.physics import Body, Box, Cylinder, Inertia, Part, Site, Slide, Sphere, turn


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
            Cylinder(0.021, (0, -0.089, 0), (0, -0.167, 0), collides_as="capsule"),
            Cylinder(0.026, (0, -0.158, 0), (0, -0.174, 0), solid=False),
            Cylinder(0.043, (0, -0.172, 0), (0, -0.194, 0), name="head"),
            Sphere(0.016, (0, -0.174, 0), layer="collar"),  # the collar meets the box at one point
        ],
        inertia=Inertia(0.01, (0.001, 0.001, 0.001), (0, -0.1935, 0)),
        rgba=RED,
    )
    # The shaft's channel is narrower than the gripper, so one block stands for the housing.
    housing = Box((0.12, 0.102, 0.12), (0, 0.012, 0), rgba=(0.85, 0.7, 0.1, 1), name="housing")
    sites = [Site("released", (0, -0.1935, 0)), Site("pressed", (0, -0.1, 0))]
    parts: list[Part] = [housing, button, *sites]
    return Body("button_box", parts, quat=turn("x", tilt), movable=True, surface=HARD)


def wall(y: float) -> Box:
    return Box((0.1, 0.01, 0.075), (0.1, y, 0.075), surface=HARD, rgba=WOOD)


class ButtonTask(Task):
    """A variation is the box's position. The button travels along the world's `axis`."""

    hand_start = (0.0, 0.4, 0.2)
    goal_rgba = None
    contacts = (("collar", "housing"), ("head", "housing"))
    max_pairs, max_contacts = 14, 56
    axis: int
    near_within: float = 0.01
    pressed_within: float

    def goal(self, w: World) -> Array:
        return w.pos("pressed")

    def left_to_go(self, w: World, point: Array) -> Array:
        return abs(point[self.axis] - w.goal[self.axis])

    def reward(self, w: World, reach: Array, near: Array, pressed: Array) -> Array:
        raise NotImplementedError

    def score(self, w: World) -> Outcome:
        reach, remaining = distance(w.obj, w.tcp), self.left_to_go(w, w.obj)
        near = tolerance(reach, self.near_within, distance(w.obj, w.settled.tcp))
        pressed = tolerance(remaining, 0.005, self.left_to_go(w, w.pos("released")))
        return Outcome(
            reward=self.reward(w, reach, near, pressed),
            success=remaining <= self.pressed_within,
            near_object=reach <= 0.05,
            grasp_success=w.opening > 0,
            grasp_reward=near,
            in_place_reward=pressed,
            obj_to_target=remaining,
        )

    def progress_v1(self, w: World) -> Array:
        return rewards.progress_v1(self.left_to_go(w, w.obj), self.left_to_go(w, w.pos("released")))


class ButtonPressTopdown(ButtonTask):
    name = "button-press-topdown-v3"
    variations = Variations((-0.1, 0.8, 0.115), (0.1, 0.9, 0.115))
    axis, pressed_within = 2, 0.024

    def parts(self) -> list[Part]:
        return [button_box(-1.57)]

    def place(self, variation: Array) -> dict[str, Array]:
        return {"button_box": variation}

    def objects(self, w: World) -> list[Array]:
        return [offset(w.pos("button"), z=0.193), w.quat("button")]

    def reward(self, w: World, reach: Array, near: Array, pressed: Array) -> Array:
        return 5 * both(1 - w.opening, near) + 5 * pressed * (reach <= 0.03)

    def reward_v1(self, w: World) -> Array:
        return rewards.reach_and_move_v1(w, self.progress_v1(w))

    def expert(self, o: Observation) -> Array:
        return come_down(o, offset(o.goal, z=0.05), CLOSE, clearance=0.14, within=0.03)


class ButtonPressTopdownWall(ButtonPressTopdown):
    name = "button-press-topdown-wall-v3"

    def parts(self) -> list[Part]:
        return [*super().parts(), wall(0.7)]

    def reward(self, w: World, reach: Array, near: Array, pressed: Array) -> Array:
        return 5 * both(w.opening, near) + 5 * pressed * (reach <= 0.03)


class ButtonPress(ButtonTask):
    name = "button-press-v3"
    variations = Variations((-0.1, 0.85, 0.115), (0.1, 0.9, 0.115))
    axis, near_within, pressed_within = 1, 0.05, 0.02

    def parts(self) -> list[Part]:
        return [button_box(0)]

    def place(self, variation: Array) -> dict[str, Array]:
        return {"button_box": variation, "button_slide": 0.0}

    def objects(self, w: World) -> list[Array]:
        return [offset(w.pos("button"), y=-0.193), w.quat("button")]

    def reward(self, w: World, reach: Array, near: Array, pressed: Array) -> Array:
        return 2 * both(w.opening, near) + 8 * pressed * (reach <= 0.05)

    def reward_v1(self, w: World) -> Array:
        return rewards.reach_and_move_v1(w, self.progress_v1(w), w.left_tip)

    def expert(self, o: Observation) -> Array:
        # Shut, the fingers fit behind a wall; open, one reaches further than the palm.
        in_front = offset(o.obj, y=-0.025, z=0.03)
        lined_up = distance(o.hand, in_front, (1, 0.4, 1)) < 0.025
        push = move(o, offset(o.goal, y=-0.053, z=0.03), OPEN)
        return jnp.where(lined_up, push, come_down(o, in_front, CLOSE, within=0.015))


class ButtonPressWall(ButtonPress):
    name = "button-press-wall-v3"
    variations = Variations((-0.05, 0.85, 0.1149), (0.05, 0.9, 0.1151))
    near_within, pressed_within = 0.01, 0.03
    max_pairs, max_contacts = 13, 44

    def parts(self) -> list[Part]:
        return [*super().parts(), wall(0.6)]

    def reward(self, w: World, reach: Array, near: Array, pressed: Array) -> Array:
        approaching = 2 * both((1 - w.opening) / 2, near)
        return jnp.where(reach > 0.07, approaching, 4 + 2 * w.opening + 4 * pressed**2)

    def progress_v1(self, w: World) -> Array:
        # The original measures the whole way along z, where it is nothing.
        return rewards.progress_v1(self.left_to_go(w, w.obj), 0.0)
