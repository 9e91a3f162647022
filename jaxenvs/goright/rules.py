"""GoRight's state, and its deterministic transition."""

from typing import Any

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
# The largest offsets of the observations.
POSITION_OFFSET, STATUS_OFFSET, LIGHT_OFFSET = 0.25, 1.25, 0.25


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
    moved = state.replace(
        time=state.time + 1,
        position=next_position(state.position, right, last_cell),
        phase=(state.phase + 1) % len(STATUS_CYCLE),
    )
    won, is_at_end = state.lights.all(), moved.position == last_cell
    waited = won | chase(state.lights)
    lights = jnp.where(state.position == last_cell, waited, moved.status == TOP_STATUS) & is_at_end
    return moved.replace(lights=lights), reward(won, right, is_at_end).astype(jnp.float32)


# These parts of a move run on the host too, with NumPy as `xp`.


def next_position(position: Any, right: Any, last_cell: int, xp: Any = jnp) -> Any:
    return xp.clip(position + xp.where(right, 1, -1), 0, last_cell)


def chase(lights: Any, xp: Any = jnp) -> Any:
    """While the agent waits at the end without the prize, one light moves along the row."""
    return xp.append(~lights.any(), lights[:-1])


def reward(won: Any, right: Any, is_at_end: Any, xp: Any = jnp) -> Any:
    return xp.where(won & is_at_end, PRIZE, xp.where(right, -STEP_COST, 0.0))
