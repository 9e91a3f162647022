"""Scripted policies that move an object with shut fingers. They keep no memory.

Positions and velocities here are in the table's plane.
"""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.fetch.observation import STEP_SECONDS, Observation
from jaxenvs.fetch.scene import OBJECT_RADIUS, PUCK_FRICTION

_GAIN = 28.0  # closes a small distance in about one step
_LOW, _ALONGSIDE, _HIGH = 0.435, 0.452, 0.475  # heights: to push, low enough to, and to pass over
_CLEARANCE, _NEAR = 0.054, 0.075  # from an object: to pass beside it, and to rise before going on
_SIDESTEP = 0.02  # is made without rising
_THERE = 0.025  # near enough to the goal for an object to be left alone

_BEHIND_CUBE, _IN_LINE = 0.058, 0.02
_FASTEST_PUSH, _PUSH_GAIN = 0.7, 10.0

_FINGERS = np.array([0.0145, 0.0159], np.float32)  # their half-widths, when shut
_GAP, _GAP_SLOPE = 0.001, 0.25  # to the puck; it widens with height, so the fingers miss its top
_AIMED, _STEERING = 0.002, 15.0
# A step of action 1 sends a puck off at this speed, less this share of the gripper's own.
_STRIKE_SPEED, _RUN_UP_LOSS, _HARDEST_STRIKE = 0.96, 0.1, 0.93
_CARRY, _FURTHEST_CARRY = 0.4, 1.18  # the action, and the x, that bring a far goal into range
_OUT_OF_REACH, _TOO_FAST = 1.24, 0.6
_DIAGONALS = np.array([[1, 1], [1, -1]], np.float32) / 2**0.5
_BRAKING = PUCK_FRICTION * 9.81 / 2**0.5  # along each diagonal


def push(seen: Observation, goals: jax.Array) -> jax.Array:
    """Get behind the cube, and push it along the line to its goal."""
    cube, grip = seen.objects[0, :2], seen.grip
    heading, distance = _polar(goals[0, :2] - cube)
    ahead, aside = _split(cube - grip[:2], heading)
    is_behind = (ahead > OBJECT_RADIUS) & (_length(aside) < _IN_LINE) & (grip[2] < _ALONGSIDE)
    forward = jnp.minimum(_PUSH_GAIN * distance, _FASTEST_PUSH) * heading
    shove = _action(forward + _GAIN * aside, _GAIN * (_LOW - grip[2]))
    approach = _go_round(cube, grip, cube - _BEHIND_CUBE * heading)
    return jnp.where(distance < _THERE, 0, jnp.where(is_behind, shove, approach))


def slide(seen: Observation, goals: jax.Array) -> jax.Array:
    """Strike the puck with a corner of the fingers. If the goal is far, carry it forward first."""
    puck, grip = seen.objects[0, :2], seen.grip
    own_velocity = seen.grip_velocity[:2] / STEP_SECONDS
    velocity = seen.object_velocities[0, :2] / STEP_SECONDS + own_velocity
    to_goal, travel = goals[0, :2] - puck, velocity * STEP_SECONDS
    launch = _launch_velocity(to_goal)
    heading, _ = _polar(launch - velocity)

    gap = _GAP + _GAP_SLOPE * jnp.maximum(grip[2] - _ALONGSIDE, 0)
    corner = _FINGERS * (30 * heading).clip(-1, 1)  # or a face, when the heading is along an axis
    stance = puck - (OBJECT_RADIUS + gap) * heading - corner
    ahead, aside = _split(stance - grip[:2], heading)
    is_aimed = (_length(aside) < _AIMED) & (jnp.abs(ahead) < 2 * _AIMED) & (grip[2] < _ALONGSIDE)

    speed, _ = _split(launch + _RUN_UP_LOSS * own_velocity, heading)
    must_carry = (jnp.abs(launch).max() > _HARDEST_STRIKE) & (puck[0] < _FURTHEST_CARRY)
    forward = jnp.where(must_carry, _CARRY, speed / _STRIKE_SPEED) * heading
    strike = _action(forward + _STEERING * (aside + _split(travel, heading)[1]), 0.0)
    approach = _go_round(puck + travel, grip, stance + travel)

    is_gone = (puck[0] > _OUT_OF_REACH) | (_length(velocity) > _TOO_FAST)
    will_arrive = _length(to_goal - _glide(velocity)) < _THERE
    return jnp.where(is_gone | will_arrive, 0, jnp.where(is_aimed, strike, approach))


def _glide(velocity: jax.Array) -> jax.Array:
    """Where a puck stops. A friction pyramid brakes it along each diagonal on its own."""
    speeds = _diagonal(velocity)
    return _diagonal(speeds * jnp.abs(speeds) / (2 * _BRAKING))


def _launch_velocity(offset: jax.Array) -> jax.Array:
    """The inverse of `_glide`."""
    distances = _diagonal(offset)
    return _diagonal(jnp.sign(distances) * jnp.sqrt(2 * _BRAKING * jnp.abs(distances)))


def _diagonal(vector: jax.Array) -> jax.Array:
    """To coordinates along the table's diagonals, and back."""
    return (_DIAGONALS * vector).sum(1)


def _go_round(obstacle: jax.Array, grip: jax.Array, target: jax.Array) -> jax.Array:
    """Move to `target` just above the table, but over the obstacle if it is in the way."""
    heading, distance = _polar(target - grip[:2])
    ahead, aside = _split(obstacle - grip[:2], heading)
    is_between = (ahead > 0) & (ahead < distance) & (distance > _SIDESTEP)
    is_blocked = is_between & (_length(aside) < _CLEARANCE)
    waits = is_blocked & (grip[2] < _ALONGSIDE) & (_length(obstacle - grip[:2]) < _NEAR)
    rise = jnp.where(is_blocked, _HIGH, _LOW) - grip[2]
    return _action(_GAIN * (target - grip[:2]) * ~waits, _GAIN * rise)


def _action(across: jax.Array, up: jax.Array | float) -> jax.Array:
    """An action within bounds, whose heading is still that of `across`."""
    across /= jnp.maximum(jnp.abs(across).max(), 1)
    return jnp.append(across, jnp.array([up, 0.0]).clip(-1, 1))


def _length(vector: jax.Array) -> jax.Array:
    return jnp.sqrt((vector**2).sum() + 1e-12)


def _polar(vector: jax.Array) -> tuple[jax.Array, jax.Array]:
    return vector / _length(vector), _length(vector)


def _split(vector: jax.Array, heading: jax.Array) -> tuple[jax.Array, jax.Array]:
    """How far `vector` goes along `heading`, and the rest of it."""
    along = (vector * heading).sum()
    return along, vector - along * heading
