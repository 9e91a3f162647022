"""Scripted policies. They keep no memory, so they can take over in any state."""

import jax
import jax.numpy as jnp

from jaxenvs.fetch import grid
from jaxenvs.fetch.grid import planar_distance
from jaxenvs.fetch.observation import Observation
from jaxenvs.fetch.scene import OBJECT_RADIUS, RESTING_HEIGHT

_GAIN = 20.0  # asks for the whole remaining distance in one step
_TRAVEL_HEIGHT = 0.5  # the fingertips, and whatever they hold, pass over other objects
_ALIGNED = 0.012  # near enough to a target to descend on it, grasp or let go
_PLACED = 0.02  # near enough to its goal for an object to be left alone
_IN_GRIP = OBJECT_RADIUS + 0.005  # from the middle of the fingers to an object between them
_SET_DOWN = RESTING_HEIGHT + 0.004  # low enough to let an object go
_FUNNEL_SLOPE, _ALLOWED_SAG = 4, 0.025  # of the path down to a target
_WIDEST_GRASP = 0.072  # across the diagonal of a cube
_OPEN, _CLOSE = 1.0, -1.0


def reach(seen: Observation, goals: jax.Array) -> jax.Array:
    """Go straight to the goal."""
    return _move(goals[0] - seen.grip, _CLOSE)


def pick_and_place(seen: Observation, goals: jax.Array) -> jax.Array:
    """Fetch the one object, and hold it at its goal."""
    carry = _move(goals[0] - seen.objects[0], _CLOSE)
    return jnp.where(_held(seen)[0], carry, _pick(seen, seen.objects[0]))


def rearrange(seen: Observation, goals: jax.Array) -> jax.Array:
    """Move the nearest object whose goal is free. If none is, move one aside to a spare cell."""
    others = ~jnp.eye(len(goals), dtype=bool)
    in_the_way = grid.crowds(goals, seen.objects) & others
    unplaced = planar_distance(seen.objects, goals) > _PLACED
    blocked = in_the_way.any(1)
    movable = unplaced & ~blocked
    blocking = unplaced & (in_the_way & unplaced[:, None]).any(0)
    wanted = jnp.where(movable.any(), movable, blocking)

    held = _held(seen)
    distance = planar_distance(seen.objects, seen.grip)
    chosen = jnp.where(held.any(), held.argmax(), jnp.where(wanted, distance, jnp.inf).argmin())
    pos = seen.objects[chosen]

    cells = jnp.asarray(grid.CELLS)
    taken = (grid.crowds(cells, seen.objects) & others[chosen]).any(1)
    taken |= grid.crowds(cells, goals).any(1)
    spare = cells[jnp.where(taken, jnp.inf, planar_distance(cells, pos)).argmin()]
    place = _place(pos, jnp.where(blocked[chosen], spare, goals[chosen]))

    rest = _move(jnp.array([0.0, 0.0, _TRAVEL_HEIGHT - seen.grip[2]]), _OPEN)
    return jnp.where(held.any(), place, jnp.where(wanted.any(), _pick(seen, pos), rest))


def _move(offset: jax.Array, fingers: float | jax.Array) -> jax.Array:
    return jnp.append((_GAIN * offset).clip(-1, 1), fingers)


def _held(seen: Observation) -> jax.Array:
    """Whether each object is between fingers that have closed on it."""
    between = jnp.linalg.norm(seen.objects_from_grip, axis=1) < _IN_GRIP
    gap = seen.fingers.sum()
    return between & (gap > OBJECT_RADIUS) & (gap < _WIDEST_GRASP)


def _over(pos: jax.Array, target: jax.Array, ready: jax.Array | bool = True) -> jax.Array:
    """The offset that takes `pos` up, across and, once `ready`, down to `target`."""
    distance = planar_distance(pos, target)
    # The path is a funnel, so that a small error near the target does not send it up again.
    height = target[2] + _FUNNEL_SLOPE * jnp.maximum(distance - _ALIGNED, 0)
    height = jnp.where(ready, jnp.minimum(height, _TRAVEL_HEIGHT), _TRAVEL_HEIGHT)
    clear = (pos[2] > height - _ALLOWED_SAG) | (distance < _ALIGNED)
    return jnp.append((target - pos)[:2] * clear, height - pos[2])


def _pick(seen: Observation, target: jax.Array) -> jax.Array:
    gap = seen.fingers.sum()
    grasp = (gap > OBJECT_RADIUS) & (jnp.linalg.norm(target - seen.grip) < _ALIGNED)
    offset = _over(seen.grip, target, ready=(gap > _WIDEST_GRASP) | grasp)
    return _move(offset, jnp.where(grasp, _CLOSE, _OPEN))


def _place(pos: jax.Array, target: jax.Array) -> jax.Array:
    arrived = (planar_distance(pos, target) < _ALIGNED) & (pos[2] < _SET_DOWN)
    offset = _over(pos, target.at[2].set(RESTING_HEIGHT))
    return _move(offset * ~arrived, jnp.where(arrived, _OPEN, _CLOSE))
