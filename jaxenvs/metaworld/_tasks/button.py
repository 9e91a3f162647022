"""Pressing a big button."""

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld._task import Array, Outcome, Task, Variations, World
from jaxenvs.metaworld.motions import CLOSE, Observation, come_down, offset
from jaxenvs.metaworld.parts import HARD, RED
from jaxenvs.metaworld.rewards import both, distance, tolerance
from jaxenvs.physics import Body, Box, Cylinder, Inertia, Part, Site, Slide, turn


def button_box(quat: tuple[float, float, float, float]) -> Body:
    """A sprung button that sticks out of its box along -y, before the turn by `quat`."""
    button = Body(
        "button",
        [
            Slide(
                "button_slide",
                (0, -1, 0),
                (-0.06, 0),
                damping=1,
                armature=0.001,
                stiffness=0.5,
                rest=0.5,
            ),
            Cylinder(0.021, (0, -0.089, 0), (0, -0.167, 0), collides_as="capsule"),
            Cylinder(0.026, (0, -0.158, 0), (0, -0.174, 0), name="collar"),
            Cylinder(0.043, (0, -0.172, 0), (0, -0.194, 0)),
        ],
        inertia=Inertia(0.01, (0.001, 0.001, 0.001), (0, -0.1935, 0)),
        rgba=RED,
    )
    # The shaft's channel is narrower than the gripper, so one block stands for the housing.
    housing = Box((0.12, 0.102, 0.12), (0, 0.012, 0), rgba=(0.85, 0.7, 0.1, 1), name="housing")
    sites = [Site("released", (0, -0.1935, 0)), Site("pressed", (0, -0.1, 0))]
    return Body("button_box", [housing, button, *sites], quat=quat, movable=True, surface=HARD)


class ButtonPressTopdown(Task):
    name = "button-press-topdown-v3"
    variations = Variations((-0.1, 0.8, 0.115), (0.1, 0.9, 0.115))
    hand_start = (0.0, 0.4, 0.2)
    goal_rgba = None
    contacts = (("collar", "housing"),)

    def parts(self) -> list[Part]:
        return [button_box(turn("x", -1.57))]

    def place(self, variation: Array) -> dict[str, Array]:
        return {"button_box": variation}

    def goal(self, w: World) -> Array:
        return w.pos("pressed")

    def objects(self, w: World) -> list[Array]:
        return [offset(w.pos("button"), z=0.193), w.quat("button")]

    def score(self, w: World) -> Outcome:
        reach, remaining = distance(w.obj, w.tcp), abs(w.obj[2] - w.goal[2])
        near = tolerance(reach, 0.01, distance(w.obj, w.settled.tcp))
        pressed = tolerance(remaining, 0.005, abs(w.pos("released")[2] - w.goal[2]))
        return Outcome(
            reward=5 * both(1 - w.opening, near) + 5 * pressed * (reach <= 0.03),
            success=remaining <= 0.024,
            near_object=reach <= 0.05,
            grasp_success=w.opening > 0,
            grasp_reward=near,
            in_place_reward=pressed,
            obj_to_target=remaining,
        )

    def reward_v1(self, w: World) -> Array:
        remaining, at_start = (abs(point[2] - w.goal[2]) for point in (w.obj, w.pos("released")))
        return rewards.reach_and_move_v1(w, rewards.progress_v1(remaining, at_start))

    def expert(self, o: Observation) -> Array:
        return come_down(o, offset(o.obj, z=-0.04), CLOSE, clearance=0.14, within=0.03)
