"""Turning a dial."""

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.motions import Observation, crank, offset
from jaxenvs.metaworld.parts import HARD, RED
from jaxenvs.metaworld.rewards import closeness, distance, hamacher_product
from jaxenvs.metaworld.task import FULL_REWARD, Array, Moment, Outcome, Variations
from jaxenvs.metaworld.tasks.original import OriginalTask
from jaxenvs.physics import Body, Box, Cylinder, Hinge, Inertia, Part, Site


def dial() -> Body:
    knob = Body(
        "knob",
        [
            Hinge("knob_hinge", (0, 0, 1), (-3.14, 3.14), damping=1, armature=0.001),
            Cylinder(0.05, (0, 0, 0), (0, 0, 0.036)),
            Box((0.015, 0.046, 0.015), (0, 0, 0.051)),
            Box((0.004, 0.01, 0.006), (0, -0.038, 0.062), rgba=RED, solid=False),
            Site("pointer", (0, -0.05, 0)),
        ],
        inertia=Inertia(0.365543, (0.000341607, 0.000289416, 0.000418041), (0, 0, 0.0254749)),
    )
    return Body("dial", [knob], movable=True, surface=HARD, rgba=(0.35, 0.35, 0.35, 1))


class DialTurn(OriginalTask):
    name = "dial-turn-v3"
    description = "Turn the dial by a quarter of a turn."
    variations = Variations((-0.1, 0.7, 0), (0.1, 0.8, 0))
    goal_rgba = (0.8, 0.0, 0.0, 1.0)
    max_pairs, max_contacts = 20, 72
    success_radius = 0.07
    _GOAL_Y = 0.03  # from the dial's centre

    def parts(self) -> list[Part]:
        return [dial()]

    def place(self, variation: Array) -> dict[str, Array]:
        return {"dial": variation}

    def goal(self, w: Moment) -> Array:
        return offset(w.variation, y=self._GOAL_Y, z=0.03)

    def objects(self, w: Moment) -> list[Array]:
        return [w.pos("pointer"), w.quat("dial")]

    def score(self, w: Moment) -> Outcome:
        spot, first_spot = (offset(obj, x=0.05, y=0.02, z=0.09) for obj in (w.obj, w.start.obj))
        reach, remaining = distance(spot, w.tcp), distance(w.obj, w.goal)
        turned = closeness(remaining, distance(first_spot, w.goal), within=self.success_radius)
        at_start = distance(first_spot, w.settled.tcp)
        near = closeness(reach, at_start, within=0.005, falloff="gaussian")
        grasp = hamacher_product(near, rewards.grip_effort(w))
        return Outcome(
            reward=FULL_REWARD * hamacher_product(grasp, turned),
            success=remaining <= self.success_radius,
            near_object=reach <= 0.01,
            grasp_success=1.0,
            grasp_reward=grasp,
            in_place_reward=turned,
            obj_to_target=remaining,
        )

    def reward_v1(self, w: Moment) -> Array:
        remaining = abs(w.obj[1] - w.goal[1])
        progress = rewards.progress_v1(remaining, at_start=self._GOAL_Y, widths=(0.001, 0.0001))
        return rewards.reach_and_move_v1(w, progress)

    def success_v1(self, w: Moment) -> Array:
        return abs(w.obj[1] - w.goal[1]) <= self.success_radius

    def expert(self, o: Observation) -> Array:
        centre = offset(o.goal, y=-self._GOAL_Y, z=0.06)
        arm = 0.8 * (o.obj - centre)
        return crank(o, centre, arm, end=(-1, 0, 0), axis=(0, 0, -1), gap=0.045, entry=(0, 0, 0.06))
