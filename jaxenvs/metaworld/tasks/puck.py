"""Reaching past, pushing and carrying a puck, on an open table or with something in the way."""

from dataclasses import replace

import jax.numpy as jnp

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import Observation, come_down, move, offset
from jaxenvs.metaworld.parts import BLUE, HARD, RED, UNSEEN, WOOD, puck
from jaxenvs.metaworld.rewards import caging, carrying, distance, hamacher_product, tolerance
from jaxenvs.metaworld.sawyer import FINGERTIP_DEPTH
from jaxenvs.metaworld.task import FULL_REWARD, Array, Moment, Outcome, Variations
from jaxenvs.metaworld.tasks.loose import (
    LooseObjectTask,
    PushingTask,
    above_funnel,
    astride,
    bring,
    deck,
    nearness,
)
from jaxenvs.physics import Box, Cylinder, Free, Inertia, Part, Surface

_WALL_Y, _WAYPOINT_Y = 0.75, 0.77
_WALL = Box((0.12, 0.01, 0.06), (0.1, _WALL_Y, 0.06), surface=HARD, rgba=WOOD)
_WALLS = [_WALL, replace(_WALL, surface=Surface(), rgba=UNSEEN)]  # the original has both
_GRIP_RADIUS = 0.015  # the puck's radius, as the caging reward takes it
_AT_PUCK = 0.02  # from the fingers


def _beyond_the_wall(lowest: float, highest: float) -> Variations:
    low, high = (-0.05, 0.6, 0.015, -0.05, 0.85, lowest), (0.05, 0.65, 0.015, 0.05, 0.9, highest)
    return Variations(low, high, min_separation=0.15)


def _two_legs(w: Moment, waypoint: Array, scale: Array) -> tuple[Array, Array]:
    """Nearness to a waypoint by the wall, and a bonus that leads there and then to the goal."""
    first_leg = nearness(w, jnp.array(waypoint), scale=scale)
    return first_leg, jnp.where(w.obj[1] > _WALL_Y, 5 + 3 * nearness(w), 1 + 4 * first_leg)


class PuckTask(LooseObjectTask):
    item = "puck"
    variations = Variations(
        (-0.1, 0.6, 0.02, -0.1, 0.8, 0.05), (0.1, 0.7, 0.02, 0.1, 0.9, 0.3), min_separation=0.15
    )
    max_pairs, max_contacts = 10, 36

    def parts(self) -> list[Part]:
        return [puck()]


class Reach(PuckTask):
    name = "reach-v3"
    description = "Move the fingertips to the goal."
    goal_is_for_loose_object = False
    goal_rgba = RED
    success_radius = 0.05

    def achieved(self, w: Moment) -> Array:
        return w.tcp

    def score(self, w: Moment) -> Outcome:
        remaining, at_start = distance(w.tcp, w.goal), distance(self.hand_start, w.goal)
        in_place = tolerance(remaining, upper=self.success_radius, margin=at_start)
        return Outcome(
            reward=FULL_REWARD * in_place,
            success=remaining <= self.success_radius,
            near_object=remaining,
            grasp_success=1.0,
            grasp_reward=remaining,
            in_place_reward=in_place,
            obj_to_target=remaining,
        )

    def reward_v1(self, w: Moment) -> Array:
        return rewards.progress_v1(distance(w.tcp, w.goal), distance(w.settled.tcp, w.goal))

    def expert(self, o: Observation) -> Array:
        return move(o, offset(o.goal, z=FINGERTIP_DEPTH), grip=0.0)


class ReachWall(Reach):
    name = "reach-wall-v3"
    description = "Move the fingertips to the goal behind the wall."
    max_pairs, max_contacts = 13, 40
    variations = _beyond_the_wall(lowest=0.05, highest=0.3)

    def parts(self) -> list[Part]:
        flat = Cylinder(0.03, (0, 0, -0.015), (0, 0, 0.015))
        return [replace(puck(), parts=[Free(), flat]), *_WALLS]

    def score(self, w: Moment) -> Outcome:
        return super().score(w)._replace(near_object=0.0, grasp_success=0.0, grasp_reward=0.0)

    def expert(self, o: Observation) -> Array:
        over_wall = jnp.maximum(0.17 - o.goal[2], 0)
        return come_down(o, offset(o.goal, z=FINGERTIP_DEPTH), grip=0.0, clearance=over_wall)


class Push(PushingTask, PuckTask):
    name = "push-v3"
    description = "Push the puck across the table to the goal."
    variations = Variations(
        (-0.1, 0.6, 0.02, -0.1, 0.8, 0.01), (0.1, 0.7, 0.02, 0.1, 0.9, 0.02), min_separation=0.15
    )
    held = "puck"
    success_radius = 0.05

    def score(self, w: Moment) -> Outcome:
        grasp = caging(w, _GRIP_RADIUS, pad_slack=0.05, xz_slack=0.005, blend="caging")
        in_place, at_puck = nearness(w), (distance(w.obj, w.tcp) < _AT_PUCK) & (w.opening > 0)
        shaped = jnp.where(at_puck, 1 + 4 * grasp + 5 * in_place, 2 * grasp)
        return self.outcome(w, shaped, grasp, in_place)


class PushWall(PushingTask, PuckTask):
    name = "push-wall-v3"
    description = "Push the puck round the wall to the goal."
    max_pairs, max_contacts = 13, 40
    variations = _beyond_the_wall(lowest=0.01, highest=0.02)
    held = "puck"

    def parts(self) -> list[Part]:
        return [puck(), *_WALLS]

    def score(self, w: Moment) -> Outcome:
        grasp = caging(w, _GRIP_RADIUS, pad_slack=0.05, xz_slack=0.005, blend="caging")
        at_puck = (distance(w.obj, w.tcp) < _AT_PUCK) & (w.opening > 0)
        _, progress = _two_legs(w, waypoint=[-0.05, _WAYPOINT_Y, w.obj[2]], scale=(3, 1, 1))
        return self.outcome(w, 2 * grasp + at_puck * progress, grasp, nearness(w))

    def expert(self, o: Observation) -> Array:
        blocked = (o.obj[0] > -0.055) & (o.obj[1] < 0.72)
        detour = jnp.array([-0.08, jnp.where(blocked, 0.67, 0.88), 0.0])
        on_detour = o.obj[1] < 0.82
        return super().expert(o._replace(goal=jnp.where(on_detour, detour, o.goal)))


class PickPlace(PuckTask):
    name = "pick-place-v3"
    description = "Pick up the puck and carry it to the goal."
    goal_rgba = BLUE
    held = "puck"

    def score(self, w: Moment) -> Outcome:
        lined_up = rewards.xz_caging(w, w.obj, w.start.obj, slack=0.005)
        caged = hamacher_product(astride(w, _GRIP_RADIUS), lined_up)
        grasp, in_place = (rewards.with_grip(w, caged) + caged) / 2, nearness(w)
        carried = (distance(w.obj, w.tcp) < _AT_PUCK) & rewards.is_lifted(w, height=0.01)
        return self.outcome(w, carrying(grasp, in_place, carried), grasp, in_place)

    def reward_v1(self, w: Moment) -> Array:
        return rewards.pick_and_place_v1(w, w.start.obj[2], lift=0.04, height_penalty=2)

    def expert(self, o: Observation) -> Array:
        return bring(o, o.goal)


class PickPlaceWall(PickPlace):
    name = "pick-place-wall-v3"
    description = "Pick up the puck and carry it past the wall to the goal."
    max_pairs, max_contacts = 13, 40
    variations = _beyond_the_wall(lowest=0.05, highest=0.3)

    def parts(self) -> list[Part]:
        return [puck(), *_WALLS]

    def score(self, w: Moment) -> Outcome:
        grasp = caging(w, _GRIP_RADIUS, pad_slack=0.05, xz_slack=0.005)
        carried = (distance(w.obj, w.tcp) < _AT_PUCK) & rewards.is_lifted(w, height=0.015)
        first_leg, progress = _two_legs(w, waypoint=[w.goal[0], _WAYPOINT_Y, 0.25], scale=(1, 1, 3))
        return self.outcome(
            w, hamacher_product(grasp, first_leg) + carried * progress, grasp, nearness(w)
        )

    def expert(self, o: Observation) -> Array:
        return bring(o, o.goal, over=0.19)


class PickOutOfHole(PuckTask):
    name = "pick-out-of-hole-v3"
    description = "Lift the puck out of the hole and carry it to the goal."
    max_pairs, max_contacts = 22, 88
    variations = Variations(
        (0, 0.75, 0.02, -0.1, 0.5, 0.15), (0, 0.75, 0.02, 0.1, 0.6, 0.3), min_separation=0.15
    )
    hand_range = ((-0.5, 0.4, -0.05), (0.5, 1.0, 0.5))
    scalar_first = True
    goal_rgba = BLUE

    def parts(self) -> list[Part]:
        inertia = Inertia(0.01, (1e5, 1e5, 1e5))
        return [replace(puck(), pos=(0, 0.75, 0.02), inertia=inertia)]

    def table(self) -> list[Part]:
        ends = [(-0.7, 0.7, 0.2, 0.65), (-0.7, 0.7, 0.95, 1.0)]
        sides = [(-0.7, -0.15, 0.65, 0.95), (0.15, 0.7, 0.65, 0.95)]
        return deck(height=0.054, spans=ends + sides, surface=Surface(solref=(0.005, 0.1)))

    def score(self, w: Moment) -> Outcome:
        grasp = caging(
            w, _GRIP_RADIUS, pad_slack=0.02, xz_slack=0.03, full_effort=0.1, blend="caging"
        )
        in_place = nearness(w, upper=0.02)
        clear = above_funnel(w.tcp, [w.start.obj], height=0.15, flare=0.015, margin=0.02)
        at_puck = distance(w.obj, w.tcp) < 0.04
        carried = at_puck & rewards.is_lifted(w, height=0.02) & (w.opening >= 0.33)
        shaped = carrying(grasp, in_place, carried, progress=hamacher_product(in_place, clear))
        return self.outcome(w, shaped, grasp, in_place)._replace(grasp_success=carried)

    def reward_v1(self, w: Moment) -> Array:
        return rewards.pick_and_place_v1(w, w.start.obj[2], lift=0.11, height_penalty=2)

    def expert(self, o: Observation) -> Array:
        in_hole = o.obj[2] < 0.1
        return bring(o, jnp.where(in_hole, offset(o.obj, z=0.1), o.goal))
