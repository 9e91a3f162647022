"""gym-rearrangement's scripted reach, which takes the arm to one object after another."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.fetch.observation import Observation

_REACH_SPEED = np.array([0.4, 0.4, 0.2], np.float32)
_LET_GO = np.array([0.0, 0.0, 1.0, 0.01], np.float32)  # rise, and open the fingers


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
    far = jnp.abs(offset) > tolerance
    reach = jnp.append(_REACH_SPEED * jnp.sign(offset) * far, action[3])
    action = jnp.where(placed, _LET_GO, jnp.where(active & far.any(), reach, action))
    return action, jnp.where(placed, jnp.roll(queue, -1).at[-1].set(-1), queue)
