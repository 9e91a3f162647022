"""Rolling a football into its goal, and dunking a basketball."""

from itertools import pairwise
from math import cos, pi, sin

import jax.numpy as jnp

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import Observation, offset
from jaxenvs.metaworld.parts import HARD, RED, STEEL, WHITE
from jaxenvs.metaworld.rewards import carrying, distance, tolerance
from jaxenvs.metaworld.task import FULL_REWARD, Array, Moment, Outcome, Variations
from jaxenvs.metaworld.tasks.loose import LooseObjectTask, PushingTask, bring, nearness, pinching
from jaxenvs.physics import Body, Box, Capsule, Cylinder, Free, Inertia, Part, Sphere, turn
from jaxenvs.physics.scene.parts import Rgba


def _ball(radius: float, mass: float, rgba: Rgba, patch_radius: float) -> Body:
    """A solid ball with six dark patches, which show it rolling."""
    inset, moment = 1.02 * radius - patch_radius, 0.4 * mass * radius**2
    patches = [
        Sphere(patch_radius, centre, rgba=(0.15, 0.15, 0.15, 1), solid=False)
        for d in (-inset, inset)
        for centre in ((d, 0, 0), (0, d, 0), (0, 0, d))
    ]
    return Body(
        "ball",
        [Free(), Sphere(radius), *patches],
        pos=(0, 0.6, 0.03),
        inertia=Inertia(mass, (moment, moment, moment)),
        surface=HARD,
        rgba=rgba,
    )


class Soccer(PushingTask):
    """The goal is the point on the table under the net."""

    name = "soccer-v3"
    description = "Get the football into the net."
    item = held = "ball"
    variations = Variations(
        (-0.1, 0.6, 0.03, -0.1, 0.8, 0), (0.1, 0.7, 0.03, 0.1, 0.9, 0), min_separation=0.15
    )
    max_pairs, max_contacts = 15, 44
    _RADIUS = 0.026
    _WIDE = (3, 1, 1)  # missing to the side costs triple

    def parts(self) -> list[Part]:
        mouth = [
            (x, -0.058, z) for x, z in ((-0.097, 0), (-0.097, 0.16), (0.097, 0.16), (0.097, 0))
        ]
        net: list[Part] = [
            *(Box((0.0062, 0.052, 0.0825), (x, -0.0117, 0.0825)) for x in (-0.0965, 0.0965)),
            Box((0.1027, 0.007, 0.086), (0, 0.0312, 0.0825), turn("x", 0.294)),
            Box((0.0905, 0.0386, 0.0057), (0, -0.0251, 0.1593)),
            *(Capsule(0.0075, *ends, rgba=WHITE, solid=False) for ends in pairwise(mouth)),
        ]
        return [
            _ball(self._RADIUS, mass=0.04, rgba=WHITE, patch_radius=0.02),
            Body("net", net, movable=True, surface=HARD, rgba=(0, 0.4, 0.6, 0.45)),
        ]

    def place(self, variation: Array) -> dict[str, Array]:
        return {"ball": variation[:3], "net": variation[3:]}

    def goal(self, w: Moment) -> Array:
        return w.variation[3:]

    def score(self, w: Moment) -> Outcome:
        remaining, goal_line = distance(w.obj, w.goal, scale=self._WIDE), w.goal[1] - 0.1
        # The original's margin is how far the ball has come, not how far it had to go.
        travelled = distance(w.obj, w.start.obj, scale=self._WIDE)
        in_place = tolerance(remaining, upper=self.success_radius, margin=travelled)
        is_wide, past_line = abs(w.obj[0] - w.goal[0]) > 0.1, jnp.maximum(w.obj[1] - goal_line, 0)
        in_place = jnp.maximum(in_place - 2 * (is_wide * past_line) / (1 - goal_line), 0)
        grasp = pinching(w, radius=0.013, grip_slack=0.01, xz_slack=0.005)
        reward = jnp.where(remaining < self.success_radius, FULL_REWARD, 3 * grasp + 6.5 * in_place)
        return self.outcome(w, reward, grasp, in_place)._replace(reward=reward)

    def expert(self, o: Observation) -> Array:
        lined_up = abs(o.obj[0] - o.goal[0]) < 0.025
        spot = offset(o.goal, y=jnp.where(lined_up, -0.03, -0.14), z=self._RADIUS)
        return bring(o, spot, closed=0.75)


class Basketball(LooseObjectTask):
    """A variation is the ball's position and then that of the foot of the hoop's pole."""

    name = "basketball-v3"
    description = "Pick up the basketball and bring it over the hoop."
    item = "ball"
    solved_offset = (0.0, 0.0, 0.05)
    variations = Variations(
        (-0.1, 0.6, 0.0299, -0.1, 0.85, 0),
        (0.1, 0.7, 0.0301, 0.1, 0.9000001, 0),
        min_separation=0.15,
    )
    goal_rgba = RED
    max_pairs, max_contacts = 16, 28
    success_radius, scalar_first = 0.08, True
    _RADIUS = 0.03
    goal_weights = (1, 1, 2)  # missing in height costs double

    def parts(self) -> list[Part]:
        angles = [(corner + 0.5) * pi / 4 for corner in range(9)]
        ring = [(0.0478 * cos(a), 0.0478 * sin(a) - 0.083, 0.249) for a in angles]
        stand: list[Part] = [
            Cylinder(0.007, (0, 0, 0), (0, 0, 0.226), rgba=STEEL),
            Box((0.1, 0.01, 0.07), (0, 0, 0.29), rgba=WHITE),
            *(Capsule(0.01, *ends) for ends in pairwise(ring)),
            Box((0.01, 0.014, 0.004), (0, -0.023, 0.25), solid=False),
            Box((0.044, 0.001, 0.03), (0, -0.01, 0.29), solid=False),
            Box((0.037, 0.002, 0.023), (0, -0.01, 0.29), rgba=WHITE, solid=False),
        ]
        return [
            _ball(self._RADIUS, mass=0.1, rgba=(0.8, 0.4, 0, 1), patch_radius=0.008),
            Body("hoop", stand, movable=True, surface=HARD, rgba=RED),
        ]

    def place(self, variation: Array) -> dict[str, Array]:
        return {"ball": jnp.append(variation[:2], self._RADIUS), "hoop": variation[3:]}

    def goal(self, w: Moment) -> Array:
        return offset(w.variation[3:], y=-0.083, z=0.25)

    def achieved(self, w: Moment) -> Array:
        return offset(w.obj, z=-0.05)  # The ball must get this far above the goal.

    def score(self, w: Moment) -> Outcome:
        above_hoop, reach = w.goal.at[2].set(0.3), distance(w.obj, w.tcp)
        remaining = distance(w.obj, above_hoop, scale=self.goal_weights)
        in_place = nearness(w, above_hoop, upper=self.success_radius, scale=self.goal_weights)
        carried = (reach < 0.035) & rewards.is_lifted(w, height=0.01)
        caged = rewards.caging(w, radius=0.025, pad_slack=0.06, xz_slack=0.005, blend="caging")
        grasp = jnp.where(carried, 1, caged)
        shaped = carrying(grasp, in_place, carried)
        return Outcome(
            reward=jnp.where(remaining < self.success_radius, FULL_REWARD, shaped),
            success=remaining <= self.success_radius,
            near_object=reach <= 0.05,
            grasp_success=rewards.is_lifted(w, height=0.03),
            grasp_reward=grasp,
            in_place_reward=in_place,
            obj_to_target=remaining,
        )

    def reward_v1(self, w: Moment) -> Array:
        return rewards.pick_and_place_v1(w, w.start.obj[2], lift=0.3, height_penalty=2)

    def success_v1(self, w: Moment) -> Array:
        return distance(w.obj, w.goal) <= self.success_radius

    def expert(self, o: Observation) -> Array:
        high_enough = o.obj[2] > 0.28
        return bring(o, offset(o.goal, y=jnp.where(high_enough, 0, -0.12), z=0.06), closed=0.82)
