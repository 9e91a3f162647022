"""Moving a thermos with a stick."""

import jax.numpy as jnp
import numpy as np

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import Observation, carry, first_of, move, offset
from jaxenvs.metaworld.parts import HARD, STEEL
from jaxenvs.metaworld.rewards import (
    GOAL_RADIUS,
    distance,
    hamacher_product,
    planar_distance,
    tolerance,
)
from jaxenvs.metaworld.task import FULL_REWARD, Array, Moment, Outcome, Variations
from jaxenvs.metaworld.tasks.original import OriginalTask
from jaxenvs.physics import Body, Box, Cylinder, Free, Inertia, Part, Site, Slide, Surface

_HOME = (0.2, 0.6, 0.0)  # the middle of the thermos's range, which rewards take for its start
_GRIP = 0.5  # at full effort the pads sink deep into so light a stick
_LOOP = 0.09  # from the thermos's axis to the middle of its handle's loop
_AT_STICK = 0.02  # from the fingers
_REST_HEIGHT = 0.02  # of the stick's centre


def stick() -> Body:
    return Body(
        "stick",
        [Free(), Box((0.05, 0.02, 0.02)), Site("stick_end", (0.05, 0, 0))],
        pos=(-0.15, 0.75, 0.02),
        inertia=Inertia(0.02, (5.333e-6, 1.9333e-5, 1.9333e-5)),
        surface=Surface(condim=4, solimp=(0.998, 0.998, 0.001)),
        rgba=(0.15, 0.3, 0.8, 1),
    )


def thermos() -> Body:
    return Body(
        "thermos",
        [
            Slide("thermos_x", (1, 0, 0), (-0.2, 0.2), damping=1, armature=0.001),
            Slide("thermos_y", (0, 1, 0), (-0.2, 0.2), damping=1, armature=0.001),
            Cylinder(0.062, (0, 0, 0), (0, 0, 0.04)),
            Cylinder(0.06, (0, 0, 0.04), (0, 0, 0.24), rgba=(0.2, 0.45, 0.3, 1)),
            Cylinder(0.047, (0, 0, 0.24), (0, 0, 0.33)),
            Box((0.01, 0.005, 0.068), (0, -0.135, 0.132)),
            *(Box((0.01, 0.04, 0.005), (0, -0.09, z)) for z in (0.069, 0.195)),
            Site("loop", (0, -_LOOP, 0.132)),
        ],
        pos=_HOME,
        inertia=Inertia(3.2678, (0.0286943, 0.0279374, 0.00627956), (0, -0.002, 0.143155)),
        invweight=(0.203948, 0),
        surface=HARD,
        rgba=STEEL,
    )


class StickTask(OriginalTask):
    """A variation is the stick's position and then the goal, whose heights are ignored."""

    held = "stick"
    success_radius = 0.12
    thermos_y: float  # where it starts, from `_HOME`; the observed point is that far from its axis
    goal_height: float
    peak_widths: tuple[float, float]  # of the v1 pay for moving the thermos

    def parts(self) -> list[Part]:
        return [stick(), thermos()]

    def place(self, variation: Array) -> dict[str, Array]:
        position = jnp.append(variation[:2], _REST_HEIGHT)
        return {"stick": position, "thermos_x": 0, "thermos_y": self.thermos_y}

    def goal(self, w: Moment) -> Array:
        return jnp.append(w.variation[3:5], self.goal_height)

    def objects(self, w: Moment) -> list[Array]:
        observed = offset(w.pos("loop"), y=_LOOP - self.thermos_y)
        return [w.pos("stick"), w.quat_xyzw("stick"), observed, np.zeros(4)]

    def is_wielded(self, w: Moment) -> Array:
        """Whether the stick is used as the task asks."""
        return rewards.is_lifted(w, height=0.01)

    def achieved(self, w: Moment) -> Array:
        """The thermos counts as moved only while the stick is used on it."""
        return jnp.where(self.is_wielded(w), w.objects[2], w.start.objects[2])

    def reward_v1(self, w: Moment) -> Array:
        # The original reads these three entries of the observation as the thermos's position.
        misread = jnp.append(w.obj[2], w.objects[1][:2])
        gap, remaining = distance(misread, w.obj), planar_distance(misread, w.goal)
        height, wanted, near = w.obj[2], 0.06, distance(w.obj, w.tcp) < rewards.V1_IN_HAND
        whole_gap = distance(offset(np.array(_HOME), z=wanted), w.start.obj) + wanted
        peaks = sum(jnp.exp(-(remaining**2) / width) for width in self.peak_widths)
        moving = rewards.V1_PROGRESS_RATE * (planar_distance(_HOME, w.goal) - remaining + 2 * peaks)
        picked, at_thermos = height >= wanted - rewards.V1_LIFT_SLACK, gap < 0.05
        placing = rewards.progress_v1(gap, whole_gap, floor=-jnp.inf) + moving * at_thermos
        return (
            rewards.approach_v1(w)
            + rewards.lifting_v1(height, _REST_HEIGHT, wanted, picked, near)
            + (picked & near) * jnp.maximum(placing, 0)
        )


class StickPush(StickTask):
    name = "stick-push-v3"
    description = "Pick up the stick and push the thermos to the goal with it."
    goal_is_for_loose_object = False
    variations = Variations(
        (-0.08, 0.58, 0, 0.399, 0.55, 0.1319),
        (-0.03, 0.62, 0.001, 0.401, 0.6, 0.1321),
        min_separation=0.1,
    )
    max_pairs, max_contacts = 16, 52
    thermos_y, goal_height, peak_widths = 0.0, 0.132, (0.001, 0.0001)

    def score(self, w: Moment) -> Outcome:
        grip_point, radius = offset(w.obj, x=0.015), self.success_radius
        reach, remaining = distance(grip_point, w.tcp), distance(w.objects[2], w.goal)
        margin = distance(w.start.obj, w.goal) - radius
        in_place = tolerance(distance(grip_point, w.goal), upper=radius, margin=margin)
        pushed = tolerance(remaining, upper=radius, margin=distance(_HOME, w.goal) - radius)
        lifted = self.is_wielded(w)
        carried = lifted & (reach < _AT_STICK)
        caged = rewards.caging(
            w, radius=0.04, pad_slack=0.05, xz_slack=0.01, obj=grip_point, blend="caging"
        )
        carrying = jnp.where(remaining <= radius, FULL_REWARD, 2 + 5 * in_place + 3 * pushed)
        return Outcome(
            reward=jnp.where(carried, carrying, caged),
            success=w.touching & lifted & (remaining <= radius),
            near_object=reach <= 0.03,
            grasp_success=w.touching & lifted,
            grasp_reward=jnp.where(carried, 1, caged),
            in_place_reward=in_place,
            obj_to_target=remaining,
        )

    def success_v1(self, w: Moment) -> Array:
        return False  # under v1 the original takes the gripper to be shut, so nothing is held

    def expert(self, o: Observation) -> Array:
        lined_up = distance(o.obj, o.obj2, scale=(0, 1, 1)) < 0.03
        stand_off = jnp.array([0.13, 0, 0])
        wanted = jnp.where(lined_up, o.goal.at[1].set(o.obj2[1]), o.obj2) - stand_off
        push = move(o, o.hand + wanted - o.obj, _GRIP)
        return carry(o, offset(o.obj, x=0.005, z=0.03), push, closed=0.6)


class StickPull(StickTask):
    name = "stick-pull-v3"
    description = (
        "Put the stick through the handle of the thermos and drag the thermos to the goal."
    )
    goal_is_for_loose_object = False
    variations = Variations(
        (-0.1, 0.55, 0, 0.35, 0.45, 0.0199),
        (0, 0.65, 0.001, 0.45, 0.55, 0.0201),
        min_separation=0.1,
    )
    hand_range = ((-0.5, 0.35, 0.05), (0.5, 1.0, 0.5))
    max_pairs, max_contacts = 16, 56
    thermos_y, goal_height, peak_widths = _LOOP, 0.02, (0.01, 0.001)

    def is_wielded(self, w: Moment) -> Array:
        past = w.pos("stick_end") - w.objects[2]
        return (past[0] >= 0) & (abs(past[1]) <= 0.04) & (abs(past[2]) <= 0.06)

    def score(self, w: Moment) -> Outcome:
        loop, start, tall = w.objects[2], w.start.obj, (1, 1, 2)  # missing in height costs double
        beyond, beyond_home = offset(loop, x=0.05), offset(np.array(_HOME), x=0.05)
        reach, remaining = distance(w.obj, w.tcp), distance(loop, w.goal)
        margin = distance(start, beyond_home, scale=tall)
        in_place = tolerance(distance(w.obj, beyond, scale=tall), upper=GOAL_RADIUS, margin=margin)
        stick_there, thermos_there = (
            tolerance(distance(now, w.goal), upper=GOAL_RADIUS, margin=distance(first, w.goal))
            for now, first in ((w.obj, start), (beyond, _HOME))
        )

        inserted = self.is_wielded(w)
        success = inserted & (remaining <= self.success_radius)
        carried = rewards.is_lifted(w, height=0.01) & (reach < _AT_STICK)
        caged = rewards.caging(
            w, radius=0.014, pad_slack=0.05, xz_slack=0.01, start=_HOME, blend="caging"
        )
        grasp = jnp.where(carried, 1, caged)
        bonus = jnp.where(inserted, 6 + 2 * stick_there + thermos_there, 1 + 5 * in_place)
        shaped = hamacher_product(grasp, in_place) + carried * bonus
        return Outcome(
            reward=jnp.where(carried & success, FULL_REWARD, shaped),
            success=success,
            near_object=reach <= 0.03,
            grasp_success=w.touching & rewards.is_lifted(w, height=0.02, start=_HOME),
            grasp_reward=grasp,
            in_place_reward=in_place,
            obj_to_target=remaining,
        )

    def expert(self, o: Observation) -> Array:
        def bring(wanted: Array) -> Array:
            return move(o, o.hand + wanted - o.obj, _GRIP)

        towed = offset(o.obj + o.goal - o.obj2, x=jnp.maximum(o.obj2[0] - o.obj[0] - 0.025, 0))
        inserted = o.obj[0] > o.obj2[0] - 0.045
        lined_up = distance(o.obj, o.obj2, scale=(0, 1, 1)) < 0.012
        pull = first_of(
            (inserted, bring(towed.at[2].set(o.obj2[2]))),
            (lined_up, bring(o.obj2)),
            otherwise=bring(offset(o.obj2, x=-0.09)),
        )
        return carry(o, offset(o.obj, x=-0.012, z=0.03), pull, closed=0.6)
