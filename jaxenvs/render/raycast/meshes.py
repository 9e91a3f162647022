"""Meshes. Each triangle is a target of its own, which carries the label of its mesh."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.render.raycast.algebra import dot, product
from jaxenvs.render.raycast.rays import MESH, NEAR
from jaxenvs.render.raycast.tiles import Canvas, Targets, brightness_of, window_round

MOST_TRIANGLES = 2**16 - 1  # in a scene
_FINEST = 4096  # triangles of one mesh
_OUTLINE_POINTS = 128
_OVERLAP = 1e-4  # of a triangle's size, so that rounding lets no ray through between two


class Form(NamedTuple):
    """A mesh about the middle of its bounding box.

    Attributes:
        corners: (triangles, 3 corners, 3).
        outline: (points, 3): some corners of its hull, which cast its shadow.
    """

    corners: np.ndarray
    outline: np.ndarray


class Triangles(NamedTuple):
    """Tables of all scenes, whose first axis is the scene and whose last is a list.

    Attributes:
        corners: (3, 3 corners, triangles), in the frame of their solid. Padding has no area.
        solid: (triangles,): that solid's place in its scene's table.
        outlines: (3, points, solids).
    """

    corners: Any
    solid: Any
    outlines: Any


class Facets(NamedTuple):
    """A world's triangles before its camera.

    Attributes:
        normals: (3, triangles), in the frame of their solid, on the side that the camera sees.
    """

    targets: Targets
    solid: jax.Array
    normals: jax.Array
    outlines: jax.Array


def form_of(vertices: np.ndarray, faces: np.ndarray) -> Form:
    """A mesh of too many triangles is coarsened, by merging the vertices in each cell of a grid."""
    outline = vertices[(vertices / np.ptp(vertices, axis=0).clip(1e-9) @ _spread().T).argmax(0)]
    corners, cell = vertices[faces], np.ptp(vertices, axis=0).max() / 128
    while len(corners) > _FINEST:
        _, group = np.unique(np.floor(vertices / cell), axis=0, return_inverse=True)
        merged = np.stack([np.bincount(group, x) for x in vertices.T], 1)
        kept = np.unique(np.sort(group[faces], 1), axis=0)
        kept = kept[(np.diff(kept, axis=1) > 0).all(1)]
        corners, cell = (merged / np.bincount(group)[:, None])[kept], cell * 1.2
    return Form(corners, outline)


def unit_ball(rings: int = 16) -> tuple[np.ndarray, np.ndarray]:
    """The vertices and faces of a sphere, from which an ellipsoid is stretched."""
    around = 2 * rings
    ring, step = np.divmod(np.arange((rings + 1) * around), around)
    down, turn = np.pi * ring / rings, np.pi * step / rings
    vertices = np.c_[np.sin(down) * np.cos(turn), np.sin(down) * np.sin(turn), np.cos(down)]
    here, beside = (ring * around + np.stack([step, (step + 1) % around]))[:, :-around]
    return vertices, np.r_[
        np.c_[here, beside, here + around], np.c_[beside, beside + around, here + around]
    ]


def _spread() -> np.ndarray:
    """Directions that cover the sphere evenly, along a Fibonacci spiral."""
    index = np.arange(_OUTLINE_POINTS) + 0.5
    z, turn = 1 - 2 * index / _OUTLINE_POINTS, np.pi * (1 + 5**0.5) * index
    return np.c_[np.sqrt(1 - z**2) * np.cos(turn), np.sqrt(1 - z**2) * np.sin(turn), z]


def tabulate_triangles(scenes: Sequence[tuple[Sequence[Any], Sequence[Form]]]) -> Triangles | None:
    """From each scene's solids and its meshes' forms, in the same order. None if there is none."""
    most = max(sum(len(form.corners) for form in forms) for _, forms in scenes)
    if not most:
        return None
    corners = np.zeros((len(scenes), 3, 3, most), np.float32)
    owners = np.zeros((len(scenes), most), np.int32)
    longest = max(len(solids) for solids, _ in scenes)
    outlines = np.zeros((len(scenes), 3, _OUTLINE_POINTS, longest), np.float32)
    for scene, (solids, forms) in enumerate(scenes):
        slots, start = [slot for slot, solid in enumerate(solids) if solid.kind == MESH], 0
        for slot, form in zip(slots, forms, strict=True):
            span = slice(start, start := start + len(form.corners))
            corners[scene, ..., span], owners[scene, span] = form.corners.T, slot
            outlines[scene, ..., slot] = form.outline.T
    return Triangles(corners, owners, outlines)


def aim_at_triangles(
    triangles: Triangles, poses: jax.Array, camera: jax.Array, pixel: Any, sun: Any, canvas: Canvas
) -> Facets:
    """Prepare one scene's triangles, given the global `poses` of its solids."""
    to_camera = camera[:3, :3].swapaxes(0, 1)
    turns = product(to_camera, poses[:3, :3])[..., triangles.solid]
    places = product(to_camera, poses[:3, 3:] - camera[:3, 3:])[..., triangles.solid]
    # Sides come from the mesh's own frame, where a small triangle loses no digits.
    own = jnp.asarray(triangles.corners)
    own_sides = own[:, 1:] - own[:, :1]
    own_normal = jnp.cross(own_sides[:, 0], own_sides[:, 1], axis=0)
    area = jnp.sqrt(dot(own_normal, own_normal))
    seen = jax.lax.optimization_barrier(product(turns, own) + places)
    first, sides = seen[:, 0], product(turns, own_sides)
    normal = product(turns, own_normal[:, None])[:, 0]
    scale = jnp.where(dot(normal, first) > 0, -1, 1) / (area + 1e-30)
    # Over a ray's product with the normal, its products with these are barycentric coordinates.
    weights = [jnp.cross(sides[:, 1], first, axis=0), jnp.cross(first, sides[:, 0], axis=0)]
    normal, *weights = (x * scale for x in (normal, *weights))
    lit = dot(normal, product(to_camera, sun[:, None, None])[:, 0])
    rest = jnp.stack([dot(normal, first), lit, jnp.broadcast_to(pixel, lit.shape)])
    geometry = jnp.vstack([normal, *weights, rest], dtype=jnp.float32)
    window = jnp.where(area > 0, window_round(seen, pixel, canvas), 0)
    targets = Targets(geometry.T, window.T)
    return Facets(targets, triangles.solid, own_normal * scale, triangles.outlines)


def shoot_triangles(table: jax.Array, u: jax.Array, v: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The depth and the brightness at `u` and `v` pixels from the centre."""
    x = [table[:, i, None] for i in range(table.shape[1])]
    height, lit, pixel = x[9:]
    ray = [u * pixel, -v * pixel, -1.0]
    along = dot(x[:3], ray)
    depth, s, t = (each / along for each in (height, dot(x[3:6], ray), dot(x[6:9], ray)))
    hit = (s >= -_OVERLAP) & (t >= -_OVERLAP) & (s + t <= 1 + _OVERLAP) & (depth > NEAR)
    return jnp.where(hit, depth, jnp.inf), brightness_of(along, lit, u, v, pixel)
