"""Pulling a plug out of its socket."""

from math import pi

import jax.numpy as jnp

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import CLOSE, Observation, carry, move, offset
from jaxenvs.metaworld.parts import HARD, RED, STEEL, UNSEEN, WHITE, WOOD
from jaxenvs.metaworld.rewards import distance, planar_distance, tolerance
from jaxenvs.metaworld.task import Array, Outcome, Task, Variations, World
from jaxenvs.physics import Body, Box, Cylinder, Free, Inertia, Part, Site, Sphere, turn


def plug() -> Body:
    """Friction holds it in: the ball at its tip is wider than the socket's hole."""
    return Body(
        "plug",
        [
            Free(),
            Sphere(0.03, (-0.035, 0, 0), layer="tip", rgba=UNSEEN),
            Cylinder(0.02, (-0.07, 0, 0), (-0.01, 0, 0), rgba=STEEL, solid=False),
            Cylinder(0.045, (-0.02, 0, 0), (-0.006, 0, 0), solid=False),
            # A square on its corner is the disc wherever that stands out from the grip.
            Box((0.007, 0.032, 0.032), (-0.013, 0, 0), turn("x", pi / 4)),
            Cylinder(0.038, (-0.01, 0, 0), (0.06, 0, 0)),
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
        *(((0.025, 0.039, 0.022), (0, y, 0.131)) for y in (-0.061, 0.061)),
    ]
    return Body(
        "socket",
        [
            Box((0.025, 0.1, 0.1), (0, 0, 0.099), rgba=WOOD),
            Box((0.002, 0.05, 0.06), (0.024, 0, 0.125), rgba=WHITE, solid=False),
            Box((0.002, 0.022, 0.022), (0.0245, 0, 0.131), rgba=(0, 0, 0, 1), solid=False),
            *(Box(size, pos, layer="hole", rgba=UNSEEN) for size, pos in round_the_hole),
        ],
        movable=True,
        surface=HARD,
    )


class PegUnplugSide(Task):
    """A variation is the socket's position."""

    name = "peg-unplug-side-v3"
    variations = Variations((-0.25, 0.6, -0.001), (-0.15, 0.8, 0.001))
    goal_rgba = RED
    max_pairs, max_contacts = 28, 68
    contacts = (("tip", "hole"), ("tip", "table"), ("tip", "finger"))

    def parts(self) -> list[Part]:
        return [plug(), socket()]

    def place(self, variation: Array) -> dict[str, Array]:
        pose = jnp.append(offset(variation, x=0.044, z=0.131), jnp.array([1, 0, 0, 0]))
        return {"socket": variation, "plug": pose}

    def goal(self, w: World) -> Array:
        return offset(w.variation, x=0.194, z=0.131)

    def objects(self, w: World) -> list[Array]:
        return [w.pos("plug_end"), w.quat("plug")]

    def score(self, w: World) -> Outcome:
        reach, remaining = distance(w.obj, w.tcp), distance(w.obj, w.goal)
        grasp = rewards.caging(w, 0.025, 0.05, 0.005, full_effort=0.8, blend="caging")
        in_place = tolerance(remaining, 0.05, distance(w.start.obj, w.goal))
        loosened = (w.opening > 0.5) & (w.obj[0] - w.start.obj[0] > 0.015)
        shaped = 2 * grasp + (loosened & (reach < 0.035)) * (1 + 5 * in_place)
        return Outcome(
            reward=jnp.where(remaining <= 0.05, 10, shaped),
            success=remaining <= 0.07,
            near_object=reach <= 0.03,
            grasp_success=loosened,
            grasp_reward=grasp,
            in_place_reward=in_place,
            obj_to_target=remaining,
        )

    def reward_v1(self, w: World) -> Array:
        pulling = rewards.progress_v1(planar_distance(w.obj, w.goal), distance(w.start.obj, w.goal))
        approach = rewards.approach_v1(w, height_penalty=2, height=self.hand_start[2])
        return approach + (distance(w.obj, w.tcp) < 0.05) * pulling

    def success_v1(self, w: World) -> Array:
        return planar_distance(w.obj, w.goal) <= 0.07

    def expert(self, o: Observation) -> Array:
        # Gently, or the plug flies out of the hand as it comes free.
        pull = move(o, o.hand + (o.goal - o.obj).clip(-0.02, 0.02), CLOSE)
        return carry(
            o, offset(o.obj, x=-0.005, z=0.025), pull, closed=0.93, clearance=0.09, reach=0.04
        )
