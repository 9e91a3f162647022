"""Sliding a plate into and out of a hockey goal."""

import jax.numpy as jnp

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import CLOSE, Observation, come_down, move, offset
from jaxenvs.metaworld.parts import HARD, RED, UNSEEN, WHITE
from jaxenvs.metaworld.rewards import (
    GOAL_RADIUS,
    distance,
    hamacher_product,
    planar_distance,
    tolerance,
)
from jaxenvs.metaworld.task import FULL_REWARD, Array, Moment, Outcome, Variations
from jaxenvs.metaworld.tasks.original import OriginalTask
from jaxenvs.physics import Body, Box, Capsule, Cylinder, Inertia, Part, Slide, turn


def plate() -> Body:
    return Body(
        "plate",
        [
            Slide("plate_x", (1, 0, 0), (-0.2, 0.2), damping=1, armature=0.001),
            Slide("plate_y", (0, 1, 0), (0, 0.3), damping=1, armature=0.001),
            # It collides as a box, as the original's does.
            Cylinder(0.05, (0, 0, -0.015), (0, 0, 0.015), collides_as="box"),
        ],
        pos=(0, 0.6, 0.015),
        inertia=Inertia(0.05, (4.5417e-5, 4.5417e-5, 8.3333e-5)),
        invweight=(20, 0),
        surface=HARD,
        rgba=(0.12, 0.12, 0.13, 1),
    )


def rail(start: tuple[float, float], end: tuple[float, float]) -> list[Part]:
    """A bar along the table, which a hard push drives the plate through.

    The original's MuJoCo lets go once the bar's axis is inside the plate. Ours holds on until the
    plate's underside is the nearer way out, so the bar that collides lies at that height.
    """
    return [
        Capsule(0.008, (*start, 0.009), (*end, 0.009), solid=False),
        Capsule(0.008, (*start, 0.0005), (*end, 0.0005), layer="rail", rgba=UNSEEN),
    ]


def cage(heading: float) -> Body:
    """The goal, open towards -y before it is turned by `heading`."""
    parts: list[Part] = [
        Capsule(0.008, (-0.1, -0.0685, 0.174), (0.1, -0.0685, 0.174)),
        *rail((-0.1, 0.077), (0.1, 0.077)),
        Box((0.103, 0.0535, 0.0027), (0, -0.016, 0.1767), rgba=WHITE),
        Box((0.103, 0.003, 0.086), (0, 0.0585, 0.0935), turn("x", 0.233), rgba=WHITE),
    ]
    for x in (-0.1, 0.1):
        parts += [
            Capsule(0.008, (x, -0.0685, 0.009), (x, -0.0685, 0.173), name="post"),
            *rail((x, -0.069), (x, 0.077)),
            Box((0.0035, 0.064, 0.084), (1.015 * x, -0.006, 0.0934), rgba=WHITE),
        ]
    return Body("cage", parts, quat=turn("z", heading), movable=True, surface=HARD, rgba=RED)


class PlateTask(OriginalTask):
    """A variation is the spot that the reward takes for the plate's start, and then the goal."""

    goal_rgba = RED
    max_pairs, max_contacts = 22, 64
    contacts = (("plate", "rail"), ("plate", "post"))
    success_radius = 0.07
    heading = 0.0
    margin_cut = 0.05  # taken off the starting distances that scale the reward
    hand_offset: tuple[float, float, float]  # where the expert keeps its hand, from the plate

    def parts(self) -> list[Part]:
        return [plate(), cage(self.heading)]

    def goal(self, w: Moment) -> Array:
        return w.variation[3:]

    def objects(self, w: Moment) -> list[Array]:
        return [w.pos("plate"), w.quat_xyzw("plate")]

    def shaped(self, w: Moment, near: Array, in_place: Array) -> Array:
        at_plate = (w.tcp[2] <= 0.03) & (distance(w.tcp, w.obj) < 0.07)
        return jnp.where(at_plate, 2 + 7 * in_place, 1.5 * near)

    def score(self, w: Moment) -> Outcome:
        start, reach, remaining = w.variation[:3], distance(w.tcp, w.obj), distance(w.obj, w.goal)
        margin = distance(start, w.goal) - self.margin_cut
        in_place = tolerance(remaining, upper=GOAL_RADIUS, margin=margin)
        near = tolerance(reach, upper=0.05, margin=distance(w.settled.tcp, start) - self.margin_cut)
        return Outcome(
            reward=jnp.where(remaining < GOAL_RADIUS, FULL_REWARD, self.shaped(w, near, in_place)),
            success=remaining <= self.success_radius,
            near_object=reach <= 0.03,
            grasp_success=0.0,
            grasp_reward=near,
            in_place_reward=in_place,
            obj_to_target=remaining,
        )

    def reward_v1(self, w: Moment) -> Array:
        return rewards.slide_v1(w)

    def success_v1(self, w: Moment) -> Array:
        return planar_distance(w.obj, w.goal) <= self.success_radius

    def expert(self, o: Observation) -> Array:
        spot = offset(o.obj, *self.hand_offset)
        in_touch = (planar_distance(o.hand, spot) < 0.04) & (o.hand[2] < spot[2] + 0.006)
        slide = move(o, (o.hand + o.goal - o.obj).at[2].set(spot[2]), CLOSE)
        press = come_down(o, spot - jnp.array([0, 0, 0.01]), CLOSE, clearance=0.06)
        return jnp.where(in_touch, slide, press)


class PlateSlide(PlateTask):
    name = "plate-slide-v3"
    description = "Slide the plate forward into the net."
    variations = Variations((0, 0.6, 0, -0.1, 0.85, 0), (0, 0.6, 0, 0.1, 0.9, 0))
    margin_cut, hand_offset = 0.0, (0, -0.085, 0.04)

    def place(self, variation: Array) -> dict[str, Array]:
        return {"cage": variation[3:], "plate_x": 0, "plate_y": 0}

    def shaped(self, w: Moment, near: Array, in_place: Array) -> Array:
        return 8 * hamacher_product(near, in_place)


class PlateSlideSide(PlateTask):
    name = "plate-slide-side-v3"
    description = "Slide the plate sideways into the net."
    variations = Variations((0, 0.6, 0, -0.3, 0.54, 0), (0, 0.6, 0, -0.25, 0.66, 0))
    heading, hand_offset = 1.57, (0.08, 0, 0.04)

    def place(self, variation: Array) -> dict[str, Array]:
        return {"cage": (-0.3, 0.6, 0), "plate_x": 0, "plate_y": 0}


class PlateSlideBack(PlateTask):
    name = "plate-slide-back-v3"
    description = "Slide the plate back from the net towards the robot, to the goal."
    variations = Variations((0, 0.85, 0, -0.1, 0.6, 0.015), (0, 0.85, 0, 0.1, 0.6, 0.015))
    hand_offset = (0, -0.04, 0.055)  # pressing on its top

    def place(self, variation: Array) -> dict[str, Array]:
        return {"cage": variation[:3], "plate_x": 0, "plate_y": 0.15}


class PlateSlideBackSide(PlateTask):
    name = "plate-slide-back-side-v3"
    description = "Slide the plate sideways away from the net, to the goal."
    variations = Variations((-0.25, 0.6, 0, -0.05, 0.6, 0.015), (-0.25, 0.6, 0, 0.15, 0.6, 0.015))
    heading, hand_offset = 1.57, (0.025, 0, 0.055)

    def place(self, variation: Array) -> dict[str, Array]:
        return {"cage": variation[:3], "plate_x": -0.15, "plate_y": 0}
