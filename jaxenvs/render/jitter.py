"""Visual randomisation: how one seed changes a picture's colours, textures, light and camera."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.physics.rotations import quat_to_matrix
from jaxenvs.render.raycast.algebra import dot, product
from jaxenvs.render.raycast.colours import pack_channels, unpack_channels
from jaxenvs.render.raycast.hashing import draws, mix
from jaxenvs.render.raycast.scenery import Lens
from jaxenvs.render.raycast.textures import Finish

_COLOURS, _TEXTURES, _LIGHT, _TINT, _CAMERAS = range(5)  # each has its own stream
# The most that an amount of 1 does, either way:
_SUN_SHIFT = 0.6  # added to the x and y of the direction to the sun
_BRIGHTNESS_OCTAVES, _TINT_OCTAVES = 0.5, 0.2
_SHIFT, _RIDING_SHIFT = 0.05, 0.01  # metres along each of the camera's axes
_TURN = np.radians(5)  # about each of them
_ZOOM = 0.1
_SCALE_OCTAVES = 2.0
_CONTRAST = 0.3


class Jitter(NamedTuple):
    """A uint32 seed, and how far each part of a picture strays from the usual, from 0 to 1."""

    seed: Any
    colour: Any = 0.0
    texture: Any = 0.0
    light: Any = 0.0
    camera: Any = 0.0


def vary_colours(jitter: Jitter, colours: jax.Array, follows: jax.Array) -> jax.Array:
    """Packed colours, each moved towards a random one and tinted by the light.

    The draw goes by the colour, or by one that it `follows` if that is not -1. So things that
    matched still do, such as an object and its goal.
    """
    channels = jnp.stack(unpack_channels(colours))
    seeds = mix(mix(jitter.seed, _COLOURS), jnp.where(follows < 0, colours, follows))
    drawn = 127.5 * (1 + draws(seeds, 3))
    brightness, tint = jnp.split(draws(mix(jitter.seed, _TINT), 4)[:, None], [1])
    gain = jnp.exp2(jitter.light * (_BRIGHTNESS_OCTAVES * brightness + _TINT_OCTAVES * tint))
    return pack_channels((channels + jitter.colour * (drawn - channels)) * gain)


def vary_finishes(jitter: Jitter, finish: Finish, colours: jax.Array) -> Finish:
    """Patterns at another angle, scale and contrast. What had none gains one."""
    drawn = jitter.texture * draws(mix(mix(jitter.seed, _TEXTURES), colours), 11)
    cells, grain = jnp.exp2(_SCALE_OCTAVES * drawn[:4]).reshape(2, 2, -1)
    tone, seam, cloud, rings = _CONTRAST * drawn[4:8]
    return finish._replace(
        cells_along=finish.cells_along * cells[0],
        cells_across=finish.cells_across * cells[1],
        clouds_along=finish.clouds_along * grain[0],
        clouds_across=finish.clouds_across * grain[1],
        tone=finish.tone + tone,
        seam=finish.seam + 2 * seam,
        cloud=finish.cloud + cloud,
        rings=finish.rings + rings,
        angle=finish.angle + np.pi / 2 * drawn[8],
        shift_along=drawn[9],
        shift_across=drawn[10],
    )


def vary_sun(jitter: Jitter, sun: np.ndarray) -> jax.Array:
    shift = np.array([_SUN_SHIFT, _SUN_SHIFT, 0], np.float32) * draws(mix(jitter.seed, _LIGHT), 3)
    moved = sun + jitter.light * shift
    return jnp.where(jitter.light > 0, moved * jax.lax.rsqrt(dot(moved, moved)), sun)


def vary_lens(jitter: Jitter, lens: Lens, number: Any) -> Lens:
    """The camera, nudged. Those with different `number`s get different draws."""
    drawn = jitter.camera * draws(mix(mix(jitter.seed, _CAMERAS), number), 7)
    shift = drawn[:3] * jnp.where(lens.link == 0, _SHIFT, _RIDING_SHIFT)
    half_turn = drawn[3:6] * np.float32(_TURN / 2)
    turn = quat_to_matrix(jnp.append(jnp.sqrt(1 - dot(half_turn, half_turn)), half_turn))
    nudge = jnp.vstack([jnp.column_stack([turn, shift]), np.array([0, 0, 0, 1], np.float32)])
    return lens._replace(
        offset=product(jnp.asarray(lens.offset), nudge[..., None]),
        half_height=lens.half_height * (1 + _ZOOM * drawn[6]),
    )
