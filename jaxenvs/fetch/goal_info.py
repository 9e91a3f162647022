"""What a Fetch reward reads from `info`, beside the two goals."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxenvs.core.goals import entry_of

LEAVING_REWARD = -50.0


def left_workspace(info: Any) -> jax.Array:
    return jnp.asarray(entry_of(info, "left_workspace", False), bool)


def with_leaving_penalty(reward: Any, info: Any) -> jax.Array:
    """Without it, leaving the workspace would be the best escape from negative rewards."""
    return jnp.where(left_workspace(info), LEAVING_REWARD, reward).astype(jnp.float32)
