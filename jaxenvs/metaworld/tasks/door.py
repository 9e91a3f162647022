"""Swinging the door of a safe."""

from math import pi

import jax.numpy as jnp

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import CLOSE, Observation, come_down, ease, move, offset
from jaxenvs.metaworld.parts import CHROME, HARD
from jaxenvs.metaworld.rewards import (
    GOAL_RADIUS,
    distance,
    hamacher_product,
    planar_distance,
    tolerance,
)
from jaxenvs.metaworld.task import FULL_REWARD, Array, Moment, Outcome, Variations
from jaxenvs.metaworld.tasks.original import OriginalTask
from jaxenvs.physics import Body, Box, Cylinder, Hinge, Inertia, Part, Site


def safe(door: list[Part], inertia: Inertia | None = None) -> Body:
    """A steel box. The `door`'s parts are placed from its hinge; one that opens needs `inertia`."""
    opens = inertia is not None
    hinges = [
        Cylinder(0.013, (0, 0, 0.025 * side), (0, 0, 0.115 * side), rgba=CHROME, solid=False)
        for side in (-1, 1)
    ]
    parts: list[Part] = [
        Box((0.016, 0.106, 0.15), (-0.204, 0, 0), name="jamb"),
        Box((0.016, 0.106, 0.15), (0.204, 0, 0)),
        Box((0.188, 0.106, 0.012), (0, 0, 0.138)),
        Box((0.189, 0.106, 0.012), (0, 0, -0.138), solid=opens),
        Box((0.188, 0.012, 0.126), (0, 0.094, 0)),
        Body("door", [*door, *hinges], pos=(-0.185, -0.1, 0), inertia=inertia),
    ]
    return Body("safe", parts, movable=True, surface=HARD, rgba=(0.3, 0.32, 0.35, 1))


def swinging_safe() -> Body:
    door: list[Part] = [
        Hinge("door_hinge", (0, 0, 1), (-2, 0), damping=2, armature=0.001),
        Box((0.18, 0.01, 0.123), (0.185, 0, 0), name="door_leaf"),
        Cylinder(0.028, (0.325, 0.006, 0), (0.325, -0.018, 0), rgba=CHROME),
        Cylinder(0.013, (0.325, -0.018, 0), (0.325, -0.112, 0), rgba=CHROME),
        Cylinder(0.019, (0.306, -0.12, 0), (0.456, -0.12, 0), rgba=CHROME),
        Cylinder(0.023, (0.341, -0.12, 0), (0.449, -0.12, 0), rgba=CHROME),
        Site("handle", (0.375722, -0.10714, 0.000036), (0.151171, 0.690758, -0.150621, 0.690879)),
    ]
    return safe(door, Inertia(2.22982, (0.037338, 0.0116904, 0.0436175), (0.223702, -0.0204281, 0)))


class DoorTask(OriginalTask):
    """A variation is the safe's position."""

    variations = Variations((0, 0.85, 0.15), (0.1, 0.95, 0.15))
    contacts = (("door_leaf", "jamb"),)
    max_pairs, max_contacts = 15, 40
    success_radius = 0.08

    def parts(self) -> list[Part]:
        return [swinging_safe()]

    def objects(self, w: Moment) -> list[Array]:
        return [w.pos("handle"), w.quat_xyzw("handle")]

    def reward_v1(self, w: Moment) -> Array:
        return rewards.slide_v1(w)


class DoorOpen(DoorTask):
    name = "door-open-v3"
    description = "Pull the door of the safe wide open."
    goal_weights = (1, 0, 0)

    def place(self, variation: Array) -> dict[str, Array]:
        return {"safe": variation, "door_hinge": 0.0}

    def goal(self, w: Moment) -> Array:
        return offset(w.variation, x=-0.3, y=-0.45)

    def score(self, w: Moment) -> Outcome:
        centre, behind_handle = offset(w.obj, x=-0.05), offset(w.obj, y=0.03, z=-0.01)
        ready = rewards.from_above(w, centre, mouth=0.12, spot=behind_handle, within=0.06)
        angle, ajar, wide_open = -w.joint("door_hinge"), pi / 90, 2 * pi / 3
        opened = 0.2 * (angle > ajar) + 0.8 * tolerance(wide_open - angle, upper=0.5, margin=pi / 3)
        grab = (jnp.clip(w.action[-1], -1, 1) + 1) / 2
        success = abs(w.obj[0] - w.goal[0]) <= self.success_radius
        return Outcome(
            reward=jnp.where(success, FULL_REWARD, 2 * hamacher_product(ready, grab) + 8 * opened),
            success=success,
            near_object=ready,
            grasp_success=grab >= 0.5,
            grasp_reward=grab,
            in_place_reward=opened,
            obj_to_target=0.0,
        )

    def expert(self, o: Observation) -> Array:
        hook = come_down(o, offset(o.obj, x=0.01, y=0.03), CLOSE, clearance=0.15, within=0.03)
        hooked = (planar_distance(o.hand, o.obj) < 0.1) & (o.hand[2] < o.obj[2] + 0.04)
        pull = move(o, offset(o.obj, x=-0.06, y=-0.02), CLOSE, gain=25)
        return jnp.where(hooked, ease(pull, o.obj[0] - o.goal[0], within=0.2), hook)


class DoorClose(DoorTask):
    name = "door-close-v3"
    description = "Push the door of the safe shut."
    hand_start = (-0.5, 0.6, 0.2)

    def place(self, variation: Array) -> dict[str, Array]:
        return {"safe": variation, "door_hinge": -1.5708}

    def goal(self, w: Moment) -> Array:
        return offset(w.variation, x=0.2, y=-0.2)

    def score(self, w: Moment) -> Outcome:
        remaining, at_start = distance(w.obj, w.goal), distance(w.variation, w.goal)
        shut = tolerance(remaining, upper=GOAL_RADIUS, margin=at_start, falloff="gaussian")
        hand_to_goal, margin = distance(w.tcp, w.goal), distance(self.hand_start, w.obj) + 0.1
        followed = tolerance(hand_to_goal, upper=0.0125, margin=margin, falloff="gaussian")
        return Outcome(
            reward=jnp.where(remaining < GOAL_RADIUS, FULL_REWARD, 3 * followed + 6 * shut),
            success=remaining <= self.success_radius,
            near_object=0.0,
            grasp_success=1.0,
            grasp_reward=1.0,
            in_place_reward=followed,
            obj_to_target=remaining,
        )

    def success_v1(self, w: Moment) -> Array:
        return planar_distance(w.obj, w.goal) <= self.success_radius

    def expert(self, o: Observation) -> Array:
        # Head for a point just inside the leaf, nearer to the hinge than the handle is.
        hinge, along, inward = offset(o.goal, x=-0.385, y=0.1), 0.55, 0.2
        x, y, _ = o.obj - hinge
        spot = offset(hinge, x=along * x - inward * y, y=along * y + inward * x, z=0.05)
        return ease(move(o, spot, CLOSE), remaining=distance(o.obj, o.goal) - 0.025, within=0.1)
