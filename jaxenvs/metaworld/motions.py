"""Motion primitives that scripted experts are built from."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.metaworld import layout, sawyer
from jaxenvs.metaworld.rewards import distance, planar_distance
from jaxenvs.physics.rotations import quat_multiply
from jaxenvs.robot.arm import turn_between

__all__ = [
    "CLOSE",
    "OPEN",
    "Observation",
    "carry",
    "come_down",
    "crank",
    "ease",
    "first_of",
    "move",
    "offset",
    "turning",
]

OPEN = -1.0
CLOSE = 1.0


class Observation(NamedTuple):
    """The parts of an observation, by name.

    `obj2` is the position of any second object. `positions`, `quats` and `previous_positions`
    have a row for each of the task's objects, and never fewer than two. The fields from
    `hand_quat` on are None unless the environment's options add them.
    """

    hand: jax.Array
    opening: jax.Array
    obj: jax.Array
    obj_quat: jax.Array
    obj2: jax.Array
    previous_hand: jax.Array
    previous_opening: jax.Array
    previous_obj: jax.Array
    goal: jax.Array
    positions: Any = None
    quats: Any = None
    previous_positions: Any = None
    hand_quat: Any = None
    joints: Any = None
    joint_speeds: Any = None
    finger_forces: Any = None

    @classmethod
    def of(cls, obs: jax.Array, objects: int = layout.LEAST_OBJECTS) -> "Observation":
        """Name the parts of `obs`, from an environment whose `num_objects` is `objects`."""
        poses, previous = (
            layout.frame_in(obs, objects, ago)[layout.GRIPPER_SIZE :].reshape(objects, -1)
            for ago in (0, 1)
        )
        now = (obs[:3], obs[3], obs[4:7], obs[7:11], obs[11:14])
        rows = (poses[:, :3], poses[:, 3:], previous[:, :3])
        return cls(*now, obs[18:21], obs[21], obs[22:25], obs[layout.GOAL], *rows)


def offset(point: Any, x: Any = 0.0, y: Any = 0.0, z: Any = 0.0) -> jax.Array:
    """`point`, moved by these distances along the global axes."""
    return point + jnp.array([x, y, z])


def move(o: Observation, target: Any, grip: Any, gain: float = 10.0) -> jax.Array:
    """Head straight for `target`, slowing down within 1 / `gain` metres of it."""
    velocity = gain * (jnp.asarray(target) - o.hand)
    return jnp.append(velocity / jnp.maximum(jnp.abs(velocity).max(), 1), grip)


def turning(o: Observation, action: jax.Array, quat: Any, gain: float = 1.0) -> jax.Array:
    """An action of four numbers as one of seven, which also turns the hand.

    Args:
        quat: How it is to be turned from having its fingers down, as in `physics.turn("z", 1)`.
    """
    if o.hand_quat is None:
        raise ValueError('To turn the hand, make the environment with control="pose" or "joints".')
    wanted = quat_multiply(jnp.asarray(quat), np.array(sawyer.HAND_QUAT))
    spin = gain * turn_between(o.hand_quat, wanted)
    return jnp.hstack([action[:3], spin / jnp.maximum(jnp.abs(spin).max(), 1), action[3]])


def first_of(*cases: tuple[Any, jax.Array], otherwise: jax.Array) -> jax.Array:
    """The action of the first (condition, action) case whose condition holds."""
    for condition, action in reversed(cases):
        otherwise = jnp.where(condition, action, otherwise)
    return otherwise


def come_down(
    o: Observation, spot: Any, grip: Any, clearance: Any = 0.1, within: float = 0.02
) -> jax.Array:
    """Reach `spot` from above, staying `clearance` over it until `within` of it in the plane."""
    off_centre, allowed_sag, overshoot = planar_distance(o.hand, spot), 0.03, 0.05
    is_far = off_centre > 3 * within
    too_low = is_far & (o.hand[2] < spot[2] + clearance - allowed_sag)
    return first_of(
        (too_low, move(o, o.hand.at[2].set(spot[2] + clearance + overshoot), grip)),
        (off_centre > within, move(o, offset(spot, z=clearance), grip)),
        otherwise=move(o, spot, grip),
    )


def carry(
    o: Observation,
    grasp: Any,
    then: jax.Array,
    closed: float = 0.7,
    clearance: float = 0.08,
    reach: float = 0.03,
) -> jax.Array:
    """Bring the hand to `grasp`, close it until its opening is below `closed`, and do `then`.

    The hand comes down from `clearance` above `grasp`, and closes once it is within `reach`.
    """
    return first_of(
        (distance(o.hand, grasp) > reach, come_down(o, grasp, OPEN, clearance)),
        (o.opening > closed, move(o, grasp, CLOSE)),
        otherwise=then,
    )


def ease(action: jax.Array, remaining: Any, within: float) -> jax.Array:
    """Slow `action` to a halt as `remaining` falls from `within` to nothing."""
    return action.at[:3].multiply(jnp.clip(remaining / within, 0, 1))


def crank(
    o: Observation, pivot: Any, arm: Any, end: Any, axis: Any, gap: float, entry: Any
) -> jax.Array:
    """Push a lever round `axis`, right-handed, until it points along `end` (both unit vectors).

    The hand's path is the circle that `arm` sweeps about `pivot`. It joins that path `gap` behind
    the lever, coming along the axis from a point `entry` away.
    """
    axis, entry = jnp.asarray(axis, float), jnp.asarray(entry, float)
    arm = arm - axis * (arm * axis).sum()
    ahead = jnp.cross(axis, arm) / distance(arm, 0)
    spot = pivot + arm - gap * ahead
    out = ((o.hand - spot) * entry).sum() / (entry**2).sum()  # 0 on the path, 1 at the entry
    aside = distance(o.hand, spot + out * entry)
    behind = ((o.hand - pivot) * ahead).sum() < 0
    just_ahead, sine_to_go = pivot + arm + 0.01 * ahead, (ahead * jnp.array(end)).sum()
    in_position, lined_up = behind & (aside < 0.045) & (out < 0.2), behind & (aside < 0.02)
    must_back_out = out < 0.7
    return first_of(
        (in_position, ease(move(o, just_ahead, CLOSE), sine_to_go, within=0.6)),
        (lined_up, move(o, spot, CLOSE)),
        (must_back_out, move(o, o.hand + entry, CLOSE)),
        otherwise=move(o, spot + entry, CLOSE),
    )
