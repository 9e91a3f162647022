"""The agent's body: where it fits, and the commands that move it."""

import math
from typing import Any

import numpy as np

from jaxenvs.household.arrays import namespace
from jaxenvs.household.rules import kinds
from jaxenvs.household.rules.room_state import BLOCKS, RoomState

RADIUS = 0.2
# A move is tested at points this far apart, or nearer.
LONGEST_SUBSTEP = 0.25
HIGHEST_LOOK, LOWEST_LOOK = -30, 60
_TOLERANCE = 0.02  # a model's collider may be a little smaller than its bounding box


def gap_to_model(x: Any, z: Any, half_x: Any, half_z: Any, is_round: Any) -> Any:
    """The distance over the floor to a model whose box is at (x, z).

    A round one is taken to have the widest corners that its box allows.
    """
    xp = namespace(x, half_x)
    corner = is_round * xp.minimum(half_x, half_z)
    across, along = xp.maximum(abs(x) - half_x + corner, 0), xp.maximum(abs(z) - half_z + corner, 0)
    return xp.maximum(xp.sqrt(across * across + along * along) - corner, 0)


def is_free(world: RoomState, x: Any, z: Any) -> Any:
    """Whether the agent could stand at each of these points.

    It may always move away from what it already overlaps, as it can in a scene from Unity.
    """
    xp, pose = namespace(world.flags, x), world.pose
    blockers = np.flatnonzero(world.has(BLOCKS)) if xp is np else None
    (centre_x, _, centre_z), (half_x, _, half_z) = world.box(blockers)

    is_round = ~world.is_a(kinds.SQUARE, blockers)

    def gap(x: Any, z: Any) -> Any:
        return gap_to_model(x - centre_x, z - centre_z, half_x, half_z, is_round)

    def to_walls(x: Any, z: Any) -> Any:
        low_x, low_z, high_x, high_z = world.walls
        return xp.minimum(xp.minimum(x - low_x, high_x - x), xp.minimum(z - low_z, high_z - z))

    needed = xp.minimum((RADIUS - _TOLERANCE) * world.has(BLOCKS, blockers), gap(pose.x, pose.z))
    is_clear = (gap(x[..., None], z[..., None]) >= needed).all(-1)
    return is_clear & (to_walls(x, z) >= xp.minimum(RADIUS, to_walls(pose.x, pose.z)))


def walk(world: RoomState, bearing: Any, metres: Any, longest: float) -> tuple[Any, RoomState]:
    """Move at `bearing` degrees from straight ahead. `longest` is a bound on `metres`."""
    xp, pose = world.xp, world.pose
    count = max(math.ceil(longest / LONGEST_SUBSTEP), 1)
    way = metres * (np.arange(1, count + 1, dtype=np.float32) / count)
    heading = xp.radians(pose.yaw + bearing)
    x, z = pose.x + way * xp.sin(heading), pose.z + way * xp.cos(heading)
    return is_free(world, x, z).all(), world.moved(x=x[-1], z=z[-1])


def turn(world: RoomState, degrees: Any) -> tuple[Any, RoomState]:
    return True, world.moved(yaw=(world.pose.yaw + degrees) % 360)


def tilt(world: RoomState, degrees: Any) -> tuple[Any, RoomState]:
    horizon = world.xp.round((world.pose.horizon + degrees) * 10) / 10
    return (horizon >= HIGHEST_LOOK) & (horizon <= LOWEST_LOOK), world.moved(horizon=horizon)


def rise(world: RoomState, standing: bool) -> tuple[Any, RoomState]:
    return world.pose.standing != standing, world.moved(standing=standing)
