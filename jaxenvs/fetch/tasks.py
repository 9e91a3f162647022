"""gym-rearrangement's two tasks."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import jax
import numpy as np

from jaxenvs.core.checks import check_choice, check_flag
from jaxenvs.fetch import experts, grid
from jaxenvs.fetch.fetch_env import FetchEnv, FetchParams, FetchState, RewardFunction
from jaxenvs.fetch.goal_info import LEAVING_REWARD
from jaxenvs.fetch.ids import PICK_AND_PLACE_TIME_LIMIT, REARRANGEMENT_TIME_LIMIT
from jaxenvs.fetch.observation import Observation
from jaxenvs.fetch.robot import Joints
from jaxenvs.fetch.robotics import PickAndPlaceV4
from jaxenvs.fetch.scene import COLOURS, REARRANGEMENT_SETTING, TABLE_HEIGHT, Item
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
# Where the original's arm comes to rest, with the fingers closed and pointing down.
_ARM = Joints((0.009951, -0.825639, -0.003624, 1.443894, 0.003061, 0.95322, 0.005518, 0.0, 0.0))
WORKSPACE = np.array([(1.0, 0.3, 0.4), (1.45, 1.2, 0.7)], np.float32)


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
        fused: On "mjx", whether a step is a compiled kernel or XLA's own program. By default it is
            a kernel on a CPU alone.
        control: What an action moves: the hand's "position", its "pose", or the arm's "joints".
        finger_forces: Whether the contact forces on the two fingers are observed.
        randomise: By a name such as "object0.mass", the range of a factor that each episode draws.
    """

    distance_threshold = 0.03
    _episode_steps = REARRANGEMENT_TIME_LIMIT
    _setting, _arm = REARRANGEMENT_SETTING, _ARM
    _expert = staticmethod(experts.rearrange)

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
        fused: bool | None = None,
        control: str = "position",
        finger_forces: bool = False,
        randomise: Mapping[str, Sequence[float]] | None = None,
    ) -> None:
        check_choice("n_object", n_object, _OBJECT_SETS)
        check_flag("end_outside_workspace", end_outside_workspace)
        self.end_outside_workspace = end_outside_workspace
        objects = _OBJECT_SETS[n_object]
        options = (reward_type, reward_fn, fix_goal, assist_reach, visual_targets)
        robot_options = control, finger_forces, randomise
        super().__init__(
            name, objects, *options, backend, tuned, threads, look, fused, *robot_options
        )

    def is_terminated(self, state: FetchState, params: FetchParams | None) -> jax.Array:
        seen = Observation.of(self.compute_observation(state))
        strayed = ((seen.grip < WORKSPACE[0]) | (seen.grip > WORKSPACE[1])).any()
        return (strayed | (seen.objects[:, 2] < TABLE_HEIGHT).any()) & self.end_outside_workspace

    def lowest_return(self, steps: Any) -> jax.Array:
        """The least that so many steps can pay, of which the last may leave the workspace."""
        return super().lowest_return(steps) + LEAVING_REWARD * self.end_outside_workspace

    @cached_property
    def task_descriptions(self) -> Sequence[str]:  # type: ignore[override]
        *others, last = (f"the {item.colour} {item.shape}" for item in self.objects)
        if not others:
            return (f"Move {last} to its goal on the table.",)
        return (f"Move {', '.join(others)} and {last} to their goals on the table.",)

    def _draw_goals(self, key: jax.Array) -> jax.Array:
        return grid.draw(key, len(self.objects))

    def _draw_starts(self, key: jax.Array, goals: jax.Array) -> jax.Array:
        room_for_both = 2 * len(goals) <= len(grid.CELLS)
        return grid.draw(key, len(goals), avoid=goals if room_for_both else None)

    def _distances(self, achieved: jax.Array, desired: jax.Array) -> jax.Array:
        rows = (x.reshape(*x.shape[:-1], len(self.objects), 3) for x in (achieved, desired))
        return grid.planar_distance(*rows)

    def _sparse_reward(self, placed: jax.Array) -> jax.Array:
        return placed.sum(-1)

    def _markers(self) -> list[Marker]:
        return [_pale_marker(f"goal{index}", item) for index, item in enumerate(self.objects)]


def _pale_marker(name: str, item: Item) -> Marker:
    pale = tuple(0.65 * channel + 0.35 for channel in COLOURS[item.colour])
    shape: Any = "box" if item.shape == "cube" else "sphere"
    return Marker(name, pale, 0.01, shape, follows=COLOURS[item.colour])


class PickAndPlace(PickAndPlaceV4):
    """Pick-and-place as gym-rearrangement registers it: 150 steps, with `Rearrangement`'s contacts.

    The sparse reward is 0 within 5 cm of the goal and -1 elsewhere. Options are as for
    `Rearrangement`.
    """

    _episode_steps = PICK_AND_PLACE_TIME_LIMIT
    _setting, _arm = REARRANGEMENT_SETTING, _ARM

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
        fused: bool | None = None,
        control: str = "position",
        finger_forces: bool = False,
        randomise: Mapping[str, Sequence[float]] | None = None,
    ) -> None:
        options = (reward_type, reward_fn, fix_goal, assist_reach, visual_targets)
        robot_options = control, finger_forces, randomise
        FetchEnv.__init__(
            self, name, self._items, *options, backend, tuned, threads, look, fused, *robot_options
        )
