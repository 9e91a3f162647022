"""The shapes of the look "natural": each object's parts, the floor, the walls and the agent."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.household.arrays import take
from jaxenvs.household.drawing.cameras import SWAP
from jaxenvs.household.drawing.casting import OVERHEAD, SEGMENTS, WALL_HEIGHT
from jaxenvs.household.drawing.parts import PALETTE, PARTS, SHARDS, STATES, Part
from jaxenvs.household.drawing.placing import Places
from jaxenvs.household.rules import kinds
from jaxenvs.household.rules import room_state as flags
from jaxenvs.household.rules.body import RADIUS
from jaxenvs.household.rules.room_state import RoomState
from jaxenvs.render.raycast.algebra import product
from jaxenvs.render.raycast.colours import pack_channels, pack_colour, unpack_channels
from jaxenvs.render.raycast.hits import MOST_SHAPES
from jaxenvs.render.raycast.rays import ABSENT, BOX, CAPSULE, CYLINDER
from jaxenvs.render.raycast.scenery import Solid

_FLAGS = {
    "open": flags.OPEN,
    "cooked": flags.COOKED,
    "dirty": flags.DIRTY,
    "full": flags.FILLED,
    "used": flags.USED_UP,
    "broken": flags.BROKEN,
}
_EGG = kinds.NUMBER["Egg"]  # which breaks into an object of its own
_FROST, _FROST_SHARE = (170, 215, 255), 0.25
_THIN, _SKIRTING, _THINNEST = 0.03, 0.08, 5e-4
# The floor and the walls of a room that has one of these, and of any other.
_DECOR = {
    "Toilet": ((0.60, 0.68, 0.72), (0.80, 0.88, 0.88)),
    "StoveBurner": ((0.68, 0.64, 0.58), (0.92, 0.88, 0.76)),
    "Bed": ((0.62, 0.58, 0.60), (0.84, 0.84, 0.90)),
    "": ((0.60, 0.55, 0.48), (0.84, 0.87, 0.79)),
}


def solids(world: RoomState, places: Places, camera: jax.Array) -> Solid:
    """All that a camera at this global position could see. Colours may have the bit `GLOWING`."""
    fixed = _joined(_room(world), _agent(world, camera))
    slot, part = _chosen_parts(
        world, places, camera[2] > WALL_HEIGHT, MOST_SHAPES - len(fixed.kind)
    )
    return _joined(fixed, _posed(world, places, slot, part, camera))


def _chosen_parts(
    world: RoomState, places: Places, is_from_above: Any, most: int
) -> tuple[jax.Array, Part]:
    """The parts that show, and their objects' slots. If there are too many, each gives fewer."""
    states = {name: world.has(bit) for name, bit in _FLAGS.items()}
    states |= {"on": world.has(flags.ON, world.switch), "hot": world.warmth > 0}
    states["above"] = is_from_above
    bits = jnp.int32(sum(jnp.int32(states[x]) << bit for bit, x in enumerate(STATES)))[:, None]
    is_shattered = world.has(flags.BROKEN) & ~world.has(flags.WHOLE) & (world.kind != _EGG)
    is_overhead = (places.centre[2] - places.half[2] > OVERHEAD) & ~world.has(flags.PICKUPABLE)
    is_there = (world.has(flags.WHOLE) | is_shattered) & ~world.has(flags.SHUT_IN)
    is_there &= ~(is_from_above & is_overhead & ~world.is_a(kinds.PASSABLE))

    design = jnp.where(is_shattered, SHARDS, world.kind.astype(jnp.int32))
    shape, needs, bars = (jnp.asarray(x)[design] for x in (PARTS.shape, PARTS.needs, PARTS.bars))
    shows = is_there[:, None] & (shape != ABSENT) & (bits & needs == needs) & (bits & bars == 0)
    each, rank = shows.shape[1], shows.cumsum(1)
    totals = jnp.minimum(rank[:, -1:], np.arange(1, each + 1)).sum(0)
    shows &= rank <= (totals <= most).sum()
    slot, index = jnp.nonzero(shows, size=min(most, shows.size))
    rows = take(design, slot) * each + index
    part = Part(*(take(np.moveaxis(x, 0, -2).reshape(*x.shape[1:-1], -1), rows) for x in PARTS))
    return slot, part._replace(shape=jnp.where(slot == 0, ABSENT, part.shape))


def _posed(world: RoomState, places: Places, slot: jax.Array, part: Part, camera: Any) -> Solid:
    centre, half, (x, y), hand = (take(field, slot) for field in places)
    openness = take(world.openness, slot) / 100
    centre = centre.at[2].add(half[2] * part.is_metric)
    half = jnp.where(part.is_metric, 0.5, half)
    scale = 2 * half.at[0].multiply(hand)
    lid, door = jnp.radians(part.opens) * openness
    opened = product(_turn(0, lid), _turn(2, door * hand))
    local = _moved(opened, (part.centre - part.hinge) * scale) + part.hinge * scale
    local = local.at[1].add(part.slides * openness * scale[1])
    facing = _turn(2, jnp.arctan2(-x, y))
    tilt, yaw = jnp.radians(part.turn) * hand
    turn = product(product(facing, opened), product(_turn(1, tilt), _turn(2, yaw)))

    # The agent can walk through an open door, which would then fill its picture.
    from_hinge = _moved(facing.swapaxes(0, 1), camera[:, None] - centre) - part.hinge * scale
    along, beside, up = _moved(opened.swapaxes(0, 1), from_hinge)
    is_in_door = (door > 0) & (abs(beside) < RADIUS) & (abs(up) < half[2] + RADIUS)
    is_in_door &= abs(along - scale[0] / 2) < half[0] + RADIUS
    shape = jnp.where(is_in_door, ABSENT, part.shape)

    # The ray caster's round shapes lie along their last axis.
    extent = (2 * part.half * half).clip(_THINNEST)
    axis = jnp.where(part.axis < 0, extent.argmax(0), part.axis)

    def rolled(array: jax.Array) -> jax.Array:
        return jnp.select([axis == 0, axis == 1], [jnp.roll(array, n, -2) for n in (2, 1)], array)

    first, second, length = rolled(extent)
    radius = jnp.minimum(first, second)
    round_size = [radius, radius, length - radius * (part.shape == CAPSULE)]
    size = jnp.where(part.shape == BOX, extent, jnp.stack(round_size))

    channels = zip(unpack_channels(part.colour), _FROST, strict=True)
    frosted = pack_channels([own + _FROST_SHARE * (frost - own) for own, frost in channels])
    colour = jnp.where(take(world.warmth, slot) < 0, frosted, part.colour)
    position, segment = centre + _moved(facing, local), take(world.kind, slot)
    return _solids(shape, size, rolled(turn), position, colour, segment)


def _room(world: RoomState) -> Solid:
    """The floor, the walls, and a skirting board along each."""
    low, high = world.walls[:2], world.walls[2:]
    middle, half = ((low + high) / 2)[:, None], ((high - low) / 2)[:, None]
    sides = np.array([[-1, 1, 0, 0], [0, 0, -1, 1]], np.float32)

    def ring(outside: float, height: float) -> tuple[jax.Array, jax.Array]:
        heights = np.full((1, 4), height / 2, np.float32)
        size = jnp.where(sides != 0, _THIN, half + 2 * _THIN)
        return jnp.vstack([middle + sides * (half + outside), heights]), jnp.vstack([size, heights])

    floor = jnp.append(middle, -_THIN)[:, None], jnp.append(half, _THIN)[:, None]
    every = floor, ring(_THIN, WALL_HEIGHT), ring(_THIN - 0.01, _SKIRTING)
    centre, size = map(jnp.hstack, zip(*every, strict=True))
    has = jnp.stack([(world.kind == kinds.NUMBER[name]).any() | (not name) for name in _DECOR])
    decor = np.array([[*map(pack_colour, pair), PALETTE["white"]] for pair in _DECOR.values()])
    colour = take(decor.T.astype(np.int32), has.argmax()).repeat(np.array([1, 4, 4]))
    segment = [SEGMENTS.index(name) for name in ("Floor", *["Wall"] * 8)]
    return _solids(np.full(9, BOX), size, _turn(2, jnp.zeros(9)), centre, colour, segment)


def _agent(world: RoomState, camera: jax.Array) -> Solid:
    """A body that comes to a point in front, a head and a visor. Its own camera sees none."""
    eye = jnp.stack(world.pose.eye())[SWAP]
    chest, corner = eye[2] - 0.2, RADIUS / 2
    # The shape, its colour, how far ahead and how high its centre is, its size, and its turn.
    parts = [
        (CYLINDER, "blue", 0, chest / 2, RADIUS, RADIUS, chest / 2, 0),
        (BOX, "blue", corner * 2**0.5, chest - 0.05, corner, corner, 0.05, np.pi / 4),
        (CAPSULE, "white", 0, eye[2] - 0.05, 0.125, 0.125, 0, 0),
        (BOX, "black", 0.095, eye[2] - 0.02, 0.08, 0.04, 0.03, 0),
    ]
    shape, names, *numbers = zip(*parts, strict=True)
    ahead, height, *size, angle = map(jnp.array, numbers)
    yaw = jnp.radians(world.pose.yaw)
    centre = jnp.stack([eye[0] + ahead * jnp.sin(yaw), eye[1] + ahead * jnp.cos(yaw), height])
    shown = jnp.where(abs(camera - eye).max() < RADIUS, ABSENT, np.array(shape))
    colour, segment = [PALETTE[name] for name in names], [SEGMENTS.index("Agent")] * len(parts)
    return _solids(shown, jnp.stack(size), _turn(2, angle - yaw), centre, colour, segment)


def _solids(shape: Any, size: Any, turn: Any, centre: Any, colour: Any, segment: Any) -> Solid:
    shape, colour, segment = (jnp.asarray(x, jnp.int32) for x in (shape, colour, segment))
    last_row = jnp.broadcast_to(np.eye(4, dtype=np.float32)[3:, :, None], (1, 4, len(shape)))
    pose = jnp.vstack([jnp.hstack([turn, centre[:, None]]), last_row], dtype=jnp.float32)
    link = jnp.zeros_like(shape)
    return Solid(shape, size.astype(jnp.float32), link, pose, colour, segment, link - 1)


def _joined(*solids: Solid) -> Solid:
    return jax.tree.map(lambda *x: jnp.concatenate(x, -1), *solids)


def _turn(axis: int, angle: jax.Array) -> jax.Array:
    """Rotations about one axis, as (3, 3, shapes)."""
    cos, sin, zero = jnp.cos(angle), jnp.sin(angle), jnp.zeros_like(angle)
    about_x = jnp.array([[zero + 1, zero, zero], [zero, cos, -sin], [zero, sin, cos]])
    return jnp.roll(about_x, (axis, axis), (0, 1))


def _moved(turn: jax.Array, vector: jax.Array) -> jax.Array:
    return product(turn, vector[:, None])[:, 0]
