"""Swinging the door of a safe."""

from math import pi

import jax.numpy as jnp

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import CLOSE, Observation, come_down, ease, move, offset
from jaxenvs.metaworld.parts import CHROME, HARD
from jaxenvs.metaworld.rewards import both, distance, planar_distance, tolerance
from jaxenvs.metaworld.task import Array, Outcome, Task, Variations, World
from jaxenvs.physics import Body, Box, Capsule, Cylinder, Hinge, Inertia, Part, Site


def safe(door: list[Part], inertia: Inertia | None = None) -> Body:
    """A steel box. The parts of its `door` are measured from the hinge, which needs `inertia`."""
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
        Cylinder(0.028, (0.325, 0.006, 0), (0.325, -0.018, 0), rgba=CHROME, solid=False),
        Capsule(0.013, (0.325, -0.018, 0), (0.325, -0.112, 0), rgba=CHROME),
        Cylinder(0.019, (0.306, -0.12, 0), (0.456, -0.12, 0), rgba=CHROME),
        Cylinder(0.023, (0.341, -0.12, 0), (0.449, -0.12, 0), rgba=CHROME),
        Site("handle", (0.375722, -0.10714, 0.000036), (0.151171, 0.690758, -0.150621, 0.690879)),
    ]
    return safe(door, Inertia(2.22982, (0.037338, 0.0116904, 0.0436175), (0.223702, -0.0204281, 0)))


class DoorTask(Task):
    """A variation is the safe's position."""

    variations = Variations((0, 0.85, 0.15), (0.1, 0.95, 0.15))
    contacts = (("door_leaf", "jamb"),)
    max_pairs, max_contacts = 15, 40

    def parts(self) -> list[Part]:
        return [swinging_safe()]

    def objects(self, w: World) -> list[Array]:
        return [w.pos("handle"), w.quat_xyzw("handle")]

    def reward_v1(self, w: World) -> Array:
        remaining, at_start = planar_distance(w.obj, w.goal), planar_distance(w.start.obj, w.goal)
        return rewards.reach_and_move_v1(w, rewards.progress_v1(remaining, at_start))


class DoorOpen(DoorTask):
    name = "door-open-v3"

    def place(self, variation: Array) -> dict[str, Array]:
        return {"safe": variation, "door_hinge": 0.0}

    def goal(self, w: World) -> Array:
        return offset(w.variation, -0.3, -0.45)

    def score(self, w: World) -> Outcome:
        # The hand should stay above a funnel that narrows down onto the handle.
        beyond = planar_distance(w.hand, offset(w.obj, x=-0.05)) - 0.12
        floor = rewards.funnel(beyond, 0.04, 0.4)
        above = tolerance(jnp.maximum(floor - w.hand[2], 0), 0.01, floor / 2)
        ready = both(above, tolerance(distance(w.hand, offset(w.obj, 0, 0.03, -0.01)), 0.06, 0.5))
        angle = -w.joint("door_hinge")
        opened = 0.2 * (angle > pi / 90) + 0.8 * tolerance(2 * pi / 3 - angle, 0.5, pi / 3)
        grab = (jnp.clip(w.action[3], -1, 1) + 1) / 2
        success = abs(w.obj[0] - w.goal[0]) <= 0.08
        return Outcome(
            reward=jnp.where(success, 10, 2 * both(ready, grab) + 8 * opened),
            success=success,
            near_object=ready,
            grasp_success=grab >= 0.5,
            grasp_reward=grab,
            in_place_reward=opened,
            obj_to_target=0.0,
        )

    def expert(self, o: Observation) -> Array:
        behind_handle = offset(o.obj, 0.01, 0.03)
        hooked = (planar_distance(o.hand, o.obj) < 0.1) & (o.hand[2] < o.obj[2] + 0.04)
        pull = ease(move(o, offset(o.obj, -0.06, -0.02), CLOSE, gain=25), o.obj[0] - o.goal[0], 0.2)
        return jnp.where(hooked, pull, come_down(o, behind_handle, CLOSE, 0.15, within=0.03))


class DoorClose(DoorTask):
    name = "door-close-v3"
    hand_start = (-0.5, 0.6, 0.2)

    def place(self, variation: Array) -> dict[str, Array]:
        return {"safe": variation, "door_hinge": -1.5708}

    def goal(self, w: World) -> Array:
        return offset(w.variation, 0.2, -0.2)

    def score(self, w: World) -> Outcome:
        remaining = distance(w.obj, w.goal)
        shut = tolerance(remaining, 0.05, distance(w.variation, w.goal), falloff="gaussian")
        margin = distance(self.hand_start, w.obj) + 0.1
        followed = tolerance(distance(w.tcp, w.goal), 0.0125, margin, falloff="gaussian")
        return Outcome(
            reward=jnp.where(remaining < 0.05, 10, 3 * followed + 6 * shut),
            success=remaining <= 0.08,
            near_object=0.0,
            grasp_success=1.0,
            grasp_reward=1.0,
            in_place_reward=followed,
            obj_to_target=remaining,
        )

    def success_v1(self, w: World) -> Array:
        return planar_distance(w.obj, w.goal) <= 0.08

    def expert(self, o: Observation) -> Array:
        # Head for a point just inside the leaf, nearer to the hinge than the handle is.
        hinge = offset(o.goal, -0.385, 0.1)
        x, y, _ = o.obj - hinge
        push = move(o, offset(hinge, 0.55 * x - 0.2 * y, 0.55 * y + 0.2 * x, 0.05), CLOSE)
        return ease(push, distance(o.obj, o.goal) - 0.025, 0.1)
