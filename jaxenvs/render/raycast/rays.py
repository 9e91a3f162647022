"""Where a ray meets a shape, in the shape's own frame. Vectors are lists of three arrays."""

from typing import Any

import jax.numpy as jnp

from jaxenvs.render.raycast.algebra import clamp, dot, larger

# A sphere is a capsule of no length, and a plane is a wide box.
# A mesh has the size of the box round it, but rays meet its triangles.
ABSENT, BOX, CYLINDER, CAPSULE, MESH = range(5)
NEAR = 0.01
_TINY = 1e-9


def intersect(kind: Any, size: Any, origin: Any, direction: Any) -> tuple[Any, list[Any]]:
    """The multiple of `direction` at which the ray enters, or infinity, and the normal there.

    `size` is half the extent along each axis; a capsule's leaves out its caps. All kinds are
    worked out together, so that one branch-free loop draws them all.
    """
    entries, exits = zip(*map(_slab, size, origin, direction), strict=True)
    radius, is_box, is_capsule = size[0], kind == BOX, kind == CAPSULE
    tube_entry, tube_exit, in_tube = _round(radius, origin[:2], direction[:2])

    side_entry = jnp.where(is_box, jnp.maximum(entries[0], entries[1]), tube_entry)
    side_exit = jnp.where(is_box, jnp.minimum(exits[0], exits[1]), tube_exit)
    entry = jnp.maximum(side_entry, entries[2])
    hit = (entry <= jnp.minimum(side_exit, exits[2])) & (is_box | in_tube)

    # A ray enters a capsule through the ball nearest to where it enters the endless tube.
    centre = jnp.clip(origin[2] + tube_entry * direction[2], -size[2], size[2])
    from_ball = [origin[0], origin[1], origin[2] - centre]
    ball_entry, _, in_ball = _round(radius, from_ball, direction)
    distance = jnp.where(is_capsule, ball_entry, entry)
    hit = jnp.where(is_capsule, in_ball, hit) & (distance > NEAR)

    on_end = ~is_capsule & (entries[2] > side_entry)
    on_x = entries[0] > entries[1]
    faces = (on_x & ~on_end, ~on_x & ~on_end, on_end)
    normal = [
        jnp.where(
            is_capsule if axis == 2 else ~(is_box | on_end),
            (from_ball[axis] + distance * direction[axis]) * (1 / radius),
            jnp.where(faces[axis], jnp.where(direction[axis] > 0, -1.0, 1.0), 0),
        )
        for axis in range(3)
    ]
    return jnp.where(hit, distance, jnp.inf), normal


def normal_at(kind: Any, size: Any, point: Any, direction: Any) -> list[Any]:
    """The normal where a ray is known to have met a shape, at a fraction of `intersect`'s cost."""
    radius, is_box, is_capsule = size[0], kind == BOX, kind == CAPSULE
    x, y, z = (jnp.abs(p) - half for p, half in zip(point, size, strict=True))
    past_tube = (dot(point[:2], point[:2]) - radius * radius) * (0.5 / radius)
    on_end = ~is_capsule & (z > jnp.where(is_box, larger(x, y), past_tube))
    faces = ((x > y) & ~on_end, (x <= y) & ~on_end, on_end)
    from_axis = [point[0], point[1], point[2] - clamp(point[2], -size[2], size[2])]
    return [
        jnp.where(
            is_box | on_end,
            jnp.where(faces[axis], jnp.where(direction[axis] > 0, -1.0, 1.0), 0),
            from_axis[axis] * (1 / radius),
        )
        for axis in range(3)
    ]


def _slab(half: Any, origin: Any, direction: Any) -> tuple[Any, Any]:
    inverse = 1 / jnp.where(jnp.abs(direction) < _TINY, _TINY, direction)
    middle, reach = -origin * inverse, half * jnp.abs(inverse)
    return middle - reach, middle + reach


def _round(radius: Any, origin: Any, direction: Any) -> tuple[Any, Any, Any]:
    """Entry to and exit from a circle or a ball, and whether the ray meets it at all."""
    inverse = 1 / jnp.maximum(dot(direction, direction), _TINY**2)
    middle = -dot(origin, direction) * inverse
    # Going by the closest point avoids the usual discriminant, which float32 loses on thin shapes.
    closest = [o + middle * d for o, d in zip(origin, direction, strict=True)]
    room = radius * radius - dot(closest, closest)
    reach = jnp.sqrt(jnp.maximum(room, 0) * inverse)
    return middle - reach, middle + reach, room >= 0
