"""Sliding a stiff handle down or up its stand."""

from math import pi

import jax.numpy as jnp
import numpy as np

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import CLOSE, Observation, carry, come_down, move, offset
from jaxenvs.metaworld.parts import HARD, RED, STEEL
from jaxenvs.metaworld.rewards import GOAL_RADIUS, distance, hamacher_product, tolerance
from jaxenvs.metaworld.task import FULL_REWARD, Array, Moment, Outcome, Variations
from jaxenvs.metaworld.tasks.original import OriginalTask
from jaxenvs.physics import Body, Box, Cylinder, Inertia, Part, Site, Slide, turn


def handle_stand(facing: float) -> Body:
    """A T-handle that sticks out of a slot along -y, before it is turned by `facing` about z."""
    handle = Body(
        "handle",
        [
            Slide("handle_slide", (0, 0, 1), (-0.1, 0), damping=30, armature=0.001),
            Box((0.032, 0.075, 0.011), (0, -0.081, 0), rgba=(0.15, 0.15, 0.15, 1)),
            Cylinder(0.022, (-0.07, -0.166, 0), (0.07, -0.166, 0), rgba=RED),
            Site("top", (0, -0.166, 0.022)),
            Site("end", (0.05, -0.166, 0.014)),
            Site("neck", (0, -0.12, 0)),
        ],
        pos=(0, -0.05, 0.15),
        inertia=Inertia(0.002, (5.77e-6, 2.136e-6, 7.583e-6), (0, -0.1235, 0)),
    )
    stand: list[Part] = [
        Box((0.0865, 0.072, 0.11), (0, 0.038, 0.11)),
        Box((0.035, 0.028, 0.014), (0, -0.082, 0.014), solid=False),
        Site("down", (0, -0.216, 0.075)),
        Site("up", (0, -0.216, 0.172)),
    ]
    for x in (-0.0605, 0.0605):  # the sides of the slot, chamfered where the original's are round
        stand.append(Box((0.026, 0.038, 0.072), (x, -0.072, 0.072)))
        stand.append(Box((0.026, 0.0537, 0.03), (x, -0.0508, 0.1608), turn("x", pi / 4)))
    quat = turn("z", facing)
    return Body("stand", [*stand, handle], quat=quat, movable=True, surface=HARD, rgba=STEEL)


class HandleTask(OriginalTask):
    """A variation is the stand's position. The site `observed` must get to the site `target`."""

    variations = Variations((-0.1, 0.8, -0.001), (0.1, 0.9, 0.001))
    goal_rgba = None
    max_pairs, max_contacts = 17, 68
    facing = 0.0
    settled_starts = "handle"
    observed: str
    target: str
    slide_start: float
    success_radius: float
    goal_weights = (0, 0, 1)

    def parts(self) -> list[Part]:
        return [handle_stand(self.facing)]

    def place(self, variation: Array) -> dict[str, Array]:
        return {"stand": variation, "handle_slide": self.slide_start}

    def goal(self, w: Moment) -> Array:
        return w.pos(self.target)

    def objects(self, w: Moment) -> list[Array]:
        return [w.pos(self.observed), np.zeros(4)]

    def whole_way(self, w: Moment) -> Array:
        return abs(w.start.pos("top")[2] - w.goal[2])

    def reward_v1(self, w: Moment) -> Array:
        progress = rewards.progress_v1(abs(w.obj[2] - w.goal[2]), self.whole_way(w))
        return rewards.reach_and_move_v1(w, progress, finger=w.left_tip)

    def success_v1(self, w: Moment) -> Array:
        return abs(w.obj[2] - w.goal[2]) <= self.success_radius


class HandlePress(HandleTask):
    name = "handle-press-v3"
    description = "Press down the handle that faces the robot."
    observed, target = "top", "down"
    slide_start, success_radius = -0.001, 0.02

    def score(self, w: Moment) -> Outcome:
        reach, remaining = distance(w.obj, w.tcp), abs(w.obj[2] - w.goal[2])
        success, margin = remaining <= self.success_radius, self.whole_way(w) - self.success_radius
        pressed = tolerance(remaining, upper=self.success_radius, margin=margin)
        near = rewards.closeness(reach, distance(w.start.obj, w.settled.tcp), within=0.02)
        return Outcome(
            reward=FULL_REWARD * jnp.where(success, 1, hamacher_product(near, pressed)),
            success=success,
            near_object=reach <= 0.05,
            grasp_success=1.0,
            grasp_reward=near,
            in_place_reward=pressed,
            obj_to_target=remaining,
        )

    def expert(self, o: Observation) -> Array:
        return come_down(o, o.obj.at[2].set(o.goal[2] + 0.04), CLOSE, clearance=0.14)


class HandlePressSide(HandlePress):
    name = "handle-press-side-v3"
    description = "Press down the handle that faces sideways."
    variations = Variations((-0.35, 0.65, -0.001), (-0.25, 0.75, 0.001))
    facing = 1.57
    settled_starts = "side handle"


class HandlePull(HandleTask):
    name = "handle-pull-v3"
    description = "Pull up the handle that faces the robot."
    observed, target = "end", "up"
    slide_start, success_radius = -0.1, 0.05
    radius, pad_slack = 0.022, 0.05  # as in `rewards.caging`

    def origin(self, w: Moment) -> Array:
        """What the v2 reward takes for the handle's start."""
        return w.variation

    def has_risen(self, w: Moment) -> Array:
        return True  # the original compares the handle's y with the stand's z, which always passes

    def whole_way(self, w: Moment) -> Array:
        top_height = 0.022  # the original takes it in the handle's own frame
        return w.goal[2] - top_height

    def score(self, w: Moment) -> Outcome:
        origin = self.origin(w)
        reach, remaining = distance(w.obj, w.tcp), distance(w.obj, w.goal, scale=self.goal_weights)
        raised = tolerance(
            remaining, GOAL_RADIUS, margin=distance(origin, w.goal, scale=self.goal_weights)
        )
        grasp = rewards.caging(
            w, self.radius, self.pad_slack, xz_slack=0.01, start=origin, blend="caging"
        )
        pulling = (reach < 0.035) & (w.opening > 0) & self.has_risen(w)
        shaped = rewards.carrying(grasp, raised, carried=pulling)
        return Outcome(
            reward=jnp.where(remaining < GOAL_RADIUS, FULL_REWARD, shaped),
            success=remaining <= self.success_radius,
            near_object=reach <= 0.05,
            grasp_success=rewards.is_lifted(w, height=0.03, start=origin),
            grasp_reward=grasp,
            in_place_reward=raised,
            obj_to_target=remaining,
        )

    def expert(self, o: Observation) -> Array:
        # The handle is slow to follow, so the hand leads it by only a little.
        lift = move(o, offset(o.obj, z=jnp.minimum(o.goal[2] - o.obj[2], 0.025)), CLOSE)
        return carry(o, o.obj, lift, closed=0.85, reach=0.035)


class HandlePullSide(HandlePull):
    name = "handle-pull-side-v3"
    description = "Pull up the handle that faces sideways."
    variations = Variations((-0.35, 0.65, 0), (-0.25, 0.75, 0))
    facing, observed, success_radius = 1.57, "neck", 0.08
    settled_starts = "side handle"
    goal_weights, radius, pad_slack = (1, 1, 1), 0.032, 0.06

    def origin(self, w: Moment) -> Array:
        return w.start.obj

    def has_risen(self, w: Moment) -> Array:
        return w.obj[2] - 0.01 > w.start.obj[2]

    def whole_way(self, w: Moment) -> Array:
        return HandleTask.whole_way(self, w)
