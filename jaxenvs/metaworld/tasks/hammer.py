"""Driving a nail."""

import jax.numpy as jnp

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import CLOSE, Observation, carry, move, offset
from jaxenvs.metaworld.parts import HARD, STEEL, WOOD
from jaxenvs.metaworld.rewards import distance, tolerance
from jaxenvs.metaworld.task import FULL_REWARD, Array, Moment, Outcome, Variations
from jaxenvs.metaworld.tasks.original import OriginalTask
from jaxenvs.metaworld.tasks.tools import OFF_TABLE, handle_grasp, staged, steadiness
from jaxenvs.physics import Body, Box, Capsule, Cylinder, Free, Inertia, Part, Site, Slide

_HEAD = 0.16  # from the middle of the handle


def hammer() -> Body:
    return Body(
        "hammer",
        [
            Free(),
            Capsule(0.02, (-0.14, 0, 0), (0.14, 0, 0), rgba=(0.2, 0.5, 0.25, 1)),
            Cylinder(0.026, (0.135, 0, 0), (0.185, 0, 0)),
            Cylinder(0.02, (_HEAD, -0.04, 0), (_HEAD, 0.04, 0)),
            *(Cylinder(0.038, (_HEAD, y, 0), (_HEAD, 1.8 * y, 0)) for y in (-0.04, 0.04)),
            Site("head", (_HEAD, 0, 0)),
        ],
        pos=(0, 0.6, 0.02),
        inertia=Inertia(1.1, (0.00240685, 0.00367168, 0.00551808), (0.145455, 0, 0)),
        surface=HARD,
        rgba=STEEL,
    )


def nailed_block() -> Body:
    nail = Body(
        "nail",
        [
            Slide("nail_slide", (0, 1, 0), (0, 0.1), damping=2, armature=0.001),
            Cylinder(0.03, (0, -0.009, 0), (0, 0.009, 0), name="nail_head"),
            Cylinder(0.01, (0, -0.003, 0), (0, 0.117, 0)),
        ],
        pos=(0, -0.21, 0.11),
        inertia=Inertia(0.0885929, (1.2937e-4, 2.4787e-5, 1.2937e-4), (0, 0.0242553, 0)),
        invweight=(3.72053, 0),
        rgba=STEEL,
    )
    sites = [Site("standing", (0, -0.215, 0.11)), Site("driven", (0, -0.11, 0.11))]
    wood = Box((0.1, 0.1, 0.11), (0, 0, 0.11), rgba=WOOD)
    return Body("block", [wood, nail, *sites], pos=(0.24, 0.85, 0), surface=HARD)


class Hammer(OriginalTask):
    """A variation is the hammer's position. It starts sunk in the table, which pushes it up."""

    name = "hammer-v3"
    description = "Drive the nail into the block with the hammer."
    goal_is_for_loose_object = False
    variations = Variations((-0.1, 0.4, 0), (0.1, 0.5, 0))
    hand_start = (0.0, 0.4, 0.2)
    max_pairs, max_contacts = 18, 48
    success_depth = 0.09  # that the nail must be driven in
    contacts = (("nail_head", "block"),)

    def parts(self) -> list[Part]:
        return [hammer(), nailed_block()]

    def place(self, variation: Array) -> dict[str, Array]:
        return {"hammer": variation}

    def goal(self, w: Moment) -> Array:
        return w.pos("driven")

    def objects(self, w: Moment) -> list[Array]:
        return [w.pos("hammer"), w.quat("hammer"), w.pos("nail"), w.quat("nail")]

    def achieved(self, w: Moment) -> Array:
        """The point of the nail that passes the goal as it is driven home."""
        return offset(w.pos("driven"), y=w.joint("nail_slide") - self.success_depth)

    def reaches(self, achieved: Array, goal: Array) -> Array:
        return achieved[1] > goal[1]

    def score(self, w: Moment) -> Outcome:
        face, success = offset(w.obj, x=_HEAD, y=0.06), w.joint("nail_slide") > self.success_depth
        at_nail = tolerance(distance(face, w.goal), upper=0.02, margin=0.2)
        in_place = 0.1 * (face[2] > OFF_TABLE) + 0.9 * at_nail
        grasp = handle_grasp(w, length=0.14, start=w.variation, blend="caging")
        outcome = staged(grasp, steadiness(w, quat=(1, 0, 0, 0)), in_place, success)
        used_hammer = outcome.reward > 5  # a nail pushed in by hand earns no bonus
        reward = jnp.where(success & used_hammer, FULL_REWARD, outcome.reward)
        return outcome._replace(reward=reward)

    def reward_v1(self, w: Moment) -> Array:
        # The original aims at a mark that stays where the nail's head began.
        mark, lift, near = w.pos("standing"), 0.09, distance(w.obj, w.tcp) < rewards.V1_IN_HAND
        remaining = distance(w.pos("head"), mark) + abs(mark[1] - w.goal[1])
        striking = rewards.progress_v1(remaining, 2 * lift + abs(w.variation[1] - w.goal[1]))
        picked = w.obj[2] >= lift - rewards.V1_LIFT_SLACK
        lifting = rewards.lifting_v1(w.obj[2], rest_height=0, wanted=lift, picked=picked, near=near)
        return rewards.approach_v1(w) + lifting + (picked & near) * striking

    def expert(self, o: Observation) -> Array:
        s, x, y, z = o.obj_quat
        along = jnp.array([1 - 2 * (y * y + z * z), 2 * (x * y + s * z), 2 * (x * z - s * y)])
        head = o.obj + _HEAD * along
        lined_up = distance(head, o.obj2, scale=(1, 0, 1)) < 0.03
        wanted = offset(o.obj2, y=jnp.where(lined_up, -0.02, -0.13))
        strike = move(o, o.hand + wanted - head, CLOSE)
        return carry(o, offset(o.obj + 0.05 * along, z=0.025), strike, closed=0.58)
