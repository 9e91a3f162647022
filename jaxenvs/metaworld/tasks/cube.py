"""Sliding a cube across the table, and carrying it to a hole, a shelf or a bin."""

from dataclasses import replace
from typing import ClassVar

import jax.numpy as jnp

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import CLOSE, Observation, carry, come_down, offset
from jaxenvs.metaworld.parts import BLUE, GRIPPY, HARD, RED, WOOD
from jaxenvs.metaworld.rewards import (
    GOAL_RADIUS,
    distance,
    hamacher_product,
    planar_distance,
    tolerance,
)
from jaxenvs.metaworld.task import FULL_REWARD, Array, Moment, Outcome, Variations
from jaxenvs.metaworld.tasks.loose import (
    LooseObjectTask,
    PushingTask,
    above_funnel,
    bring,
    deck,
    nearness,
    pinching,
)
from jaxenvs.physics import Body, Box, Free, Inertia, Part, Surface
from jaxenvs.physics.scene.parts import Rgba, Vec3

_SIZE = (0.02, 0.02, 0.02)
_ROUGH = replace(GRIPPY, friction=(2.0, 0.1, 0.002))


def _upright_cube(mass: float, pos: Vec3, surface: Surface = GRIPPY, rgba: Rgba = WOOD) -> Body:
    """A cube with so much inertia that it never turns."""
    inertia = Inertia(mass, (1e5, 1e5, 1e5))
    return Body("cube", [Free(), Box(_SIZE)], pos=pos, inertia=inertia, surface=surface, rgba=rgba)


def _tumbling_cube(pos: Vec3, centre: Vec3, rgba: Rgba) -> Body:
    return Body(
        "cube",
        [Free(), Box(_SIZE, centre)],
        pos=pos,
        inertia=Inertia(0.1, (2.6667e-5, 2.6667e-5, 2.6667e-5), centre),
        surface=replace(HARD, condim=4),
        rgba=rgba,
    )


class CubeTask(LooseObjectTask):
    item = "cube"
    held: ClassVar[str | None] = "cube"
    max_pairs, max_contacts = 12, 44


class PushBack(PushingTask, CubeTask):
    name = "push-back-v3"
    description = "Slide the cube back towards the robot, to the goal."
    variations = Variations(
        (-0.1, 0.8, 0.02, -0.1, 0.6, 0.0199),
        (0.1, 0.85, 0.02, 0.1, 0.7, 0.0201),
        min_separation=0.15,
    )

    def parts(self) -> list[Part]:
        return [_upright_cube(mass=0.75, pos=(0, 0.6, 0.02), surface=_ROUGH)]

    def score(self, w: Moment) -> Outcome:
        grasp, in_place = pinching(w, radius=0.007, grip_slack=0.003, xz_slack=0.01), nearness(w)
        gripped = (distance(w.obj, w.tcp) < 0.01) & (w.opening > 0) & (w.opening < 0.55)
        under_way = distance(w.start.obj, w.goal) - distance(w.obj, w.goal) > 0.01
        shaped = rewards.carrying(grasp, in_place, carried=gripped & under_way)
        return self.outcome(w, shaped, grasp, in_place)


class SweepingTask(PushingTask, CubeTask):
    success_radius = 0.05

    def swept(self, w: Moment, target: Array, grasp: Array) -> Outcome:
        in_place, remaining = nearness(w, target), distance(w.obj, target)
        shaped = 2 * grasp + 6 * hamacher_product(grasp, in_place)
        return Outcome(
            reward=jnp.where(remaining < GOAL_RADIUS, FULL_REWARD, shaped),
            success=remaining <= self.success_radius,
            near_object=distance(w.obj, w.tcp) <= 0.03,
            grasp_success=w.touching & (w.opening > 0),
            grasp_reward=grasp,
            in_place_reward=in_place,
            obj_to_target=remaining,
        )


class Sweep(SweepingTask):
    """A variation is the cube's position; the goal is level with it at the table's right."""

    name = "sweep-v3"
    description = "Sweep the cube sideways to the goal near the end of the table."
    variations = Variations((-0.1, 0.6, 0.02), (0.1, 0.7, 0.02))
    goal_rgba = (0.5, 0.5, 1.0, 1.0)
    scalar_first = True

    def parts(self) -> list[Part]:
        return [_tumbling_cube((0, 0.6, 0.02), centre=(0, 0, 0.02), rgba=WOOD)]

    def place(self, variation: Array) -> dict[str, Array]:
        return {"cube": variation}

    def goal(self, w: Moment) -> Array:
        return jnp.array([0.5, w.variation[1], 0.01])

    def score(self, w: Moment) -> Outcome:
        return self.swept(w, w.goal, pinching(w, radius=0.02, grip_slack=0.01, xz_slack=0.005))

    def expert(self, o: Observation) -> Array:
        return super().expert(o._replace(obj=offset(o.obj, z=0.02)))


class HoleTask(CubeTask):
    """The table top is raised and rimless, with a square hole in it."""

    has_rim = False
    max_pairs, max_contacts = 20, 80
    goal_rgba = BLUE
    success_radius = 0.05

    def parts(self) -> list[Part]:
        return [_upright_cube(mass=0.01, pos=(0, 0.6, 0.07))]

    def table(self) -> list[Part]:
        # The seams matter: they push aside a cube that starts sunk across one.
        strip = [(-0.08, 0.08, 0.2, 0.76), (-0.08, 0.08, 0.92, 1.0)]
        return deck(height=0.05, spans=[*strip, (-0.7, -0.08, 0.2, 1.0), (0.08, 0.7, 0.2, 1.0)])


class SweepInto(HoleTask, SweepingTask):
    name = "sweep-into-v3"
    description = "Sweep the cube into the hole in the table."
    variations = Variations(
        (-0.1, 0.6, 0.02, -0.001, 0.8399, 0.0199),
        (0.1, 0.7, 0.02, 0.001, 0.8401, 0.0201),
        min_separation=0.15,
        fixed_goal=(0, 0.84, 0.02),
    )
    goal_weights = (1, 1, 0)

    def goal(self, w: Moment) -> Array:
        return self.variations.fixed_goal

    def score(self, w: Moment) -> Outcome:
        grasp = pinching(w, radius=0.02, grip_slack=0.005, xz_slack=0.01)
        return self.swept(w, w.goal.at[2].set(w.obj[2]), grasp)

    def _has_fallen(self, w: Moment) -> Array:
        has_dropped, within_table = w.obj[2] < w.start.obj[2] - 0.05, abs(w.obj[1] - 0.7) < 0.3
        return has_dropped & within_table

    def reward_v1(self, w: Moment) -> Array:
        arrived = rewards.progress_v1(remaining=0.0, at_start=planar_distance(w.start.obj, w.goal))
        at_cube = distance(w.obj, w.tcp) < rewards.V1_AT_OBJECT
        return jnp.where(self._has_fallen(w), at_cube * arrived, super().reward_v1(w))

    def success_v1(self, w: Moment) -> Array:
        return self._has_fallen(w) | super().success_v1(w)


class HandInsert(HoleTask):
    name = "hand-insert-v3"
    description = "Take the cube down into the hole in the table."
    variations = Variations(
        (-0.1, 0.6, 0.05, -0.04, 0.8, -0.0201),
        (0.1, 0.7, 0.05, 0.04, 0.88, -0.0199),
        min_separation=0.15,
    )
    hand_range = ((-0.5, 0.4, -0.15), (0.5, 1.0, 0.5))
    scalar_first = True

    def score(self, w: Moment) -> Outcome:
        grasp = rewards.caging(w, radius=0.015, pad_slack=0.05, xz_slack=0.005, blend="caging")
        in_place, at_cube = nearness(w), (distance(w.obj, w.tcp) < 0.02) & (w.opening > 0)
        shaped = hamacher_product(grasp, in_place) + at_cube * (1 + 7 * in_place)
        return self.outcome(w, shaped, grasp, in_place)

    def reward_v1(self, w: Moment) -> Array:
        """Only the hand counts: over the hole, then down into it."""
        sideways = planar_distance(w.tcp, w.goal)
        descent = rewards.progress_v1(abs(w.tcp[2] - w.goal[2]), self.hand_start[2] - w.goal[2])
        over_hole = sideways < 0.05
        return jnp.where(over_hole, descent, 0) - sideways

    def success_v1(self, w: Moment) -> Array:
        """The original tests where the cube began, so this never holds."""
        return distance(w.start.obj, w.goal) <= self.success_radius

    def expert(self, o: Observation) -> Array:
        clear_of_edges = jnp.array([o.goal[0], o.goal[1].clip(0.815, 0.865), 0.02])
        return bring(o, clear_of_edges, over=0.09)


class ShelfPlace(CubeTask):
    """The goal is 30 cm above the foot of the bookcase, just over its middle shelf."""

    name = "shelf-place-v3"
    description = "Pick up the cube and put it on the middle shelf of the bookcase."
    max_pairs, max_contacts = 14, 52
    variations = Variations(
        (-0.1, 0.5, 0.019, -0.1, 0.8, 0.299), (0.1, 0.6, 0.021, 0.1, 0.9, 0.301), min_separation=0.1
    )

    def parts(self) -> list[Part]:
        boards: list[Part] = [
            *(Box((0.01, 0.1, 0.32), (x, 0, 0.32)) for x in (-0.11, 0.11)),
            Box((0.1, 0.01, 0.32), (0, 0.09, 0.32)),
            Box((0.1, 0.095, 0.03), (0, -0.015, 0.03)),
            Box((0.1, 0.095, 0.01), (0, -0.015, 0.24)),
            Box((0.12, 0.1, 0.01), (0, 0, 0.65), solid=False),  # out of reach
        ]
        bookcase = Body("bookcase", boards, movable=True, surface=HARD, rgba=WOOD)
        return [_upright_cube(mass=0.01, pos=(0, 0.6, 0.02), surface=_ROUGH, rgba=BLUE), bookcase]

    def place(self, variation: Array) -> dict[str, Array]:
        return {"cube": variation[:2], "bookcase": offset(variation[3:], z=-0.3)}

    def score(self, w: Moment) -> Outcome:
        grasp, in_place = rewards.caging(w, radius=0.02, pad_slack=0.05, xz_slack=0.01), nearness(w)
        # Going in below the shelf costs more the lower and the deeper the cube is.
        shelf_height, zone_size = 0.24, 0.15
        low, deep = 1 - w.obj[2] / shelf_height, 1 + (w.obj[1] - w.goal[1]) / zone_size
        below = (low > 0) & (low < 1) & (deep > 0) & (abs(w.obj[0] - w.goal[0]) < zone_size)
        cost = jnp.where(below, jnp.where(deep > 1, 1, hamacher_product(low, deep)), 0)
        on_course = jnp.maximum(in_place - cost, 0)
        carried = (distance(w.obj, w.tcp) < 0.025) & rewards.is_lifted(w, height=0.01)
        shaped = rewards.carrying(grasp, in_place, carried, progress=on_course)
        return self.outcome(w, shaped, grasp, on_course)

    def reward_v1(self, w: Moment) -> Array:
        return rewards.pick_and_place_v1(w, w.start.obj[2], lift=0.04, height_penalty=2)

    def expert(self, o: Observation) -> Array:
        lined_up = distance(o.obj, o.goal, scale=(1, 0, 1)) < 0.025
        return bring(o, offset(o.goal, y=jnp.where(lined_up, 0, -0.19)))


def _bin(name: str, x: float, rgba: Rgba) -> Body:
    shapes: list[Part] = [
        Box((0.1, 0.1, 0.005), (0, 0, 0.005), layer="inner"),
        *(Box((0.1, 0.005, 0.03), (0, side, 0.03)) for side in (-0.095, 0.095)),
        *(Box((0.005, 0.09, 0.03), (side, 0, 0.03)) for side in (-0.095, 0.095)),
    ]
    return Body(name, shapes, pos=(x, 0.7, 0), surface=HARD, rgba=rgba)


class BinPicking(CubeTask):
    """Only the first two numbers of a variation are used: where the cube lies in its bin."""

    name = "bin-picking-v3"
    description = "Move the cube from the red bin to the middle of the blue bin."
    max_pairs, max_contacts = 17, 64
    variations = Variations(
        (-0.21, 0.65, 0.02, 0.1199, 0.699, -0.001), (-0.03, 0.75, 0.02, 0.1201, 0.701, 0.001)
    )
    hand_range = ((-0.5, 0.4, 0.07), (0.5, 1.0, 0.5))
    goal_rgba = held = None
    success_radius, scalar_first = 0.05, True

    def parts(self) -> list[Part]:
        cube = _tumbling_cube((-0.12, 0.7, 0.04), centre=(0, 0, 0), rgba=(0, 1, 0, 1))
        return [cube, _bin("source", -0.12, RED), _bin("destination", 0.12, BLUE)]

    def place(self, variation: Array) -> dict[str, Array]:
        return {"cube": variation[:2]}

    def goal(self, w: Moment) -> Array:
        return w.pos("destination")

    def remember(self, w: Moment) -> Array:
        """The cube's distance from the goal after the first step."""
        return jnp.where(w.memory > 0, w.memory, distance(w.obj, w.goal))

    def score(self, w: Moment) -> Outcome:
        grasp = rewards.caging(
            w, radius=0.015, pad_slack=0.05, xz_slack=0.01, full_effort=0.7, blend="caging"
        )
        in_place = tolerance(distance(w.obj, w.goal), upper=GOAL_RADIUS, margin=w.memory[0])
        clear = above_funnel(w.hand, [w.start.obj, w.goal], height=0.2, flare=0.02, margin=0.05)
        near = distance(w.obj, w.hand) < 0.04
        carried = near & rewards.is_lifted(w, height=0.02) & (w.opening >= 0.43)
        shaped = rewards.carrying(
            grasp, in_place, carried, progress=hamacher_product(clear, in_place)
        )
        outcome = self.outcome(w, shaped, grasp, in_place)
        return outcome._replace(near_object=near, grasp_success=carried)

    def reward_v1(self, w: Moment) -> Array:
        """Like `rewards.pick_and_place_v1` in the plane, with pay for letting go over the goal."""
        reach, sideways = distance(w.obj, w.tcp), planar_distance(w.obj, w.tcp)
        over_cube, hover = sideways < 0.06, sideways + abs(w.tcp[2] - w.settled.tcp[2])
        approach = (reach < rewards.V1_AT_OBJECT) * rewards.closing_v1(w)
        approach -= jnp.where(over_cube, reach, hover)

        lift, rise = 0.1, w.obj[2] - w.start.obj[2]
        wanted, picked = w.start.obj[2] + lift, rise >= lift - rewards.V1_LIFT_SLACK
        in_hand, is_low = reach < rewards.V1_IN_HAND, rise < 0.05
        rising = in_hand & (rise > rewards.V1_OFF_TABLE)
        lifting = rewards.V1_LIFT_RATE * jnp.where(picked, wanted, rising * w.obj[2])

        over_goal, grip_penalty = (abs(w.obj - w.goal)[:2] < GOAL_RADIUS).all(), 200
        whole_way = planar_distance(w.start.obj, w.goal) + wanted
        placing = rewards.progress_v1(planar_distance(w.obj, w.goal), whole_way)
        placing -= over_goal * grip_penalty * w.action[-1]
        on_the_way = approach + lifting + (picked & in_hand) * placing
        return jnp.where(over_goal & is_low, placing, on_the_way)

    def success_v1(self, w: Moment) -> Array:
        return planar_distance(w.obj, w.goal) <= self.success_radius

    def expert(self, o: Observation) -> Array:
        # Open fingers would land on the bin's wall if they centred on a cube beside it.
        grasp = offset(o.obj, z=0.035).at[1].set(o.obj[1].clip(0.67, 0.73))
        drop = come_down(o, offset(o.goal, z=0.065), CLOSE, clearance=0.1)
        return carry(o, grasp, drop, closed=0.65)
