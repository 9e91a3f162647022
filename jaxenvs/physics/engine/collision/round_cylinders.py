"""A cylinder against a capsule, a sphere or another cylinder.

MuJoCo: `mjc_SphereCylinder`, and for the rest `mjc_Convex`, which finds the same by iteration.
"""

import jax
import jax.numpy as jnp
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
)
from jaxenvs.physics.engine.collision.boxes import row_at
from jaxenvs.physics.engine.collision.cylinders import FLAT, rim_normals
from jaxenvs.physics.engine.collision.shapes import FAR, Manifold, Shape

PATCH_POINTS = 5
_BISECTIONS, _RIM_ITERATIONS, _PROJECTIONS = 8, 6, 3
_LYING = 0.09  # the sine between a line and a surface below which it may touch all along
_SQUARE = 1e-4  # and that below which no one point of it is the deepest
_SLACK = 1e-6  # metres
_SAME_POINT = 1e-3  # metres


def capsule_cylinder(capsule: Shape, cylinder: Shape, margin: Array) -> Manifold:
    """Two spheres on the capsule's axis: the nearest, and if it lies flat, the furthest over it."""
    center = matvec(cylinder.axes, capsule.center - cylinder.center)
    direction = matvec(cylinder.axes, capsule.axes[2])
    reach, radius, half_height = capsule.size[2], cylinder.size[0], cylinder.size[2]

    def slope(along: Array) -> Array:
        inwards = _point_to_cylinder(center + direction * along, radius, half_height)[1]
        return -dot(inwards, direction)

    # The distance is convex along the axis. The last step is a secant's, which has a derivative.
    low, width = -reach, 2 * reach
    for _ in range(_BISECTIONS):
        width /= 2
        low = jnp.where(slope(low + width) < 0, low + width, low)
    fall, rise = slope(low), slope(low + width)
    nearest = low + width * jnp.clip(-fall / jnp.maximum(rise - fall, 1e-6), 0, 1)

    is_along_side, flat2 = jnp.abs(direction[2]) > FLAT, dot(direction[:2], direction[:2]) + 1e-12
    steep = sign(direction[2]) * jnp.maximum(jnp.abs(direction[2]), _LYING)
    middle = jnp.where(is_along_side, -center[2] / steep, -dot(center[:2], direction[:2]) / flat2)
    closest = center[:2] + middle * direction[:2]
    half_chord = lax.sqrt(jnp.maximum(radius**2 - dot(closest, closest), 1e-12) / flat2)
    half_span = jnp.where(is_along_side, half_height / jnp.abs(steep), half_chord)
    ends = jnp.clip(middle + constant([-1, 1], 3) * half_span, -reach, reach)
    furthest = jnp.where(nearest - ends[0] > ends[1] - nearest, ends[0], ends[1])

    spheres = center[:, None] + direction[:, None] * jnp.stack([nearest, furthest])
    distance, normal = _point_to_cylinder(spheres, radius, half_height)
    distance -= capsule.radius
    point = spheres + normal * (capsule.radius + distance / 2)
    lies_flat = is_along_side | ((jnp.abs(direction[2]) < _LYING) & (jnp.abs(normal[2, 0]) > FLAT))
    has_second = lies_flat & (jnp.abs(furthest - nearest) > _SAME_POINT)
    return Manifold(
        jnp.where(has_second | (indices(2, 3) == 0), distance, FAR),
        cylinder.center[:, None] + dot(cylinder.axes[:, :, None], point[:, None]),
        dot(cylinder.axes[:, :, None], normal[:, None]),
    )


def _point_to_cylinder(point: Array, radius: Array, half_height: Array) -> tuple[Array, Array]:
    """The signed distance to a cylinder in its own frame, and the direction into it."""
    across = lax.sqrt(dot(point[:2], point[:2]) + 1e-18)
    gaps = jnp.stack([across - radius, jnp.abs(point[2]) - half_height])
    outside = jnp.maximum(gaps, 0)
    length = lax.sqrt(dot(outside, outside) + TINY)
    is_outside = length > 1e-12
    shallowest = jnp.stack([gaps[0] >= gaps[1], gaps[0] < gaps[1]])
    sideways, upwards = jnp.where(is_outside, outside / length, shallowest)
    outwards = jnp.concatenate([point[:2] / across * sideways, (sign(point[2]) * upwards)[None]])
    return jnp.where(is_outside, length, gaps.max(0)), -outwards


def cylinder_cylinder(first: Shape, second: Shape, margin: Array) -> Manifold:
    """The deepest point, and four at the edges of the patch where caps or sides lie flat."""
    normal, gap = _separating_axis(first, second)
    first, second, normal = jax.tree.map(lambda x: x[..., None, :, :], (first, second, normal))
    axis_a, axis_b = first.axes[2], second.axes[2]

    # Where a rim touches, that is the point. Otherwise it is where the two axes cross.
    across = axis_a - dot(axis_a, axis_b) * axis_b
    crossing = dot(across, second.center - first.center) / (dot(across, across) + _SQUARE**2)
    on_side = first.center + crossing * axis_a + first.size[0] * normal
    deepest = jnp.where(_is_on_rim(second, normal), _support(second, -normal), on_side)
    deepest = jnp.where(_is_on_rim(first, normal), _support(first, normal), deepest)

    is_side_a, is_side_b = (jnp.abs(dot(x, normal)) < _LYING for x in (axis_a, axis_b))
    along = jnp.where(is_side_a, axis_a, jnp.where(is_side_b, axis_b, first.axes[0]))
    outwards = along * constant([0, 1, -1, 0, 0], 3)
    outwards += cross(normal, along) * constant([0, 0, 0, 1, -1], 3)
    on_first = deepest + 2 * (first.size[0] + first.size[2]) * outwards
    for _ in range(_PROJECTIONS):
        on_second = _onto_patch(second, -normal, on_first)
        on_first = _onto_patch(first, normal, on_second)

    between, point = on_second - on_first, (on_first + on_second) / 2
    distance = dot(between, normal)
    apart = point[:, :, None] - point[:, None]
    is_earlier = indices(PATCH_POINTS, 4) < indices(PATCH_POINTS, 3)
    is_repeat = (is_earlier & (dot(apart, apart) < _SAME_POINT**2)).any(0)
    is_opposite = dot(between, between) - distance**2 < _SAME_POINT**2
    distance = jnp.where(is_opposite & ~is_repeat, jnp.maximum(distance, gap), FAR)
    return Manifold(jnp.where(indices(PATCH_POINTS, 3) == 0, gap, distance), point, normal)


def _separating_axis(first: Shape, second: Shape) -> tuple[Array, Array]:
    """The direction towards `second` along which the two are furthest apart, and that gap."""
    axis_a, axis_b, offset = first.axes[2], second.axes[2], second.center - first.center
    side_a, side_b = _side_to_rim(first, second), _side_to_rim(second, first)
    radial = offset - dot(offset, axis_a) * axis_a
    at_rims = _rim_to_rim(first, second)
    # Ties go to the earlier: a cap, then two sides, then a rim.
    normals = jnp.stack([axis_a, axis_b, radial, cross(axis_a, axis_b), side_a, side_b, at_rims], 1)
    exists = dot(normals, normals) > 1e-12
    normals = normalize(normals)
    offsets = dot(normals, offset[:, None])
    reach = _reach(first, normals) + _reach(second, normals)
    gaps = jnp.where(exists, jnp.abs(offsets) - reach, -FAR)
    best = jnp.argmax(gaps - _SLACK * (indices(len(gaps), 3) >= 2), 0)
    return row_at((normals * sign(offsets)).swapaxes(0, 1), best), row_at(gaps, best)


def _reach(cylinder: Shape, normals: Array) -> Array:
    x, y, z = dot(cylinder.axes[:, :, None], normals[None], 1)
    return cylinder.size[0] * lax.sqrt(x**2 + y**2 + 1e-18) + cylinder.size[2] * jnp.abs(z)


def _side_to_rim(side: Shape, rim: Shape) -> Array:
    """The direction from the nearer rim of one cylinder to the axis of the other."""
    direction, center = (
        matvec(rim.axes, x)[:, None] for x in (side.axes[2], side.center - rim.center)
    )
    across = cross(direction, jnp.broadcast_to(constant([0, 0, 1], 4), direction.shape))
    normal = rim_normals(direction, across, center[:, None], rim.size[0], rim.size[2])
    return normalize(dot(rim.axes, normal[:, 0, None]))


def _rim_to_rim(first: Shape, second: Shape) -> Array:
    """The normal where two rims pass each other, by Gauss-Newton steps along their tangents."""
    offset = second.center - first.center
    pairs = (first, offset), (second, -offset)
    hubs = [x.center + x.axes[2] * (sign(dot(x.axes[2], n)) * x.size[2]) for x, n in pairs]
    spoke_a, spoke_b = (_spoke(x, n) for x, n in pairs)
    for _ in range(_RIM_ITERATIONS):
        tangent_a, tangent_b = cross(first.axes[2], spoke_a), cross(second.axes[2], spoke_b)
        between = hubs[1] + second.size[0] * spoke_b - hubs[0] - first.size[0] * spoke_a
        cosine, on_a, on_b = (
            dot(tangent_a, tangent_b),
            dot(tangent_a, between),
            dot(tangent_b, between),
        )
        sine2 = 1.001 - cosine**2
        spoke_a = normalize(first.size[0] * spoke_a + tangent_a * (on_a - cosine * on_b) / sine2)
        spoke_b = normalize(second.size[0] * spoke_b + tangent_b * (cosine * on_a - on_b) / sine2)
    return cross(cross(first.axes[2], spoke_a), cross(second.axes[2], spoke_b))


def _spoke(cylinder: Shape, direction: Array) -> Array:
    """The unit vector across the axis that is nearest to `direction`."""
    axis = cylinder.axes[2]
    return normalize(direction - dot(direction, axis) * axis + 1e-7 * cylinder.axes[0])


def _is_on_rim(cylinder: Shape, normal: Array) -> Array:
    across = cross(cylinder.axes[2], normal)
    return (jnp.abs(dot(cylinder.axes[2], normal)) > _SQUARE) & (dot(across, across) > _SQUARE**2)


def _support(cylinder: Shape, direction: Array) -> Array:
    """The point that is furthest along `direction`."""
    axis = cylinder.axes[2]
    hub = cylinder.center + axis * (sign(dot(direction, axis)) * cylinder.size[2])
    return hub + cylinder.size[0] * _spoke(cylinder, direction)


def _onto_patch(cylinder: Shape, direction: Array, point: Array) -> Array:
    """The nearest point of what faces `direction`: a cap, a line of the side, or a rim's point."""
    axis, radius, half_height = cylinder.axes[2], cylinder.size[0], cylinder.size[2]
    upwards, height = dot(direction, axis), dot(point - cylinder.center, axis)
    radial = point - cylinder.center - height * axis
    on_cap = radial * jnp.minimum(radius * lax.rsqrt(dot(radial, radial) + 1e-18), 1)
    radial = jnp.where(jnp.abs(upwards) > FLAT, on_cap, radius * _spoke(cylinder, direction))
    on_side = jnp.clip(height, -half_height, half_height)
    height = jnp.where(jnp.abs(upwards) < _LYING, on_side, sign(upwards) * half_height)
    return cylinder.center + radial + height * axis
