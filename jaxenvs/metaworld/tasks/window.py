"""Sliding a window's sash."""

from itertools import pairwise

import jax.numpy as jnp
import numpy as np

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import CLOSE, Observation, ease, move, offset
from jaxenvs.metaworld.parts import HARD, RED, STEEL, WHITE
from jaxenvs.metaworld.rewards import closeness, distance, hamacher_product
from jaxenvs.metaworld.task import FULL_REWARD, Array, Moment, Outcome, Variations
from jaxenvs.metaworld.tasks.original import OriginalTask
from jaxenvs.physics import Body, Box, Capsule, Inertia, Part, Site, Slide

_GLASS = (0.6, 0.8, 0.9, 1)
_TRAVEL = 0.2  # of the sash


def _sash(x: float, y: float, width: float = 0.01) -> list[Part]:
    """A framed pane, 20 cm wide. `width` is half that of the frame's right side."""
    middle, pane = x + 0.01 - width, 0.09 - width
    return [
        Box((0.01, 0.012, 0.15), (x - 0.09, y, 0), name="stile"),
        Box((width, 0.012, 0.15), (x + 0.1 - width, y, 0), name="stile"),
        *(Box((pane, 0.012, 0.01), (middle, y, z)) for z in (-0.14, 0.14)),
        Box((pane, 0.003, 0.005), (middle, y - 0.009, 0)),
        Box((pane, 0.001, 0.13), (middle, y - 0.005, 0), rgba=_GLASS),
    ]


def window() -> Body:
    corners = [
        (-0.014, y, z)
        for y, z in ((-0.025, 0.045), (-0.095, 0.045), (-0.095, -0.045), (-0.025, -0.045))
    ]
    sash = Body(
        "sash",
        [
            Slide("sash_slide", (1, 0, 0), (0, _TRAVEL), damping=2, armature=0.001),
            *_sash(-0.1, -0.013, width=0.014),
            *(Capsule(0.008, a, b, rgba=STEEL) for a, b in pairwise(corners)),
            Site("left_of_handle", (-0.04, -0.095, 0)),
            Site("right_of_handle", (0.01, -0.095, 0)),
        ],
        inertia=Inertia(0.637787, (0.0062119, 0.00946201, 0.00368037), (-0.0867691, -0.0188687, 0)),
    )
    frame: list[Part] = [
        *(Box((0.015, 0.03, 0.181), (x, 0, 0), rgba=RED, name="post") for x in (-0.216, 0.216)),
        *(Box((0.201, 0.03, 0.015), (0, 0, z), rgba=RED) for z in (-0.166, 0.166)),
        Box((0.25, 0.06, 0.01), (0, 0, -0.192), rgba=RED),
    ]
    return Body(
        "window", [*frame, *_sash(0.1, 0.013), sash], movable=True, surface=HARD, rgba=WHITE
    )


class WindowTask(OriginalTask):
    """A variation is the window's position. The sash travels 20 cm in `direction` along x."""

    hand_start = (0.0, 0.4, 0.2)
    contacts = (("stile", "post"),)
    max_pairs, max_contacts = 22, 56
    success_radius = 0.05
    direction: int
    handle: str
    falloff: rewards.Falloff
    goal_weights = (1, 0, 0)

    def parts(self) -> list[Part]:
        return [window()]

    def objects(self, w: Moment) -> list[Array]:
        return [w.pos(self.handle), np.zeros(4)]

    def whole_way(self, w: Moment) -> Array:
        return _TRAVEL

    def score(self, w: Moment) -> Outcome:
        reach, remaining = distance(w.obj, w.tcp), abs(w.obj[0] - w.goal[0])
        in_place = closeness(remaining, self.whole_way(w), within=self.success_radius)
        at_start = distance(w.start.obj, w.settled.tcp)
        near = closeness(reach, at_start, within=0.02, falloff=self.falloff)
        return Outcome(
            reward=FULL_REWARD * hamacher_product(near, in_place),
            success=remaining <= self.success_radius,
            near_object=reach <= 0.05,
            grasp_success=1.0,
            grasp_reward=near,
            in_place_reward=in_place,
            obj_to_target=remaining,
        )

    def reward_v1(self, w: Moment) -> Array:
        progress = rewards.progress_v1(abs(w.obj[0] - w.goal[0]), at_start=_TRAVEL, floor=-np.inf)
        return rewards.reach_and_move_v1(w, progress)

    def expert(self, o: Observation) -> Array:
        beside = offset(o.obj, x=-0.03 * self.direction, y=-0.02, z=0.03)
        push = move(o, offset(beside, x=0.12 * self.direction), CLOSE)
        push = ease(push, remaining=abs(o.goal[0] - o.obj[0]) - 0.04, within=0.1)
        lined_up = (distance(o.hand[1:], beside[1:]) < 0.025) & (abs(o.hand[0] - beside[0]) < 0.05)
        return jnp.where(lined_up, push, move(o, beside, CLOSE))


class WindowOpen(WindowTask):
    name = "window-open-v3"
    description = "Slide the window open."
    variations = Variations((-0.1, 0.7, 0.16), (0.1, 0.9, 0.16))
    direction, handle, falloff = 1, "left_of_handle", "long_tail"

    def place(self, variation: Array) -> dict[str, Array]:
        return {"window": variation, "sash_slide": 0.0}

    def goal(self, w: Moment) -> Array:
        return offset(w.variation, x=_TRAVEL)


class WindowClose(WindowTask):
    name = "window-close-v3"
    description = "Slide the window shut."
    variations = Variations((0, 0.75, 0.2), (0, 0.9, 0.2))
    first_observation_is_settled = True
    direction, handle, falloff = -1, "right_of_handle", "gaussian"

    def place(self, variation: Array) -> dict[str, Array]:
        return {"window": variation, "sash_slide": _TRAVEL}

    def goal(self, w: Moment) -> Array:
        return w.variation

    def whole_way(self, w: Moment) -> Array:
        return abs(w.start.obj[0] - w.goal[0])
