"""Putting a ring with a handle onto a peg, and taking it off."""

from math import cos, pi, sin

import jax.numpy as jnp

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import CLOSE, Observation, carry, first_of, move, offset
from jaxenvs.metaworld.parts import HARD, RED, STEEL
from jaxenvs.metaworld.rewards import distance, planar_distance, progress_v1, tolerance
from jaxenvs.metaworld.task import FULL_REWARD, Array, Moment, Outcome, Variations
from jaxenvs.metaworld.tasks.original import OriginalTask
from jaxenvs.metaworld.tasks.tools import OFF_TABLE, QUARTER_TURN, handle_grasp, staged, steadiness
from jaxenvs.physics import Body, Box, Capsule, Cylinder, Free, Inertia, Part, Site, turn

_HANDLE = 0.13  # from the ring's centre
_V1_AT_HANDLE, _V1_IN_HAND = 0.04, 0.03  # from the fingers; nearer than in other tasks


def nut() -> Body:
    ring: list[Part] = []
    for side in range(8):
        x, y = cos(side * pi / 4), sin(side * pi / 4)
        out = 0.036 * 2**0.5 if side % 2 else 0.048
        start, end = ((out * x - across * y, out * y + across * x, 0) for across in (-0.015, 0.015))
        ring.append(Capsule(0.019, start, end))
    return Body(
        "nut",
        [
            Free(),
            *ring,
            Cylinder(0.012, (0, -0.05, 0), (0, -0.15, 0), rgba=STEEL),
            Box((0.019, 0.038, 0.016), (0, -_HANDLE, 0)),
            Site("handle", (0, -_HANDLE, 0)),
        ],
        pos=(0.1, 0.55, 0.019),
        quat=turn("z", pi / 2),
        inertia=Inertia(0.22, (9.17907e-4, 2.47145e-4, 1.13055e-3), (0, -0.0327273, 0)),
        surface=HARD,
        rgba=(0.2, 0.6, 0.25, 1),
    )


class NutTask(OriginalTask):
    max_pairs, max_contacts = 28, 64

    def parts(self) -> list[Part]:
        peg = Cylinder(0.02, (0, 0, -0.05), (0, 0, 0.05))
        return [nut(), Body("peg", [peg], movable=True, rgba=RED)]

    def objects(self, w: Moment) -> list[Array]:
        return [w.pos("handle"), w.quat("nut")]

    def outcome(self, w: Moment, grasp: Array, in_place: Array, success: Array) -> Outcome:
        outcome = staged(grasp, steadiness(w, QUARTER_TURN), in_place, success)
        return outcome._replace(reward=jnp.where(success, FULL_REWARD, outcome.reward))

    def pick_up(self, o: Observation, then: Array) -> Array:
        return carry(o, offset(o.obj, x=-0.015, z=0.03), then, closed=0.56)


class Assembly(NutTask):
    """A variation is the ring's position and then that of the peg's top."""

    name = "assembly-v3"
    description = "Pick up the ring by its handle and lower it over the peg."
    solved_offset = (0.0, 0.0, -0.08)  # down the peg, whose top is the goal
    variations = Variations(
        (0, 0.6, 0.02, -0.1, 0.75, 0.1), (0, 0.6, 0.02, 0.1, 0.85, 0.1), min_separation=0.1
    )
    success_radius = 0.02

    def place(self, variation: Array) -> dict[str, Array]:
        return {"nut": variation[:3], "peg": offset(variation[3:], z=-0.05)}

    def goal(self, w: Moment) -> Array:
        return w.variation[3:]

    def achieved(self, w: Moment) -> Array:
        return w.pos("nut")

    def reaches(self, achieved: Array, goal: Array) -> Array:
        return (planar_distance(achieved, goal) < self.success_radius) & (achieved[2] < goal[2])

    def score(self, w: Moment) -> Outcome:
        ring = w.pos("nut")
        radius = planar_distance(ring, w.goal)
        success = self.reaches(ring, w.goal)
        # The reward leads the ring along a funnel that is high away from the peg and drops at it.
        mouth = jnp.where(success, self.success_radius, 0.01)
        off_height = rewards.funnel(radius - mouth, flare=0.02, height=0.2) - ring[2]
        nearness = tolerance(jnp.hypot(radius, 3 * off_height), upper=0.02, margin=0.4)
        in_place = 0.1 * ((ring[2] > OFF_TABLE) | (radius - mouth < 0)) + 0.9 * nearness
        grasp = handle_grasp(w, length=0.02, start=w.variation[:3], blend="reach")
        return self.outcome(w, grasp, in_place, success)

    def _is_over_peg(self, w: Moment) -> Array:
        return (abs(w.pos("nut") - w.goal)[:2] < 0.03).all()

    def reward_v1(self, w: Moment) -> Array:
        ring, rest, reach = w.pos("nut"), w.start.obj[2], distance(w.obj, w.tcp)
        wanted, over_peg, above = rest + 0.1, self._is_over_peg(w), abs(ring[2] - rest)
        picked = over_peg | ((ring[2] >= wanted - rewards.V1_LIFT_SLACK) & (reach < _V1_IN_HAND))
        whole_way = distance(jnp.append(w.variation[:2], wanted), w.goal) + wanted
        carrying = progress_v1(planar_distance(ring, w.goal), whole_way, floor=-jnp.inf)
        lowering = 2 * progress_v1(above, wanted, widths=(0.003, 0.0003), floor=-jnp.inf)
        return (
            rewards.approach_v1(w, height_penalty=1, within=_V1_AT_HANDLE)
            + rewards.lifting_v1(ring[2], rest, wanted, picked, near=reach < _V1_AT_HANDLE)
            + picked * jnp.maximum(carrying + over_peg * lowering, 0)
        )

    def success_v1(self, w: Moment) -> Array:
        is_down = abs(w.pos("nut")[2] - w.start.obj[2]) <= 0.04
        return self._is_over_peg(w) & is_down

    def expert(self, o: Observation) -> Array:
        s, x, y, z = o.obj_quat
        to_ring = jnp.array([2 * (x * y - s * z), 1 - 2 * (x * x + z * z), 2 * (y * z + s * x)])
        ring = o.obj + _HANDLE * to_ring
        over_peg, too_low = planar_distance(ring, o.goal) < 0.015, ring[2] < o.goal[2] + 0.02
        on_peg = o.hand + o.goal - ring
        deliver = first_of(
            (over_peg, move(o, offset(on_peg, z=-0.07), CLOSE)),
            (too_low, move(o, offset(o.hand, z=0.1), CLOSE)),
            otherwise=move(o, offset(on_peg, z=0.05), CLOSE),
        )
        return self.pick_up(o, deliver)


class Disassemble(NutTask):
    """A variation is the position of the ring and its peg, and then three unused numbers."""

    name = "disassemble-v3"
    description = "Lift the ring off the peg by its handle."
    solved_offset = (0.0, 0.0, 0.02)
    variations = Variations(
        (0, 0.6, 0.025, -0.1, 0.6, 0.1699),
        (0.1, 0.75, 0.02501, 0.1, 0.75, 0.1701),
        min_separation=0.1,
    )
    hand_start = (0.0, 0.4, 0.2)
    settled_starts = "ring"

    def place(self, variation: Array) -> dict[str, Array]:
        return {"nut": variation[:3], "peg": offset(variation[:3], z=0.03)}

    def goal(self, w: Moment) -> Array:
        return offset(w.variation[:3], z=0.15)

    def reaches(self, achieved: Array, goal: Array) -> Array:
        return achieved[2] > goal[2]

    def score(self, w: Moment) -> Outcome:
        ring, success = w.pos("nut"), w.obj[2] > w.goal[2]
        nearness = tolerance(distance(ring, offset(w.goal, z=0.1)), upper=0.02, margin=0.2)
        in_place = 0.1 * (ring[2] > OFF_TABLE) + 0.9 * nearness
        grasp = handle_grasp(w, length=0.02, start=w.variation[:3], blend="caging")
        return self.outcome(w, grasp, in_place, success)

    def reward_v1(self, w: Moment) -> Array:
        rest, reach = w.variation[2], distance(w.obj, w.tcp)
        wanted = rest + 0.05
        picked = (w.obj[2] >= wanted - rewards.V1_LIFT_SLACK) & (reach < _V1_AT_HANDLE)
        lifting = rewards.lifting_v1(w.obj[2], rest, wanted, picked, near=reach < _V1_AT_HANDLE)
        on_peg = rewards.approach_v1(w, height_penalty=2, within=_V1_AT_HANDLE) + lifting
        is_off = (abs(w.pos("nut") - w.goal)[:2] > 0.05).any()
        raising = progress_v1(distance(w.obj, w.goal), w.goal[2])
        carried = picked & (reach < _V1_IN_HAND)
        return jnp.where(is_off, rewards.V1_LIFT_RATE * wanted, on_peg) + carried * raising

    def expert(self, o: Observation) -> Array:
        return self.pick_up(o, move(o, o.hand.at[2].set(o.goal[2] + 0.08), CLOSE))
