"""The terms that Meta-World's rewards are made of."""

from math import log
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.metaworld.task import World

__all__ = [
    "approach_v1", "both", "caging", "clearance", "distance", "funnel", "grip_effort", "is_lifted",
    "lifting_v1", "pick_and_place_v1", "planar_distance", "progress_v1", "reach_and_move_v1",
    "tolerance", "with_grip", "xz_caging",
]  # fmt: skip

_XZ = np.array([1.0, 0.0, 1.0])


def distance(a: Any, b: Any, scale: Any = 1.0) -> jax.Array:
    """Euclidean distance, with the axes stretched by `scale`."""
    return jnp.sqrt(jnp.sum(((jnp.asarray(a) - jnp.asarray(b)) * np.asarray(scale)) ** 2))


def planar_distance(a: Any, b: Any) -> jax.Array:
    return distance(a[:2], b[:2])


def tolerance(
    x: Any,
    upper: Any,
    margin: Any,
    lower: Any = 0.0,
    falloff: Literal["long_tail", "gaussian"] = "long_tail",
) -> jax.Array:
    """1 from `lower` to `upper`, falling to 0.1 at `margin` outside them; a step with no margin."""
    outside = jnp.maximum(lower - x, x - upper)
    squared = (outside / jnp.where(margin > 0, margin, 1)) ** 2
    decayed = 1 / (1 + 9 * squared) if falloff == "long_tail" else jnp.exp(log(0.1) * squared)
    return jnp.where(outside <= 0, 1.0, jnp.where(margin > 0, decayed, 0.0))


def both(a: Any, b: Any) -> jax.Array:
    """The Hamacher product: a soft "and" of two numbers from 0 to 1."""
    denominator = a + b - a * b
    return a * b / jnp.where(denominator > 0, denominator, 1)


def clearance(point: Any, worst: Any, best: Any) -> jax.Array:
    """1 outside the box with these opposite corners; inside, rises from 0 at `worst` to 1."""
    fraction = (jnp.asarray(point) - worst) / (jnp.asarray(best) - worst)
    return jnp.where(((fraction >= 0) & (fraction <= 1)).all(), fraction.prod(), 1.0)


def funnel(beyond: Any, flare: float, height: float) -> jax.Array:
    """The height of a floor that rises with the logarithm of the distance `beyond` its mouth."""
    return jnp.where(beyond > 0, height + flare * jnp.log(jnp.where(beyond > 0, beyond, 1)), 0)


def grip_effort(w: World, full: float = 1.0) -> jax.Array:
    """How hard the action closes the gripper, from 0 to 1 at an effort of `full`."""
    return jnp.clip(w.action[3], 0, full) / full


def is_lifted(w: World, height: float, start: Any = None) -> jax.Array:
    """Whether the object is `height` above its start with the gripper not shut on nothing."""
    start = w.start.obj if start is None else start
    return (w.opening > 0) & (w.obj[2] - height > start[2])


def xz_caging(w: World, obj: Any, start: Any, slack: float) -> jax.Array:
    """How well the fingertips line up with the object, seen along the gripper's axis."""
    return tolerance(distance(w.tcp, obj, _XZ), slack, distance(start, w.settled.tcp, _XZ) - slack)


def with_grip(w: World, caged: Any, full_effort: float = 1.0) -> jax.Array:
    """`caged` and closing the gripper, which counts only once the object is well caged."""
    return both(caged, jnp.where(caged > 0.97, grip_effort(w, full_effort), 0))


def caging(
    w: World,
    radius: float,
    pad_slack: float,
    xz_slack: float,
    *,
    obj: Any = None,
    start: Any = None,
    full_effort: float = 1.0,
    blend: Literal["none", "caging", "reach"] = "none",
    reach_radius: float = 0.01,
) -> jax.Array:
    """How well the gripper surrounds and holds an object.

    Args:
        w: The world.
        radius, pad_slack: Each pad should be between these distances from the object along y.
        xz_slack: How far the fingertips may be from it across y.
        obj, start: The object's position now and at the start; the first object's by default.
        full_effort: The closing action that earns all the credit.
        blend: Average the result with the caging alone, or with nearness to the object, so that
            there is a gradient before the grasp.
        reach_radius: The distance that counts as near.
    """
    obj, start = w.obj if obj is None else obj, w.start.obj if start is None else start
    left, right = (
        tolerance(abs(pad[1] - obj[1]), pad_slack, abs(abs(pad[1] - start[1]) - pad_slack), radius)
        for pad in (w.left_pad, w.right_pad)
    )
    caged = both(both(left, right), xz_caging(w, obj, start, xz_slack))
    held = with_grip(w, caged, full_effort)
    if blend == "reach":
        margin = abs(distance(start, w.settled.tcp) - reach_radius)
        return (held + tolerance(distance(obj, w.tcp), reach_radius, margin)) / 2
    return (held + caged) / 2 if blend == "caging" else held


def progress_v1(
    remaining: Any, at_start: Any, widths: tuple[float, float] = (0.01, 0.001), floor: float = 0.0
) -> jax.Array:
    """The v1 pay for nearing a goal: linear in the distance covered, plus two peaks at the goal."""
    peaks = sum(jnp.exp(-(remaining**2) / width) for width in widths)
    return jnp.maximum(1000 * (at_start - remaining + peaks), floor)


def reach_and_move_v1(w: World, progress: Any, finger: Any = None) -> jax.Array:
    """The v1 reward for pushing or pulling: `progress` counts while the fingers are at the object.

    They are at `w.tcp`, unless the task measures from one `finger`.
    """
    reach = distance(w.obj, w.tcp if finger is None else finger)
    return jnp.where(reach < 0.05, progress, 0) - reach


def approach_v1(
    w: World, height_penalty: float | None = None, within: float = 0.05, height: Any = None
) -> jax.Array:
    """The v1 cost of being far from the object, less a little for closing the hand `within` of it.

    With a `height_penalty`, the hand should stay at `height`, or where it began, until over it.
    """
    reach, sideways = distance(w.obj, w.tcp), planar_distance(w.obj, w.tcp)
    cost = reach
    if height_penalty is not None:
        strayed = abs(w.tcp[2] - (w.settled.tcp[2] if height is None else height))
        cost = jnp.where(sideways < within, reach, sideways + height_penalty * strayed)
    return jnp.where(reach < within, jnp.maximum(w.action[3], 0) / 50, 0) - cost


def lifting_v1(height: Any, rest_height: Any, wanted: Any, picked: Any, near: Any) -> jax.Array:
    """The v1 pay for height: in full once `picked`, and before that only with the hand `near`."""
    rising = near & (height > rest_height + 0.005)
    return 100 * jnp.where(picked, wanted, jnp.where(rising, jnp.minimum(wanted, height), 0))


def pick_and_place_v1(
    w: World,
    rest_height: Any,
    lift: float,
    *,
    start: Any = None,
    remaining: Any = None,
    height_penalty: float = 1.0,
) -> jax.Array:
    """The v1 reward for carrying: hover, descend and grasp; lift by `lift`; then near the goal.

    Args:
        w: The world.
        rest_height: The object's height on the table.
        lift: How far above that counts as picked up.
        start: Where the object began, if not at `w.start.obj`.
        remaining: The distance that progress is paid on, if not the object's from the goal.
        height_penalty: The cost of leaving the starting height before being over the object.
    """
    start = w.start.obj if start is None else start
    reach, approach = distance(w.obj, w.tcp), approach_v1(w, height_penalty)

    height, wanted, to_goal = w.obj[2], rest_height + lift, distance(w.obj, w.goal)
    dropped = (height < rest_height + 0.005) & (to_goal > 0.02) & (reach > 0.02)
    picked = (height >= wanted - 0.01) & ~dropped
    lifting = lifting_v1(height, rest_height, wanted, picked, reach < 0.1)

    whole_way = distance(jnp.append(start[:2], wanted), w.goal) + wanted
    placing = progress_v1(to_goal if remaining is None else remaining, whole_way)
    return approach + lifting + jnp.where(picked & (reach < 0.1), placing, 0)
