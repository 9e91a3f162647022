"""Casting rays tile by tile, at only those shapes whose outline may reach the tile.

The (shape, tile) pairs of many pictures make one list, which is worked through in chunks. So the
cost follows the area that shapes cover, and the memory does not depend on it.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.render.raycast.algebra import dot, product
from jaxenvs.render.raycast.pairs import in_chunks, rows
from jaxenvs.render.raycast.rays import ABSENT, CAPSULE, NEAR, intersect

_TILE = 8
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

    def offsets(self, tile: Any) -> tuple[jax.Array, jax.Array]:
        """How many pixels right of and below the centre each pixel of these tiles is."""
        corner = jnp.stack(jnp.divmod(tile, self.columns)).astype(jnp.float32) * _TILE
        top, left = jax.lax.optimization_barrier(corner)[..., None]
        down, along = np.divmod(np.arange(_TILE**2, dtype=np.float32), _TILE)
        return left + (along - (self.width - 1) / 2), top + (down - (self.height - 1) / 2)

    def untile(self, pixels: jax.Array) -> jax.Array:
        """From (pictures, tiles, pixels of a tile) to (pictures, height, width)."""
        count = len(pixels)
        lines = pixels.reshape(count, -1, self.columns, _TILE, _TILE).swapaxes(2, 3)
        return lines.reshape(count, -1, self.columns * _TILE)[:, : self.height, : self.width]


class Targets(NamedTuple):
    """Shapes as a camera sees them, one to a row.

    Attributes:
        geometry: The numbers of a `Sight`, or of a triangle.
        window: The first column and row of the tiles it may cover, and how many of each.
    """

    geometry: jax.Array
    window: jax.Array


class Sight(NamedTuple):
    """A shape, and in its frame the camera and the sun. Vectors are lists of three arrays.

    Attributes:
        centre, by_column, by_row: The ray through the picture's centre, and how it changes.
        pixel: A pixel's width a metre away.
    """

    kind: Any
    size: Any
    origin: Any
    sun: Any
    centre: Any
    by_column: Any
    by_row: Any
    pixel: Any

    @classmethod
    def of(cls, table: jax.Array) -> tuple["Sight", list[jax.Array]]:
        """From rows that start as those of `Targets.geometry`, with any further columns."""
        x = [table[:, i, None] for i in range(table.shape[1])]
        return cls(x[0], x[1:4], x[4:7], x[7:10], x[10:13], x[13:16], x[16:19], x[19]), x[20:]

    def ray(self, u: jax.Array, v: jax.Array) -> list[jax.Array]:
        """The ray at `u` and `v` pixels from the centre, a metre long on the camera's axis."""
        parts = zip(self.centre, self.by_column, self.by_row, strict=True)
        return [c + u * x + v * y for c, x, y in parts]


class Layer(NamedTuple):
    """A value for each pixel: `encode(depth, brightness, label)`, or `nothing` with no shape."""

    encode: Callable[[jax.Array, jax.Array, jax.Array], jax.Array]
    nothing: Any


def aim(
    kind: Any,
    size: Any,
    poses: jax.Array,
    camera: jax.Array,
    half_height: Any,
    sun: Any,
    canvas: Canvas,
) -> Targets:
    """Prepare shapes at global `poses` for a camera that looks along its -z axis."""
    pixel = half_height * (2 / canvas.height)
    turns, apart = poses[:3, :3], poses[:3, 3:] - camera[:3, 3:]
    right, up, back = camera[:3, :3].swapaxes(0, 1)
    directions = jnp.stack([sun[:, None], -back, right * pixel, -up * pixel], axis=1)
    origin = -product(apart.swapaxes(0, 1), turns)[0]
    directions = product(directions.swapaxes(0, 1), turns).reshape(12, -1)
    geometry = [kind[None], size, origin, directions, jnp.broadcast_to(pixel, (1, len(kind)))]

    corners = _CORNERS * extent(kind, size)[:, None]
    corners = jax.lax.optimization_barrier(product(turns, corners) + apart)
    seen = jax.lax.optimization_barrier(product(camera[:3, :3].swapaxes(0, 1), corners))
    window = window_round(seen, pixel, canvas)
    return Targets(
        jnp.vstack(geometry, dtype=jnp.float32).T, jnp.where(kind == ABSENT, 0, window).T
    )


def extent(kind: Any, size: Any) -> jax.Array:
    """Half the sides of the box round each shape."""
    return size + np.array([[0], [0], [1]], np.float32) * jnp.where(kind == CAPSULE, size[0], 0)


def window_round(corners: jax.Array, pixel: Any, canvas: Canvas) -> jax.Array:
    """The tiles that a convex shape may cover, from its corners in the camera's frame."""
    outward, depth = product(_OUTWARD / pixel, corners[:2]), -corners[2]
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
    labels: Any,
    picture: Any,
    pictures: int,
    canvas: Canvas,
    chunk: int,
    layers: Mapping[str, Layer],
    shoot: Callable[[jax.Array, jax.Array, jax.Array], tuple[jax.Array, jax.Array]],
) -> dict[str, jax.Array]:
    """For each layer and each pixel, by tile, the least value of the shapes that its ray meets.

    Args:
        labels: A whole number for each target.
        picture: Which of the `pictures` each target is drawn in.
        chunk: How many (shape, tile) pairs to work on at once.
        shoot: `shoot_solids`, or its like for another `Targets.geometry`.
    """
    plan = jnp.column_stack([targets.window, picture * canvas.tiles, labels])
    tiles = pictures * canvas.tiles

    def draw_chunk(target: jax.Array, rank: jax.Array, drawn: Any) -> Any:
        column, row, columns, _, first_tile, label = rows(plan, target).T
        column, row = column + jax.lax.rem(rank, columns), row + jax.lax.div(rank, columns)
        within = row * canvas.columns + column
        tile = jnp.where(rank >= 0, first_tile + within, tiles)
        geometry, label = jax.lax.optimization_barrier((rows(targets.geometry, target), label))
        depth, brightness = shoot(geometry, *canvas.offsets(within))

        def add(pixels: jax.Array, layer: Layer) -> jax.Array:
            values = layer.encode(depth, brightness, label[:, None])
            values = jnp.where(depth < jnp.inf, values, layer.nothing)
            return pixels.at[tile].min(jax.lax.optimization_barrier(values), mode="drop")

        return {name: add(drawn[name], layers[name]) for name in layers}

    blank = {name: jnp.full((tiles, _TILE**2), layer.nothing) for name, layer in layers.items()}
    drawn = in_chunks(targets.window[:, 2] * targets.window[:, 3], chunk, draw_chunk, blank)
    return {name: pixels.reshape(pictures, canvas.tiles, -1) for name, pixels in drawn.items()}


def shoot_solids(table: jax.Array, u: jax.Array, v: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The depth, and the brightness from 0 to 1, at `u` and `v` pixels from the centre."""
    sight = Sight.of(table)[0]
    ray = sight.ray(u, v)
    depth, normal = intersect(sight.kind, sight.size, sight.origin, ray)
    return depth, brightness_of(dot(normal, ray), dot(normal, sight.sun), u, v, sight.pixel)


def brightness_of(along_ray: Any, along_sun: Any, u: Any, v: Any, pixel: Any) -> jax.Array:
    """The plain light, from a unit normal's products with the ray and the sun."""
    facing = -along_ray / jnp.sqrt(1 + (u * u + v * v) * (pixel * pixel))
    return (0.3 + 0.3 * along_sun + 0.4 * facing).clip(0, 1)
