"""Casting rays tile by tile, at only those shapes whose outline may reach the tile.

The (shape, tile) pairs of many pictures make one list, which is worked through in chunks. So the
cost follows the area that shapes cover, and the memory does not depend on it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.render._poses import Pose, dot
from jaxenvs.render._rays import ABSENT, CAPSULE, NEAR, intersect

_TILE = 8
_SUN = np.array([0.25, -0.45, 0.857], np.float32)
_CORNERS = np.array(np.meshgrid(*[[-1, 1]] * 3), np.float32).reshape(3, 8, 1)


class Canvas(NamedTuple):
    """A picture's size. Pixels are kept by tile until `untile`."""

    width: int
    height: int

    @property
    def columns(self) -> int:
        return -(-self.width // _TILE)

    @property
    def tiles(self) -> int:
        return self.columns * -(-self.height // _TILE)

    def untile(self, pixels: jax.Array) -> jax.Array:
        """From (pictures, tiles, pixels of a tile) to (pictures, height, width)."""
        count = len(pixels)
        rows = pixels.reshape(count, -1, self.columns, _TILE, _TILE).swapaxes(2, 3)
        return rows.reshape(count, -1, self.columns * _TILE)[:, : self.height, : self.width]


class Targets(NamedTuple):
    """Shapes as a camera sees them, one to a row.

    Attributes:
        geometry: Kind, size, and in the shape's frame the camera, the sun, and the ray through
            the picture's centre with its change by column and by row; then a pixel's angle.
        window: The first column and row of the tiles it may cover, and how many of each.
    """

    geometry: jax.Array
    window: jax.Array


def aim(kind: Any, size: Any, poses: Pose, camera: Pose, fovy: Any, canvas: Canvas) -> Targets:
    """Prepare shapes at world `poses` for a camera that looks along its -z axis."""
    pixel = jnp.tan(jnp.radians(fovy) / 2) * 2 / canvas.height
    seen = camera.inverse().then(poses)
    right, up, back = seen.matrix()
    geometry = [
        kind,
        *size,
        *seen.inverse().pos,
        *poses.to_local(_SUN),
        *(-x for x in back),
        *(x * pixel for x in right),
        *(-x * pixel for x in up),
        pixel,
    ]
    extent = [size[0], size[1], size[2] + jnp.where(kind == CAPSULE, size[0], 0)]
    corners = [sign * half for sign, half in zip(_CORNERS, extent, strict=True)]
    x, y, z = (dot(row, corners) + at for row, at in zip((right, up, back), seen.pos, strict=True))
    column, columns = _span(x / pixel, -z, canvas.width)
    row, rows = _span(-y / pixel, -z, canvas.height)
    shown = (kind != ABSENT) & (-z > NEAR).any(0) & jnp.isfinite(x + y + z).all(0)
    return Targets(
        jnp.stack(jnp.broadcast_arrays(*geometry), axis=-1, dtype=jnp.float32),
        jnp.stack([column, row, columns, jnp.where(shown, rows, 0)], axis=-1),
    )


def _span(across: jax.Array, depth: jax.Array, pixels: int) -> tuple[jax.Array, jax.Array]:
    """The first tile and the number of tiles that a box's corners span along one axis."""
    ahead = depth > 0
    straddles = ~ahead.all(0)

    def furthest(across: jax.Array) -> jax.Array:
        # What passes beside the camera runs off the picture on that side.
        projected = jnp.where(ahead, across / depth, -jnp.inf).max(0)
        return jnp.where(straddles & (across > 0).any(0), jnp.inf, projected)

    centre = (pixels - 1) / 2
    first = jnp.ceil(centre - furthest(-across)).clip(0, pixels).astype(jnp.int32)
    last = jnp.floor(centre + furthest(across)).clip(-1, pixels - 1).astype(jnp.int32)
    return first // _TILE, jnp.where(first <= last, last // _TILE - first // _TILE + 1, 0)


def cast(
    targets: Targets,
    picture: np.ndarray,
    pictures: int,
    canvas: Canvas,
    chunk: int,
    encode: Callable[[jax.Array, jax.Array, jax.Array], jax.Array],
    nothing: Any,
) -> jax.Array:
    """The least of `encode(depth, brightness, target)` at each pixel, by tile.

    Args:
        picture: Which of the `pictures` each target is drawn in.
        chunk: How many (shape, tile) pairs to work on at once.
        nothing: The value of a pixel whose ray meets no shape.
    """
    counts = targets.window[:, 2] * targets.window[:, 3]
    ends = jnp.cumsum(counts, dtype=jnp.int32)
    down, along = np.divmod(np.arange(_TILE**2, dtype=np.float32), _TILE)

    def draw_chunk(carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        start, pixels = carry
        # Padding repeats the last pair, which changes no minimum.
        pair = jnp.minimum(start + jnp.arange(chunk, dtype=jnp.int32), ends[-1] - 1)
        target = jnp.searchsorted(ends, pair, side="right")
        column, row, columns, _ = targets.window[target].T
        within = ends[target] - 1 - pair
        column, row = column + jax.lax.rem(within, columns), row + jax.lax.div(within, columns)
        tile = jnp.asarray(picture)[target] * canvas.tiles + row * canvas.columns + column
        corner = jnp.stack([column, row]).astype(jnp.float32) * _TILE
        geometry, (left, top) = jax.lax.optimization_barrier((targets.geometry[target], corner))
        u = left[:, None] + (along - (canvas.width - 1) / 2)
        v = top[:, None] + (down - (canvas.height - 1) / 2)
        depth, brightness = _shoot([geometry[:, i, None] for i in range(geometry.shape[1])], u, v)
        values = jnp.where(depth < jnp.inf, encode(depth, brightness, target[:, None]), nothing)
        values = jax.lax.optimization_barrier(values)
        return start + chunk, pixels.at[tile].min(values, mode="promise_in_bounds")

    blank = jnp.full((pictures * canvas.tiles, _TILE**2), nothing)
    _, pixels = jax.lax.while_loop(lambda c: c[0] < ends[-1], draw_chunk, (jnp.int32(0), blank))
    return pixels.reshape(pictures, canvas.tiles, -1)


def _shoot(geometry: list[jax.Array], u: jax.Array, v: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The depth, and the brightness from 0 to 1, at `u` and `v` pixels from the centre."""
    kind, *vectors, pixel = geometry
    size, origin, sun, centre, by_column, by_row = (vectors[i : i + 3] for i in range(0, 18, 3))
    ray = [c + u * x + v * y for c, x, y in zip(centre, by_column, by_row, strict=True)]
    depth, normal = intersect(kind, size, origin, ray)
    facing = -dot(normal, ray) / jnp.sqrt(1 + (u * u + v * v) * (pixel * pixel))
    return depth, (0.3 + 0.3 * dot(normal, sun) + 0.4 * facing).clip(0, 1)
