"""Turning the latch on the door of a safe."""

import numpy as np

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import Observation, crank, offset
from jaxenvs.metaworld.parts import BLUE, CHROME
from jaxenvs.metaworld.rewards import distance, hamacher_product, tolerance
from jaxenvs.metaworld.sawyer import PALM_EDGE, PALM_HEIGHT
from jaxenvs.metaworld.task import Array, Moment, Outcome, Variations
from jaxenvs.metaworld.tasks.door import safe
from jaxenvs.metaworld.tasks.original import OriginalTask
from jaxenvs.physics import Body, Box, Hinge, Inertia, Part, Site

_LENGTH = 0.1  # of the latch
_PIVOT = (0, -0.118, 0.061)  # of the latch, from the middle of the safe
_MOSTLY_DEPTH = (0.25, 1, 0.5)  # distance along y counts most


def latched_safe() -> Body:
    latch = Body(
        "latch",
        [
            Hinge("latch_hinge", (0, 1, 0), (0, 1.57), damping=2, armature=0.001),
            Box((0.05, 0.019, 0.01), (0.042, -0.024, 0)),
            Site("above_tip", (0.09, -0.04, 0.01)),
            Site("below_tip", (0.09, -0.04, -0.01)),
        ],
        pos=(0.185, -0.018, 0.061),
        inertia=Inertia(0.001, (1.54e-7, 8.67e-7, 9.54e-7), (0.042, -0.024, 0)),
    )
    fittings: list[Part] = [
        Box((0.047, 0.013, 0.047), (0.185, -0.009, 0.061)),
        Box((0.028, 0.012, 0.028), (0.325, -0.006, -0.05)),
        Box((0.013, 0.047, 0.013), (0.325, -0.065, -0.05)),
        Box((0.075, 0.019, 0.019), (0.381, -0.12, -0.05)),
        Box((0.054, 0.023, 0.023), (0.395, -0.12, -0.05)),
    ]
    leaf = Box((0.184, 0.01, 0.124), (0.185, 0, 0))
    return safe([leaf, Body("fittings", [*fittings, latch], rgba=CHROME)])


class LockTask(OriginalTask):
    """A variation is the safe's position. The latch's `tip` must get to the goal along `axis`."""

    variations = Variations((-0.1, 0.8, 0.15), (0.1, 0.85, 0.15))
    hand_range = ((-0.5, 0.4, -0.15), (0.5, 1.0, 0.5))
    max_pairs, max_contacts = 18, 68
    success_radius = 0.02
    tip: str
    axis: int  # 0 for x, 2 for z
    from_pivot: tuple[float, float, float]  # to the goal
    sense: int  # the sign of the turn about y

    def parts(self) -> list[Part]:
        return [latched_safe()]

    def goal(self, w: Moment) -> Array:
        # One addition, since a reset and a step would round a chain of them differently.
        return offset(w.pos("safe"), *np.add(_PIVOT, self.from_pivot))

    def objects(self, w: Moment) -> list[Array]:
        return [w.pos(self.tip), w.quat("door")]

    def approach(self, w: Moment) -> tuple[Array, Array, Array]:
        """The gripper's distance from the latch, its `grasp_reward`, and its term in the reward."""
        raise NotImplementedError

    def reaches(self, achieved: Array, goal: Array) -> Array:
        return abs(achieved[self.axis] - goal[self.axis]) <= self.success_radius

    def score(self, w: Moment) -> Outcome:
        reach, near, ready = self.approach(w)
        remaining = abs(w.obj[self.axis] - w.goal[self.axis])
        turned = tolerance(remaining, upper=0.005, margin=_LENGTH)
        return Outcome(
            reward=2 * ready + 8 * turned,
            success=remaining <= self.success_radius,
            near_object=reach <= 0.05,
            grasp_success=w.opening > 0,
            grasp_reward=near,
            in_place_reward=turned,
            obj_to_target=remaining,
        )

    def reward_v1(self, w: Moment) -> Array:
        progress = rewards.progress_v1(distance(w.obj, w.goal), distance(self.from_pivot, 0))
        return rewards.reach_and_move_v1(w, progress)

    def success_v1(self, w: Moment) -> Array:
        return distance(w.obj, w.goal) <= self.success_radius

    def expert(self, o: Observation) -> Array:
        # The edge of the palm does the pushing, and the fingers hang clear of the door.
        pivot = offset(o.goal, x=-self.from_pivot[0], z=-self.from_pivot[2])
        below, arm = offset(pivot, y=-0.025, z=-PALM_HEIGHT), 0.7 * (o.obj - pivot)
        end = (o.goal - pivot) / _LENGTH
        return crank(o, below, arm, end, axis=(0, self.sense, 0), gap=0.055, entry=(0, -0.06, 0))


class DoorLock(LockTask):
    name = "door-lock-v3"
    description = "Lock the door by turning its latch until it points down."
    tip, axis, from_pivot, sense = "above_tip", 2, (0, -0.04, -_LENGTH), 1
    settled_starts = "lock"

    def place(self, variation: Array) -> dict[str, Array]:
        return {"safe": variation, "latch_hinge": 0.0}

    def approach(self, w: Moment) -> tuple[Array, Array, Array]:
        reach = distance(w.obj, w.left_pad, scale=_MOSTLY_DEPTH)
        # The original means the margin to be the first distance, but reads the current one.
        near = tolerance(reach, upper=0.01, margin=reach)
        return reach, near, hamacher_product(w.opening, near)


class DoorUnlock(LockTask):
    name = "door-unlock-v3"
    description = "Unlock the door by turning its latch up until it is level."
    goal_rgba = BLUE
    tip, axis, from_pivot, sense = "below_tip", 0, (_LENGTH, -0.04, 0), -1
    settled_starts = "unlock"

    def place(self, variation: Array) -> dict[str, Array]:
        return {"safe": variation, "latch_hinge": 1.5708}

    def approach(self, w: Moment) -> tuple[Array, Array, Array]:
        palm, palm_at_start = (offset(point, *PALM_EDGE) for point in (w.hand, w.settled.tcp))
        reach = distance(palm, w.obj, scale=_MOSTLY_DEPTH)
        at_start = distance(palm_at_start, w.pos("latch"), scale=_MOSTLY_DEPTH)
        near = tolerance(reach, upper=0.02, margin=at_start)
        return reach, near, near
