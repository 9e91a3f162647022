"""The contact points between two convex shapes, from what each turns towards the other.

MuJoCo: the `multiccd` part of `mjc_Convex`.

Every array has an axis for candidates before that of the pairs, if only of length one.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.physics.engine.algebra import (
    TINY,
    Array,
    constant,
    cross,
    dot,
    indices,
    normalize,
    sign,
    total,
)
from jaxenvs.physics.engine.collision.boxes import row_at
from jaxenvs.physics.engine.collision.shapes import FAR, Manifold, Shape

OVERLAP_POINTS = 4
# The cosine and sine of the angle within which a face or an edge lies flat: about 5 degrees.
FACING, LYING = 0.996, 0.0888
_SLACK, _SAME_POINT = 1e-6, 1e-4  # metres
# Points that followed a tilt of less than this, in radians, would follow rounding.
_LEVEL = constant([9e-4, 4e-4, 2e-4], 4)
_ROUNDS = 4
_TIE = 1e-2  # of two corners that add the same area, the deeper is taken
_SQUARE = constant([[1, -1, -1, 1], [1, 1, -1, -1]], 4)
_RIM = constant([f(np.arange(16) * np.pi / 8) for f in (np.cos, np.sin, np.zeros_like)], 4)
_UP, _ACROSS = constant([0, 0, 1], 4), constant([1, 1, 0], 4)


class Patch(NamedTuple):
    """The part of a shape that reaches furthest in some direction: a face, a line or a point."""

    start: Array  # (3, 1): the furthest point
    end: Array  # (3, 1): the other end of the flattest line from there
    is_line: Array  # whether that line lies flat, as it does in a face
    is_face: Array
    corners: Array  # (3, corners), of the face, anticlockwise from outside
    normal: Array  # (3, 1), of the face


def box_patch(box: Shape, direction: Array) -> Patch:
    """In the box's own frame, as are the next two."""
    start, slopes = sign(direction) * box.size, jnp.abs(direction)
    is_across, is_along = (indices(3, 4) == find(slopes, 0) for find in (jnp.argmax, jnp.argmin))
    u, v = (jnp.where(jnp.roll(is_across, shift, 0), box.size, 0) for shift in (1, 2))
    outwards = jnp.where(is_across, sign(direction), 0)
    return Patch(
        start,
        jnp.where(is_along, -start, start),
        is_line=slopes.min(0) < LYING,
        is_face=slopes.max(0) > FACING,
        corners=outwards * box.size + total(outwards) * u * _SQUARE[0] + v * _SQUARE[1],
        normal=outwards,
    )


def capsule_patch(capsule: Shape, direction: Array) -> Patch:
    hub, out = _UP * sign(direction[2]) * capsule.size[2], direction * capsule.radius
    is_line = (jnp.abs(direction[2]) < LYING) & (capsule.size[2] > 0)
    return Patch(out + hub, out - hub, is_line, jnp.zeros_like(is_line), out, direction)


def cylinder_patch(cylinder: Shape, direction: Array) -> Patch:
    """A cap has 16 corners that turn with the cylinder, as in MuJoCo. Its line is its middle."""
    is_cap, up = jnp.abs(direction[2]) > FACING, _UP * sign(direction[2])
    spoke = normalize(direction * _ACROSS) * cylinder.size[0]
    hub = up * cylinder.size[2]
    return Patch(
        jnp.where(is_cap, hub, spoke + hub),
        jnp.where(is_cap, hub, spoke - hub),
        is_line=is_cap | (jnp.abs(direction[2]) < LYING),
        is_face=is_cap,
        corners=hub + cylinder.size[0] * _RIM * jnp.where(indices(3, 4) == 1, up[2], 1),
        normal=up,
    )


def overlap(
    first: Patch, second: Patch, axis: Array, gap: Array, margin: Array, is_plane: Any
) -> Manifold:
    """Up to four contacts between patches that are `gap` apart along an axis.

    Where a face meets a face or a line, they are corners of the overlap, and have a face's normal.
    """
    normal = jnp.where(second.is_face & ~is_plane, -second.normal, first.normal)
    # Both go the same way round, so each corner of the overlap is where some side enters it.
    outlines = _outline(first), _outline(second)[:, ::-1]
    on_first, is_over_second = _entries(outlines[0], outlines[1], normal)
    on_second, is_over_first = _entries(outlines[1], outlines[0], normal)
    up, down = _to_face(on_first, second, normal), -_to_face(on_second, first, normal)
    distance = jnp.concatenate([up, down])
    point = jnp.concatenate([on_first + normal * up / 2, on_second - normal * down / 2], 1)
    exists = jnp.concatenate(
        [
            is_over_second & second.is_face & first.is_line,
            is_over_first & first.is_face & second.is_line,
        ]
    )
    distance, point = _widest(jnp.where(exists & (distance < margin), distance, FAR), point, normal)
    has_none = distance[:1] >= margin
    distance = jnp.where(has_none, jnp.where(indices(OVERLAP_POINTS, 3) == 0, gap, FAR), distance)
    point = jnp.where(has_none, _lone_point(first, second, axis, gap), point)
    return Manifold(
        jnp.where(gap < margin, distance, FAR), point, jnp.where(has_none, axis, normal)
    )


def _outline(patch: Patch) -> Array:
    """The face's corners, or else the line as a polygon with two sides."""
    count = max(patch.corners.shape[1], 2)
    line = jnp.where(indices(count, 3) == 0, patch.start, patch.end)
    return jnp.where(patch.is_face, patch.corners, line)


def _entries(outline: Array, window: Array, normal: Array) -> tuple[Array, Array]:
    """Where each side of an outline is first within a window, and whether it ever is."""
    sides = jnp.roll(outline, -1, 1) - outline
    # A side of no length, which is padding, shuts nothing out.
    inwards = normalize(cross(normal, jnp.roll(window, -1, 1) - window))[:, :, None]
    inside = dot(inwards, outline[:, None] - window[:, :, None]) + _SLACK
    rate = dot(inwards, sides[:, None])
    crossing = -inside / (sign(rate) * jnp.maximum(jnp.abs(rate), 1e-12))
    enter = jnp.maximum(jnp.where(rate >= 0, crossing, 0).max(0), 0)
    leave = jnp.minimum(jnp.where(rate >= 0, 1, crossing).min(0), 1)
    return outline + jnp.minimum(enter, 1) * sides, enter <= leave


def _to_face(points: Array, patch: Patch, normal: Array) -> Array:
    """How far along the normal the plane of the patch's face is from each point."""
    cosine = dot(patch.normal, normal)
    # The mean of opposite corners is the middle of a box's face, whose corners may be far away.
    anchor = (patch.corners[:, :1] + patch.corners[:, patch.corners.shape[1] // 2, None]) / 2
    return dot(patch.normal, anchor - points) / (sign(cosine) * jnp.maximum(jnp.abs(cosine), 1e-3))


def _widest(distance: Array, point: Array, normal: Array) -> tuple[Array, Array]:
    """Of the candidates that exist, up to four that span the most area.

    Each round keeps one diagonal, and takes the points furthest to its two sides as the other.
    """
    exists = distance < FAR

    def best(score: Array) -> tuple[Array, Array]:
        index = jnp.argmax(jnp.where(exists, score, -FAR), 0)
        return row_at(distance, index)[None], row_at(point.swapaxes(0, 1), index)[:, None]

    def furthest(out: Array, end: tuple[Array, Array]) -> tuple[Array, Array]:
        """If nothing is on that side of the diagonal, its end stays."""
        is_any_out = jnp.where(exists, out, 0).max(0) > _SAME_POINT
        return jax.tree.map(partial(jnp.where, is_any_out), best(out - _TIE * distance), end)

    start = best(dot(point, _LEVEL) - distance)
    corners = [start, best(dot(point - start[1], point - start[1]))]
    for _ in range(_ROUNDS):
        first, second, *_ = corners
        left = dot(normalize(cross(normal, second[1] - first[1])), point - first[1])
        corners = [furthest(left, first), furthest(-left, second), first, second]
    distances, points = zip(*corners, strict=True)
    distance, point = jnp.concatenate(distances), jnp.concatenate(points, 1)
    apart = point[:, :, None] - point[:, None]
    is_earlier = indices(OVERLAP_POINTS, 4) < indices(OVERLAP_POINTS, 3)
    is_repeat = (is_earlier & (dot(apart, apart) < _SAME_POINT**2)).any(0)
    return jnp.where(is_repeat, FAR, distance), point


def _lone_point(first: Patch, second: Patch, axis: Array, gap: Array) -> Array:
    """Midway between the shapes: at a patch that is a point, or else where the two are nearest."""
    shift = axis * gap
    first = first._replace(
        start=first.start + shift, end=first.end + shift, corners=first.corners + shift
    )
    both = _nearest_to_line(_outline(second), first), _nearest_to_line(_outline(first), second)
    points, offsets = (jnp.concatenate(each, 1) for each in zip(*both, strict=True))
    nearest = row_at(points.swapaxes(0, 1), jnp.argmin(dot(offsets, offsets), 0))[:, None]
    nearest = jnp.where(first.is_line, nearest, first.start)
    return jnp.where(second.is_line, nearest, second.start) - shift / 2


def _nearest_to_line(outline: Array, patch: Patch) -> tuple[Array, Array]:
    sides = jnp.roll(outline, -1, 1) - outline
    return nearest_point(outline, sides, patch.start, patch.end - patch.start)


def nearest_point(
    start: Array, along: Array, other_start: Array, other: Array
) -> tuple[Array, Array]:
    """A segment's nearest point to another, and its offset from that. Parallel ones meet midway."""
    offset, length2, other2 = other_start - start, dot(along, along), dot(other, other) + TINY
    both = dot(along, other)
    across = along - other * (both / other2)
    across2 = dot(across, across)
    ends = jnp.clip(jnp.stack([dot(offset, along), dot(offset + other, along)]), 0, length2)
    is_parallel = across2 <= 1e-8 * length2
    share = jnp.where(is_parallel, total(ends) / 2, dot(across, offset))
    share /= jnp.where(is_parallel, length2, across2) + TINY
    on_other = jnp.clip((jnp.clip(share, 0, 1) * both - dot(offset, other)) / other2, 0, 1)
    share = jnp.clip((dot(offset, along) + on_other * both) / (length2 + TINY), 0, 1)
    return start + share * along, share * along - offset - on_other * other
