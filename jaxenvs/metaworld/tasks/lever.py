"""Raising a long lever."""

from math import pi, sin

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import Observation, crank, offset
from jaxenvs.metaworld.parts import CHROME, HARD, STEEL
from jaxenvs.metaworld.rewards import distance, hamacher_product, tolerance
from jaxenvs.metaworld.sawyer import HULL_PALM, PALM_EDGE, PALM_HEIGHT
from jaxenvs.metaworld.task import FULL_REWARD, Array, Moment, Outcome, Variations
from jaxenvs.metaworld.tasks.original import OriginalTask
from jaxenvs.physics import Body, Box, Cylinder, Hinge, Inertia, Part, Site, Sphere

_LENGTH = 0.2  # from the pivot to the ball


def lever() -> Body:
    arm = Body(
        "arm",
        [
            # Raising the lever forces it past its lower limit, which is soft on so light a body.
            Hinge("arm_hinge", (1, 0, 0), (0, 1.57), damping=2, armature=0.001),
            Cylinder(0.038, (-0.016, 0, 0), (0.016, 0, 0), rgba=CHROME),
            Cylinder(0.016, (-0.071, 0, 0), (0.021, 0, 0)),
            Cylinder(0.012, (0, 0.009, 0), (0, -0.191, 0)),
            Sphere(0.03, (0, -_LENGTH, 0), rgba=(0.05, 0.05, 0.55, 1)),
            Site("ball", (0, -_LENGTH, 0), (0.6625, 0.6625, -0.247171, 0.247171)),
        ],
        pos=(0.12, 0, 0.25),
        inertia=Inertia(
            0.004,
            (3.2524e-5, 3.1802e-5, 2.005e-6),
            (-0.00625, -0.07275, 0),
            (0.484445, 0.514996, -0.484496, 0.515127),
        ),
        rgba=STEEL,
    )
    post: list[Part] = [
        Box((0.05, 0.092, 0.013), (0, 0, 0.013)),
        Box((0.041, 0.083, 0.125), (0, 0, 0.125)),
        Cylinder(0.083, (-0.041, 0, 0.25), (0.041, 0, 0.25)),
    ]
    return Body("lever", [*post, arm], movable=True, surface=HARD, rgba=CHROME)


class LeverPull(OriginalTask):
    name = "lever-pull-v3"
    description = "Raise the lever until it stands upright."
    variations = Variations((-0.1, 0.7, 0), (0.1, 0.8, 0))
    hand_start = (0.0, 0.4, 0.2)
    hand_range = ((-0.5, 0.4, -0.15), (0.5, 1.0, 0.5))
    goal_rgba = (0.8, 0.0, 0.0, 1.0)
    palm = HULL_PALM  # The ball rides on its bevelled end, and would roll off a plain cylinder's.
    max_pairs, max_contacts = 20, 64
    success_angle = pi / 24  # from upright
    success_radius = 2 * _LENGTH * sin(success_angle / 2)

    def parts(self) -> list[Part]:
        return [lever()]

    def place(self, variation: Array) -> dict[str, Array]:
        return {"lever": variation}

    def goal(self, w: Moment) -> Array:
        return offset(w.pos("arm"), z=_LENGTH)

    def objects(self, w: Moment) -> list[Array]:
        return [w.pos("ball"), w.quat_xyzw("ball")]

    def score(self, w: Moment) -> Outcome:
        level = offset(w.pos("arm"), y=-_LENGTH)
        reach, margin = (
            distance(offset(hand, *PALM_EDGE), ball, scale=(4, 1, 4))
            for hand, ball in ((w.hand, w.obj), (w.settled.tcp, level))
        )
        ready = tolerance(reach, upper=0.02, margin=margin)
        in_place = tolerance(distance(w.obj, w.goal), upper=0.04, margin=distance(level, w.goal))
        from_upright = abs(w.joint("arm_hinge") + pi / 2)
        return Outcome(
            reward=FULL_REWARD * hamacher_product(ready, in_place),
            success=from_upright <= self.success_angle,
            near_object=reach < 0.03,
            grasp_success=ready > 0.9,
            grasp_reward=ready,
            in_place_reward=tolerance(from_upright, upper=pi / 48, margin=5 * pi / 12),
            obj_to_target=reach,
        )

    def reward_v1(self, w: Moment) -> Array:
        progress = rewards.progress_v1(distance(w.obj, w.goal), distance(w.variation, w.goal))
        return rewards.reach_and_move_v1(w, progress)

    def success_v1(self, w: Moment) -> Array:
        # The original compares this distance in metres with its threshold in radians.
        return distance(w.obj, w.goal) <= self.success_angle

    def expert(self, o: Observation) -> Array:
        # The palm goes under the rod and carries it round.
        pivot = offset(o.goal, z=-_LENGTH)
        below, arm = offset(pivot, y=-0.02, z=-PALM_HEIGHT), 0.8 * (o.obj - pivot)
        return crank(o, below, arm, end=(0, 0, 1), axis=(-1, 0, 0), gap=0.075, entry=(-0.07, 0, 0))
