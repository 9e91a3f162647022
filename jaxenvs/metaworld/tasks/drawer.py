"""Sliding a drawer."""

from itertools import pairwise

import jax.numpy as jnp
import numpy as np

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import CLOSE, OPEN, Observation, come_down, ease, move, offset
from jaxenvs.metaworld.parts import HARD, WHITE
from jaxenvs.metaworld.rewards import (
    GOAL_RADIUS,
    distance,
    hamacher_product,
    planar_distance,
    tolerance,
)
from jaxenvs.metaworld.task import FULL_REWARD, Array, Moment, Outcome, Variations
from jaxenvs.metaworld.tasks.original import OriginalTask
from jaxenvs.physics import Body, Box, Capsule, Inertia, Part, Slide

_HANDLE_Y, _HANDLE_Z = -0.16, 0.09  # from the cabinet's origin, with the drawer shut


def cabinet() -> Body:
    corners = [(-0.05, -0.09, 0), (-0.05, -0.15, 0), (0.05, -0.15, 0), (0.05, -0.09, 0)]
    drawer = Body(
        "drawer",
        [
            Slide("drawer_slide", (0, 1, 0), (-0.16, 0), damping=2, armature=0.001),
            Box((0.1, 0.008, 0.052), (0, -0.082, 0.008)),
            Box((0.1, 0.008, 0.052), (0, 0.082, 0.008), name="drawer_back"),
            *(Box((0.008, 0.074, 0.052), (x, 0, 0.008)) for x in (-0.092, 0.092)),
            Box((0.1, 0.09, 0.008), (0, 0, -0.052)),
            *(Capsule(0.009, a, b, rgba=WHITE) for a, b in pairwise(corners)),
        ],
        pos=(0, -0.01, 0.09),
        inertia=Inertia(0.38, (0.00274959, 0.00170839, 0.00392953), (0, -0.0615789, -0.00210526)),
        rgba=(0.3, 0.6, 0.35, 1),
    )
    case: list[Part] = [
        *(Box((0.008, 0.1, 0.084), (x, 0, 0.084)) for x in (-0.11, 0.11)),
        Box((0.102, 0.008, 0.076), (0, 0.092, 0.076), name="case_back"),
        Box((0.102, 0.092, 0.014), (0, -0.008, 0.014)),
        Box((0.102, 0.1, 0.008), (0, 0, 0.16)),
    ]
    return Body("cabinet", [*case, drawer], movable=True, surface=HARD, rgba=(0.15, 0.42, 0.2, 1))


class DrawerTask(OriginalTask):
    """A variation is the cabinet's position."""

    variations = Variations((-0.1, 0.9, 0), (0.1, 0.9, 0))
    contacts = (("drawer_back", "case_back"),)
    max_pairs, max_contacts = 19, 60
    travel: float
    success_radius: float

    def parts(self) -> list[Part]:
        return [cabinet()]

    def reward_v1(self, w: Moment) -> Array:
        progress = rewards.progress_v1(abs(w.obj[1] - w.goal[1]), at_start=self.travel)
        return rewards.reach_and_move_v1(w, progress)

    def success_v1(self, w: Moment) -> Array:
        return abs(w.obj[1] - w.goal[1]) <= self.success_radius


class DrawerOpen(DrawerTask):
    name = "drawer-open-v3"
    description = "Pull the drawer all the way out."
    travel, success_radius = 0.2, 0.03

    def place(self, variation: Array) -> dict[str, Array]:
        return {"cabinet": variation}

    def goal(self, w: Moment) -> Array:
        return offset(w.variation, y=_HANDLE_Y - self.travel, z=_HANDLE_Z)

    def objects(self, w: Moment) -> list[Array]:
        return [offset(w.pos("drawer"), y=_HANDLE_Y), w.quat("drawer")]

    def score(self, w: Moment) -> Outcome:
        remaining = distance(w.obj, w.goal)
        opened = tolerance(remaining, upper=0.02, margin=self.travel)
        from_above = (3, 3, 1)  # sideways error costs more, so the hand comes down on the handle
        margin = distance(offset(w.goal, y=self.travel), w.settled.tcp, scale=from_above)
        near = tolerance(distance(w.obj, w.hand, scale=from_above), upper=0.01, margin=margin)
        return Outcome(
            reward=5 * (near + opened),
            success=remaining <= self.success_radius,
            near_object=distance(w.obj, w.hand) <= 0.03,
            grasp_success=w.opening > 0,
            grasp_reward=near,
            in_place_reward=opened,
            obj_to_target=remaining,
        )

    def expert(self, o: Observation) -> Array:
        hooked = (planar_distance(o.hand, o.obj) < 0.06) & (o.hand[2] < o.obj[2] + 0.025)
        pull = move(o, offset(o.obj, y=-0.07, z=-0.01), OPEN, gain=25)
        pull = ease(pull, remaining=o.obj[1] - o.goal[1] - 0.01, within=0.1)
        return jnp.where(hooked, pull, come_down(o, offset(o.obj, z=-0.01), OPEN, clearance=0.12))


class DrawerClose(DrawerTask):
    name = "drawer-close-v3"
    description = "Push the drawer shut."
    travel, success_radius = 0.15, 0.065

    def place(self, variation: Array) -> dict[str, Array]:
        return {"cabinet": variation, "drawer_slide": -self.travel}

    def goal(self, w: Moment) -> Array:
        return offset(w.variation, y=_HANDLE_Y, z=_HANDLE_Z)

    def objects(self, w: Moment) -> list[Array]:
        return [offset(w.pos("drawer"), y=_HANDLE_Y, z=0.05), np.zeros(4)]

    def score(self, w: Moment) -> Outcome:
        reach, remaining = distance(w.obj, w.tcp), distance(w.obj, w.goal)
        in_place = rewards.closeness(remaining, distance(w.start.obj, w.goal), within=GOAL_RADIUS)
        at_start = distance(w.start.obj, w.settled.tcp)
        near = rewards.closeness(reach, at_start, within=0.005, falloff="gaussian")
        grasp, success = (
            hamacher_product(near, rewards.grip_effort(w)),
            remaining <= self.success_radius,
        )
        return Outcome(
            reward=FULL_REWARD * jnp.where(success, 1, hamacher_product(grasp, in_place)),
            success=success,
            near_object=reach <= 0.01,
            grasp_success=1.0,
            grasp_reward=grasp,
            in_place_reward=in_place,
            obj_to_target=remaining,
        )

    def expert(self, o: Observation) -> Array:
        in_front = offset(o.obj, y=-0.06, z=-0.03)
        lined_up = (o.hand[1] < o.obj[1] + 0.01) & (o.hand[2] < in_front[2] + 0.03)
        push = move(o, offset(o.obj, y=0.05, z=-0.03), CLOSE)
        push = ease(push, remaining=o.goal[1] - o.obj[1], within=0.08)
        return jnp.where(lined_up, push, come_down(o, in_front, CLOSE, clearance=0.11))
