"""What the agent sees and can reach.

Unity looks for hand-placed points on each model. Here an object has two points, both within its
box and as near to the line of sight as they can be: one at its near side, and one at its far side.
"""

import math
from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.household.arrays import closest, namespace, take
from jaxenvs.household.rules import kinds
from jaxenvs.household.rules.body import RADIUS, gap_to_model
from jaxenvs.household.rules.room_state import (
    EXPOSED,
    HELD,
    IN_REACH,
    IN_SIGHT,
    OPEN,
    OPENABLE,
    SEEN_BY_UNITY,
    SHUT_IN,
    VISIBLE,
    WHOLE,
    Pose,
    RoomState,
)
from jaxenvs.thor.config.schema import ControllerParameters

# A model that is not square is taken for the ellipsoid in its box. Its points are in the largest
# box inside that, whose sides are this share of the whole. No model has any on its very edge.
_CORE = 3**-0.5
_INSIDE = 0.999  # or rounding would decide for a point at exactly 45 degrees
_JUST_BEFORE = 0.98


class Lens(NamedTuple):
    """The agent's camera: its reach, and half its frame's width and height at one metre."""

    reach: float
    wide: float
    high: float

    @classmethod
    def of(cls, settings: ControllerParameters) -> "Lens":
        high = math.tan(math.radians(settings.field_of_view) / 2)
        wide = high * settings.frame_width / settings.frame_height
        return cls(settings.visibility_distance, wide, high)


def dot(first: Any, second: Any) -> Any:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


def look(world: RoomState, lens: Lens) -> RoomState:
    """The world with its flags of sight and reach brought up to date."""
    in_sight, in_range = see(world, world.pose, lens)
    is_held = world.has(HELD)
    world = world.marked(IN_SIGHT, in_sight | is_held).marked(SEEN_BY_UNITY, False)
    return world.marked(VISIBLE | IN_REACH, in_sight & in_range | is_held)


def adopt_sight(world: RoomState, lens: Lens) -> RoomState:
    """Take Unity's `visible` flags for objects within reach, and compute those of the rest."""
    in_sight, in_range = see(world, world.pose, lens)
    world = world.marked(SEEN_BY_UNITY, True)
    return world.marked(IN_SIGHT, in_sight & ~in_range | world.has(VISIBLE | HELD))


def see(world: RoomState, pose: Pose, lens: Lens, slots: Any = None) -> tuple[Any, Any]:
    """Whether each object is in sight from `pose`, and whether it is in range.

    The pose's fields may be arrays, which are broadcast against `slots`.
    """
    xp = namespace(world.flags, pose.x, pose.yaw)
    kind = world.kind if slots is None else take(world.kind, slots)
    (x, y, z), (half_x, half_y, half_z) = world.box(slots)
    eye, (right, up, ahead) = pose.eye(), pose.axes()
    is_floor = kind == kinds.FLOOR
    centre = [x - eye[0], xp.where(is_floor, 0, y) - eye[1], z - eye[2]]
    is_round = ~world.is_a(kinds.SQUARE, slots)
    gap = gap_to_model(centre[0], centre[2], half_x, half_z, is_round)

    # The floor along the walls is mostly under furniture.
    share, border = xp.where(is_round, _CORE, 1), RADIUS * is_floor
    core = [half_x * share - border, half_y * _CORE * ~is_floor, half_z * share - border]
    far = dot(centre, ahead) + dot(core, [abs(part) for part in ahead])
    in_frame, points = [], []
    for depth in (gap, far):
        sides = zip(ahead, centre, core, strict=True)
        points.append(point := [_smaller(_larger(depth * a, c - h), c + h) for a, c, h in sides])
        edge = _INSIDE * dot(point, ahead)
        is_within = abs(dot(point, right)) < edge * lens.wide
        in_frame.append(is_within & (abs(dot(point, up)) < edge * lens.high))
    is_clear = world.has(EXPOSED, slots) | ~_is_screened(world.screens, eye, points)
    is_buried = world.is_a(kinds.BUILT_IN, slots) & ~world.has(OPEN, slots)
    in_sight = in_frame[0] & is_clear[0] | in_frame[1] & is_clear[1] & ~is_buried
    is_there = world.has(WHOLE, slots) & ~world.has(SHUT_IN, slots)
    return in_sight & is_there, gap <= lens.reach


def _is_screened(screens: Any, eye: list[Any], points: list[list[Any]]) -> Any:
    """Whether the ray from the eye passes right through a screen before it gets to each point."""
    xp = namespace(screens, *points[0])
    inverse = [xp.stack(axis) for axis in zip(*map(_inverse, points), strict=True)]

    def passes_through(screen: Any) -> Any:
        enters, leaves = _crossing(screen[0], screen[1], eye, inverse)
        return (enters < leaves) & (enters > 0) & (leaves < _JUST_BEFORE)

    screens = screens.astype(np.float32)
    if xp is np:
        return passes_through(screens.reshape(*screens.shape, *[1] * inverse[0].ndim)).any(0)
    # XLA vectorises this loop's small body, and not the same work fused into one.
    return jax.lax.scan(
        lambda hidden, screen: (hidden | passes_through(screen), None),
        xp.zeros(inverse[0].shape, bool),
        xp.moveaxis(screens, -1, 0),
    )[0]


def _inverse(ray: list[Any]) -> list[Any]:
    return [1 / namespace(part).where(abs(part) < 1e-9, 1e-9, part) for part in ray]


def _crossing(centre: Any, half: Any, eye: list[Any], inverse: list[Any]) -> tuple[Any, Any]:
    """The multiples of a ray at which it enters a box, and leaves it."""
    slabs = [((centre[i] - eye[i]) * inverse[i], half[i] * abs(inverse[i])) for i in range(3)]
    return (
        reduce(_larger, [middle - reach for middle, reach in slabs]),
        reduce(_smaller, [middle + reach for middle, reach in slabs]),
    )


def _larger(a: Any, b: Any) -> Any:
    """In XLA, `maximum` costs several instructions more, for the sake of NaNs."""
    return np.maximum(a, b) if namespace(a, b) is np else jnp.where(a > b, a, b)


def _smaller(a: Any, b: Any) -> Any:
    return np.minimum(a, b) if namespace(a, b) is np else jnp.where(a < b, a, b)


def valid_targets(world: RoomState, flag: Any, openable: np.ndarray = kinds.OPENABLE) -> Any:
    """Which objects can be the target of an action that needs `flag`."""
    return world.has(flag) & ((flag != OPENABLE) | world.is_a(openable))


def closest_target(world: RoomState, suitable: Any) -> Any:
    return closest(world.distances(), suitable & world.has(IN_REACH))


def object_at(world: RoomState, lens: Lens, across: Any, down: Any) -> Any:
    """The object in sight at a point of the frame. What a receptacle holds is in front of it."""
    right, up, ahead = world.pose.axes()
    to_right, upward = (2 * across - 1) * lens.wide, (1 - 2 * down) * lens.high
    ray = [a + to_right * r + upward * u for r, u, a in zip(right, up, ahead, strict=True)]
    centre, half = world.box()
    enters, leaves = _crossing(centre, half, world.pose.eye(), _inverse(ray))
    is_hit = (enters <= leaves) & (enters > 0) & world.has(IN_SIGHT)
    first = closest(enters, is_hit)
    inner = closest(enters, is_hit & world.contents(first))
    return world.xp.where(inner != 0, inner, first)
