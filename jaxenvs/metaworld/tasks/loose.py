"""What the tasks with one loose object have in common."""

from typing import ClassVar

import jax.numpy as jnp

from jaxenvs.metaworld import rewards, sawyer
from jaxenvs.metaworld.motions import CLOSE, Observation, carry, come_down, move, offset
from jaxenvs.metaworld.rewards import both, distance, planar_distance, tolerance
from jaxenvs.metaworld.task import Array, Outcome, Task, World
from jaxenvs.physics import Body, Box, Part, Surface


class LooseObjectTask(Task):
    """A variation is the position of the free body `item`, and then the goal."""

    item: ClassVar[str]
    success_radius: ClassVar[float] = 0.07

    def place(self, variation: Array) -> dict[str, Array]:
        return {self.item: variation[:3]}

    def goal(self, w: World) -> Array:
        return w.variation[3:]

    def objects(self, w: World) -> list[Array]:
        return [w.pos(self.item), w.quat_xyzw(self.item)]

    def outcome(self, w: World, shaped: Array, grasp: Array, in_place: Array) -> Outcome:
        """Pay `shaped`, or 10 within 5 cm of the goal, with the usual diagnostics."""
        remaining = distance(w.obj, w.goal)
        return Outcome(
            reward=jnp.where(remaining < 0.05, 10, shaped),
            success=remaining <= self.success_radius,
            near_object=distance(w.obj, w.tcp) <= 0.03,
            grasp_success=w.touching & rewards.is_lifted(w, 0.02),
            grasp_reward=grasp,
            in_place_reward=in_place,
            obj_to_target=remaining,
        )


class PushingTask(LooseObjectTask):
    """The object slides to its goal, so v1 measures distance in the plane."""

    def place(self, variation: Array) -> dict[str, Array]:
        return {self.item: variation[:2]}

    def goal(self, w: World) -> Array:
        return jnp.append(w.variation[3:5], w.settled.obj[2])

    def reward_v1(self, w: World) -> Array:
        remaining, at_start = planar_distance(w.obj, w.goal), planar_distance(w.start.obj, w.goal)
        return rewards.reach_and_move_v1(w, rewards.progress_v1(remaining, at_start))

    def success_v1(self, w: World) -> Array:
        return planar_distance(w.obj, w.goal) <= self.success_radius

    def expert(self, o: Observation) -> Array:
        return bring(o, o.goal.at[2].set(o.obj[2] - 0.002))


def nearness(w: World, goal: Array = None, radius: float = 0.05, scale: Array = 1.0) -> Array:
    """How near the object is to the goal, on the scale of how far from it it began."""
    goal = w.goal if goal is None else goal
    return tolerance(distance(w.obj, goal, scale), radius, distance(w.start.obj, goal, scale))


def astride(w: World, radius: float, slack: float = 0.05) -> Array:
    """Whether each pad is on its own side of the object, from `radius` to `slack` away."""
    gaps = (w.left_pad[1] - w.obj[1], w.obj[1] - w.right_pad[1])
    return both(*(tolerance(gap, slack, abs(abs(gap) - 0.05), radius) for gap in gaps))


def pinching(w: World, radius: float, grip_slack: float, xz_slack: float) -> Array:
    """A caging reward that judges the grip by where the pads are, whatever the action."""
    caged = both(astride(w, radius), rewards.xz_caging(w, w.obj, w.start.obj, xz_slack))
    return (caged + jnp.where(caged > 0.95, astride(w, radius, radius + grip_slack), 0)) / 2


def bring(o: Observation, spot: Array, over: Array = None, closed: float = 0.65) -> Array:
    """Grasp the object and take it to `spot`: straight there, or at the height `over`."""
    target = o.hand + spot - o.obj
    if over is None:
        action = move(o, target, CLOSE)
    else:
        action = come_down(o, target, CLOSE, jnp.maximum(over - spot[2], 0))
    return carry(o, offset(o.obj, z=0.03), action, closed)


def above_funnel(
    point: Array, mouths: list[Array], height: float, flare: float, margin: float
) -> Array:
    """How well `point` stays over a floor that drops away to the table above each of `mouths`."""
    beyond = jnp.stack([planar_distance(point, mouth) for mouth in mouths]) - 0.03
    floor = rewards.funnel(beyond, flare, height)
    return tolerance(jnp.maximum(floor.min() - point[2], 0), 0.01, margin)


def deck(
    height: float, spans: list[tuple[float, float, float, float]], surface: Surface | None = None
) -> list[Part]:
    """The table under a raised top of slabs, each spanning x from and to, then y from and to."""
    slabs: list[Part] = [
        Box(((x1 - x0) / 2, (y1 - y0) / 2, 0.05), ((x0 + x1) / 2, (y0 + y1) / 2, height - 0.05))
        for x0, x1, y0, y1 in spans
    ]
    top = Body("deck", slabs, layer="table", surface=surface, rgba=(0.78, 0.61, 0.43, 1))
    return [*sawyer.table(), top]
