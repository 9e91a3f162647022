"""Capsules against boxes and against each other. A sphere is a capsule of no length.

MuJoCo: `mjc_CapsuleBox`, `mjc_CapsuleCapsule` and their kin for spheres.
"""

import jax.numpy as jnp
from jax import lax

from jaxenvs.physics.engine.algebra import TINY, Array, constant, dot, indices, matvec, sign, total
from jaxenvs.physics.engine.collision.shapes import FAR, Manifold, Shape

_PARALLEL = 1e-10  # the squared sine below which two capsules touch along a line


def capsule_box(capsule: Shape, box: Shape, margin: Array) -> Manifold:
    """Two spheres on the capsule's axis: the nearest, and the furthest that is over the box."""
    center = matvec(box.axes, capsule.center - box.center)
    direction = matvec(box.axes, capsule.axes[2])
    direction = -sign(-direction) * jnp.maximum(jnp.abs(direction), 1e-9)
    reach = capsule.size[2]
    # Between these positions on the axis, each coordinate is within the box's bounds.
    enter = (-box.size * sign(direction) - center) / direction
    leave = (box.size * sign(direction) - center) / direction
    nearest = _nearest_on_axis(direction**2, enter, leave, reach)

    is_before, is_after = nearest < enter, nearest > leave
    outside = total((is_before | is_after).astype(jnp.float32))
    inwards = is_before.astype(jnp.float32) - is_after
    pull = dot(inwards, direction**2)
    # From a face the capsule leads away; from an edge or a corner, along the flattest face.
    way = jnp.where(outside == 1, -sign(pull), sign(pull))
    exit_ = jnp.where(
        way > 0, leave - jnp.maximum(nearest, enter), jnp.minimum(nearest, leave) - enter
    )
    travel = jnp.minimum(jnp.where(inwards * way < 0, FAR, exit_).min(0), reach - way * nearest)
    points_at_box = (outside > 1) & (jnp.abs(total(inwards)) == outside)
    has_second = (reach > 0) & (outside > 0) & ~points_at_box

    along = jnp.stack([nearest, nearest + way * travel])
    spheres = center[:, None] + direction[:, None] * along
    distance, normal = _point_to_box(spheres, box.size[:, None])
    distance -= capsule.radius
    point = spheres + normal * (capsule.radius + distance / 2)
    return Manifold(
        jnp.where(has_second | (indices(2, 3) == 0), distance, FAR),
        box.center[:, None] + dot(box.axes[:, :, None], point[:, None]),
        dot(box.axes[:, :, None], normal[:, None]),
    )


def _nearest_on_axis(weight: Array, enter: Array, leave: Array, reach: Array) -> Array:
    """Where the squared distance to the box is least. Its slope is linear between the knots."""
    knots = jnp.clip(jnp.concatenate([enter, leave, -reach[None], reach[None]]), -reach, reach)
    slope = dot(weight[:, None], knots - jnp.clip(knots, enter[:, None], leave[:, None]))
    low = jnp.where(slope < 0, knots, -reach).max(0)
    high = jnp.where(slope > 0, knots, reach).min(0)
    fall = jnp.where(slope < 0, slope, -FAR).max(0)
    rise = jnp.where(slope > 0, slope, FAR).min(0)
    crossing = low + (high - low) * (fall / (fall - rise))
    # The slope is zero all along the part of the axis that is inside the box.
    first, last = jnp.maximum(enter.max(0), -reach), jnp.minimum(leave.min(0), reach)
    return jnp.where(first <= last, (first + last) / 2, crossing)


def _point_to_box(point: Array, size: Array) -> tuple[Array, Array]:
    """The signed distance to a box in its own frame, and the direction into the box."""
    gaps = jnp.abs(point) - size
    outside = jnp.maximum(gaps, 0)
    length = lax.sqrt(dot(outside, outside))
    is_outside = length > 1e-12
    shallowest = indices(3, point.ndim) == jnp.argmax(gaps, 0)
    normal = -sign(point) * jnp.where(is_outside, outside / (length + TINY), shallowest)
    return jnp.where(is_outside, length, gaps.max(0)), normal


def capsule_capsule(first: Shape, second: Shape, margin: Array) -> Manifold:
    """The nearest points of the axes or, if these are parallel, both ends of their overlap."""
    along_a, along_b, offset = first.axes[2], second.axes[2], second.center - first.center
    reach_a, reach_b = first.size[2], second.size[2]
    cosine, on_a, on_b = dot(along_a, along_b), dot(along_a, offset), dot(along_b, offset)
    across = along_a - cosine * along_b
    sine2 = dot(across, across)
    is_parallel = sine2 < _PARALLEL
    s = jnp.where(is_parallel, constant([FAR, -FAR], 3), dot(across, offset) / (sine2 + TINY))
    t = jnp.clip(cosine * jnp.clip(s, -reach_a, reach_a) - on_b, -reach_b, reach_b)
    s = jnp.clip(on_a + cosine * t, -reach_a, reach_a)

    between = offset[:, None] + t * along_b[:, None] - s * along_a[:, None]
    length = lax.sqrt(dot(between, between))
    normal = jnp.where(length > 1e-12, between / (length + TINY), first.axes[0][:, None])
    distance = length - first.radius - second.radius
    point = first.center[:, None] + s * along_a[:, None] + normal * (first.radius + distance / 2)
    has_second = is_parallel & (reach_a > 0) & (reach_b > 0)
    return Manifold(jnp.where(has_second | (indices(2, 3) == 0), distance, FAR), point, normal)
