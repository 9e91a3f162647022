"""Reward terms for tools that are carried level by a handle."""

from collections.abc import Sequence
from typing import Literal

import jax.numpy as jnp

from jaxenvs.metaworld import rewards
from jaxenvs.metaworld.task import Array, Moment, Outcome

QUARTER_TURN = (0.707, 0.0, 0.0, 0.707)  # about z, rounded as in the original
OFF_TABLE = 0.02  # the height above which a tool earns a little for being lifted


def steadiness(w: Moment, quat: Sequence[float], slack: float = 0.4) -> Array:
    """1 where the object has this orientation, falling to 0 at a distance of `slack` from it."""
    return jnp.maximum(1 - rewards.distance(w.objects[1], quat) / slack, 0)


def handle_grasp(
    w: Moment, length: float, start: Array, blend: Literal["caging", "reach"]
) -> Array:
    """Caging of a handle along x, any point of whose `length` is as good as its middle."""
    x = jnp.where(abs(w.obj[0] - w.hand[0]) < length / 2, w.hand[0], w.obj[0])
    nearest = jnp.append(x, w.obj[1:])
    return rewards.caging(
        w, radius=0.015, pad_slack=0.02, xz_slack=0.01, obj=nearest, start=start, blend=blend
    )


def staged(grasp: Array, ready: Array, in_place: Array, success: Array) -> Outcome:
    """The outcome before any bonus for success. The original reports `ready` as `near_object`."""
    return Outcome(
        reward=(2 * grasp + 6 * in_place) * ready,
        success=success,
        near_object=ready,
        grasp_success=grasp >= 0.5,
        grasp_reward=grasp,
        in_place_reward=in_place,
        obj_to_target=0.0,
    )
