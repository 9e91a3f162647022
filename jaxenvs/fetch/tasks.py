"""The two Fetch tasks."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.core.checks import check_choice
from jaxenvs.fetch import experts, grid
from jaxenvs.fetch.fetch_env import FetchEnv, FetchParams, FetchState, RewardFunction
from jaxenvs.fetch.ids import PICK_AND_PLACE_TIME_LIMIT, REARRANGEMENT_TIME_LIMIT
from jaxenvs.fetch.observation import Observation
from jaxenvs.fetch.scene import COLOURS, RESTING_HEIGHT, TABLE_HEIGHT, Item
from jaxenvs.render import Marker

_RED, _CYAN, _GREEN = (Item(colour, "cube") for colour in ("red", "cyan", "green"))
_BLUE, _MAGENTA, _YELLOW = (Item(colour, "sphere") for colour in ("blue", "magenta", "yellow"))
_OBJECT_SETS = {
    1: (_RED,),
    2: (_RED, _BLUE),
    3: (_RED, _CYAN, _BLUE),
    4: (_RED, _CYAN, _BLUE, _MAGENTA),
    6: (_RED, _CYAN, _GREEN, _MAGENTA, _YELLOW, _BLUE),
}
_WORKSPACE = np.array([(1.0, 0.3, 0.4), (1.45, 1.2, 0.7)], np.float32)

_UNDER_GRIPPER = np.array([1.341935, 0.749101, RESTING_HEIGHT], np.float32)
_SPREAD = 0.15  # of starts and goals, to each side of the gripper
_CLEARANCE, _HIGHEST_GOAL = 0.1, 0.45  # of a start from the gripper, and above the table
_START_CANDIDATES = 24  # all of them are too near the gripper once in 10^11 resets


class Rearrangement(FetchEnv):
    """Move cubes and spheres from their cells of a grid to other cells.

    Args:
        n_object: 1, 2, 3, 4 or 6.
        reward_type: "sparse" counts the placed objects; "dense" is minus their summed distances.
        reward_fn: A JAX function `(achieved_goal, desired_goal, info)` to use in their place.
        fix_goal: True for the same goal in every episode, or that goal itself.
        assist_reach: Whether a script steers the gripper while it is far from the next object.
        visual_targets: Whether pictures show the goals.
        end_outside_workspace: Whether the episode ends, with a reward of -50, when the gripper
            leaves the workspace or an object falls off the table.
        backend: "auto", "mjx", "native" or "warp".
        tuned: On "mjx", False selects plain `mjx.step`.
        threads: The CPU threads that step the physics; every usable core by default.
        name: The environment's name.
        look: How pictures are drawn.
    """

    distance_threshold = 0.03
    _episode_steps = REARRANGEMENT_TIME_LIMIT

    def __init__(
        self,
        n_object: int = 4,
        reward_type: str = "sparse",
        reward_fn: RewardFunction | None = None,
        fix_goal: Any = False,
        assist_reach: bool = False,
        visual_targets: bool = True,
        end_outside_workspace: bool = True,
        backend: str = "auto",
        tuned: bool = True,
        threads: int | None = None,
        name: str = "FetchRearrangement",
        look: Any = "plain",
    ) -> None:
        check_choice("n_object", n_object, _OBJECT_SETS)
        check_choice("value of `end_outside_workspace`", end_outside_workspace, (True, False))
        self.end_outside_workspace = end_outside_workspace
        objects = _OBJECT_SETS[n_object]
        options = (reward_type, reward_fn, fix_goal, assist_reach, visual_targets)
        super().__init__(name, objects, *options, backend, tuned, threads, look)

    def is_terminated(self, state: FetchState, params: FetchParams | None) -> jax.Array:
        seen = Observation.of(state.observation)
        strayed = ((seen.grip < _WORKSPACE[0]) | (seen.grip > _WORKSPACE[1])).any()
        return (strayed | (seen.objects[:, 2] < TABLE_HEIGHT).any()) & self.end_outside_workspace

    def _instruction(self) -> str:
        *others, last = (f"the {item.colour} {item.shape}" for item in self.objects)
        if not others:
            return f"Move {last} to its goal on the table."
        return f"Move {', '.join(others)} and {last} to their goals on the table."

    def _draw_goals(self, key: jax.Array) -> jax.Array:
        return grid.draw(key, len(self.objects))

    def _draw_starts(self, key: jax.Array, goals: jax.Array) -> jax.Array:
        room_for_both = 2 * len(goals) <= len(grid.CELLS)
        return grid.draw(key, len(goals), avoid=goals if room_for_both else None)

    def _distances(self, achieved: jax.Array, desired: jax.Array) -> jax.Array:
        rows = (x.reshape(*x.shape[:-1], len(self.objects), 3) for x in (achieved, desired))
        return grid.planar_distance(*rows)

    def _sparse_reward(self, distances: jax.Array) -> jax.Array:
        return (distances < self.distance_threshold).sum(-1)

    def _expert(self, seen: Observation, goals: jax.Array) -> jax.Array:
        return experts.rearrange(seen, goals)

    def _marker(self, name: str, item: Item) -> Marker:
        pale = tuple(0.65 * channel + 0.35 for channel in COLOURS[item.colour])
        return Marker(name, pale, 0.01, "box" if item.shape == "cube" else "sphere")


class PickAndPlace(FetchEnv):
    """Bring a cube to a point on the table or in the air, as in `FetchPickAndPlace-v4`.

    The sparse reward is 0 within 5 cm of the goal and -1 elsewhere. Options are as for
    `Rearrangement`.
    """

    distance_threshold = 0.05
    _episode_steps = PICK_AND_PLACE_TIME_LIMIT

    def __init__(
        self,
        reward_type: str = "sparse",
        reward_fn: RewardFunction | None = None,
        fix_goal: Any = False,
        assist_reach: bool = False,
        visual_targets: bool = True,
        backend: str = "auto",
        tuned: bool = True,
        threads: int | None = None,
        name: str = "FetchPickAndPlace",
        look: Any = "plain",
    ) -> None:
        objects = (Item("black", "cube"),)
        options = (reward_type, reward_fn, fix_goal, assist_reach, visual_targets)
        super().__init__(name, objects, *options, backend, tuned, threads, look)

    def _instruction(self) -> str:
        return "Pick up the black cube and hold it at the goal."

    def _draw_goals(self, key: jax.Array) -> jax.Array:
        x, y, z = jax.random.uniform(key, (3,), minval=-1)
        offset = jnp.stack([_SPREAD * x, _SPREAD * y, _HIGHEST_GOAL * jnp.maximum(z, 0)])
        return (offset + _UNDER_GRIPPER)[None]

    def _draw_starts(self, key: jax.Array, goals: jax.Array) -> jax.Array:
        offsets = _SPREAD * jax.random.uniform(key, (_START_CANDIDATES, 2), minval=-1)
        first_clear = (jnp.linalg.norm(offsets, axis=1) >= _CLEARANCE).argmax()
        return (jnp.append(offsets[first_clear], 0) + _UNDER_GRIPPER)[None]

    def _distances(self, achieved: jax.Array, desired: jax.Array) -> jax.Array:
        return jnp.linalg.norm(achieved - desired, axis=-1, keepdims=True)

    def _sparse_reward(self, distances: jax.Array) -> jax.Array:
        return jnp.where(distances[..., 0] > self.distance_threshold, -1.0, 0.0)

    def _expert(self, seen: Observation, goals: jax.Array) -> jax.Array:
        return experts.pick_and_place(seen, goals)

    def _marker(self, name: str, item: Item) -> Marker:
        return Marker(name, (1.0, 0.0, 0.0, 1.0), 0.02)
