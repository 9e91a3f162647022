"""Procedural textures. One formula draws them all, so a random one costs no more than wood."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxenvs.render.raycast.algebra import clamp, dot, larger, smaller
from jaxenvs.render.raycast.hashing import at_corner

_RINGS_PER_CLOUD = 2.5
_LEAST_COSINE = 1e-4
_WHOLE = 1.5 * 2**23  # floats near it are whole, and their bits count in ones


class Finish(NamedTuple):
    """A surface's pattern and shine. Counts are to the metre, along the grain and across it.

    Attributes:
        cells_along, cells_across: Planks or tiles. Each row is moved along by up to `stagger`.
        tone, seam: How much cells differ, and how dark the line between them is.
        seam_width: In metres.
        clouds_along, clouds_across, cloud: Coarse noise, and its contrast.
        rings: The contrast of that noise's contours, which are a tree's rings.
        specks_along, specks_across, speck: Fine noise, and its contrast.
        shine: The strength of highlights.
        angle, shift_along, shift_across: Where the pattern lies on the surface.
    """

    cells_along: Any = 16.0
    cells_across: Any = 16.0
    stagger: Any = 0.0
    tone: Any = 0.0
    seam: Any = 0.0
    seam_width: Any = 0.004
    clouds_along: Any = 20.0
    clouds_across: Any = 20.0
    cloud: Any = 0.0
    rings: Any = 0.0
    specks_along: Any = 100.0
    specks_across: Any = 100.0
    speck: Any = 0.0
    shine: Any = 0.22
    angle: Any = 0.0
    shift_along: Any = 0.0
    shift_across: Any = 0.0

    @property
    def has_pattern(self) -> jax.Array:
        contrasts = self.tone, self.seam, self.cloud, self.rings, self.speck
        return sum(map(jnp.abs, contrasts), jnp.float32(0)) > 0


SMOOTH = Finish()
FINISHES = {
    "wood": Finish(
        cells_along=3.0, cells_across=12.5, stagger=1.0, tone=0.075, seam=0.16, seam_width=0.0012,
        clouds_along=6.5, clouds_across=27.0, cloud=0.075, rings=0.05,
        specks_along=30.0, specks_across=420.0, speck=0.045, shine=0.05,
    ),
    "floor": Finish(
        cells_along=2.0, cells_across=2.0, tone=0.045, seam=0.22, seam_width=0.008,
        clouds_along=7.0, clouds_across=7.0, cloud=0.02,
        specks_along=60.0, specks_across=60.0, speck=0.02, shine=0.03,
    ),
    "metal": Finish(
        clouds_along=3.0, clouds_across=45.0, cloud=0.025,
        specks_along=8.0, specks_across=600.0, speck=0.05, shine=0.4,
    ),
}  # fmt: skip


def on_surface(
    size: Any, normal: Any, point: Any, ray: Any, steps: Sequence[Any]
) -> list[list[jax.Array]]:
    """A point as (along, across) on its face, then how that changes with each of `steps`.

    Args:
        steps: How far the next pixels' rays are from this one, at the point's depth.
    """
    slant = 1 / smaller(dot(normal, ray), -_LEAST_COSINE)
    moves = [
        [x - r * (dot(normal, step) * slant) for x, r in zip(step, ray, strict=True)]
        for step in steps
    ]
    x, y, z = map(jnp.abs, normal)
    is_top, is_end = z >= larger(x, y), x > larger(y, z)
    # The grain of a post runs up it.
    is_post = ~is_top & (size[2] > jnp.where(is_end, size[1], size[0]))

    def flat(vector: Any) -> list[jax.Array]:
        first = jnp.where(is_end, vector[1], vector[0])
        second = jnp.where(is_top, vector[1], vector[2])
        return [jnp.where(is_post, second, first), jnp.where(is_post, first, second)]

    return [flat(vector) for vector in (point, *moves)]


def pattern(finish: Finish, turn: Any, place: Any, by_column: Any, by_row: Any) -> jax.Array:
    """What multiplies a surface's colour. Detail that is finer than a pixel fades out.

    Args:
        turn: The cosine and sine of the finish's angle.
        place, by_column, by_row: As from `on_surface`.
    """
    cos, sin = turn
    place, by_column, by_row = (
        (cos * a + sin * b, cos * b - sin * a) for a, b in (place, by_column, by_row)
    )
    along, across = place[0] + finish.shift_along, place[1] + finish.shift_across
    blur = [larger(jnp.abs(a), jnp.abs(b)) for a, b in zip(by_column, by_row, strict=True)]

    def sharpness(count_along: Any, count_across: Any) -> jax.Array:
        return clamp(1.5 - 1.25 * larger(blur[0] * count_along, blur[1] * count_across), 0, 1)

    row, in_row = _split(across * finish.cells_across)
    column, in_column = _split(along * finish.cells_along + finish.stagger * at_corner(row, row))
    tone = at_corner(column, row)
    # Not `larger`, which reads these twice, so that XLA would give each a kernel of its own.
    seam = jnp.maximum(
        _line(in_column, finish.cells_along, finish.seam_width, blur[0]),
        _line(in_row, finish.cells_across, finish.seam_width, blur[1]),
    )
    along += 5 * tone * finish.stagger  # each plank is cut from another part of the tree
    cloud = _noise(along * finish.clouds_along, across * finish.clouds_across)
    _, in_ring = _split(_RINGS_PER_CLOUD * (across * finish.clouds_across + 0.8 * cloud))
    ring = 1 - 2 * (2 * in_ring - 1) ** 2
    speck = _noise(along * finish.specks_along, across * finish.specks_across)
    clouds = finish.clouds_along, finish.clouds_across
    gain = (
        1
        + (finish.tone * tone - finish.seam * seam)
        * sharpness(finish.cells_along, finish.cells_across)
        + finish.cloud * cloud * sharpness(*clouds)
        + finish.rings * ring * sharpness(*(2.5 * _RINGS_PER_CLOUD * count for count in clouds))
        + finish.speck * speck * sharpness(finish.specks_along, finish.specks_across)
    )
    return larger(gain, 0)


def _split(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """A whole number that goes up by one with each unit of `x`, and the fraction."""
    whole = jnp.floor(x)
    return jax.lax.bitcast_convert_type(whole + _WHOLE, jnp.int32), x - whole


def _line(within: jax.Array, cells: Any, width: Any, blur: jax.Array) -> jax.Array:
    """How much of a pixel the line round a cell covers."""
    apart = (0.5 - jnp.abs(within - 0.5)) * (1 / cells)
    covered = smaller((width + blur) / 2 - apart, smaller(width, blur))
    return larger(covered, 0) / (blur + 1e-9)


def _noise(x: jax.Array, y: jax.Array) -> jax.Array:
    """Smooth noise from -1 to 1, with a feature to each unit."""
    (column, right), (row, up) = _split(x), _split(y)
    right, up = (t * t * (3 - 2 * t) for t in (right, up))
    a, b, c, d = (at_corner(column + i, row + j) for j in (0, 1) for i in (0, 1))
    low, high = a + (b - a) * right, c + (d - c) * right
    return low + (high - low) * up
