"""Soft shadows, from how near the line to the sun passes each shape. They need no shadow map."""

from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.render.raycast import hits
from jaxenvs.render.raycast.algebra import clamp, dot, larger, product, smaller
from jaxenvs.render.raycast.rays import ABSENT, BOX, CAPSULE
from jaxenvs.render.raycast.tiles import Canvas, extent

_CLEARANCE = 0.001  # of a caster above a surface, against rounding
# Half the width of a shadow's edge: at the caster, for each metre from it, and at most.
_SHARPEST, _SPREAD, _SOFTEST = 0.001, 0.035, 0.03
_LEAST = 1e-3
# The planes round a mesh, with the sun along z: the sides of its shadow, a roof, and a top.
_SIDES = 32
_AROUND = [(np.cos(x).item(), np.sin(x).item()) for x in np.arange(_SIDES) * 2 * np.pi / _SIDES]
_BOUNDS = [
    *((x, y, 0.0) for x, y in _AROUND),
    *((0.8 * x, 0.8 * y, 0.6) for x, y in _AROUND[::4]),
    (0.0, 0.0, 1.0),
]


class LitScene(NamedTuple):
    """A world's shapes, camera and sun, in the global frame."""

    kind: jax.Array
    size: jax.Array
    poses: jax.Array
    eye: jax.Array
    half_height: jax.Array
    sun: jax.Array

    def sheared(self, poses: jax.Array) -> jax.Array:
        """Poses in a frame that is sheared to put the sun straight overhead."""
        return product(jnp.eye(3, 4).at[:2, 2].set(-self.sun[:2] / self.sun[2])[..., None], poses)


class _Bounds(NamedTuple):
    """For each tile, a box in the sheared frame round some of the points that it shows."""

    least: jax.Array
    most: jax.Array


def find_casters(
    layouts: LitScene, seen: jax.Array, is_backdrop: jax.Array, canvas: Canvas
) -> jax.Array:
    """Whether each shape may cast a shadow in each tile, as (worlds, shapes, tiles).

    One box round an arm and the floor behind it would hold most of the scene, so a tile has more.

    Args:
        is_backdrop: The pixels that are as in the last world.
    """
    depth, is_shape = hits.depth_of(seen), seen != hits.NOTHING
    bounds = jax.vmap(partial(_bounds, canvas))

    def near_and_far(layouts: LitScene, depth: jax.Array, is_shape: jax.Array) -> list[_Bounds]:
        is_near = depth < jnp.sqrt(depth.min(-1) * smaller(depth.max(-1), hits.FAR))[..., None]
        return [bounds(layouts, depth, is_in) for is_in in (is_near, is_shape & ~is_near)]

    def with_backdrop() -> list[_Bounds]:
        behind = near_and_far(*jax.tree.map(lambda x: x[-1:], (layouts, depth, is_shape)))
        behind = jax.tree.map(lambda x: x.repeat(len(seen), 0), behind)
        return [*behind, bounds(layouts, depth, is_shape & ~is_backdrop)]

    def without() -> list[_Bounds]:
        near, far = near_and_far(layouts, depth, is_shape)
        return [near, far, far]

    parts = jax.lax.cond(is_backdrop[-1, 0, 0], with_backdrop, without)
    near, far, rest = (jax.vmap(_may_shade)(layouts, part) for part in parts)
    return near | far | rest


def _bounds(canvas: Canvas, layout: LitScene, depth: jax.Array, is_in: jax.Array) -> _Bounds:
    eye, pixel = layout.sheared(layout.eye)[..., None], layout.half_height * 2 / canvas.height
    u, v = (x * pixel for x in canvas.offsets(np.arange(canvas.tiles)))
    points = eye[:, 3] + depth * (u * eye[:, 0] - v * eye[:, 1] - eye[:, 2])
    least = jnp.where(is_in, points, jnp.inf).min(-1)
    return _Bounds(least, jnp.where(is_in, points[:2], -jnp.inf).max(-1))


def _may_shade(layout: LitScene, bounds: _Bounds) -> jax.Array:
    poses, (least, most) = layout.sheared(layout.poses), bounds
    reach = dot(jnp.abs(poses[:, :3]).swapaxes(0, 1), extent(layout.kind, layout.size))
    low, high = (x[..., None] for x in (poses[:, 3] - reach, poses[:, 3] + reach))
    height = (high[2] - least[2]) * (1 / layout.sun[2])
    margin = _edge(height) * (1 / layout.sun[2])
    x, y = ((least[i] < high[i] + margin) & (most[i] > low[i] - margin) for i in range(2))
    return x & y & (height > _CLEARANCE) & (layout.kind != ABSENT)[:, None]


def sunlight(kind: Any, size: Any, point: Any, sun: Any) -> jax.Array:
    """The share of the sun that a shape lets through to a point, both in the shape's frame."""
    sun = [jnp.where(jnp.abs(x) < _LEAST, _LEAST, x) for x in sun]
    others = ((1, 2), (2, 0), (0, 1))
    moment = [point[j] * sun[k] - point[k] * sun[j] for j, k in others]
    sines = [jnp.sqrt(sun[j] * sun[j] + sun[k] * sun[k]) for j, k in others]
    exits = [(size[i] * jnp.sign(sun[i]) - point[i]) * (1 / sun[i]) for i in range(3)]

    # Seen from the sun, a box is where three strips cross.
    strips = [
        (jnp.abs(moment[i]) - size[j] * jnp.abs(sun[k]) - size[k] * jnp.abs(sun[j]))
        * (1 / sines[i])
        for i, (j, k) in enumerate(others)
    ]
    box_gap = larger(larger(strips[0], strips[1]), strips[2])
    box_height = smaller(smaller(exits[0], exits[1]), exits[2])

    # A capsule is a circle drawn out along a line, and a cylinder an ellipse.
    radius, is_capsule, inverse = size[0], kind == CAPSULE, 1 / sines[2]
    across, along = moment[2] * inverse, (sun[0] * moment[1] - sun[1] * moment[0]) * inverse
    stretch = jnp.where(is_capsule, 1, 1 / jnp.abs(sun[2]))
    beyond = larger(jnp.abs(along) - size[2] * sines[2], 0) * stretch
    spread = jnp.sqrt(across * across + beyond * beyond + 1e-18)
    slope = jnp.sqrt(across * across + (beyond * stretch) ** 2 + 1e-18)
    round_gap = (spread - radius) * spread / slope
    capsule_height = clamp(along * inverse, -size[2], size[2]) * sun[2] - dot(point, sun)
    chord = jnp.sqrt(larger(radius * radius - across * across, 0))
    tube_exit = (chord - dot(point[:2], sun[:2]) * inverse) * inverse
    round_height = jnp.where(is_capsule, capsule_height, smaller(tube_exit, exits[2]))

    gap = jnp.where(kind == BOX, box_gap, round_gap)
    height = jnp.where(kind == BOX, box_height, round_height)
    return _let_through(gap, height)


def mesh_bounds(outlines: jax.Array, sun: jax.Array) -> list[jax.Array]:
    """How far each outline, (3, points, ...), reaches along the `_BOUNDS` round the sun."""
    across, up = _round_the_sun(sun)
    points = [dot(outlines, [x[None] for x in axis]) for axis in (across, up, sun)]
    return [dot(points, direction).max(0) for direction in _BOUNDS]


def mesh_sunlight(bounds: Any, point: Any, sun: Any) -> jax.Array:
    """`sunlight` for the convex shape within `mesh_bounds`."""
    point = [dot(point, axis) for axis in (*_round_the_sun(sun), sun)]
    gaps = [dot(point, x) - bound for x, bound in zip(_BOUNDS, bounds, strict=True)]
    exits = [gap * (-1 / x[2]) for gap, x in zip(gaps, _BOUNDS, strict=True) if x[2]]
    return _let_through(reduce(larger, gaps[:_SIDES]), reduce(smaller, exits))


def _round_the_sun(sun: Any) -> tuple[list[Any], list[Any]]:
    """Two unit vectors at right angles to the sun and to each other (Duff and others, 2017)."""
    x, y, z = sun
    side = jnp.where(z < 0, -1.0, 1.0)
    a = -1 / (side + z)
    b = x * y * a
    return [1 + side * x * x * a, side * b, -side * x], [b, side + y * y * a, -y]


def _let_through(gap: jax.Array, height: jax.Array) -> jax.Array:
    """From how far the line to the sun passes beside a shape, and how far along it leaves it."""
    clear = clamp(0.5 + 0.5 * gap / _edge(height), 0, 1)
    return jnp.where(height > _CLEARANCE, clear * clear * (3 - 2 * clear), 1)


def _edge(height: jax.Array) -> jax.Array:
    return clamp(_SHARPEST + _SPREAD * height, _SHARPEST, _SOFTEST)
