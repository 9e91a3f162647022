"""gym-rearrangement's scripted reach, which takes the arm to one object after another."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.fetch.observation import Observation

_REACH_SPEED = np.array([0.4, 0.4, 0.2], np.float32)
LET_GO = np.array([0.0, 0.0, 1.0, 0.01], np.float32)  # rise, and open the fingers


def reach(offset: Any, tolerance: Any, xp: Any = jnp) -> Any:
    """The hand's motion towards something at `offset`, along the axes where that is far."""
    return _REACH_SPEED * xp.sign(offset) * (xp.abs(offset) > tolerance)


def assist(
    action: jax.Array, seen: Observation, goals: jax.Array, queue: jax.Array, tolerance: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The action to take in place of the agent's, and the queue for the next step.

    `queue` lists the objects still to be placed, the current one first, padded with -1.
    """
    current = queue[0]
    active = current >= 0
    offset = seen.objects_from_grip[current]
    placed = active & (jnp.linalg.norm(seen.objects[current] - goals[current]) < tolerance)
    motion = reach(offset, tolerance)
    reaching = jnp.append(motion, action[3])
    action = jnp.where(placed, LET_GO, jnp.where(active & motion.any(), reaching, action))
    return action, jnp.where(placed, jnp.roll(queue, -1).at[-1].set(-1), queue)
