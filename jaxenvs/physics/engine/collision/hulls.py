"""A convex hull against any shape: a separating-axis test, then the overlap of two patches.

MuJoCo finds the same axis by iteration (`mjc_Convex`). Here all is in the first shape's frame, the
hull is the second, and every array has an axis for candidates before that of the pairs.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenvs.physics.engine.algebra import (
    Array,
    constant,
    cross,
    dot,
    indices,
    matvec,
    normalize,
    sign,
    take,
)
from jaxenvs.physics.engine.blocks import Block, fold
from jaxenvs.physics.engine.collision import patches
from jaxenvs.physics.engine.collision.cylinders import rim_normals
from jaxenvs.physics.engine.collision.patches import FACING, LYING, Patch
from jaxenvs.physics.engine.collision.shapes import (
    FAR,
    PLANE_HALF_SIZE,
    Hull,
    Manifold,
    Shape,
    to_outer,
    turn_to_outer,
)
from jaxenvs.physics.engine.model import Lists

_SLACK = 1e-6  # metres by which an axis must be better than an earlier one
_CLEAR = 1e-5  # the cosine below which rounding may decide on what side a direction lies
_AXES = constant(np.eye(3), 5)
_UP = _AXES[2]


class _Axis(NamedTuple):
    gap: Array
    normal: Array  # towards the hull


class _Edge(NamedTuple):
    start: Array
    along: Array
    left: Array  # the normals of its faces
    right: Array


# How far a shape reaches along a unit vector.
Reach = Callable[[Shape, Array], Array]


def box_hull(box: Shape, hull: Shape, margin: Array) -> Manifold:
    first, second = _in_frame(box, hull)
    axes = [_along(_box_reach, first, second, way * axis) for axis in _AXES for way in (1, -1)]
    axes += [
        _by_faces(_box_reach, first, second),
        _by_edges(_across(_box_reach, _AXES), first, second),
    ]
    is_plane = first.size[0] >= PLANE_HALF_SIZE[0]
    return _manifold(box, first, second, axes, patches.box_patch, margin, is_plane)


def capsule_hull(capsule: Shape, hull: Shape, margin: Array) -> Manifold:
    first, second = _in_frame(capsule, hull)
    axes = [
        _by_faces(_capsule_reach, first, second),
        _by_edges(_across(_capsule_reach, _AXES[2:]), first, second),
        _along(_capsule_reach, first, second, _from_axis(second, first.size[2])),
    ]
    return _manifold(capsule, first, second, axes, patches.capsule_patch, margin)


def cylinder_hull(cylinder: Shape, hull: Shape, margin: Array) -> Manifold:
    first, second = _in_frame(cylinder, hull)
    beyond_hull = jnp.abs(second.center[2]) + 2 * second.size.max(0)
    axes = [_along(_cylinder_reach, first, second, way * _UP) for way in (1, -1)]
    axes += [
        _by_faces(_cylinder_reach, first, second),
        _by_edges(_across(_cylinder_reach, _AXES[2:]), first, second),
        _along(_cylinder_reach, first, second, _from_axis(second, beyond_hull)),
        _by_edges(_past_rim, first, second),
    ]
    return _manifold(cylinder, first, second, axes, patches.cylinder_patch, margin)


def hull_hull(one: Shape, other: Shape, margin: Array) -> Manifold:
    first, second = _in_frame(one, other)
    gap, towards_first = _by_faces(_hull_reach, second, first)
    axes = [_Axis(gap, -towards_first), _by_faces(_hull_reach, first, second)]
    axes.append(_by_edges_of_hulls(first, second))
    return _manifold(one, first, second, axes, _hull_patch, margin)


def _in_frame(first: Shape, second: Shape) -> tuple[Shape, Shape]:
    """Both shapes in the frame of the first, with the axis for candidates."""
    origin = jnp.zeros_like(first.center)
    own = first._replace(axes=constant(np.eye(3), 4) + origin[:1], center=origin)
    seen = second._replace(
        axes=dot(second.axes[:, None], first.axes[None], 2),
        center=matvec(first.axes, second.center - first.center),
    )
    own, seen = jax.tree.map(
        lambda x: x[..., None, :, :], (own._replace(hull=None), seen._replace(hull=None))
    )
    return own._replace(hull=first.hull), seen._replace(hull=second.hull)


def _manifold(
    frame: Shape,
    first: Shape,
    second: Shape,
    axes: Sequence[_Axis],
    first_patch: Callable[[Shape, Array], Patch],
    margin: Array,
    is_plane: Any = np.False_,
) -> Manifold:
    gap, axis = _widest_gap(axes)
    # On a plane, MuJoCo takes a face of the hull however steep it is.
    both = first_patch(first, axis), _hull_patch(second, -axis, jnp.where(is_plane, 0, FACING))
    distance, point, normal = patches.overlap(*both, axis, gap, margin, is_plane)
    point, normal = (dot(frame.axes[:, :, None], x[:, None]) for x in (point, normal))
    return Manifold(distance, frame.center[:, None] + point, normal)


def _widest_gap(axes: Sequence[_Axis]) -> _Axis:
    """Ties go to the earlier."""

    def wider(a: _Axis, b: _Axis) -> _Axis:
        return jax.tree.map(functools.partial(jnp.where, b.gap > a.gap + _SLACK), b, a)

    return functools.reduce(wider, axes)


def _box_reach(box: Shape, direction: Array) -> Array:
    return dot(jnp.abs(direction), box.size)


def _capsule_reach(capsule: Shape, direction: Array) -> Array:
    return jnp.abs(direction[2]) * capsule.size[2] + capsule.radius


def _cylinder_reach(cylinder: Shape, direction: Array) -> Array:
    sideways = lax.sqrt(dot(direction[:2], direction[:2]))
    return jnp.abs(direction[2]) * cylinder.size[2] + sideways * cylinder.size[0]


def _hull_reach(hull: Shape, direction: Array) -> Array:
    return dot(_furthest(hull, direction)[0], direction)


def _along(reach: Reach, first: Shape, second: Shape, normal: Any) -> _Axis:
    """The gap along a given unit vector, or none if it is zero."""
    normal = jnp.broadcast_to(normal, second.center.shape)
    gap = -_hull_reach(second, -normal) - reach(first, normal)
    return _Axis(jnp.where(dot(normal, normal) > 0.5, gap, -FAR), normal)


def _by_faces(reach: Reach, first: Shape, second: Shape) -> _Axis:
    """The best of the normals of the hull's faces."""

    def axis(face: Array, first: Shape, second: Shape) -> _Axis:
        normal = -turn_to_outer(second, face[:3])
        return _Axis(dot(normal, to_outer(second, face[3:])) - reach(first, normal), normal)

    hull, is_nested = _hull_of(second), reach is _hull_reach
    return _best(hull.tables.faces, hull.which, axis, first, second, is_nested=is_nested)[0]


def _by_edges(
    axis: Callable[[_Edge, Shape], _Axis], first: Shape, second: Shape, is_nested: bool = False
) -> _Axis:
    """The best of the axes that the hull's edges give."""

    def of_row(row: Array, first: Shape, second: Shape) -> _Axis:
        return axis(_edge(second, row), first)

    hull = _hull_of(second)
    return _best(hull.tables.edges, hull.which, of_row, first, second, is_nested=is_nested)[0]


def _across(reach: Reach, directions: Any) -> Callable[[_Edge, Shape], _Axis]:
    """An edge's axis against the first shape's edges, which run in these directions."""

    def axis(edge: _Edge, first: Shape) -> _Axis:
        normals = (-_between_faces(edge, direction)[0] for direction in directions)
        return _widest_gap([_at_edge(reach, edge, first, normal) for normal in normals])

    return axis


def _between_faces(edge: _Edge, direction: Any) -> tuple[Array, Array]:
    """A normal between those of an edge's faces, and whether it is square to the direction.

    It is wherever one can be. Either way, the hull reaches no further along it than the edge does.
    """
    left, right = dot(edge.left, direction), dot(edge.right, direction)
    normal = normalize(jnp.abs(right) * edge.left + jnp.abs(left) * edge.right)
    return normal, (left * right < 0) & (jnp.minimum(jnp.abs(left), jnp.abs(right)) > _CLEAR)


def _at_edge(reach: Reach, edge: _Edge, first: Shape, normal: Array) -> _Axis:
    gap = dot(normal, edge.start) - reach(first, normal)
    return _Axis(jnp.where(dot(normal, normal) > 0.5, gap, -FAR), normal)


def _past_rim(edge: _Edge, cylinder: Shape) -> _Axis:
    """An edge's axis against the nearer rim."""
    direction = normalize(edge.along)
    across = cross(direction, jnp.broadcast_to(_UP, direction.shape))
    radius, half_height = cylinder.size[0, 0], cylinder.size[2, 0]
    normal = normalize(rim_normals(direction, across, edge.start[:, :, None], radius, half_height))
    # Of its two senses, only that which points into the hull can lie between the edge's faces.
    normal *= -sign(dot(normal, edge.left + edge.right))
    turns = dot(cross(normal, edge.left), direction), dot(cross(edge.right, normal), direction)
    return _at_edge(_cylinder_reach, edge, cylinder, jnp.where(jnp.minimum(*turns) > 0, normal, 0))


def _from_axis(second: Shape, half_length: Array) -> Array:
    """The direction to the hull's nearest edge from a segment of the z axis."""

    def away(row: Array, second: Shape, half_length: Array) -> tuple[Array, Array]:
        start, along, *_ = _edge(second, row)
        top = _UP * half_length
        _, offset = patches.nearest_point(start, along, -top, 2 * top)
        return -dot(offset, offset), offset

    hull = _hull_of(second)
    return normalize(_best(hull.tables.edges, hull.which, away, second, half_length)[0][1])


def _by_edges_of_hulls(first: Shape, second: Shape) -> _Axis:
    """The best of the normals of two edges that each reach furthest along it."""

    def of_both(row: Array, other: _Edge) -> _Axis:
        own = _Edge(row[:3], row[3:6] - row[:3], row[6:9], row[9:])  # all is in its frame
        normal, is_square = _between_faces(own, other.along)
        back, is_other_square = _between_faces(other, normalize(own.along))
        is_valid = is_square & is_other_square & (dot(normal, back) < 0)
        return _Axis(jnp.where(is_valid, dot(normal, other.start - own.start), -FAR), normal)

    def axis(edge: _Edge, first: Shape) -> _Axis:
        hull, edge = _hull_of(first), edge._replace(along=normalize(edge.along))
        return _best(hull.tables.edges, hull.which, of_both, edge)[0]

    return _by_edges(axis, first, second, is_nested=True)


def _hull_patch(shape: Shape, direction: Array, facing: Any = FACING) -> Patch:
    """The face and the edge are the flattest of those at the furthest vertex."""
    tables, local = _hull_of(shape).tables, matvec(shape.axes, direction)
    start, vertex = _furthest(shape, direction)

    def by_edge(spoke: Array, shape: Shape, start: Array, direction: Array) -> tuple[Array, Array]:
        end = to_outer(shape, spoke[:3])
        return dot(normalize(end - start), direction), end

    def by_face(spoke: Array, local: Array) -> tuple[Array, Array]:
        return dot(spoke[3:6], local), spoke[3:]

    (slope, end), _ = _best(tables.spokes, vertex, by_edge, shape, start, direction)
    (cosine, face), _ = _best(tables.spokes, vertex, by_face, local)
    corners = take(tables.outlines, face[3, 0].astype(jnp.int32))
    is_face = cosine > facing
    is_line = is_face | (slope > -LYING)
    return Patch(
        start, end, is_line, is_face, to_outer(shape, corners), turn_to_outer(shape, face[:3])
    )


def _furthest(shape: Shape, direction: Array) -> tuple[Array, Array]:
    """The vertex that reaches furthest in a direction, and its index."""
    hull, local = _hull_of(shape), matvec(shape.axes, direction)
    (_, vertex), index = _best(hull.tables.vertices, hull.which, _reach_of_vertex, local)
    return to_outer(shape, vertex), index


def _reach_of_vertex(vertex: Array, direction: Array) -> tuple[Array, Array]:
    return dot(vertex, direction), vertex


def _hull_of(shape: Shape) -> Hull:
    assert shape.hull is not None
    return shape.hull


def _edge(shape: Shape, row: Array) -> _Edge:
    vectors = row[3:6] - row[:3], row[6:9], row[9:]
    return _Edge(to_outer(shape, row[:3]), *(turn_to_outer(shape, x) for x in vectors))


def _best(
    lists: Lists, which: Any, rate: Callable[..., Any], *operands: Any, is_nested: bool = False
) -> tuple[Any, Array]:
    """`rate(row, *operands)` for the row of each pair's list whose first result is greatest.

    The second result is that row's index among all lists' rows. No derivative passes through the
    search. If `rate` has a search of its own, `is_nested` makes XLA too take the rows one by one.
    """
    components, count, length, _ = lists.rows.shape
    rows, fixed = lists.rows.reshape(components, -1, 1), lax.stop_gradient(operands)
    shape = jnp.broadcast_shapes(which.shape, jax.tree.leaves(operands)[0].shape[-2:])
    # With one list, a kernel reads the same row in every lane.
    which = which if count > 1 else np.zeros((1, 1), np.int32)

    def visit(block: Block, found: tuple[Array, Array]) -> tuple[Array, Array]:
        first = which * length + block.start
        scores = rate(take(rows, first + indices(block.size, 3)), *fixed)[0]
        score, index = scores.max(0), first + jnp.argmax(scores, 0).astype(jnp.int32)
        return jax.tree.map(functools.partial(jnp.where, score > found[0]), (score, index), found)

    start = jnp.full(shape, -2 * FAR, jnp.float32), jnp.broadcast_to(which * length, shape)
    _, index = fold(visit, start, length, take(lists.lengths, which)[0], is_nested)
    return rate(take(rows, index[None]), *operands), index
