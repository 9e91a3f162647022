"""Cylinder against box: a separating-axis test, then the points of a cap or of the side.

MuJoCo has no such collider. It finds the same axis by iteration (`mjc_Convex`), and further points
as in `patches`. Here all is in the cylinder's frame, with its axis along z.
"""

import itertools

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
    normalize,
    sign,
    total,
)
from jaxenvs.physics.engine.collision import patches
from jaxenvs.physics.engine.collision.boxes import face_sides, lowest_face, row_at
from jaxenvs.physics.engine.collision.shapes import (
    FAR,
    PLANE_HALF_SIZE,
    Manifold,
    Shape,
    to_outer,
    turn_to_outer,
)

CYLINDER_POINTS = 12
_SLACK = 1e-6  # metres; rounding must not move the deepest point out of the box
FLAT = 0.99  # the cosine between the normal and the axis above which a cap touches
_ALIGNED = 0.996  # and that between the normal and a face's, above which the face does
_VERTICES = np.array(list(itertools.product((-1, 1), repeat=3))).T
# The middles of the box's edges: (its axes, the axis that the edge is along, four edges).
_EDGES = np.stack(
    [_VERTICES[:, _VERTICES[axis] > 0] * (1 - np.eye(3)[:, [axis]]) for axis in range(3)], 1
)
_ELLIPSE_ITERATIONS = 3
# Radians. Points that followed a resting cap's tilt would follow rounding, and spoil gradients.
_LEVEL, LEAST_TILT = 1e-3, 1e-7
# The cosines and sines of the rim's points, from the deepest.
_SQUARE = np.array([[1, 0, -1, 0], [0, 1, 0, -1]], float)
_TRIANGLE = np.array([[1, -0.5, -0.5, 0], [0, 0.75**0.5, -(0.75**0.5), 0]])


def cylinder_box_patches(cylinder: Shape, box: Shape, margin: Array) -> Manifold:
    """MuJoCo's own four points. A tilted cap keeps several, so it tips over as slowly as there."""
    box = _seen_from(cylinder, box)
    normal, gap = _separating_axis(box, cylinder.size[0], cylinder.size[2])
    # Patches have an axis for candidates.
    first, second, normal, gap = jax.tree.map(
        lambda x: x[..., None, :, :], (cylinder, box, normal, gap)
    )
    own = patches.box_patch(second, -matvec(second.axes, normal))
    points = {x: to_outer(second, getattr(own, x)) for x in ("start", "end", "corners")}
    facing = own._replace(normal=turn_to_outer(second, own.normal), **points)
    distance, point, normal = patches.overlap(
        patches.cylinder_patch(first, normal), facing, normal, gap, margin, np.False_
    )
    return Manifold(distance, to_outer(first, point), turn_to_outer(first, normal))


def _seen_from(cylinder: Shape, box: Shape) -> Shape:
    return box._replace(
        axes=dot(box.axes[:, None], cylinder.axes[None], 2),
        center=matvec(cylinder.axes, box.center - cylinder.center),
    )


def cylinder_box(cylinder: Shape, box: Shape, margin: Array, level: float = _LEVEL) -> Manifold:
    """Twelve candidate points for each pair, of which a side has two and a cap at most eight.

    A cap's points turn with the direction of its tilt, but for tilts below about `level`.
    """
    radius, half_height = cylinder.size[0], cylinder.size[2]
    box = _seen_from(cylinder, box)
    normal, gap = _separating_axis(box, radius, half_height)
    is_cap = jnp.abs(normal[2]) > FLAT
    side_distance, side_point = _side_points(box, radius, half_height, normal, gap)
    cap_distance, cap_point = _cap_points(box, radius, half_height, sign(normal[2]), level)
    side_distance = jnp.concatenate([side_distance, jnp.full_like(cap_distance[2:], FAR)])
    side_point = jnp.concatenate([side_point, cap_point[:, 2:]], 1)
    distance = jnp.where(gap > margin, FAR, jnp.where(is_cap, cap_distance, side_distance))
    point = jnp.where(is_cap, cap_point, side_point)
    return Manifold(
        distance,
        cylinder.center[:, None] + dot(cylinder.axes[:, :, None], point[:, None]),
        dot(cylinder.axes, normal[:, None])[:, None],
    )


def _separating_axis(box: Shape, radius: Array, half_height: Array) -> tuple[Array, Array]:
    """The direction towards the box along which the shapes are furthest apart, and that gap."""
    faces, spans = box.axes.swapaxes(0, 1), box.axes * box.size[:, None]
    axis = jnp.broadcast_to(constant([0, 0, 1], 4), faces.shape)
    across_edges = cross(faces, axis)
    vertices = box.center[:, None] + dot(spans[:, :, None], constant(_VERTICES[:, None], 5))
    edges = box.center[:, None, None] + dot(spans[:, :, None, None], constant(_EDGES[:, None], 6))
    at_rims = rim_normals(faces, across_edges, edges, radius, half_height)
    # Ties go to the earlier: a face of the box, then a cap, then the side, then a rim.
    candidates = [faces, axis[:, :1], across_edges, vertices * constant([1, 1, 0], 4), at_rims]
    normals = jnp.concatenate(candidates, 1)
    exists = dot(normals, normals) > 1e-12
    normals = normalize(normals)
    reach = total(jnp.abs(dot(spans[:, :, None], normals[None], 1)))
    reach += radius * lax.sqrt(normals[0] ** 2 + normals[1] ** 2) + half_height * jnp.abs(
        normals[2]
    )
    offsets = dot(normals, box.center[:, None])
    gaps = jnp.where(exists, jnp.abs(offsets) - reach, -FAR)
    best = jnp.argmax(gaps - _SLACK * (indices(len(gaps), 3) >= 3), 0)
    normal = row_at((normals * sign(offsets)).swapaxes(0, 1), best)
    return normal, row_at(gaps, best)


def rim_normals(
    directions: Array, across: Array, edges: Array, radius: Array, half_height: Array
) -> Array:
    """For each edge of the box, the normal where it passes the nearer rim: (3, edges).

    Seen along the edge, the edge is a point and the rim is an ellipse.
    """
    wide = normalize(across)
    narrow = cross(wide, directions)
    shift = jnp.abs(narrow[2]) * half_height
    x, y = (dot(edges, each[:, :, None]) for each in (wide, narrow))
    a, b = radius, radius * jnp.maximum(jnp.abs(directions[2]), 1e-3)[:, None]
    along, out = _ellipse_normal(jnp.abs(x), jnp.maximum(jnp.abs(y) - shift[:, None], 0), a, b)
    normals = wide[:, :, None] * (along * sign(x)) + narrow[:, :, None] * (out * sign(y))
    return normals.reshape(3, -1, *normals.shape[3:])


def _ellipse_normal(x: Array, y: Array, a: Array, b: Array) -> tuple[Array, Array]:
    """The normal at the point of an ellipse that is nearest to (x, y), in the first quadrant.

    Each iteration takes the ellipse for its circle of curvature at the last guess.
    """
    cos = sin = jnp.full_like(x, 0.5**0.5)
    for _ in range(_ELLIPSE_ITERATIONS):
        centre_x, centre_y = (a * a - b * b) / a * cos**3, (b * b - a * a) / b * sin**3
        bend = (a * cos - centre_x) ** 2 + (b * sin - centre_y) ** 2
        ratio = lax.sqrt(bend / ((x - centre_x) ** 2 + (y - centre_y) ** 2 + TINY))
        cos = jnp.clip((centre_x + ratio * (x - centre_x)) / a, 0, 1)
        sin = jnp.clip((centre_y + ratio * (y - centre_y)) / b, 0, 1)
        cos, sin = normalize(jnp.stack([cos, sin]))
    return cos * b / a, sin


def _side_points(
    box: Shape, radius: Array, half_height: Array, normal: Array, gap: Array
) -> tuple[Array, Array]:
    """The ends of the part of the side's nearest line that is inside the box.

    An edge of the box gets one point, even if it lies along that line. Two would be twice as stiff
    as the C engine's one, and a struck puck would leave at another speed.
    """
    facing = matvec(box.axes, normal)
    is_on_face = jnp.abs(facing).max(0) > _ALIGNED
    outward = radius * normalize(normal * constant([1, 1, 0], 3))
    # A line that is still apart is moved up to a face, and any line to where it grazes an edge.
    shift = jnp.where(is_on_face, jnp.maximum(gap, 0), gap)
    # The box is made deeper behind the face, since the line may have passed through a thin one.
    deeper = jnp.where(jnp.abs(facing) > _ALIGNED, radius, 0)
    size = box.size + deeper + _SLACK
    start = matvec(box.axes, outward + normal * shift - box.center) - deeper * sign(facing)
    direction = box.axes[:, 2]
    speed, along = jnp.maximum(jnp.abs(direction), 1e-12), start * sign(direction)
    enter = jnp.maximum(((-size - along) / speed).max(0), -half_height)
    leave = jnp.minimum(((size - along) / speed).min(0), half_height)
    # The end that is deeper under the face comes first, for where only one point is wanted.
    is_top_deeper = dot(jnp.where(jnp.abs(facing) > _ALIGNED, facing, 0), direction) > 0
    ends = jnp.where(is_top_deeper, jnp.stack([leave, enter]), jnp.stack([enter, leave]))
    ends = ends.clip(-half_height, half_height)
    on_edge = jnp.where(jnp.abs(normal[2]) > _SLACK, sign(normal[2]) * half_height, total(ends) / 2)
    heights = jnp.where(is_on_face, ends, on_edge)
    distance = gap + half_height * jnp.abs(normal[2]) - heights * normal[2]
    point = outward[:, None] + constant([0, 0, 1], 4) * heights + normal[:, None] * distance / 2
    is_repeat = (indices(2, 3) == 1) & (jnp.abs(heights[1] - heights[0]) < 100 * _SLACK)
    return jnp.where(is_repeat, FAR, distance), point


def _cap_points(
    box: Shape, radius: Array, half_height: Array, up: Array, level: float
) -> tuple[Array, Array]:
    """The outline of the overlap of a cap and the box's nearest face, seen along the axis.

    It is the ends of the face's sides after clipping, and four points of the rim, of which the
    first is the deepest. On a plane there are three, as in `mjc_PlaneCylinder`.
    """
    flip = jnp.where(indices(3, 3) == 2, up, 1)  # makes the cap that touches the upper one
    center, spans = lowest_face(box.center * flip, box.axes * flip, box.size, 2)
    (u, v), (start, side) = spans, face_sides(center, spans)
    length2 = dot(side[:2], side[:2]) + TINY
    nearest = -dot(start[:2], side[:2]) / length2
    closest = start[:2] + nearest * side[:2]
    half_chord = lax.sqrt(jnp.maximum(radius**2 - dot(closest, closest), 0) / length2)
    enter, leave = jnp.maximum(nearest - half_chord, 0), jnp.minimum(nearest + half_chord, 1)

    facing = cross(u, v)
    area = sign(facing[2]) * jnp.maximum(jnp.abs(facing[2]), TINY)
    is_plane = box.size[0] >= PLANE_HALF_SIZE[0]
    lean = constant([1, 0], 3) * jnp.where(is_plane, LEAST_TILT, level)
    x, y = normalize(facing[:2] / area + lean) * radius
    cos, sin = jnp.where(is_plane, constant(_TRIANGLE, 4), constant(_SQUARE, 4))
    rim = jnp.stack([x * cos - y * sin, y * cos + x * sin])
    x, y = rim - center[:2, None]
    s, t = (x * v[1] - y * v[0]) / area, (y * u[0] - x * u[1]) / area
    rim = jnp.concatenate([rim, (center[2] + s * u[2] + t * v[2])[None]])

    points = jnp.concatenate([start + enter * side, start + leave * side, rim], 1)
    is_rim_inside = (jnp.maximum(jnp.abs(s), jnp.abs(t)) < 1) & ~(is_plane & (indices(4, 3) == 3))
    exists = jnp.concatenate([enter < leave, (enter < leave) & (leave < 1), is_rim_inside])
    distance = points[2] - half_height
    points -= constant([0, 0, 1], 4) * distance / 2
    return jnp.where(exists, distance, FAR), points * flip[:, None]
