"""Pulling a plug out of its socket."""

import jax.numpy as jnp

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import CLOSE, Observation, carry, move, offset
from jaxenvs.metaworld.parts import HARD, RED, STEEL, UNSEEN, WHITE, WOOD
from jaxenvs.metaworld.rewards import GOAL_RADIUS, caging, distance, planar_distance, tolerance
from jaxenvs.metaworld.task import FULL_REWARD, Array, Moment, Outcome, Variations
from jaxenvs.metaworld.tasks.original import OriginalTask
from jaxenvs.physics import Body, Box, Cylinder, Free, Inertia, Part, Site, Sphere

_HOLE_HEIGHT = 0.131


def plug() -> Body:
    """Friction holds it in: the ball at its tip is wider than the socket's hole."""
    return Body(
        "plug",
        [
            Free(),
            Sphere(0.03, (-0.035, 0, 0), rgba=UNSEEN),
            Cylinder(0.02, (-0.07, 0, 0), (-0.01, 0, 0), rgba=STEEL, solid=False),
            Cylinder(0.045, (-0.02, 0, 0), (-0.006, 0, 0)),
            Cylinder(0.038, (-0.01, 0, 0), (0.06, 0, 0), collides_as="box"),
            Sphere(0.04, (0.06, 0, 0)),
            Site("plug_end", (0.04, 0, 0)),
        ],
        pos=(0.3, 0.6, 0.045),
        inertia=Inertia(0.08, (4.4152e-5, 1.30451e-4, 1.30451e-4), (-0.012875, 0, 0)),
        surface=HARD,
        rgba=(0.15, 0.3, 0.75, 1),
    )


def socket() -> Body:
    round_the_hole = [
        ((0.025, 0.1, 0.023), (0, 0, 0.176)),
        ((0.025, 0.1, 0.055), (0, 0, 0.054)),
        ((0.025, 0.045, 0.011), (0, 0.056, 0.083)),
        *(((0.025, 0.039, 0.022), (0, y, _HOLE_HEIGHT)) for y in (-0.061, 0.061)),
    ]
    return Body(
        "socket",
        [
            Box((0.025, 0.1, 0.1), (0, 0, 0.099), rgba=WOOD, solid=False),
            Box((0.002, 0.05, 0.06), (0.024, 0, 0.125), rgba=WHITE, solid=False),
            Box((0.002, 0.022, 0.022), (0.0245, 0, _HOLE_HEIGHT), rgba=(0, 0, 0, 1), solid=False),
            *(Box(size, pos, rgba=UNSEEN) for size, pos in round_the_hole),
        ],
        movable=True,
        surface=HARD,
    )


class PegUnplugSide(OriginalTask):
    """A variation is the socket's position."""

    name = "peg-unplug-side-v3"
    description = "Pull the plug sideways out of its socket, as far as the goal."
    variations = Variations((-0.25, 0.6, -0.001), (-0.15, 0.8, 0.001))
    goal_rgba = RED
    max_pairs, max_contacts = 30, 80
    success_radius = 0.07

    def parts(self) -> list[Part]:
        return [plug(), socket()]

    def place(self, variation: Array) -> dict[str, Array]:
        pose = jnp.append(offset(variation, x=0.044, z=_HOLE_HEIGHT), jnp.array([1, 0, 0, 0]))
        return {"socket": variation, "plug": pose}

    def goal(self, w: Moment) -> Array:
        return offset(w.variation, x=0.194, z=_HOLE_HEIGHT)

    def objects(self, w: Moment) -> list[Array]:
        return [w.pos("plug_end"), w.quat("plug")]

    def score(self, w: Moment) -> Outcome:
        reach, remaining = distance(w.obj, w.tcp), distance(w.obj, w.goal)
        grasp = caging(
            w, radius=0.025, pad_slack=0.05, xz_slack=0.005, full_effort=0.8, blend="caging"
        )
        in_place = tolerance(remaining, upper=GOAL_RADIUS, margin=distance(w.start.obj, w.goal))
        loosened = (w.opening > 0.5) & (w.obj[0] - w.start.obj[0] > 0.015)
        pulling = loosened & (reach < 0.035)
        shaped = 2 * grasp + pulling * (1 + 5 * in_place)
        return Outcome(
            reward=jnp.where(remaining <= GOAL_RADIUS, FULL_REWARD, shaped),
            success=remaining <= self.success_radius,
            near_object=reach <= 0.03,
            grasp_success=loosened,
            grasp_reward=grasp,
            in_place_reward=in_place,
            obj_to_target=remaining,
        )

    def reward_v1(self, w: Moment) -> Array:
        pulling = rewards.progress_v1(planar_distance(w.obj, w.goal), distance(w.start.obj, w.goal))
        approach = rewards.approach_v1(w, height_penalty=2, height=self.hand_start[2])
        return approach + (distance(w.obj, w.tcp) < rewards.V1_AT_OBJECT) * pulling

    def success_v1(self, w: Moment) -> Array:
        return planar_distance(w.obj, w.goal) <= self.success_radius

    def expert(self, o: Observation) -> Array:
        # Gently, or the plug flies out of the hand as it comes free.
        pull = move(o, o.hand + (o.goal - o.obj).clip(-0.02, 0.02), CLOSE)
        grasp = offset(o.obj, x=-0.005, z=0.025)
        return carry(o, grasp, pull, closed=0.93, clearance=0.09, reach=0.04)
