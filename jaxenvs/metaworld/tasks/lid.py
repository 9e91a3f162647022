"""Putting a lid on a box."""

from itertools import pairwise
from math import pi

import jax.numpy as jnp

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import CLOSE, Observation, carry, first_of, move, offset
from jaxenvs.metaworld.parts import HARD, RED, STEEL, UNSEEN, WOOD
from jaxenvs.metaworld.rewards import distance, hamacher_product, planar_distance, tolerance
from jaxenvs.metaworld.task import FULL_REWARD, Array, Moment, Outcome, Variations
from jaxenvs.metaworld.tasks.original import OriginalTask
from jaxenvs.metaworld.tasks.tools import QUARTER_TURN, staged, steadiness
from jaxenvs.physics import Body, Box, Capsule, Free, Inertia, Part, Site, Surface, turn


def lid() -> Body:
    """Its origin is 7.5 cm under the point that is observed."""
    corners = [(0, -0.05, 0.083), (0, -0.05, 0.157), (0, 0.05, 0.157), (0, 0.05, 0.083)]
    return Body(
        "lid",
        [
            Free(),
            Box((0.115, 0.115, 0.003), (0, 0, 0.078), rgba=RED),
            *(Box((0.005, 0.115, 0.008), (x, 0, 0.067), rgba=RED) for x in (-0.11, 0.11)),
            *(Box((0.115, 0.005, 0.008), (0, y, 0.067), rgba=RED) for y in (-0.11, 0.11)),
            # As in the original, its hollow and the space under its handle are filled, more softly.
            Box((0.1148, 0.1148, 0.0107), (0, 0, 0.07), surface=Surface(), rgba=RED),
            Box((0.008, 0.058, 0.038), (0, 0, 0.119), surface=Surface(), layer="web", rgba=UNSEEN),
            *(Capsule(0.008, *ends) for ends in pairwise(corners)),
            Site("top", (0, 0, 0.075)),
            Site("handle", (0, -2.36e-5, 0.1273215)),
        ],
        pos=(0.3, 0.6, -0.059),
        quat=turn("z", pi / 2),
        inertia=Inertia(0.25, (0.00139052, 0.0010901, 0.00180277), (0, 0, 0.10628)),
        surface=Surface(condim=4, solref=HARD.solref, solimp=HARD.solimp),
        rgba=STEEL,
    )


def open_box() -> Body:
    sides: list[Part] = [Box((0.09, 0.09, 0.005), (0, 0, 0.005))]
    for wall in (-0.095, 0.095):
        sides += [
            Box((0.1, 0.005, 0.03), (0, wall, 0.03)),
            Box((0.005, 0.09, 0.03), (wall, 0, 0.03)),
        ]
    return Body("box", sides, movable=True, surface=HARD, rgba=WOOD)


class BoxClose(OriginalTask):
    """A variation is the lid's position and then the goal, which is over the box."""

    name = "box-close-v3"
    description = "Pick up the lid and put it on the box."
    variations = Variations(
        (-0.05, 0.5, 0.02, -0.1, 0.7, 0.133),
        (0.05, 0.55, 0.02, 0.1, 0.8, 0.133),
        min_separation=0.25,
    )
    max_pairs, max_contacts = 34, 96
    success_radius = 0.08
    settled_starts, fixture_at = "lid", 3
    contacts = (("web", "finger"),)

    def parts(self) -> list[Part]:
        return [lid(), open_box()]

    def place(self, variation: Array) -> dict[str, Array]:
        return {"lid": variation[:3], "box": jnp.append(variation[3:5], 0)}

    def goal(self, w: Moment) -> Array:
        return w.variation[3:]

    def objects(self, w: Moment) -> list[Array]:
        return [w.pos("top"), w.quat("top")]

    def score(self, w: Moment) -> Outcome:
        grip_point, success = offset(w.obj, z=0.02), distance(w.obj, w.goal) < self.success_radius
        ready = rewards.from_above(w, grip_point, mouth=0.02, spot=grip_point, within=0.02)
        is_lifted, remaining = grip_point[2] > 0.04, distance(grip_point, w.goal, scale=(1, 1, 3))
        in_place = 0.2 * is_lifted + 0.8 * tolerance(remaining, upper=0.05, margin=0.25)
        effort = (w.action[-1].clip(-1, 1) + 1) / 2
        unturned = jnp.where(
            success, FULL_REWARD, 2 * hamacher_product(effort, ready) + 8 * in_place
        )
        reward = unturned * steadiness(w, QUARTER_TURN, slack=0.2)
        return staged(effort, ready, in_place, success)._replace(reward=reward)

    def reward_v1(self, w: Moment) -> Array:
        rest = w.start.pos("handle")[2]
        return rewards.pick_and_place_v1(w, rest, lift=0.12, start=w.variation, height_penalty=2)

    def expert(self, o: Observation) -> Array:
        on_box = o.hand + o.goal - o.obj
        over_box, too_low = planar_distance(o.obj, o.goal) < 0.015, o.obj[2] < 0.09
        deliver = first_of(
            (over_box, move(o, offset(on_box, z=-0.055), CLOSE)),
            (too_low, move(o, offset(o.hand, z=0.1), CLOSE)),
            otherwise=move(o, offset(on_box, z=-0.015), CLOSE),
        )
        return carry(o, offset(o.obj, z=0.075), deliver, closed=0.35)
