"""Moving a thermos with a stick."""

import jax.numpy as jnp
import numpy as np

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import Observation, carry, first_of, move, offset
from jaxenvs.metaworld.parts import HARD, STEEL, UNSEEN
from jaxenvs.metaworld.rewards import both, distance, planar_distance, progress_v1, tolerance
from jaxenvs.metaworld.task import Array, Outcome, Task, Variations, World
from jaxenvs.physics import Body, Box, Capsule, Cylinder, Free, Inertia, Part, Site, Slide, Surface

_HOME = (0.2, 0.6, 0.0)  # the middle of the thermos's range, which rewards take for its start
_GRIP = 0.5  # at full effort the pads sink deep into so light a stick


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
            Capsule(0.06, (0, 0, 0), (0, 0, 0.26), rgba=UNSEEN),
            Cylinder(0.062, (0, 0, 0), (0, 0, 0.04), solid=False),
            Cylinder(0.06, (0, 0, 0.04), (0, 0, 0.24), rgba=(0.2, 0.45, 0.3, 1), solid=False),
            Cylinder(0.047, (0, 0, 0.24), (0, 0, 0.33), solid=False),
            Box((0.01, 0.005, 0.068), (0, -0.135, 0.132)),
            *(Box((0.01, 0.04, 0.005), (0, -0.09, z)) for z in (0.069, 0.195)),
            Site("loop", (0, -0.09, 0.132)),
        ],
        pos=_HOME,
        inertia=Inertia(3.2678, (0.0286943, 0.0279374, 0.00627956), (0, -0.002, 0.143155)),
        invweight=(0.203948, 0),
        surface=HARD,
        rgba=STEEL,
    )


class StickTask(Task):
    """A variation is the stick's position and then the goal, whose heights are ignored."""

    held = "stick"
    thermos_y: float  # whichever point is observed, it starts in line with `_HOME`
    goal_height: float
    peak_widths: tuple[float, float]  # of the v1 pay for moving the thermos

    def parts(self) -> list[Part]:
        return [stick(), thermos()]

    def place(self, variation: Array) -> dict[str, Array]:
        position = jnp.append(variation[:2], 0.02)
        return {"stick": position, "thermos_x": 0, "thermos_y": self.thermos_y}

    def goal(self, w: World) -> Array:
        return jnp.append(w.variation[3:5], self.goal_height)

    def objects(self, w: World) -> list[Array]:
        observed = offset(w.pos("loop"), y=0.09 - self.thermos_y)
        return [w.pos("stick"), w.quat_xyzw("stick"), observed, np.zeros(4)]

    def reward_v1(self, w: World) -> Array:
        # The original reads these three entries of the observation as the thermos's position.
        misread = jnp.append(w.obj[2], w.objects[1][:2])
        gap, remaining = distance(misread, w.obj), planar_distance(misread, w.goal)
        height, wanted, near = w.obj[2], 0.06, distance(w.obj, w.tcp) < 0.1
        whole_gap = distance(offset(np.array(_HOME), z=wanted), w.start.obj) + wanted
        peaks = sum(jnp.exp(-(remaining**2) / width) for width in self.peak_widths)
        moving = 1000 * (planar_distance(_HOME, w.goal) - remaining + 2 * peaks)
        placing = progress_v1(gap, whole_gap, floor=-jnp.inf) + moving * (gap < 0.05)
        picked = height >= wanted - 0.01
        return (
            rewards.approach_v1(w)
            + rewards.lifting_v1(height, 0.02, wanted, picked, near)
            + (picked & near) * jnp.maximum(placing, 0)
        )


class StickPush(StickTask):
    name = "stick-push-v3"
    goal_is_for_loose_object = False
    variations = Variations(
        (-0.08, 0.58, 0, 0.399, 0.55, 0.1319), (-0.03, 0.62, 0.001, 0.401, 0.6, 0.1321), 0.1
    )
    max_pairs, max_contacts = 16, 52
    thermos_y, goal_height, peak_widths = 0.0, 0.132, (0.001, 0.0001)

    def score(self, w: World) -> Outcome:
        grip_point = offset(w.obj, x=0.015)
        reach, remaining = distance(grip_point, w.tcp), distance(w.objects[2], w.goal)
        margin = distance(w.start.obj, w.goal) - 0.12
        in_place = tolerance(distance(grip_point, w.goal), 0.12, margin)
        pushed = tolerance(remaining, 0.12, distance(_HOME, w.goal) - 0.12)
        lifted = rewards.is_lifted(w, 0.01)
        carried = lifted & (reach < 0.02)
        caged = rewards.caging(w, 0.04, 0.05, 0.01, obj=grip_point, blend="caging")
        carrying = jnp.where(remaining <= 0.12, 10, 2 + 5 * in_place + 3 * pushed)
        return Outcome(
            reward=jnp.where(carried, carrying, caged),
            success=w.touching & lifted & (remaining <= 0.12),
            near_object=reach <= 0.03,
            grasp_success=w.touching & lifted,
            grasp_reward=jnp.where(carried, 1, caged),
            in_place_reward=in_place,
            obj_to_target=remaining,
        )

    def success_v1(self, w: World) -> Array:
        return False  # under v1 the original takes the gripper to be shut, so nothing is held

    def expert(self, o: Observation) -> Array:
        lined_up = distance(o.obj, o.obj2, (0, 1, 1)) < 0.03
        wanted = jnp.where(lined_up, o.goal.at[1].set(o.obj2[1]), o.obj2) - jnp.array([0.13, 0, 0])
        push = move(o, o.hand + wanted - o.obj, _GRIP)
        return carry(o, offset(o.obj, x=0.005, z=0.03), push, closed=0.6)


class StickPull(StickTask):
    name = "stick-pull-v3"
    goal_is_for_loose_object = False
    variations = Variations(
        (-0.1, 0.55, 0, 0.35, 0.45, 0.0199), (0, 0.65, 0.001, 0.45, 0.55, 0.0201), 0.1
    )
    hand_range = ((-0.5, 0.35, 0.05), (0.5, 1.0, 0.5))
    max_pairs, max_contacts = 16, 56
    thermos_y, goal_height, peak_widths = 0.09, 0.02, (0.01, 0.001)

    def score(self, w: World) -> Outcome:
        loop, start, upright = w.objects[2], w.start.obj, (1, 1, 2)
        beyond, beyond_home = offset(loop, x=0.05), offset(np.array(_HOME), x=0.05)
        reach, remaining = distance(w.obj, w.tcp), distance(loop, w.goal)
        margin = distance(start, beyond_home, upright)
        in_place = tolerance(distance(w.obj, beyond, upright), 0.05, margin)
        stick_home = tolerance(distance(w.obj, w.goal), 0.05, distance(start, w.goal))
        thermos_home = tolerance(distance(beyond, w.goal), 0.05, distance(_HOME, w.goal))

        past = w.pos("stick_end") - loop
        inserted = (past[0] >= 0) & (abs(past[1]) <= 0.04) & (abs(past[2]) <= 0.06)
        success = inserted & (remaining <= 0.12)
        carried = rewards.is_lifted(w, 0.01) & (reach < 0.02)
        caged = rewards.caging(w, 0.014, 0.05, 0.01, start=_HOME, blend="caging")
        grasp = jnp.where(carried, 1, caged)
        bonus = jnp.where(inserted, 6 + 2 * stick_home + thermos_home, 1 + 5 * in_place)
        return Outcome(
            reward=jnp.where(carried & success, 10, both(grasp, in_place) + carried * bonus),
            success=success,
            near_object=reach <= 0.03,
            grasp_success=w.touching & rewards.is_lifted(w, 0.02, _HOME),
            grasp_reward=grasp,
            in_place_reward=in_place,
            obj_to_target=remaining,
        )

    def expert(self, o: Observation) -> Array:
        def bring(wanted: Array) -> Array:
            return move(o, o.hand + wanted - o.obj, _GRIP)

        towed = offset(o.obj + o.goal - o.obj2, x=jnp.maximum(o.obj2[0] - o.obj[0] - 0.025, 0))
        pull = first_of(
            (o.obj[0] > o.obj2[0] - 0.045, bring(towed.at[2].set(o.obj2[2]))),
            (distance(o.obj, o.obj2, (0, 1, 1)) < 0.012, bring(o.obj2)),
            otherwise=bring(offset(o.obj2, x=-0.09)),
        )
        return carry(o, offset(o.obj, x=-0.012, z=0.03), pull, closed=0.6)
