"""Where the agent can walk, and from where a command would get the right target."""

import math
from typing import Any, NamedTuple

import numpy as np

from jaxenvs.household.arrays import least, namespace, take
from jaxenvs.household.expert.planner import Subgoal
from jaxenvs.household.rules.body import HIGHEST_LOOK, LOWEST_LOOK, is_free
from jaxenvs.household.rules.room_state import HELD, RoomState
from jaxenvs.household.rules.sight import Lens, see

# Cells are tried in batches, up to a limit. At each, only the nearest rivals are looked at.
BATCH, MOST_CELLS = 8, 64
_RIVALS = 10
_COST_OF_A_METRE = 0.25
_MARGIN = 1e-4


class StepSizes(NamedTuple):
    """The sizes of a move, a turn and a look. The last is 0 if the agent cannot look up or down."""

    stride: float
    turn: float
    tilt: float

    def span(self, walls: np.ndarray) -> int:
        """How many cells cover a room along each side of a lattice at any angle."""
        return math.ceil(math.dist(walls[:2], walls[2:]) / self.stride / 2) * 2 + 1


class Lattice(NamedTuple):
    """The points that moves at right angles can reach, in a square whose rows run along `yaw`."""

    x: Any
    z: Any
    is_free: Any
    own: Any  # the agent's cell
    yaw: Any


def lattice_of(world: RoomState, step_sizes: StepSizes, span: int) -> Lattice:
    """The grid of points that the agent can step to. It does not change as the agent moves."""
    xp, pose = world.xp, world.pose
    yaw = (pose.yaw + 0.01) % step_sizes.turn - 0.01
    sin, cos = (
        step_sizes.stride * xp.sin(xp.radians(yaw)),
        step_sizes.stride * xp.cos(xp.radians(yaw)),
    )
    low_x, low_z, high_x, high_z = world.walls
    x, z = pose.x - (low_x + high_x) / 2, pose.z - (low_z + high_z) / 2
    own_row, own_column = (
        xp.clip(xp.round(steps / step_sizes.stride**2) + span // 2, 0, span - 1)
        for steps in (x * sin + z * cos, x * cos - z * sin)
    )
    rows, columns = np.indices((span, span), np.float32).reshape(2, -1)
    ahead, right = rows - own_row, columns - own_column
    x, z = pose.x + ahead * sin + right * cos, pose.z + ahead * cos - right * sin
    own = (own_row * span + own_column).astype(np.int32)
    return Lattice(x, z, is_free(world, x, z), own, yaw)


def orientations(world: RoomState, step_sizes: StepSizes, lattice: Lattice) -> tuple[Any, Any]:
    """The yaws and the horizons to try at each cell."""
    xp, horizon = world.xp, world.pose.horizon
    turn = next(angle for angle in (45, 30, 90) if angle % step_sizes.turn == 0)
    yaws = lattice.yaw + np.arange(0, 360, turn, dtype=np.float32)
    horizons = horizon[None]
    if step_sizes.tilt:
        looks = xp.round((np.array([-30, 0, 30, 60], np.float32) - horizon) / step_sizes.tilt)
        horizons = horizon + looks * step_sizes.tilt
        horizons += step_sizes.tilt * (
            (horizons < HIGHEST_LOOK - 0.01) * 1.0 - (horizons > LOWEST_LOOK + 0.01)
        )
    return xp.repeat(yaws, len(horizons)), xp.tile(horizons, len(yaws)).astype(np.float32)


def cells_to_try(
    world: RoomState, subgoal: Subgoal, lattice: Lattice, metres: Any
) -> tuple[Any, Any]:
    """The agent's cell and then those nearest to its subgoal, and whether each can be reached.

    Args:
        metres: The walk to each cell, which is infinite if there is none.
    """
    xp = world.xp
    is_goal = xp.where(subgoal.near != 0, world.slots == subgoal.near, subgoal.wanted)
    goals = np.flatnonzero(is_goal | (world.slots == 0)) if xp is np else world.slots
    x, _, z = take(world.position, goals)
    squares = (lattice.x[:, None] - x) ** 2 + (lattice.z[:, None] - z) ** 2
    costs = (
        xp.sqrt(xp.where(take(is_goal, goals), squares, 1e4).min(-1)) + _COST_OF_A_METRE * metres
    )
    costs = xp.where(np.arange(len(costs)) == lattice.own, -1, costs)
    cells = least(costs, MOST_CELLS)
    cells = xp.pad(cells, (0, MOST_CELLS - len(cells)))
    return cells, take(costs, cells) < np.inf


def can_act_from(
    world: RoomState, lens: Lens, subgoal: Subgoal, x: Any, z: Any, yaw: Any, horizon: Any
) -> Any:
    """For each position and orientation, whether the subgoal's command would work from there."""
    xp = namespace(world.flags, x)
    at_x, at_y, at_z = world.position
    squares = (at_x - x[:, None]) ** 2 + (at_y - world.pose.y) ** 2 + (at_z - z[:, None]) ** 2
    is_rival = subgoal.rivals & ~world.has(HELD)
    squares = xp.where(is_rival, squares, np.inf)
    slots = least(squares, _RIVALS)
    squares, slots = xp.take_along_axis(squares, slots, -1)[:, None], slots[:, None]
    pose = world.pose.replace(  # type: ignore[attr-defined]
        x=x[:, None, None], z=z[:, None, None], yaw=yaw[:, None], horizon=horizon[:, None]
    )
    in_sight, in_range = see(world, pose, lens, slots)
    squares, is_wanted = xp.where(in_sight & in_range, squares, np.inf), take(subgoal.wanted, slots)
    to_wanted = xp.where(is_wanted, squares, np.inf).min(-1)
    to_others = xp.where(is_wanted, np.inf, squares).min(-1)

    # What is held is always in reach, and moves with the camera.
    hand_x, hand_y, hand_z = (part[..., 0] for part in pose.hand())
    to_hand = (hand_x - x[:, None]) ** 2 + (hand_y - pose.y) ** 2 + (hand_z - z[:, None]) ** 2
    to_hand = xp.where(take(subgoal.rivals, world.held), to_hand, np.inf)
    is_held_wanted = take(subgoal.wanted, world.held)
    to_wanted = xp.where(is_held_wanted, xp.minimum(to_wanted, to_hand), to_wanted)
    to_others = xp.where(is_held_wanted, to_others, xp.minimum(to_others, to_hand))
    has_target = (to_wanted + _MARGIN < to_others) | ~(subgoal.wanted & subgoal.rivals).any()

    near_x, _, near_z = take(world.position, subgoal.near)
    is_near = xp.hypot(hand_x - near_x, hand_z - near_z) < subgoal.distance - _MARGIN
    return has_target & (is_near | (subgoal.near == 0))


def turns_needed(world: RoomState, step_sizes: StepSizes, yaw: Any, horizon: Any) -> Any:
    """How many turns and looks it takes to each orientation."""
    turns = abs((yaw - world.pose.yaw + 180) % 360 - 180) / step_sizes.turn
    return turns + abs(horizon - world.pose.horizon) / (step_sizes.tilt or 1)
