"""Swinging the handle of a faucet."""

import jax.numpy as jnp

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import Observation, crank, offset
from jaxenvs.metaworld.parts import BLUE, CHROME, HARD, RED
from jaxenvs.metaworld.rewards import distance, tolerance
from jaxenvs.metaworld.task import FULL_REWARD, Array, Moment, Outcome, Variations
from jaxenvs.metaworld.tasks.original import OriginalTask
from jaxenvs.physics import Body, Capsule, Cylinder, Hinge, Inertia, Part, Site

_LENGTH = 0.175  # of the handle


def faucet(direction: int) -> Body:
    """Its site "tip" is on the side from which the handle is pushed in `direction` along x."""
    handle = Body(
        "handle",
        [
            Hinge("handle_hinge", (0, 0, 1), (-1.57, 1.57), damping=2, armature=0.001),
            Cylinder(0.032, (0, 0, -0.019), (0, 0, 0.021)),
            Cylinder(0.012, (0, -0.029, 0.001), (0, -0.071, 0.001)),
            Capsule(0.017, (0, -0.065, 0.001), (0, -_LENGTH, 0.001), rgba=RED),
            Site("tip", (-0.015 * direction, -_LENGTH, -0.01)),
        ],
        pos=(0, 0, 0.124),
        inertia=Inertia(0.268131, (0.00113758, 6.8278e-5, 0.00115337), (0, -0.05745, 0.001)),
    )
    stand = [
        Cylinder(0.046, (0, 0, 0), (0, 0, 0.018)),
        Cylinder(0.017, (0, 0, 0.017), (0, 0, 0.105)),
    ]
    return Body("faucet", [*stand, handle], movable=True, surface=HARD, rgba=CHROME)


class FaucetTask(OriginalTask):
    """A variation is the faucet's position. The handle must end pointing `direction` along x."""

    hand_start = (0.0, 0.4, 0.2)
    hand_range = ((-0.5, 0.4, -0.15), (0.5, 1.0, 0.5))
    max_pairs, max_contacts = 14, 52
    success_radius, reach_radius = 0.07, 0.01
    direction: int
    scored_offset = (0.0, 0.0, 0.0)  # from the observed point to the one that v2 measures

    def parts(self) -> list[Part]:
        return [faucet(self.direction)]

    def place(self, variation: Array) -> dict[str, Array]:
        return {"faucet": variation}

    def goal(self, w: Moment) -> Array:
        return offset(w.variation, x=_LENGTH * self.direction, z=0.125)

    def objects(self, w: Moment) -> list[Array]:
        return [w.pos("tip"), w.quat("faucet")]

    def achieved(self, w: Moment) -> Array:
        return offset(w.obj, *self.scored_offset)

    def score(self, w: Moment) -> Outcome:
        spot = offset(w.obj, *self.scored_offset)
        reach, remaining = distance(spot, w.tcp), distance(spot, w.goal)
        margin = distance(w.variation, w.goal) - self.success_radius
        turned = tolerance(remaining, upper=self.success_radius, margin=margin)
        margin = distance(w.variation, w.settled.tcp) - self.reach_radius
        near = tolerance(reach, upper=self.reach_radius, margin=margin, falloff="gaussian")
        return Outcome(
            reward=jnp.where(remaining <= self.success_radius, FULL_REWARD, 4 * near + 6 * turned),
            success=remaining <= self.success_radius,
            near_object=reach <= self.reach_radius,
            grasp_success=1.0,
            grasp_reward=near,
            in_place_reward=turned,
            obj_to_target=remaining,
        )

    def reward_v1(self, w: Moment) -> Array:
        progress = rewards.progress_v1(distance(w.obj, w.goal), distance(w.variation, w.goal))
        return rewards.reach_and_move_v1(w, progress)

    def success_v1(self, w: Moment) -> Array:
        return distance(w.obj, w.goal) <= self.success_radius

    def expert(self, o: Observation) -> Array:
        pivot = offset(o.goal, x=-_LENGTH * self.direction, z=0.02)
        arm, end, axis = 0.85 * (o.obj - pivot), (self.direction, 0, 0), (0, 0, self.direction)
        return crank(o, pivot, arm, end, axis, gap=0.04, entry=(0, 0, 0.07))


class FaucetOpen(FaucetTask):
    name = "faucet-open-v3"
    description = "Open the faucet by swinging its handle anticlockwise."
    variations = Variations((-0.05, 0.8, 0), (0.05, 0.85, 0))
    direction, scored_offset = 1, (-0.04, 0.0, 0.03)


class FaucetClose(FaucetTask):
    name = "faucet-close-v3"
    description = "Close the faucet by swinging its handle clockwise."
    variations = Variations((-0.1, 0.8, 0), (0.1, 0.85, 0))
    goal_rgba = BLUE
    direction = -1
