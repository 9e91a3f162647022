"""Casting rays tile by tile, at only those shapes whose outline may reach the tile.

The (shape, tile) pairs of many pictures make one list, which is worked through in chunks. So the
cost follows the area that shapes cover, and the memory does not depend on it.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.render.algebra import dot, product
from jaxenvs.render.rays import ABSENT, CAPSULE, NEAR, intersect

_TILE = 8
_SUN = np.array([-0.1, -0.5, 0.86], np.float32)
_CORNERS = np.array(np.meshgrid(*[[-1, 1]] * 3), np.float32).reshape(3, 8, 1)
# To the left, up, to the right and down, in a camera's frame.
_OUTWARD = np.array([[-1, 0], [0, 1], [1, 0], [0, -1]], np.float32)[..., None]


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


class Layer(NamedTuple):
    """A value for each pixel: `encode(depth, brightness, label)`, or `nothing` with no shape."""

    encode: Callable[[jax.Array, jax.Array, jax.Array], jax.Array]
    nothing: Any


def aim(
    kind: Any, size: Any, poses: jax.Array, camera: jax.Array, half_height: Any, canvas: Canvas
) -> Targets:
    """Prepare shapes at global `poses` for a camera that looks along its -z axis."""
    pixel = half_height * (2 / canvas.height)
    turns, apart = poses[:3, :3], poses[:3, 3:] - camera[:3, 3:]
    right, up, back = camera[:3, :3].swapaxes(0, 1)
    directions = jnp.stack([_SUN[:, None], -back, right * pixel, -up * pixel], axis=1)
    origin = -product(apart.swapaxes(0, 1), turns)[0]
    directions = product(directions.swapaxes(0, 1), turns).reshape(12, -1)
    geometry = [kind[None], size, origin, directions, jnp.broadcast_to(pixel, (1, len(kind)))]

    extent = size + np.array([[0], [0], [1]], np.float32) * jnp.where(kind == CAPSULE, size[0], 0)
    corners = jax.lax.optimization_barrier(product(turns, _CORNERS * extent[:, None]) + apart)
    seen = jax.lax.optimization_barrier(product(camera[:3, :3].swapaxes(0, 1), corners))
    window = _window(product(_OUTWARD / pixel, seen[:2]), -seen[2], canvas)
    return Targets(
        jnp.vstack(geometry, dtype=jnp.float32).T, jnp.where(kind == ABSENT, 0, window).T
    )


def _window(outward: jax.Array, depth: jax.Array, canvas: Canvas) -> jax.Array:
    """The tiles that a box may cover, from its corners' offsets towards each side and depths."""
    ahead = depth > 0
    # What passes beside the camera runs off the picture on that side.
    runs_off = (outward > 0) & (depth.min(0) <= 0) & (depth.max(0) > NEAR)
    reach = jnp.where(runs_off, jnp.inf, jnp.where(ahead, outward / depth, -jnp.inf)).max(1)
    reach = jnp.where(jnp.isnan(reach), -jnp.inf, reach)
    pixels = np.array([[canvas.width], [canvas.height]], np.float32)
    first = jnp.ceil((pixels - 1) / 2 - reach[:2]).clip(0, pixels).astype(jnp.int32)
    last = jnp.floor((pixels - 1) / 2 + reach[2:]).clip(-1, pixels - 1).astype(jnp.int32)
    count = jnp.where(first <= last, last // _TILE - first // _TILE + 1, 0)
    return jnp.vstack([first // _TILE, count])


def cast(
    targets: Targets,
    labels: np.ndarray,
    picture: np.ndarray,
    pictures: int,
    canvas: Canvas,
    chunk: int,
    layers: Mapping[str, Layer],
) -> dict[str, jax.Array]:
    """For each layer and each pixel, by tile, the least value of the shapes that its ray meets.

    Args:
        labels: A whole number for each target.
        picture: Which of the `pictures` each target is drawn in.
        chunk: How many (shape, tile) pairs to work on at once.
    """
    counts = targets.window[:, 2] * targets.window[:, 3]
    ends = jnp.cumsum(counts, dtype=jnp.int32)
    plan = jnp.column_stack([targets.window, ends, picture * canvas.tiles, labels])
    tiles = pictures * canvas.tiles
    down, along = np.divmod(np.arange(_TILE**2, dtype=np.float32), _TILE)

    def draw_chunk(carry: tuple[jax.Array, Any]) -> tuple[jax.Array, Any]:
        start, drawn = carry
        pair = start + jnp.arange(chunk, dtype=jnp.int32)
        passed = jnp.zeros(chunk, jnp.int32).at[jnp.maximum(ends - start, 0)].add(1, mode="drop")
        # Past the end of the list, pairs fall to the last target and are never written.
        target = jnp.minimum(jnp.cumsum(passed, dtype=jnp.int32), len(ends) - 1)
        column, row, columns, _, end, first_tile, label = _rows(plan, target).T
        within = end - 1 - pair
        column, row = column + jax.lax.rem(within, columns), row + jax.lax.div(within, columns)
        tile = jnp.where(within >= 0, first_tile + row * canvas.columns + column, tiles)
        corner = jnp.stack([column, row]).astype(jnp.float32) * _TILE
        geometry, (left, top), label = jax.lax.optimization_barrier(
            (_rows(targets.geometry, target), corner, label)
        )
        u = left[:, None] + (along - (canvas.width - 1) / 2)
        v = top[:, None] + (down - (canvas.height - 1) / 2)
        depth, brightness = _shoot([geometry[:, i, None] for i in range(geometry.shape[1])], u, v)

        def add(pixels: jax.Array, layer: Layer) -> jax.Array:
            values = layer.encode(depth, brightness, label[:, None])
            values = jnp.where(depth < jnp.inf, values, layer.nothing)
            return pixels.at[tile].min(jax.lax.optimization_barrier(values), mode="drop")

        return start + chunk, {name: add(drawn[name], layers[name]) for name in layers}

    blank = {name: jnp.full((tiles, _TILE**2), layer.nothing) for name, layer in layers.items()}
    _, drawn = jax.lax.while_loop(lambda c: c[0] < ends[-1], draw_chunk, (jnp.int32(0), blank))
    return {name: pixels.reshape(pictures, canvas.tiles, -1) for name, pixels in drawn.items()}


def _rows(table: jax.Array, index: jax.Array) -> jax.Array:
    return table.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _shoot(geometry: list[jax.Array], u: jax.Array, v: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The depth, and the brightness from 0 to 1, at `u` and `v` pixels from the centre."""
    kind, *vectors, pixel = geometry
    size, origin, sun, centre, by_column, by_row = (vectors[i : i + 3] for i in range(0, 18, 3))
    ray = [c + u * x + v * y for c, x, y in zip(centre, by_column, by_row, strict=True)]
    depth, normal = intersect(kind, size, origin, ray)
    facing = -dot(normal, ray) / jnp.sqrt(1 + (u * u + v * v) * (pixel * pixel))
    return depth, (0.3 + 0.3 * dot(normal, sun) + 0.4 * facing).clip(0, 1)
