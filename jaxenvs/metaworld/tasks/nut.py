"""Putting a ring with a handle onto a peg, and taking it off."""

from functools import cache
from math import pi
from pathlib import Path

import jax.numpy as jnp
import numpy as np

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import CLOSE, Observation, carry, first_of, move, offset
from jaxenvs.metaworld.parts import HARD, RED, STEEL
from jaxenvs.metaworld.rewards import distance, planar_distance, progress_v1, tolerance
from jaxenvs.metaworld.task import Array, Outcome, Task, Variations, World
from jaxenvs.metaworld.tasks.tools import QUARTER_TURN, handle_grasp, staged, steadiness
from jaxenvs.physics import Body, Box, Capsule, Cylinder, Free, Inertia, Part, Site, turn

_HANDLE = 0.13  # from the ring's centre


@cache
def _ring_turns() -> tuple[np.ndarray, ...]:
    """How far disassemble's ring starts turned, on a grid of positions; see bench/ring_turns.py."""
    with np.load(Path(__file__).with_name("ring_turns.npz")) as table:
        return table["corner"], table["spacing"], table["degrees"]


def nut() -> Body:
    ring: list[Part] = []
    for x, y in ((1, 0), (0, 1), (-1, 0), (0, -1)):
        # Four bars are solid. The corners between them are too narrow for a peg or a finger.
        start, end, following = (
            (along * x - across * y, along * y + across * x, 0)
            for along, across in ((0.048, -0.024), (0.048, 0.024), (0.024, 0.048))
        )
        ring += [Capsule(0.019, start, end), Capsule(0.019, end, following, solid=False)]
    return Body(
        "nut",
        [
            Free(),
            *ring,
            Capsule(0.012, (0, -0.06, 0), (0, -0.1, 0), rgba=STEEL, layer="neck"),
            Box((0.019, 0.038, 0.016), (0, -_HANDLE, 0)),
            Site("handle", (0, -_HANDLE, 0)),
        ],
        pos=(0.1, 0.55, 0.019),
        quat=turn("z", pi / 2),
        inertia=Inertia(0.22, (9.17907e-4, 2.47145e-4, 1.13055e-3), (0, -0.0327273, 0)),
        surface=HARD,
        rgba=(0.2, 0.6, 0.25, 1),
    )


class NutTask(Task):
    max_pairs, max_contacts = 24, 52
    contacts = (("neck", "finger"), ("neck", "peg"))

    def parts(self) -> list[Part]:
        peg = Cylinder(0.02, (0, 0, -0.05), (0, 0, 0.05))
        return [nut(), Body("peg", [peg], movable=True, rgba=RED)]

    def objects(self, w: World) -> list[Array]:
        return [w.pos("handle"), w.quat("nut")]

    def pick_up(self, o: Observation, then: Array) -> Array:
        return carry(o, offset(o.obj, x=-0.015, z=0.03), then, closed=0.56)


class Assembly(NutTask):
    """A variation is the ring's position and then that of the peg's top."""

    name = "assembly-v3"
    variations = Variations((0, 0.6, 0.02, -0.1, 0.75, 0.1), (0, 0.6, 0.02, 0.1, 0.85, 0.1), 0.1)

    def place(self, variation: Array) -> dict[str, Array]:
        return {"nut": variation[:3], "peg": offset(variation[3:], z=-0.05)}

    def goal(self, w: World) -> Array:
        return w.variation[3:]

    def score(self, w: World) -> Outcome:
        ring = w.pos("nut")
        radius = planar_distance(ring, w.goal)
        success = (radius < 0.02) & (ring[2] < w.goal[2])
        # The ring is drawn along a funnel that is high away from the peg and drops round it.
        outside = radius - jnp.where(success, 0.02, 0.01)
        funnel = rewards.funnel(outside, 0.02, 0.2)
        nearness = tolerance(jnp.hypot(radius, 3 * (funnel - ring[2])), 0.02, 0.4)
        in_place = 0.1 * ((ring[2] > 0.02) | (outside < 0)) + 0.9 * nearness
        grasp = handle_grasp(w, 0.02, w.variation[:3], "reach")
        outcome = staged(grasp, steadiness(w, QUARTER_TURN, 0.4), in_place, success)
        return outcome._replace(reward=jnp.where(success, 10, outcome.reward))

    def _is_over_peg(self, w: World) -> Array:
        return (abs(w.pos("nut") - w.goal)[:2] < 0.03).all()

    def reward_v1(self, w: World) -> Array:
        ring, rest, reach = w.pos("nut"), w.start.obj[2], distance(w.obj, w.tcp)
        wanted, over_peg, above = rest + 0.1, self._is_over_peg(w), abs(ring[2] - rest)
        picked = over_peg | ((ring[2] >= wanted - 0.01) & (reach < 0.03))
        whole_way = distance(jnp.append(w.variation[:2], wanted), w.goal) + wanted
        carrying = progress_v1(planar_distance(ring, w.goal), whole_way, floor=-jnp.inf)
        lowering = 2 * progress_v1(above, wanted, (0.003, 0.0003), floor=-jnp.inf)
        return (
            rewards.approach_v1(w, height_penalty=1, within=0.04)
            + rewards.lifting_v1(ring[2], rest, wanted, picked, reach < 0.04)
            + picked * jnp.maximum(carrying + over_peg * lowering, 0)
        )

    def success_v1(self, w: World) -> Array:
        return self._is_over_peg(w) & (abs(w.pos("nut")[2] - w.start.obj[2]) <= 0.04)

    def expert(self, o: Observation) -> Array:
        s, x, y, z = o.obj_quat
        to_ring = jnp.array([2 * (x * y - s * z), 1 - 2 * (x * x + z * z), 2 * (y * z + s * x)])
        ring = o.obj + _HANDLE * to_ring
        off_centre, on_peg = planar_distance(ring, o.goal), o.hand + o.goal - ring
        deliver = first_of(
            (off_centre < 0.015, move(o, offset(on_peg, z=-0.07), CLOSE)),
            (ring[2] < o.goal[2] + 0.02, move(o, offset(o.hand, z=0.1), CLOSE)),
            otherwise=move(o, offset(on_peg, z=0.05), CLOSE),
        )
        return self.pick_up(o, deliver)


class Disassemble(NutTask):
    """A variation is the position of the ring and its peg, and then three unused numbers."""

    name = "disassemble-v3"
    variations = Variations(
        (0, 0.6, 0.025, -0.1, 0.6, 0.1699), (0.1, 0.75, 0.02501, 0.1, 0.75, 0.1701), 0.1
    )
    hand_start = (0.0, 0.4, 0.2)

    def place(self, variation: Array) -> dict[str, Array]:
        return {"nut": variation[:3], "peg": offset(variation[:3], z=0.03)}

    def disturbance(self, variation: Array) -> dict[str, Array]:
        corner, spacing, degrees = _ring_turns()
        column, row = jnp.round((variation[:2] - corner) / spacing).astype(int)
        turned = (
            jnp.asarray(degrees)
            .at[column, row]
            .get(mode="fill", fill_value=0, wrap_negative_indices=False)
        )
        half = jnp.radians(turned.astype(variation.dtype)) / 2
        return {"nut": jnp.array([jnp.cos(half), 0, 0, jnp.sin(half)])}

    def goal(self, w: World) -> Array:
        return offset(w.variation[:3], z=0.15)

    def score(self, w: World) -> Outcome:
        ring, success = w.pos("nut"), w.obj[2] > w.goal[2]
        nearness = tolerance(distance(ring, offset(w.goal, z=0.1)), 0.02, 0.2)
        in_place = 0.1 * (ring[2] > 0.02) + 0.9 * nearness
        grasp = handle_grasp(w, 0.02, w.variation[:3], "caging")
        outcome = staged(grasp, steadiness(w, QUARTER_TURN, 0.4), in_place, success)
        return outcome._replace(reward=jnp.where(success, 10, outcome.reward))

    def reward_v1(self, w: World) -> Array:
        rest, reach = w.variation[2], distance(w.obj, w.tcp)
        wanted = rest + 0.05
        picked = (w.obj[2] >= wanted - 0.01) & (reach < 0.04)
        lifting = rewards.lifting_v1(w.obj[2], rest, wanted, picked, reach < 0.04)
        on_peg = rewards.approach_v1(w, height_penalty=2, within=0.04) + lifting
        is_off = (abs(w.pos("nut") - w.goal)[:2] > 0.05).any()
        raising = progress_v1(distance(w.obj, w.goal), w.goal[2])
        return jnp.where(is_off, 100 * wanted, on_peg) + (picked & (reach < 0.03)) * raising

    def expert(self, o: Observation) -> Array:
        return self.pick_up(o, move(o, o.hand.at[2].set(o.goal[2] + 0.08), CLOSE))
