"""Gymnasium-Robotics' four tasks. Each brings one thing to within 5 cm of one goal."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.core.transforms.derivatives import norm
from jaxenvs.fetch import experts, pushing, robot
from jaxenvs.fetch.fetch_env import FetchEnv, RewardFunction
from jaxenvs.fetch.ids import ROBOTICS_TIME_LIMIT
from jaxenvs.fetch.observation import Observation
from jaxenvs.fetch.robot import Joints
from jaxenvs.fetch.scene import (
    PUCK_FRICTION,
    PUCK_HEIGHT,
    RESTING_HEIGHT,
    TABLE_HEIGHT,
    Item,
    Setting,
)
from jaxenvs.render import Marker

_CLEARANCE = 0.1  # of an object's start from the gripper
_ONE_IN = 1e11  # how rarely all the candidates for a start are nearer than that


class OneGoalTask(FetchEnv):
    """A task whose sparse reward is 0 within 5 cm of the goal and -1 elsewhere.

    Options are as for `Rearrangement`.
    """

    distance_threshold = 0.05
    _episode_steps = ROBOTICS_TIME_LIMIT
    _items: ClassVar[tuple[Item, ...]] = (Item("black", "cube"),)
    # Starts and goals are drawn round a point at the object's height, under the gripper's start.
    _centre: ClassVar[tuple[float, float, float]]
    _start_spread: ClassVar[float] = 0.15
    _goal_spread: ClassVar[float] = 0.15

    def __init__(
        self,
        reward_type: str = "sparse",
        *,
        reward_fn: RewardFunction | None = None,
        fix_goal: Any = False,
        visual_targets: bool = True,
        backend: str = "auto",
        tuned: bool = True,
        threads: int | None = None,
        name: str | None = None,
        look: Any = "plain",
        fused: bool | None = None,
        control: str = "position",
        finger_forces: bool = False,
        randomise: Mapping[str, Sequence[float]] | None = None,
    ) -> None:
        name = f"Fetch{type(self).__name__}" if name is None else name
        options = (reward_type, reward_fn, fix_goal, False, visual_targets)
        robot_options = control, finger_forces, randomise
        super().__init__(
            name, self._items, *options, backend, tuned, threads, look, fused, *robot_options
        )

    def _goal_offset(self, x: jax.Array, y: jax.Array, z: jax.Array) -> list[Any]:
        """Where the goal is from `_centre`, given three uniform numbers from -1 to 1."""
        return [self._goal_spread * x, self._goal_spread * y, 0.0]

    def _draw_goals(self, key: jax.Array) -> jax.Array:
        offset = self._goal_offset(*jax.random.uniform(key, (3,), minval=-1))
        return (jnp.array(offset) + np.array(self._centre, np.float32))[None]

    def _draw_starts(self, key: jax.Array, goals: jax.Array) -> jax.Array:
        share_too_near = np.pi / 4 * (_CLEARANCE / self._start_spread) ** 2
        candidates = int(np.log(_ONE_IN) / -np.log(share_too_near))
        offsets = self._start_spread * jax.random.uniform(key, (candidates, 2), minval=-1)
        first_clear = (jnp.linalg.norm(offsets, axis=1) >= _CLEARANCE).argmax()
        return (jnp.append(offsets[first_clear], 0) + np.array(self._centre, np.float32))[None]

    def _distances(self, achieved: jax.Array, desired: jax.Array) -> jax.Array:
        return norm(achieved - desired, keepdims=True)

    def _sparse_reward(self, placed: jax.Array) -> jax.Array:
        return jnp.where(placed[..., 0], 0.0, -1.0)

    def _markers(self) -> list[Marker]:
        return [Marker("goal0", (1.0, 0.0, 0.0, 1.0), 0.02)]


class Reach(OneGoalTask):
    """Bring the gripper to a point, as in `FetchReach-v4`. There is no object."""

    task_descriptions = ("Move the gripper to the goal.",)
    _items = ()
    _setting = Setting(base_x=0.6918, moves_fingers=False)
    _arm = Joints(
        (0.009691, -0.825628, -0.00312, 1.443848, 0.002639, 0.953287, 0.005873, 3.85e-4, 0)
    )
    _centre = (1.341833, 0.749101, 0.534731)
    _expert = staticmethod(experts.reach)

    def _goal_offset(self, x: jax.Array, y: jax.Array, z: jax.Array) -> list[Any]:
        return [self._goal_spread * each for each in (x, y, z)]

    def _draw_starts(self, key: jax.Array, goals: jax.Array) -> jax.Array:
        return jnp.array([self._centre], jnp.float32)

    def _arrange(self, starts: jax.Array) -> tuple[Joints, jax.Array]:
        usual, wanted = (
            robot.pose_with_grip_at(grip, self._setting.base_x)
            for grip in (jnp.array(self._centre), starts[0])
        )
        return self._arm._replace(qpos=jnp.array(self._arm.qpos) + (wanted - usual)), starts[:0]

    def _achieved(self, seen: Observation) -> jax.Array:
        return seen.grip


class Push(OneGoalTask):
    """Push a cube to a point on the table with the fingers shut, as in `FetchPush-v4`."""

    task_descriptions = ("Push the black cube to the goal on the table.",)
    _setting = Setting(moves_fingers=False)
    # The original starts this arm and the next before they are at rest, and sunk into the table.
    _arm = Joints(
        (0.011638, -0.580433, -0.004579, 1.42153, 0.001453, 0.69024, 0.007242, 0, 0.001145),
        (0.00381, -0.05068, -0.00315, 0.11106, 0.00268, 0.09482, 0.00103, 0, 0.00132),
    )
    _centre = (1.363127, 0.749099, RESTING_HEIGHT)
    _expert = staticmethod(pushing.push)


class Slide(OneGoalTask):
    """Strike a puck so that it stops at a point on a slippery table, as in `FetchSlide-v4`."""

    task_descriptions = ("Strike the black puck so that it slides to the goal and stops there.",)
    _items = (Item("black", "puck"),)
    _setting = Setting(
        base_x=0.3369,
        table_centre=(1.32441906, 0.75018422),
        table_half_size=(0.625, 0.45),
        table_friction=PUCK_FRICTION,
        moves_fingers=False,
    )
    _arm = Joints(
        (0.013369, -0.575905, -0.00593, 1.413922, 0, 0.682504, 0.008712, 0, 0.001639),
        (0.00698, -0.05749, -0.00533, 0.12151, 0.00141, 0.12173, 0.00409, 0, 0.00246),
    )
    _centre = (1.013271, 0.749153, TABLE_HEIGHT + PUCK_HEIGHT / 2)
    _start_spread, _goal_spread = 0.1, 0.3
    _GOALS_AHEAD = 0.4
    _expert = staticmethod(pushing.slide)

    def _goal_offset(self, x: jax.Array, y: jax.Array, z: jax.Array) -> list[Any]:
        return [self._GOALS_AHEAD + self._goal_spread * x, self._goal_spread * y, 0.0]


class PickAndPlaceV4(OneGoalTask):
    """Bring a cube to a point on the table or in the air, as in `FetchPickAndPlace-v4`."""

    task_descriptions = ("Pick up the black cube and hold it at the goal.",)
    _setting = Setting()
    _arm = Joints((0.00969, -0.825628, -0.00312, 1.443848, 0.002641, 0.953287, 0.005872, 0, 0))
    _centre = (1.341935, 0.749101, RESTING_HEIGHT)
    _HIGHEST_GOAL = 0.45
    _expert = staticmethod(experts.pick_and_place)

    def _goal_offset(self, x: jax.Array, y: jax.Array, z: jax.Array) -> list[Any]:
        height = self._HIGHEST_GOAL * jnp.maximum(z, 0)
        return [self._goal_spread * x, self._goal_spread * y, height]
