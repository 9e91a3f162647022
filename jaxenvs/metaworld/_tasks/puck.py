"""Reaching past, pushing and carrying a puck."""

import jax.numpy as jnp

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld._task import Array, Outcome, Task, Variations, World
from jaxenvs.metaworld.motions import CLOSE, Observation, carry, move, offset
from jaxenvs.metaworld.parts import RED, puck
from jaxenvs.metaworld.rewards import both, distance, planar_distance, tolerance
from jaxenvs.physics import Part


class PuckTask(Task):
    """A variation is the puck's position and then the goal."""

    variations = Variations(
        (-0.1, 0.6, 0.02, -0.1, 0.8, 0.05), (0.1, 0.7, 0.02, 0.1, 0.9, 0.3), 0.15
    )
    max_pairs, max_contacts = 8, 20

    def parts(self) -> list[Part]:
        return [puck()]

    def place(self, variation: Array) -> dict[str, Array]:
        return {"puck": variation[:3]}

    def goal(self, w: World) -> Array:
        return w.variation[3:]

    def objects(self, w: World) -> list[Array]:
        return [w.pos("puck"), w.quat_xyzw("puck")]


class Reach(PuckTask):
    name = "reach-v3"
    goal_rgba = RED

    def score(self, w: World) -> Outcome:
        remaining = distance(w.tcp, w.goal)
        in_place = tolerance(remaining, 0.05, distance(self.hand_start, w.goal))
        return Outcome(
            reward=10 * in_place,
            success=remaining <= 0.05,
            near_object=remaining,
            grasp_success=1.0,
            grasp_reward=remaining,
            in_place_reward=in_place,
            obj_to_target=remaining,
        )

    def reward_v1(self, w: World) -> Array:
        return rewards.progress_v1(distance(w.tcp, w.goal), distance(w.settled.tcp, w.goal))

    def expert(self, o: Observation) -> Array:
        return move(o, offset(o.goal, z=0.045), 0.0)


class Push(PuckTask):
    name = "push-v3"
    variations = Variations(
        (-0.1, 0.6, 0.02, -0.1, 0.8, 0.01), (0.1, 0.7, 0.02, 0.1, 0.9, 0.02), 0.15
    )
    held = "puck"

    def place(self, variation: Array) -> dict[str, Array]:
        return {"puck": variation[:2]}

    def goal(self, w: World) -> Array:
        return jnp.append(w.variation[3:5], w.settled.obj[2])

    def score(self, w: World) -> Outcome:
        reach, remaining = distance(w.obj, w.tcp), distance(w.obj, w.goal)
        in_place = tolerance(remaining, 0.05, distance(w.start.obj, w.goal))
        grasp = rewards.caging(w, 0.015, 0.05, 0.005, blend="caging")
        at_puck = (reach < 0.02) & (w.opening > 0)
        shaped = jnp.where(at_puck, 1 + 4 * grasp + 5 * in_place, 2 * grasp)
        return Outcome(
            reward=jnp.where(remaining < 0.05, 10, shaped),
            success=remaining <= 0.05,
            near_object=reach <= 0.03,
            grasp_success=w.touching & rewards.is_lifted(w, 0.02),
            grasp_reward=grasp,
            in_place_reward=in_place,
            obj_to_target=remaining,
        )

    def reward_v1(self, w: World) -> Array:
        remaining, at_start = planar_distance(w.obj, w.goal), planar_distance(w.start.obj, w.goal)
        return rewards.reach_and_move_v1(w, rewards.progress_v1(remaining, at_start))

    def success_v1(self, w: World) -> Array:
        return planar_distance(w.obj, w.goal) <= 0.05

    def expert(self, o: Observation) -> Array:
        return carry(o, offset(o.obj, z=0.03), move(o, offset(o.goal, z=0.03), CLOSE))


class PickPlace(PuckTask):
    name = "pick-place-v3"
    goal_rgba = (0.0, 0.0, 0.8, 1.0)
    held = "puck"

    def grasp(self, w: World) -> Array:
        """Like `rewards.caging`, but each pad must be on its own side of the puck."""
        left, right = (
            tolerance(gap, 0.05, abs(abs(gap) - 0.05), lower=0.015)
            for gap in (w.left_pad[1] - w.obj[1], w.obj[1] - w.right_pad[1])
        )
        caged = both(both(left, right), rewards.xz_caging(w, w.obj, w.start.obj, 0.005))
        return (rewards.with_grip(w, caged) + caged) / 2

    def score(self, w: World) -> Outcome:
        reach, remaining = distance(w.obj, w.tcp), distance(w.obj, w.goal)
        in_place = tolerance(remaining, 0.05, distance(w.start.obj, w.goal))
        grasp = self.grasp(w)
        carried = (reach < 0.02) & rewards.is_lifted(w, 0.01)
        shaped = both(grasp, in_place) + carried * (1 + 5 * in_place)
        return Outcome(
            reward=jnp.where(remaining < 0.05, 10, shaped),
            success=remaining <= 0.07,
            near_object=reach <= 0.03,
            grasp_success=w.touching & rewards.is_lifted(w, 0.02),
            grasp_reward=grasp,
            in_place_reward=in_place,
            obj_to_target=remaining,
        )

    def reward_v1(self, w: World) -> Array:
        return rewards.pick_and_place_v1(w, w.start.obj[2], lift=0.04, height_penalty=2)

    def expert(self, o: Observation) -> Array:
        return carry(o, offset(o.obj, z=0.03), move(o, offset(o.goal, z=0.03), CLOSE))
