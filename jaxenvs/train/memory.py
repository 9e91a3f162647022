"""What a recurrent policy carries from step to step, and the layer that updates it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.core.spaces import Leaf

_FINEST_CHANGE = 0.03  # of the reward, that the network is to notice easily


class Memory(NamedTuple):
    """One world's memory before a step.

    Attributes:
        hidden: The recurrent state.
        action: The last action, between -1 and 1 or as a one-hot.
        reward, change: In RL², the last reward, and by how much it beat the one before.
        episode_begins: Whether the step is its episode's first.
        is_blank: Whether nothing is remembered yet.
    """

    hidden: Any
    action: Any
    reward: Any = np.float32(0)
    change: Any = np.float32(0)
    episode_begins: Any = np.True_
    is_blank: Any = np.True_

    @classmethod
    def blank(cls, size: int, actions: Sequence[Leaf]) -> "Memory":
        return cls(np.zeros(size, np.float32), np.zeros(sum(x.size for x in actions), np.float32))

    def after_acting(
        self, hidden: jax.Array, leaves: Sequence[Leaf], draws: Sequence[jax.Array]
    ) -> "Memory":
        parts = [
            jax.nn.one_hot(draw, leaf.categories) if leaf.categories else draw.clip(-1, 1)
            for leaf, draw in zip(leaves, draws, strict=True)
        ]
        action = jnp.concatenate(parts, dtype=jnp.float32)
        return self._replace(hidden=hidden.ravel(), action=action, is_blank=jnp.zeros((), bool))

    def after_reward(self, reward: jax.Array, ended: jax.Array) -> "Memory":
        reward = jnp.nan_to_num(jnp.asarray(reward, jnp.float32), posinf=0, neginf=0)
        change = jnp.where(self.episode_begins, 0, reward - self.reward)
        return self._replace(reward=reward, change=change, episode_begins=ended)

    def inputs(self) -> jax.Array:
        """What the network reads beside the observation, for a batch. Rewards have any size."""
        rewards = jnp.arcsinh(self.reward), jnp.arcsinh(self.change / _FINEST_CHANGE)
        return jnp.column_stack([self.action, *rewards, self.episode_begins]).astype(jnp.float32)


class GRU(nn.Module):
    """A gated recurrent unit (Cho et al., 2014), which projects all its inputs in one product.

    The rows of `inputs` and of `memory` are every world's first step, then every world's second,
    and so on. `memory.hidden` alone has only the first. It gives the state after each row.
    """

    size: int

    @nn.compact
    def __call__(self, inputs: jax.Array, memory: Memory) -> jax.Array:
        kernel = self.param("kernel", nn.initializers.orthogonal(), (self.size, 3 * self.size))

        def step(hidden: jax.Array, row: Any) -> tuple[jax.Array, jax.Array]:
            projected, is_blank = row
            hidden = jnp.where(is_blank, 0, hidden)
            new, old = jnp.split(projected, 3, -1), jnp.split(hidden @ kernel, 3, -1)
            reset, keep = nn.sigmoid(new[0] + old[0]), nn.sigmoid(new[1] + old[1])
            hidden = keep * hidden + (1 - keep) * nn.tanh(new[2] + reset * old[2])
            return hidden, hidden

        shape = -1, len(memory.hidden)
        projected = nn.Dense(3 * self.size)(inputs).reshape(*shape, 3 * self.size)
        rows = projected, memory.is_blank.reshape(*shape, 1)
        return jax.lax.scan(step, memory.hidden, rows)[1].reshape(-1, self.size)
