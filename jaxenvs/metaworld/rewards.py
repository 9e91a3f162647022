"""The terms that Meta-World's rewards are made of. `w` is a `Moment`, and lengths are in metres."""

from functools import partial
from math import log
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.core.transforms.derivatives import root
from jaxenvs.metaworld.task import Moment

__all__ = [
    "approach_v1", "both", "caging", "clearance", "distance", "funnel", "grip_effort", "is_lifted",
    "lifting_v1", "pick_and_place_v1", "planar_distance", "progress_v1", "reach_and_move_v1",
    "tolerance", "with_grip", "xz_caging",
]  # fmt: skip

GOAL_RADIUS = 0.05  # within which most tasks pay the full v2 reward

V1_AT_OBJECT, V1_IN_HAND = 0.05, 0.1  # from the fingers, for grasping and for carrying
V1_OFF_TABLE = 0.005  # the rise that counts as having left the table
V1_LIFT_SLACK = 0.01  # how far short of the wanted height still counts as picked up
V1_PROGRESS_RATE, V1_LIFT_RATE = 1000, 100  # reward per metre

Falloff = Literal["long_tail", "gaussian"]
_XZ = np.array([1.0, 0.0, 1.0])


def distance(a: Any, b: Any, scale: Any = 1.0) -> jax.Array:
    """Euclidean distance, with the axes stretched by `scale`."""
    return root(jnp.sum(((jnp.asarray(a) - jnp.asarray(b)) * np.asarray(scale)) ** 2))


def planar_distance(a: Any, b: Any) -> jax.Array:
    """Distance in x and y alone."""
    return distance(a[:2], b[:2])


def tolerance(
    x: Any, upper: Any, margin: Any, lower: Any = 0.0, falloff: Falloff = "long_tail"
) -> jax.Array:
    """1 while `x` is from `lower` to `upper`, falling to 0.1 at `margin` outside them.

    With a margin of zero or less it drops straight to 0.
    """
    return _tolerance(x, upper, margin, lower, falloff)


@partial(jax.jit, static_argnums=4, inline=True)  # so that 50 tasks share its traces
def _tolerance(x: Any, upper: Any, margin: Any, lower: Any, falloff: Falloff) -> jax.Array:
    outside = jnp.maximum(lower - x, x - upper)
    squared = (outside / jnp.where(margin > 0, margin, 1)) ** 2
    # Both curves are 0.1 where `squared` is 1.
    decayed = 1 / (1 + 9 * squared) if falloff == "long_tail" else jnp.exp(log(0.1) * squared)
    return jnp.where(outside <= 0, 1.0, jnp.where(margin > 0, decayed, 0.0))


def closeness(gap: Any, at_start: Any, within: float, falloff: Falloff = "long_tail") -> jax.Array:
    """Rises from 0.1 to 1 as `gap` shrinks from `at_start` to `within`."""
    return tolerance(gap, upper=within, margin=abs(at_start - within), falloff=falloff)


def hamacher_product(a: Any, b: Any) -> jax.Array:
    """A soft "and" of two numbers from 0 to 1: `a b / (a + b - a b)`. `both` is short for it."""
    return _hamacher(*(x if jnp.result_type(x).kind == "f" else 1.0 * x for x in (a, b)))


both = hamacher_product


@jax.custom_jvp
def _hamacher(a: Any, b: Any) -> jax.Array:
    denominator = a + b - a * b
    return a * b / jnp.where(denominator > 0, denominator, 1)


@_hamacher.defjvp
def _hamacher_tangent(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    """The quotient rule would square the denominator, which underflows in a Gaussian's tail."""
    (a, b), (da, db) = primals, tangents
    denominator = a + b - a * b
    denominator = jnp.where(denominator > 0, denominator, 1)
    return _hamacher(a, b), (b / denominator) ** 2 * da + (a / denominator) ** 2 * db


def clearance(point: Any, worst: Any, best: Any) -> jax.Array:
    """1 outside the box with these opposite corners; inside, rises from 0 at `worst` to 1."""
    fraction = (jnp.asarray(point) - worst) / (jnp.asarray(best) - worst)
    return jnp.where(((fraction >= 0) & (fraction <= 1)).all(), fraction.prod(), 1.0)


def funnel(beyond: Any, flare: float, height: float) -> jax.Array:
    """The height of an imaginary floor that a reward keeps the hand or an object above.

    It is 0 inside the funnel's mouth, and `height + flare * log(beyond)` at `beyond` outside it.
    """
    return jnp.where(beyond > 0, height + flare * jnp.log(jnp.where(beyond > 0, beyond, 1)), 0)


def from_above(w: Moment, centre: Any, mouth: float, spot: Any, within: float) -> jax.Array:
    """How well the hand gets `within` of `spot` through a funnel of radius `mouth` at `centre`."""
    floor = funnel(planar_distance(w.hand, centre) - mouth, flare=0.04, height=0.4)
    above = tolerance(jnp.maximum(floor - w.hand[2], 0), upper=0.01, margin=floor / 2)
    return hamacher_product(above, tolerance(distance(w.hand, spot), upper=within, margin=0.5))


def grip_effort(w: Moment, full: float = 1.0) -> jax.Array:
    """How hard the action closes the gripper, from 0 to 1 at an effort of `full`."""
    return jnp.clip(w.action[-1], 0, full) / full


def is_lifted(w: Moment, height: float, start: Any = None) -> jax.Array:
    """Whether the object is `height` above its start, and the gripper is not fully shut."""
    start = w.start.obj if start is None else start
    return (w.opening > 0) & (w.obj[2] - height > start[2])


def xz_caging(w: Moment, obj: Any, start: Any, slack: float) -> jax.Array:
    """How well the fingertips line up with the object in x and z. The fingers close along y."""
    margin = distance(start, w.settled.tcp, scale=_XZ) - slack
    return tolerance(distance(w.tcp, obj, scale=_XZ), upper=slack, margin=margin)


def with_grip(w: Moment, caged: Any, full_effort: float = 1.0) -> jax.Array:
    """Combines `caged` with the effort to close, which counts only once the object is caged."""
    well_caged = caged > 0.97
    return hamacher_product(caged, jnp.where(well_caged, grip_effort(w, full_effort), 0))


def caging(
    w: Moment,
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
        w: The moment to score.
        radius: With `pad_slack`, the distances along y that each pad should be between.
        pad_slack: The further of those two distances from the object.
        xz_slack: How far the fingertips may be from it in x and z.
        obj: The object's position; the first object's by default.
        start: The same at the start of the episode.
        full_effort: The closing action that earns all the credit.
        blend: Average the result with the caging alone, or with nearness to the object, so that
            there is a gradient before the grasp.
        reach_radius: The distance that counts as near.
    """
    obj, start = w.obj if obj is None else obj, w.start.obj if start is None else start
    left, right = (
        tolerance(abs(y - obj[1]), pad_slack, abs(abs(y - start[1]) - pad_slack), lower=radius)
        for y in (w.left_pad[1], w.right_pad[1])
    )
    caged = hamacher_product(hamacher_product(left, right), xz_caging(w, obj, start, xz_slack))
    held = with_grip(w, caged, full_effort)
    if blend == "reach":
        near = closeness(distance(obj, w.tcp), distance(start, w.settled.tcp), within=reach_radius)
        return (held + near) / 2
    return (held + caged) / 2 if blend == "caging" else held


def carrying(grasp: Any, in_place: Any, carried: Any, progress: Any = None) -> jax.Array:
    """The usual v2 reward short of the goal: up to 1, and from 1 to 6 more while `carried`.

    That bonus grows with `progress`, which is `in_place` unless given.
    """
    return hamacher_product(grasp, in_place) + carried * (
        1 + 5 * (in_place if progress is None else progress)
    )


def progress_v1(
    remaining: Any, at_start: Any, widths: tuple[float, float] = (0.01, 0.001), floor: float = 0.0
) -> jax.Array:
    """The v1 reward for nearing a goal, which is never below `floor`.

    It is linear in the distance covered, plus two Gaussian peaks of these `widths` at the goal.
    """
    peaks = sum(jnp.exp(-(remaining**2) / width) for width in widths)
    return jnp.maximum(V1_PROGRESS_RATE * (at_start - remaining + peaks), floor)


def reach_and_move_v1(w: Moment, progress: Any, finger: Any = None) -> jax.Array:
    """The v1 reward for pushing or pulling: `progress` counts while the fingers are at the object.

    They are at `w.tcp`, unless the task measures from one `finger`.
    """
    reach = distance(w.obj, w.tcp if finger is None else finger)
    return jnp.where(reach < V1_AT_OBJECT, progress, 0) - reach


def slide_v1(w: Moment) -> jax.Array:
    """`reach_and_move_v1` for an object whose progress is measured in the plane."""
    remaining, at_start = planar_distance(w.obj, w.goal), planar_distance(w.start.obj, w.goal)
    return reach_and_move_v1(w, progress_v1(remaining, at_start))


def closing_v1(w: Moment) -> jax.Array:
    """The small v1 reward for closing the hand."""
    return jnp.maximum(w.action[-1], 0) / 50


def approach_v1(
    w: Moment, height_penalty: float | None = None, within: float = V1_AT_OBJECT, height: Any = None
) -> jax.Array:
    """Minus the distance to the object, plus a little for closing the hand `within` of it.

    With a `height_penalty`, the hand should stay at `height`, or where it began, until over it.
    """
    reach, sideways = distance(w.obj, w.tcp), planar_distance(w.obj, w.tcp)
    cost = reach
    if height_penalty is not None:
        strayed = abs(w.tcp[2] - (w.settled.tcp[2] if height is None else height))
        cost = jnp.where(sideways < within, reach, sideways + height_penalty * strayed)
    return jnp.where(reach < within, closing_v1(w), 0) - cost


def lifting_v1(height: Any, rest_height: Any, wanted: Any, picked: Any, near: Any) -> jax.Array:
    """The v1 reward for height: in full once `picked`, and until then only with the hand `near`."""
    rising = near & (height > rest_height + V1_OFF_TABLE)
    paid_height = jnp.where(picked, wanted, jnp.where(rising, jnp.minimum(wanted, height), 0))
    return V1_LIFT_RATE * paid_height


def pick_and_place_v1(
    w: Moment,
    rest_height: Any,
    lift: float,
    *,
    start: Any = None,
    remaining: Any = None,
    height_penalty: float = 1.0,
) -> jax.Array:
    """The v1 reward for carrying: hover, descend and grasp; lift by `lift`; then near the goal.

    Args:
        w: The moment to score.
        rest_height: The object's height on the table.
        lift: How far above that counts as picked up.
        start: Where the object began, if not at `w.start.obj`.
        remaining: The distance that progress is paid on, if not the object's from the goal.
        height_penalty: The cost of leaving the starting height before being over the object.
    """
    start = w.start.obj if start is None else start
    reach, approach = distance(w.obj, w.tcp), approach_v1(w, height_penalty)

    height, wanted, to_goal = w.obj[2], rest_height + lift, distance(w.obj, w.goal)
    dropped = (height < rest_height + V1_OFF_TABLE) & (to_goal > 0.02) & (reach > 0.02)
    picked, in_hand = (height >= wanted - V1_LIFT_SLACK) & ~dropped, reach < V1_IN_HAND
    lifting = lifting_v1(height, rest_height, wanted, picked, near=in_hand)

    whole_way = distance(jnp.append(start[:2], wanted), w.goal) + wanted
    placing = progress_v1(to_goal if remaining is None else remaining, whole_way)
    return approach + lifting + jnp.where(picked & in_hand, placing, 0)
