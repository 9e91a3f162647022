"""GoRight's state, and its deterministic transition."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from gymnax.environments.environment import EnvState

from jaxenvs.core.environment import Params
from jaxenvs.goright.ids import TIME_LIMIT

# The status steps through this cycle. Each (previous, current) pair occurs in it exactly once, so
# a uniform phase gives a uniform starting pair.
STATUS_CYCLE = np.array([0, 0, 5, 0, 10, 5, 5, 10, 10], np.int32)
TOP_STATUS = 10
PRIZE = 3.0
STEP_COST = 1.0


@struct.dataclass
class GoRightParams(Params):
    """The time limit, which may differ between worlds."""

    max_steps_in_episode: int = TIME_LIMIT


@struct.dataclass
class GoRightState(EnvState):
    """The true state, and the offsets that this episode's observations carry.

    Attributes:
        position: The agent's cell, from 0.
        phase: The index of the current status in the cycle 0 0 5 0 10 5 5 10 10.
        lights: Whether each prize light is on.
        offsets: The offset of the position, of the status, and of each light.
    """

    position: jax.Array
    phase: jax.Array
    lights: jax.Array
    offsets: jax.Array

    @property
    def status(self) -> jax.Array:
        return jnp.asarray(STATUS_CYCLE)[self.phase]

    @property
    def previous_status(self) -> jax.Array:
        return jnp.asarray(np.roll(STATUS_CYCLE, 1))[self.phase]


def move(state: GoRightState, right: jax.Array, last_cell: int) -> tuple[GoRightState, jax.Array]:
    """The next state and the reward."""
    won = state.lights.all()
    moved = state.replace(
        time=state.time + 1,
        position=jnp.clip(state.position + jnp.where(right, 1, -1), 0, last_cell),
        phase=(state.phase + 1) % len(STATUS_CYCLE),
    )
    # While the agent waits at the end without the prize, one light moves along the row.
    chase = jnp.append(~state.lights.any(), state.lights[:-1])
    lights = jnp.where(state.position == last_cell, won | chase, moved.status == TOP_STATUS)
    reward = jnp.where(right, jnp.where(won, PRIZE, -STEP_COST), 0.0)
    return moved.replace(lights=lights & (moved.position == last_cell)), reward.astype(jnp.float32)
