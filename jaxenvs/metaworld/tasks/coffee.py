"""A coffee machine: pressing its button, and moving a mug to it and from it."""

import jax.numpy as jnp
import numpy as np

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import CLOSE, OPEN, Observation, carry, move, offset
from jaxenvs.metaworld.parts import HARD, RED, STEEL, UNSEEN, WHITE
from jaxenvs.metaworld.rewards import both, distance, planar_distance, tolerance
from jaxenvs.metaworld.task import Array, Outcome, Task, Variations, World
from jaxenvs.physics import Body, Box, Capsule, Cylinder, Free, Inertia, Part, Site, Slide, turn

_SPOUT = 0.22  # how far in front of the machine's centre a mug is filled
_TRAVEL = 0.03  # of the button
_NEAR_ZONE = ((-0.1, 0.55, -0.001), (0.1, 0.65, 0.001))
_FAR_ZONE = ((-0.05, 0.7, -0.001), (0.05, 0.75, 0.001))


def machine() -> Body:
    button = Body(
        "button",
        [
            Slide("button_slide", (0, 1, 0), (0, _TRAVEL), damping=1, armature=0.001),
            Cylinder(0.032, (0, -0.22, 0.3), (0, -0.16, 0.3)),
            Site("button_face", (0, -0.22, 0.3)),
        ],
        inertia=Inertia(0.1, (5.56e-5, 5.12e-5, 5.56e-5), (0, -0.19, 0.3)),
        invweight=(3.30033, 0),
        rgba=WHITE,
    )
    housing: list[Part] = [
        Box((0.1, 0.098, 0.185), (0, 0, 0.185), name="tank"),
        # The palm can follow the button into the recess between these four.
        *(Box((0.031, 0.05, 0.035), (x, -0.133, 0.3), layer="recess") for x in (-0.069, 0.069)),
        *(Box((0.1, 0.05, 0.018), (0, -0.133, z)) for z in (0.248, 0.352)),
        Cylinder(0.016, (0, -0.141, 0.111), (0, -0.141, 0.193), rgba=STEEL),
        Cylinder(0.009, (0, -0.127, 0.135), (0, -0.091, 0.135), rgba=STEEL, solid=False),
        Cylinder(0.039, (0, -0.19, 0.3), (0, -0.176, 0.3), rgba=STEEL, solid=False),
    ]
    return Body("machine", [*housing, button], movable=True, surface=HARD, rgba=(0.6, 0.1, 0.1, 1))


def mug() -> Body:
    return Body(
        "mug",
        [
            Free(),
            # It is flat to stand on and round to hold.
            Cylinder(0.028, (0, 0, 0.002), (0, 0, 0.068), layer="square"),
            Capsule(0.028, (0, 0, 0.015), (0, 0, 0.05), layer="round", rgba=UNSEEN),
            Cylinder(0.02, (0.034, -0.005, 0.042), (0.034, 0.005, 0.042)),
            Cylinder(0.024, (0, 0, 0.06), (0, 0, 0.0685), rgba=(0.2, 0.1, 0.05, 1), solid=False),
        ],
        pos=(0, 0.6, 0),
        quat=turn("z", -0.06),  # as the original's lands after its drop
        inertia=Inertia(
            0.11,
            (6.8855e-5, 5.8072e-5, 5.0149e-5),
            (0.00309091, 0, 0.0356364),
            (0.699747, 0.101776, 0.101804, 0.699737),
        ),
        surface=HARD,
        rgba=WHITE,
    )


class CoffeeTask(Task):
    hand_start = (0.0, 0.4, 0.2)
    max_pairs, max_contacts = 19, 68
    contacts = (
        ("button", "tank"),
        ("recess", "palm"),
        ("recess", "finger"),
        ("round", "finger"),
        *(("square", other) for other in ("table", "rim", "palm", "fixture")),
    )

    def parts(self) -> list[Part]:
        return [machine(), mug()]


class CoffeeButton(CoffeeTask):
    """A variation is the machine's position."""

    name = "coffee-button-v3"
    goal_is_for_loose_object = False
    variations = Variations((-0.1, 0.8, -0.001), (0.1, 0.9, 0.001))
    goal_rgba = RED

    def place(self, variation: Array) -> dict[str, Array]:
        return {"machine": variation, "mug": offset(variation, y=-_SPOUT)}

    def goal(self, w: World) -> Array:
        return offset(w.variation, y=_TRAVEL - 0.22, z=0.3)

    def objects(self, w: World) -> list[Array]:
        return [w.pos("button_face"), np.array([1.0, 0, 0, 0])]

    def score(self, w: World) -> Outcome:
        reach, remaining = distance(w.obj, w.tcp), abs(w.goal[1] - w.obj[1])
        near = tolerance(reach, 0.05, distance(w.obj, w.settled.tcp))
        pressed = tolerance(remaining, 0.005, _TRAVEL)
        return Outcome(
            reward=2 * both(w.opening, near) + 8 * pressed * (reach <= 0.05),
            success=remaining <= 0.02,
            near_object=reach <= 0.05,
            grasp_success=w.opening > 0,
            grasp_reward=near,
            in_place_reward=pressed,
            obj_to_target=remaining,
        )

    def reward_v1(self, w: World) -> Array:
        progress = rewards.progress_v1(abs(w.goal[1] - w.obj[1]), _TRAVEL)
        return rewards.reach_and_move_v1(w, progress, w.left_tip)

    def expert(self, o: Observation) -> Array:
        level = offset(o.obj, z=0.03)
        lined_up = distance(o.hand, level, (1, 0, 1)) < 0.02
        return move(o, offset(level, y=jnp.where(lined_up, -0.02, -0.1)), OPEN)


class MugTask(CoffeeTask):
    """A variation is the mug's position and then the goal."""

    def goal(self, w: World) -> Array:
        return w.variation[3:]

    def objects(self, w: World) -> list[Array]:
        return [w.pos("mug"), w.quat_xyzw("mug")]

    def score(self, w: World) -> Outcome:
        reach, remaining = distance(w.obj, w.tcp), distance(w.obj, w.goal)
        stretched, at_start = (distance(mug, w.goal, (2, 2, 1)) for mug in (w.obj, w.start.obj))
        in_place = tolerance(stretched, 0.05, at_start)
        grasp = rewards.caging(
            w, 0.02, 0.05, 0.05, full_effort=0.7, blend="reach", reach_radius=0.04
        )
        shaped = both(grasp, in_place) + ((reach < 0.04) & (w.opening > 0)) * (1 + 5 * in_place)
        return Outcome(
            reward=jnp.where(stretched < 0.05, 10, shaped),
            success=remaining <= 0.07,
            near_object=reach <= 0.03,
            grasp_success=0.0,  # the original asks about a shape that never collides
            grasp_reward=grasp,
            in_place_reward=in_place,
            obj_to_target=remaining,
        )

    def reward_v1(self, w: World) -> Array:
        remaining, at_start = planar_distance(w.obj, w.goal), planar_distance(w.start.obj, w.goal)
        return rewards.reach_and_move_v1(w, rewards.progress_v1(remaining, at_start))

    def expert(self, o: Observation) -> Array:
        deliver = move(o, offset(o.hand + o.goal - o.obj, z=0.005), CLOSE)
        return carry(o, offset(o.obj, z=0.06), deliver, closed=0.76, clearance=0.075)


class CoffeePush(MugTask):
    name = "coffee-push-v3"
    variations = Variations(_NEAR_ZONE[0] + _FAR_ZONE[0], _NEAR_ZONE[1] + _FAR_ZONE[1], 0.15)

    def place(self, variation: Array) -> dict[str, Array]:
        return {"mug": variation[:3], "machine": offset(variation[3:], y=_SPOUT)}


class CoffeePull(MugTask):
    name = "coffee-pull-v3"
    variations = Variations(_FAR_ZONE[0] + _NEAR_ZONE[0], _FAR_ZONE[1] + _NEAR_ZONE[1], 0.15)

    def place(self, variation: Array) -> dict[str, Array]:
        return {"mug": variation[:3], "machine": offset(variation[:3], y=_SPOUT)}

    def reward_v1(self, w: World) -> Array:
        # The original charges for the mug's distance from the origin, not from the fingers.
        charged = distance(jnp.append(w.obj[:2], w.settled.tcp[2]), 0)
        return super().reward_v1(w) + distance(w.obj, w.tcp) - charged
