"""`Task`, the base class of the Sawyer tasks, and `Moment`, which its methods read."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxenvs.core.checks import check_count
from jaxenvs.metaworld import sawyer
from jaxenvs.metaworld.ids import TIME_LIMIT
from jaxenvs.physics import Frames, Part

Array = Any  # a JAX array, or a NumPy one where the value is known before the episode starts
FULL_REWARD = 10  # what v2 pays for a step at the goal
MEMORY_SIZE = 2
_WIDEST_GAP = 0.1  # between the fingers
_TABLE_X, _TABLE_Y = (-0.7, 0.7), (0.2, 1.0)
_RESTING_HEIGHT = 0.1  # the most, for the centre of what lies on the table
_SAME_SPOT = 2e-3
HAND_SPACE = (np.array([-0.525, 0.348, -0.0525]), np.array([0.525, 1.025, 0.7]))


@dataclass(frozen=True)
class Variations:
    """The distribution of starts: uniform on a box of any number of numbers.

    Attributes:
        min_separation: A start is drawn again until its positions are all this far apart in the
            plane.
        fixed_goal: For a task that ignores the second position, what stands in for it when the
            seeded goals are drawn. With `min_separation`, that position's range is this point.
        positions: The index of each position's x, which its y follows. By default the numbers
            are positions in threes, and any that are left over are not; or else (x, y) pairs, if
            their ranges show that. Where the ranges leave a doubt, it is required.
    """

    low: Sequence[float]
    high: Sequence[float]
    min_separation: float = 0.0
    fixed_goal: Sequence[float] | None = None
    positions: Sequence[int] | None = None

    def __post_init__(self) -> None:
        low, high = np.asarray(self.low, float), np.asarray(self.high, float)
        if low.ndim != 1 or low.shape != high.shape:
            raise ValueError(f"`low` and `high` must be flat and of one length: {self}.")
        if not (np.isfinite([low, high]).all() and (low <= high).all()):
            raise ValueError(f"`low` and `high` must be finite, with `low` never above: {self}.")
        if self.positions is not None:
            for index in self.positions:
                check_count("An index in `positions`", index, least=0, most=len(low) - 2)
            if any(index + 1 in self.positions for index in self.positions):
                raise ValueError(f"`positions` lists each x, and never the y after it: {self}.")
        if np.ndim(self.min_separation) or not 0 <= self.min_separation < np.inf:
            raise ValueError(f"`min_separation` must be one distance, 0 or more: {self}.")
        pairs = self.separated_pairs()
        if self.min_separation and not pairs:
            raise ValueError(f"`min_separation` needs two or more `positions`: {self}.")
        if pairs and self.fixed_goal is not None:
            # Fresh starts keep away from the second position as it is drawn.
            corners, goal = [low[3:5], high[3:5]], np.asarray(self.fixed_goal)[:2]
            if 3 not in np.ravel(pairs) or not np.allclose(corners, goal, atol=_SAME_SPOT):
                raise ValueError(
                    "`min_separation` with a `fixed_goal` needs that point as the second position,"
                    f" from index 3 of both `low` and `high`: {self}."
                )

    def separated_pairs(self) -> list[tuple[int, int]]:
        """The pairs of positions that `min_separation` keeps apart, by the indices of their x."""
        if not self.min_separation:
            return []
        starts = self._evident_positions() if self.positions is None else self.positions
        return list(itertools.combinations(sorted(set(starts)), 2))

    def _evident_positions(self) -> Sequence[int]:
        """Tells (x, y, z) from (x, y) by where each reading would put things."""
        ranges = np.c_[self.low, self.high]
        size = len(ranges)
        if size < 4:
            return ()
        threes, twos = range(0, 6 if size == 5 else size - 2, 3), range(0, size, 2)
        on_table = {index for index in range(size - 1) if _is_on_table(ranges[index : index + 2])}
        repeats = {n for n in (2, 3) if np.array_equal(ranges[n:], ranges[:-n])}
        fits_twos = size % 2 == 0 and (
            on_table >= set(twos) or (2 in repeats and (size == 4 or 3 not in repeats))
        )
        if size > 4 and on_table >= set(threes):
            is_height = ranges[2, 0] > 0 and ranges[2, 1] < _RESTING_HEIGHT
            is_in_doubt = (fits_twos and not is_height) or max(on_table) >= 3 * len(threes)
        elif fits_twos:
            return twos
        else:
            may_be_twos = size == 5 or (size % 6 in (2, 4) and 3 not in repeats)
            is_in_doubt = may_be_twos or not on_table <= set(threes)
        if is_in_doubt:
            raise ValueError(
                "`min_separation` cannot tell which numbers are positions. Give the index of each"
                f" x, as in `positions=(0, 2)` for two (x, y) pairs: {self}."
            )
        return threes


def _is_on_table(ranges: np.ndarray) -> bool:
    """Whether two ranges look like those of an x and a y."""
    x, y = ranges.mean(1)
    return _TABLE_X[0] <= x <= _TABLE_X[1] and _TABLE_Y[0] <= y <= _TABLE_Y[1] and ranges[1, 0] > 0


class Outcome(NamedTuple):
    """A step's v2 reward and the entries of its `info`. The original's diagnostics are optional."""

    reward: Array
    success: Array
    near_object: Array = 0.0
    grasp_success: Array = 0.0
    grasp_reward: Array = 0.0
    in_place_reward: Array = 0.0
    obj_to_target: Array = 0.0


class Gripper(NamedTuple):
    """Points on the gripper, and its `opening`, from 0 when shut to 1.

    `tcp`, the tool centre point, is midway between the fingertips.
    """

    hand: Array
    tcp: Array
    left_pad: Array
    right_pad: Array
    left_tip: Array
    right_tip: Array
    opening: Array

    @classmethod
    def of(cls, frames: Frames) -> "Gripper":
        left, right = frames.pos("left_tip"), frames.pos("right_tip")
        gap = _WIDEST_GAP + frames.joint("left_finger") - frames.joint("right_finger")
        return cls(
            hand=frames.pos("hand").clip(*HAND_SPACE),
            tcp=(left + right) / 2,
            left_pad=frames.pos("left_pad"),
            right_pad=frames.pos("right_pad"),
            left_tip=left,
            right_tip=right,
            opening=(gap / _WIDEST_GAP).clip(0, 1),
        )


class Details(NamedTuple):
    """What a `Moment` has of a state, besides positions. Each may be None.

    Attributes:
        forces: Those on the fingers, and then on each of `Task.felt`.
    """

    qvel: Array = None
    forces: Array = None
    goal_shift: Array = None
    factors: Any = None


class Moment:
    """Where everything is at one moment of an episode. Positions are computed on demand.

    Attributes:
        variation: The episode's draw from `Task.variations`.
        settled: The moment at which the arm came to rest, before the episode. Fixtures are where
            `Task.place` puts them, but free bodies and joints have not been placed yet.
        start: The first moment of the episode, after `Task.place`.
        action: The step's action, unclipped as in the original. Its last number is the grip.
        touching: Whether both finger pads press on `Task.held`; a flag for each, if it has several.
        memory: What `Task.remember` last returned.
        pos, quat, rotation: Functions from the name of a body or site to its pose.
        velocity, angular_velocity: Likewise, to its motion along and about the global axes.
        joint, joint_speed: Functions from the name of a hinge or slide to its value and its rate.
        factors: What the option `randomise` drew, as in `factors["puck"]["size"]`, or None.
        hand, left_pad, right_pad, left_tip, right_tip: Positions on the gripper.
        tcp: The tool centre point, midway between the fingertips.
        opening: How far the gripper is open, from 0 to 1.
    """

    settled: "Moment"
    start: "Moment"
    action: Array
    touching: Array
    memory: Array

    def __init__(
        self, task: "Task", variation: Array, frames: Frames, gripper: Gripper, details: Details
    ) -> None:
        self._task, self.variation = task, variation
        _, self._forces, self._goal_shift, self.factors = details
        self.pos, self.quat, self.joint = frames.pos, frames.quat, frames.joint
        self.rotation, self.joint_speed = frames.rotation, frames.joint_speed
        self.velocity, self.angular_velocity = frames.velocity, frames.angular_velocity
        self.hand, self.tcp, self.opening = gripper.hand, gripper.tcp, gripper.opening
        self.left_pad, self.right_pad = gripper.left_pad, gripper.right_pad
        self.left_tip, self.right_tip = gripper.left_tip, gripper.right_tip

    def force(self, name: str) -> Array:
        """The net contact force on a body in `Task.felt`: newtons, along the global axes."""
        felt = felt_names(self._task)
        if name not in felt:
            raise ValueError(
                f"To read the force on {name!r}, list it in {self._task.name}'s `felt`."
            )
        if self._forces is None:  # before the first step
            return jnp.zeros(3, jnp.float32)
        return self._forces.reshape(-1, 3)[len(sawyer.ARM.fingers) + felt.index(name)]

    def quat_xyzw(self, name: str) -> Array:
        """The orientation as SciPy gives it for a matrix: scalar last, largest entry positive."""
        quat = jnp.roll(self.quat(name), -1)
        return quat * jnp.sign(quat[jnp.argmax(jnp.abs(quat))])

    @cached_property
    def objects(self) -> Sequence[Array]:
        return self._task.objects(self)

    @property
    def obj(self) -> Array:
        """The first object's position as observed."""
        return self.objects[0]

    @cached_property
    def goal(self) -> Array:
        """What `Task.goal` gives, unless `env.place` has moved it."""
        own = jnp.asarray(self._task.goal(self))
        return own if self._goal_shift is None else own + self._goal_shift

    @property
    def observed_goal(self) -> Array:
        """The goal as a step's observation shows it."""
        if (limits := self._task.goal_range) is None:
            return self.goal
        is_moved = self._goal_shift is not None and self._goal_shift.any()
        return jnp.where(is_moved, self.goal, self.goal.clip(*np.array(limits)))


class Task:
    """A Sawyer task: a scene, a distribution of starts, an observation and rewards.

    In its methods `w` is the `Moment` being observed or scored. Lengths are in metres.

    Solid shapes of bodies with a `Free` joint are in the layer "object" and collide with
    everything. Others are in "fixture" and collide with the gripper and with objects. The layer
    "inner" is for what objects can reach but the gripper cannot.

    Attributes:
        name: Such as "push-v3".
        description: The instruction, in one sentence. A task without one is described by the
            words of its name, and never by the instruction of another task that it extends.
        variations: The distribution of starts.
        hand_start: Where the hand is sent before the episode.
        hand_range: The corners of the box that the hand's target stays in.
        goal_range: Corners that the observed goal is clipped to after the first observation.
        goal_rgba: The colour of the goal's marker, or None for no marker.
        goal_is_for_loose_object: Whether a picture of the goal shows the first free body there.
            False where that body is a tool or a bystander: the picture then moves the fixtures'
            joints, or without any the hand.
        solved_offset: From the goal to where that body is in the picture.
        success_radius, goal_weights: For `reaches`: how near the goal counts, and what a miss
            along each axis weighs.
        lowest_reward: The least that a step can pay. An episode that diverges gets this for each
            of its steps, so that diverging never pays.
        has_rim: Whether a low wall runs round the table.
        palm: The shape that the gripper's base collides as.
        held: The shape or body that `Moment.touching` is about, or a list of them. A body
            includes the descendants that are welded to it, but none that has a joint.
        felt: The bodies whose contact force `Moment.force` gives, with what is welded to them.
        imitates_mujoco_3_3: Whether a cylinder touches at one point, and boxes half as stiffly as
            their surfaces say, as in the original's MuJoCo. The built-in tasks do.
        contacts: Further pairs of shapes, bodies or layers that collide.
        max_pairs, max_contacts: Buffer sizes; `info["overflow"]` reports when they are too small.
            With None they grow with the number of the objects' shapes, from 32 and 128.
        memory_size: How many numbers `remember` carries.
        time_limit: The steps in an episode. A mix of tasks has the longest of their limits.
        first_observation_is_settled: Whether the first observation shows objects where they
            were before `place`, as the original's does in a few tasks.
    """

    name: ClassVar[str]
    description: ClassVar[str]
    variations: ClassVar[Variations]
    hand_start: ClassVar[tuple[float, float, float]] = (0.0, 0.6, 0.2)
    hand_range: ClassVar[tuple[Sequence[float], ...]] = ((-0.5, 0.4, 0.05), (0.5, 1.0, 0.5))
    goal_range: ClassVar[tuple[Sequence[float], ...] | None] = None
    goal_rgba: ClassVar[tuple[float, float, float, float] | None] = (0.0, 0.8, 0.0, 1.0)
    goal_is_for_loose_object: ClassVar[bool] = True
    solved_offset: ClassVar[tuple[float, float, float]] = (0.0, 0.0, 0.0)
    success_radius: float
    goal_weights: Any = (1, 1, 1)
    lowest_reward: ClassVar[float] = -FULL_REWARD
    has_rim: ClassVar[bool] = True
    palm: ClassVar[Part] = sawyer.PALM
    held: ClassVar[str | Sequence[str] | None] = None
    felt: ClassVar[str | Sequence[str]] = ()
    imitates_mujoco_3_3: ClassVar[bool] = False
    contacts: ClassVar[Sequence[tuple[str, str]]] = ()
    max_pairs: ClassVar[int | None] = None
    max_contacts: ClassVar[int | None] = None
    memory_size: ClassVar[int] = MEMORY_SIZE
    time_limit: ClassVar[int] = TIME_LIMIT
    first_observation_is_settled: ClassVar[bool] = False

    def parts(self) -> Sequence[Part]:
        """What stands on the table."""
        raise NotImplementedError

    def table(self) -> Sequence[Part]:
        """The table top, whose solid shapes are in the layer "table"."""
        return sawyer.table()

    def place(self, variation: Array) -> Mapping[str, Array]:
        """The start: positions of free and movable bodies, and values of joints, by name.

        A free body that is given only x and y stays at the height where it settled. It is turned
        as it settled, unless a quaternion follows its position.
        """
        raise NotImplementedError

    def disturbance(self, variation: Array) -> Mapping[str, Array]:
        """By name, extra rotations of placed free bodies, and amounts that are added to joints."""
        return {}

    def goal(self, w: Moment) -> Array:
        """The goal's position."""
        raise NotImplementedError

    def objects(self, w: Moment) -> Sequence[Array]:
        """The observed position and quaternion of the first object, then of each further one."""
        raise NotImplementedError

    def remember(self, w: Moment) -> Array:
        """`memory_size` numbers for the next step, zeros at first. Rewards see the new values."""
        return w.memory

    def score(self, w: Moment) -> Outcome:
        """The v2 reward, the success test and the diagnostics."""
        raise NotImplementedError

    def achieved(self, w: Moment) -> Array:
        """With `goal_conditioned=True`, the `achieved_goal`: the point that must get there."""
        return w.obj

    def reaches(self, achieved: Array, goal: Array) -> Array:
        """With `goal_conditioned=True`, the success test."""
        if not hasattr(self, "success_radius"):
            raise ValueError(
                f"To be goal-conditioned, {self.name} needs a `success_radius`, or `reaches`."
            )
        miss = (achieved - goal) * np.asarray(self.goal_weights)
        return jnp.linalg.norm(miss) <= self.success_radius

    def reward_v1(self, w: Moment) -> Array:
        """The reward under `reward_function_version="v1"`."""
        raise NotImplementedError(f"{self.name} has no v1 reward.")

    def success_v1(self, w: Moment) -> Array:
        """The success test under the v1 reward, for tasks in which it differs from v2's."""
        return self.score(w).success

    def expert(self, o: Any) -> Array:
        """A scripted action for `o`, a `motions.Observation` that includes the goal.

        One of four numbers serves under every control, and one of seven under "pose" and "joints".
        """
        raise NotImplementedError(f"{self.name} has no scripted expert.")


def felt_names(task: Task | type[Task]) -> list[str]:
    return [task.felt] if isinstance(task.felt, str) else list(task.felt)


def description_of(task: type[Task]) -> str:
    """The task's own instruction, or else its name as a sentence."""
    for base in task.__mro__:
        if "description" in vars(base) and vars(base).get("name", task.name) == task.name:
            return vars(base)["description"]
    words = re.sub(r"[-_]", " ", re.sub(r"-v\d+$", "", task.name))
    return f"{words.capitalize()}."


def lowest_reward_of(task: Task, version: str) -> float:
    """Its `lowest_reward`, unless it pays one of the original's v2 rewards, which start at 0."""
    is_original = version == "v2" and task.score.__module__.startswith(f"{__package__}.tasks.")
    return 0.0 if is_original else task.lowest_reward
