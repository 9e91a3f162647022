"""The natural look's pixels: soft light, lamps that shine, and a line round each part."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.household.arrays import least, take
from jaxenvs.household.drawing.casting import WALL_HEIGHT, cast
from jaxenvs.household.drawing.parts import GLOWING
from jaxenvs.household.drawing.placing import Places
from jaxenvs.household.rules import kinds
from jaxenvs.household.rules.room_state import ON, SHUT_IN, WHOLE, RoomState
from jaxenvs.render import View
from jaxenvs.render.look import LARGEST_SMOOTHED_SIDE
from jaxenvs.render.raycast.batch import averaged
from jaxenvs.render.raycast.colours import pack_channels, pack_colour, unpack_channels
from jaxenvs.render.raycast.hits import FAR
from jaxenvs.render.raycast.scenery import Solid
from jaxenvs.render.view import view_pose

_CEILING, _OUTSIDE = pack_colour((0.93, 0.93, 0.91)), pack_colour((0.16, 0.17, 0.2))
_GREY = 200  # low enough that the ray caster's brightest light does not clip it
_AMBIENT, _OUTLINE = 0.42, 0.6
_DUSK = (0.58, 0.6, 0.72)  # what is left of red, green and blue once the lights are off
_WARMTH = (0.45, 0.3, 0.0)  # what a lamp adds to them, beside it
# The metres at which a lit one gives half of that. The nearest few to the camera shine.
_REACHES = {"FloorLamp": 0.9, "DeskLamp": 0.55, "Candle": 0.22, "StoveBurner": 0.16}
_REACH = np.array([_REACHES.get(name, 0) for name in kinds.KINDS], np.float32)
_MOST_LAMPS = 4
_TILE, _SEAM, _SEAM_SHADE = 0.5, 0.012, 0.14
_NUMBER_SHIFT = 25


def picture(
    world: RoomState, places: Places, solids: Solid, view: View, width: int, height: int
) -> jax.Array:
    side = 2 if max(width, height) <= LARGEST_SMOOTHED_SIDE else 1
    # The ray caster shades grey shapes, whose segments carry their colours and tell them apart.
    numbers = jnp.arange(len(solids.kind), dtype=jnp.int32)
    tags = solids.colour | numbers % 64 << _NUMBER_SHIFT
    grey = solids._replace(colour=jnp.full_like(tags, _GREY), segment=tags)
    seen = cast(("rgb", "depth", "segmentation"), side * width, side * height, grey, view)
    tag, depth = seen["segmentation"], seen["depth"]
    is_shape, is_outside = depth < FAR, view.pos[2] > WALL_HEIGHT
    point, pixel = _points(view, depth)

    gain = _AMBIENT + (1 - _AMBIENT) * seen["rgb"][..., 0] / _GREY
    gain *= jnp.where(tag == tags[0], 1 - _SEAM_SHADE * _seams(point, pixel), 1)
    gain = jnp.where(is_shape, gain, 1) * jnp.where(_is_outline(tag, depth), _OUTLINE, 1)
    is_switch = world.is_a(kinds.among("LightSwitch"))
    is_dark = is_switch.any() & ~(is_switch & world.has(ON)).any()
    shine = _lamplight(world, places, view, point)
    colour = jnp.where(is_shape, tag, jnp.where(is_outside, _OUTSIDE, _CEILING))
    channels = [
        jnp.where(
            colour & GLOWING != 0, own, own * gain * (jnp.where(is_dark, dusk, 1) + x * shine)
        )
        for own, dusk, x in zip(unpack_channels(colour), _DUSK, _WARMTH, strict=True)
    ]
    return averaged(jax.lax.optimization_barrier(pack_channels(channels))[None], side)[0]


def _points(view: View, depth: jax.Array) -> tuple[list[jax.Array], jax.Array]:
    """The global point that each pixel shows, and the pixel's width there."""
    height, width = depth.shape
    pixel = depth * (2 * jnp.tan(jnp.radians(view.fovy) / 2) / height)
    u, v = (np.arange(count, dtype=np.float32) - (count - 1) / 2 for count in (width, height))
    rows = view_pose(view)[:3]
    return [at + pixel * (u * x - v[:, None] * y) - depth * z for x, y, z, at in rows], pixel


def _seams(point: list[jax.Array], pixel: jax.Array) -> jax.Array:
    """How much of each pixel the lines between the floor's tiles cover."""
    x, y = (abs(along / _TILE - jnp.round(along / _TILE)) * _TILE for along in point[:2])
    return ((_SEAM / 2 - jnp.minimum(x, y)) / pixel + 0.5).clip(0, (_SEAM / pixel).clip(0, 1))


def _is_outline(tag: jax.Array, depth: jax.Array) -> jax.Array:
    """The pixels just outside a nearer part, so that small things keep all their colour."""
    tags, depths = (jnp.pad(x, 1, "edge") for x in (tag, depth))
    middle, found = slice(1, -1), jnp.zeros(tag.shape, bool)
    for beside in (slice(-2), slice(2, None)):
        for at in ((beside, middle), (middle, beside)):
            found |= (tags[at] != tag) & (depths[at] < depth)
    return found


def _lamplight(world: RoomState, places: Places, view: View, point: list[jax.Array]) -> jax.Array:
    is_lit = world.has(ON, world.switch) & world.has(WHOLE) & ~world.has(SHUT_IN)
    reach, bulb = world.is_a(_REACH) * is_lit, places.centre.at[2].add(0.7 * places.half[2])
    distance = ((bulb - view.pos[:, None]) ** 2).sum(0)
    lamps = least(jnp.where(reach > 0, distance, np.inf), _MOST_LAMPS)
    shine = jnp.zeros(())
    for radius, at in zip(take(reach, lamps), take(bulb, lamps).T, strict=True):
        apart = sum((x - own) ** 2 for x, own in zip(point, at, strict=True))
        shine += radius**2 / (radius**2 + apart + 1e-9)
    return jnp.minimum(shine, 1)
