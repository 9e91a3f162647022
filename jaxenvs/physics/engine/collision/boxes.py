"""Box against box: a separating-axis test, then a clipped face or a pair of crossing edges.

MuJoCo: `mjc_BoxBox`.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenvs.physics.engine.algebra import (
    TINY,
    Array,
    constant,
    cross,
    dot,
    indices,
    matvec,
    sign,
    total,
)
from jaxenvs.physics.engine.collision.shapes import FAR, Manifold, Shape

_ROUNDING = 3e-7  # of a length, relative to the boxes' sizes
_PARALLEL = 1e-6  # the squared sine below which two edges give no axis
_CORNERS = np.array([[1, -1, -1, 1], [1, 1, -1, -1]])
_SIDES = np.roll(_CORNERS, -1, 1) - _CORNERS


def box_box(first: Shape, second: Shape, margin: Array) -> Manifold:
    """Twelve candidate points for each pair, of which at most eight exist."""
    offset = second.center - first.center
    crossed = cross(first.axes.swapaxes(0, 1)[:, :, None], second.axes.swapaxes(0, 1)[:, None])
    crossed = crossed.reshape(3, 9, *offset.shape[1:]).swapaxes(0, 1)
    axes = jnp.concatenate([first.axes, second.axes, crossed])
    length2 = dot(axes, axes, 1)
    edges = axes[:6]
    sizes = jnp.concatenate([first.size, second.size])
    reach = dot(jnp.abs(dot(edges[:, None], axes[None], 2)), sizes[:, None])
    gaps = (jnp.abs(matvec(axes, offset)) - reach) * lax.rsqrt(length2 + TINY)
    gaps = jnp.where(length2 > _PARALLEL, gaps, -FAR)

    # Ties go to the first box's faces, then to the second's, as they do in the C engine.
    slack = _ROUNDING * total(sizes)
    face = jnp.argmax(gaps[:6] - slack * (indices(6, 3) >= 3), 0)
    edge = jnp.argmax(gaps[6:], 0)
    face_gap, edge_gap = gaps[:6].max(0), gaps[6:].max(0)
    face_axis = row_at(edges, face)
    edge_axis = row_at(axes[6:], edge) * lax.rsqrt(row_at(length2[6:], edge) + TINY)
    # An edge axis close to the face's must be clearly better, or resting boxes would rock.
    is_like_face = jnp.abs(dot(face_axis, edge_axis)) > 0.99
    is_edge = edge_gap > face_gap + slack + jnp.where(is_like_face, 0.05 * jnp.abs(face_gap), 0)
    normal = jnp.where(is_edge, edge_axis, face_axis)
    normal = normal * sign(dot(normal, offset))

    is_flipped = face >= 3
    reference, incident = jax.tree.map(
        lambda a, b: jnp.where(is_flipped, a, b), (second, first), (first, second)
    )
    distance, point = _clip_faces(reference, incident, jnp.where(is_flipped, face - 3, face))
    edge_distance, edge_point = _cross_edges(first, second, edge, normal)
    is_slot = indices(12, 3) == 0
    distance = jnp.where(is_edge, jnp.where(is_slot, edge_distance, FAR), distance)
    distance = jnp.where(jnp.maximum(face_gap, edge_gap) > margin + slack, FAR, distance)
    return Manifold(distance, jnp.where(is_edge, edge_point[:, None], point), normal[:, None])


def row_at(rows: Array, index: Array) -> Array:
    """Each pair's own row."""
    return total(jnp.where(indices(len(rows), rows.ndim) == index, rows, 0))


def _starting_at(rows: Array, index: Array) -> Array:
    """Three rows in cyclic order from the one at `index`."""
    first, second, third = rows
    source = indices(3, rows.ndim) + index
    is_first, is_second = (source == 0) | (source == 3), (source == 1) | (source == 4)
    return jnp.where(is_first, first, jnp.where(is_second, second, third))


def lowest_face(center: Array, axes: Array, size: Array, up: int) -> tuple[Array, Array]:
    """The middle and the two half-spans of the face of a box that looks down the axis `up`."""
    spans = _starting_at(axes * size[:, None], jnp.argmax(jnp.abs(axes[:, up]), 0))
    return center - sign(spans[0, up]) * spans[0], spans[1:]


def face_sides(center: Array, spans: Array) -> tuple[Array, Array]:
    """Where each side of a face starts, and the vector along it: both (3, 4)."""
    start = center[:, None] + dot(spans[:, :, None], constant(_CORNERS[:, None], 5))
    return start, dot(spans[:, :, None], constant(_SIDES[:, None], 5))


def _clip_faces(reference: Shape, incident: Shape, face: Array) -> tuple[Array, Array]:
    """The corners of the overlap of two faces, seen along the reference face's normal.

    They are the ends of the incident face's sides after clipping, and the reference face's
    corners that lie within the incident face.
    """
    # In this frame the first coordinate is the height and the other two span the face.
    frame, size = _starting_at(reference.axes, face), _starting_at(reference.size, face)
    offset = matvec(frame, incident.center - reference.center)
    flip = jnp.where(indices(3, 3) == 0, sign(offset[0]), 1)
    frame, offset = frame * flip[:, None], offset * flip
    axes = dot(incident.axes[:, None], frame[None], 2)
    center, spans = lowest_face(offset, axes, incident.size, 0)
    u, v = spans
    # The slack settles which face owns a corner where their sides coincide.
    bounds = (size[1:] * (1 + _ROUNDING) + _ROUNDING)[:, None]

    start, side = face_sides(center, spans)
    speed = jnp.maximum(jnp.abs(side[1:]), 1e-12)
    along = start[1:] * sign(side[1:])
    enter = jnp.maximum(((-bounds - along) / speed).max(0), 0)
    leave = jnp.minimum(((bounds - along) / speed).min(0), 1)
    is_side_inside = enter < leave

    corner = constant(_CORNERS, 4) * bounds
    x, y = corner - center[1:, None]
    area = u[1] * v[2] - u[2] * v[1]
    area = sign(area) * jnp.maximum(jnp.abs(area), TINY)
    s, t = (x * v[2] - y * v[1]) / area, (y * u[1] - x * u[2]) / area
    is_corner_inside = jnp.maximum(jnp.abs(s), jnp.abs(t)) < 1
    corner = jnp.concatenate([(center[0] + s * u[0] + t * v[0])[None], corner])

    points = jnp.concatenate([start + enter * side, start + leave * side, corner], 1)
    exists = jnp.concatenate([is_side_inside, is_side_inside & (leave < 1), is_corner_inside])
    distance = points[0] - size[0]
    points -= jnp.where(indices(3, 4) == 0, distance / 2, 0)
    global_points = reference.center[:, None] + dot(frame[:, :, None], points[:, None])
    return jnp.where(exists, distance, FAR), global_points


def _cross_edges(first: Shape, second: Shape, edge: Array, normal: Array) -> tuple[Array, Array]:
    """The distance and midpoint between the two edges that reach furthest along the normal."""

    def support(box: Shape, axis: Array, towards: Array) -> tuple[Array, Array, Array]:
        corner = jnp.where(indices(3, 3) == axis, 0, sign(matvec(box.axes, towards)) * box.size)
        middle = box.center + dot(box.axes, corner[:, None])
        return middle, row_at(box.axes, axis), row_at(box.size, axis)

    first_axis = (edge >= 3).astype(edge.dtype) + (edge >= 6)
    a, along_a, reach_a = support(first, first_axis, normal)
    b, along_b, reach_b = support(second, edge - 3 * first_axis, -normal)
    cosine, on_a, on_b = dot(along_a, along_b), dot(along_a, b - a), dot(along_b, b - a)
    s = (on_a - cosine * on_b) / jnp.maximum(1 - cosine**2, _PARALLEL)
    t = jnp.clip(cosine * jnp.clip(s, -reach_a, reach_a) - on_b, -reach_b, reach_b)
    s = jnp.clip(on_a + cosine * t, -reach_a, reach_a)
    return dot(b - a, normal), (a + s * along_a + b + t * along_b) / 2
