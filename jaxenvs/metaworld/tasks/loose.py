"""What the tasks with one loose object have in common."""

from typing import Any, ClassVar

import jax.numpy as jnp

from jaxenvs.metaworld import rewards, sawyer
from jaxenvs.metaworld.looks import DECK
from jaxenvs.metaworld.motions import CLOSE, Observation, carry, come_down, move, offset
from jaxenvs.metaworld.rewards import (
    GOAL_RADIUS,
    distance,
    hamacher_product,
    planar_distance,
    tolerance,
)
from jaxenvs.metaworld.task import FULL_REWARD, Array, Moment, Outcome
from jaxenvs.metaworld.tasks.original import OriginalTask
from jaxenvs.physics import Body, Box, Part, Surface

_PAD_SLACK = 0.05  # how far an open finger's pad may be from the object


class LooseObjectTask(OriginalTask):
    """A variation is the position of the free body `item`, and then the goal."""

    item: ClassVar[str]
    success_radius = 0.07
    scalar_first: ClassVar[bool] = False  # the order of the observed quaternion varies by task

    def place(self, variation: Array) -> dict[str, Array]:
        return {self.item: variation[:3]}

    def goal(self, w: Moment) -> Array:
        return w.variation[3:]

    def objects(self, w: Moment) -> list[Array]:
        quat = w.quat if self.scalar_first else w.quat_xyzw
        return [w.pos(self.item), quat(self.item)]

    def outcome(self, w: Moment, shaped: Array, grasp: Array, in_place: Array) -> Outcome:
        """Pay `shaped`, or the full reward at the goal, and report the usual diagnostics."""
        remaining = distance(w.obj, w.goal)
        return Outcome(
            reward=jnp.where(remaining < GOAL_RADIUS, FULL_REWARD, shaped),
            success=remaining <= self.success_radius,
            near_object=distance(w.obj, w.tcp) <= 0.03,
            grasp_success=w.touching & rewards.is_lifted(w, height=0.02),
            grasp_reward=grasp,
            in_place_reward=in_place,
            obj_to_target=remaining,
        )


class PushingTask(LooseObjectTask):
    """The object slides to its goal, so v1 measures distance in the plane."""

    def place(self, variation: Array) -> dict[str, Array]:
        return {self.item: variation[:2]}

    def goal(self, w: Moment) -> Array:
        return jnp.append(w.variation[3:5], w.settled.obj[2])

    def reward_v1(self, w: Moment) -> Array:
        return rewards.slide_v1(w)

    def success_v1(self, w: Moment) -> Array:
        return planar_distance(w.obj, w.goal) <= self.success_radius

    def expert(self, o: Observation) -> Array:
        pressed_down = o.obj[2] - 0.002
        return bring(o, o.goal.at[2].set(pressed_down))


def nearness(w: Moment, goal: Array = None, upper: float = GOAL_RADIUS, scale: Any = 1.0) -> Array:
    """1 with the object within `upper` of the goal, and less the further away it is."""
    goal = w.goal if goal is None else goal
    return tolerance(distance(w.obj, goal, scale), upper, margin=distance(w.start.obj, goal, scale))


def astride(w: Moment, radius: float, slack: float = _PAD_SLACK) -> Array:
    """How well each pad is on its own side of the object, from `radius` to `slack` away."""
    left, right = (
        tolerance(gap, lower=radius, upper=slack, margin=abs(abs(gap) - _PAD_SLACK))
        for gap in (w.left_pad[1] - w.obj[1], w.obj[1] - w.right_pad[1])
    )
    return hamacher_product(left, right)


def pinching(w: Moment, radius: float, grip_slack: float, xz_slack: float) -> Array:
    """A caging reward that judges the grip by where the pads are, whatever the action."""
    caged = hamacher_product(astride(w, radius), rewards.xz_caging(w, w.obj, w.start.obj, xz_slack))
    well_caged, gripped = caged > 0.95, astride(w, radius, slack=radius + grip_slack)
    return (caged + jnp.where(well_caged, gripped, 0)) / 2


def bring(o: Observation, spot: Array, over: Array = None, closed: float = 0.65) -> Array:
    """Grasp the object and take it to `spot`: straight there, or at the height `over`."""
    target = o.hand + spot - o.obj
    if over is None:
        action = move(o, target, CLOSE)
    else:
        action = come_down(o, target, CLOSE, clearance=jnp.maximum(over - spot[2], 0))
    return carry(o, grasp=offset(o.obj, z=0.03), then=action, closed=closed)


def above_funnel(
    point: Array, mouths: list[Array], height: float, flare: float, margin: float
) -> Array:
    """How well `point` stays above a `rewards.funnel` that opens at each of `mouths`."""
    mouth_radius = 0.03
    beyond = jnp.stack([planar_distance(point, mouth) for mouth in mouths]) - mouth_radius
    floor = rewards.funnel(beyond, flare, height)
    return tolerance(jnp.maximum(floor.min() - point[2], 0), upper=0.01, margin=margin)


def deck(
    height: float, spans: list[tuple[float, float, float, float]], surface: Surface | None = None
) -> list[Part]:
    """The table with a raised top made of slabs. Each of `spans` is a slab's (x0, x1, y0, y1)."""
    slabs: list[Part] = [
        Box(((x1 - x0) / 2, (y1 - y0) / 2, 0.05), ((x0 + x1) / 2, (y0 + y1) / 2, height - 0.05))
        for x0, x1, y0, y1 in spans
    ]
    top = Body("deck", slabs, layer="table", surface=surface, rgba=DECK)
    return [*sawyer.table(), top]
