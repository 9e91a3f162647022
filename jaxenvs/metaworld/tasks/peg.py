"""Putting a peg into a hole."""

import jax.numpy as jnp

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import CLOSE, Observation, carry, move, offset
from jaxenvs.metaworld.parts import HARD, RED
from jaxenvs.metaworld.rewards import distance, hamacher_product, tolerance
from jaxenvs.metaworld.task import FULL_REWARD, Array, Moment, Outcome, Variations
from jaxenvs.metaworld.tasks.original import OriginalTask
from jaxenvs.physics import Body, Box, Free, Inertia, Part, Site, turn


class PegInsertSide(OriginalTask):
    """A variation is the peg's position and then the block's."""

    name = "peg-insert-side-v3"
    description = "Pick up the peg and put its end into the hole in the side of the block."
    solved_offset = (0.1, 0.0, 0.0)  # with its head at the goal
    variations = Variations(
        (0, 0.5, 0.02, -0.35, 0.4, -0.001), (0.2, 0.7, 0.02, -0.25, 0.7, 0.001), min_separation=0.1
    )
    goal_rgba = None
    max_pairs, max_contacts = 20, 76
    success_radius = 0.07
    goal_weights = (1, 2, 2)  # missing the hole's axis costs double

    def parts(self) -> list[Part]:
        peg = Body(
            "peg",
            [
                Free(damping=0.005),
                Box((0.12, 0.015, 0.015)),
                Site("head", (-0.1, 0, 0)),
                Site("grasp", (0.03, 0, 0.01)),
            ],
            pos=(0, 0.6, 0.03),
            inertia=Inertia(0.1, (1e5, 1e5, 1e5)),  # so that it never turns
            rgba=(0.3, 0.85, 0.3, 1),
        )
        block = Body(
            "block",
            [
                Box((0.1, 0.096, 0.05), (0, 0, 0.05)),
                *(Box((0.035, 0.096, 0.03), (x, 0, 0.13)) for x in (-0.065, 0.065)),
                Box((0.1, 0.096, 0.02), (0, 0, 0.18)),
                # Opposite corners of the regions below and above the hole's mouth.
                Site("below_worst", (0.1, -0.11, 0.01)),
                Site("below_best", (-0.1, -0.15, 0.096)),
                Site("above_worst", (0.1, -0.11, 0.16)),
                Site("above_best", (-0.1, -0.17, 0.19)),
            ],
            quat=turn("z", 1.57),
            movable=True,
            surface=HARD,
            rgba=RED,
        )
        return [peg, block]

    def place(self, variation: Array) -> dict[str, Array]:
        return {"peg": variation[:3], "block": variation[3:]}

    def goal(self, w: Moment) -> Array:
        return offset(w.variation[3:], x=0.03, z=0.13)

    def objects(self, w: Moment) -> list[Array]:
        return [w.pos("grasp"), w.quat_xyzw("grasp")]

    def achieved(self, w: Moment) -> Array:
        return w.pos("head")

    def score(self, w: Moment) -> Outcome:
        head, start, reach = w.pos("head"), w.start.pos("peg"), distance(w.obj, w.tcp)
        remaining = distance(head, w.goal, scale=self.goal_weights)
        margin = distance(w.settled.pos("head"), w.goal, scale=self.goal_weights)
        below, above = (
            rewards.clearance(head, w.pos(f"{side}_worst"), w.pos(f"{side}_best"))
            for side in ("below", "above")
        )
        nearness = tolerance(remaining, upper=self.success_radius, margin=margin)
        in_place = hamacher_product(nearness, hamacher_product(above, below))
        lifted = rewards.is_lifted(w, height=0.01, start=start)
        carried = lifted & (reach < 0.08)
        caged = rewards.caging(
            w, radius=0.0075, pad_slack=0.03, xz_slack=0.005, start=start, blend="caging"
        )
        grasp = jnp.where(carried, 1, caged)
        shaped = rewards.carrying(grasp, in_place, carried)
        return Outcome(
            reward=jnp.where(remaining <= self.success_radius, FULL_REWARD, shaped),
            success=remaining <= self.success_radius,
            near_object=reach <= 0.03,
            grasp_success=lifted & (reach < 0.02),
            grasp_reward=grasp,
            in_place_reward=in_place,
            obj_to_target=remaining,
        )

    def reward_v1(self, w: Moment) -> Array:
        start, head_to_goal = w.start.pos("peg"), distance(w.pos("head"), w.goal)
        head_is_in = head_to_goal <= 0.05
        remaining = jnp.where(head_is_in, distance(w.obj, w.goal), head_to_goal)
        return rewards.pick_and_place_v1(w, start[2], lift=0.11, start=start, remaining=remaining)

    def success_v1(self, w: Moment) -> Array:
        return distance(w.obj, w.goal) <= self.success_radius

    def expert(self, o: Observation) -> Array:
        lined_up = distance(o.obj[1:], offset(o.goal, z=0.01)[1:]) < 0.012
        wanted = offset(o.goal, x=jnp.where(lined_up, 0.12, 0.26), z=0.01)
        insert = move(o, o.hand + wanted - o.obj, CLOSE)
        return carry(o, offset(o.obj, z=0.025), insert, closed=0.55)
