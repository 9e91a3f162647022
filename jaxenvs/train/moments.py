"""Running means and variances."""

from collections.abc import Callable
from typing import Any

import chex
import jax
import jax.numpy as jnp
from flax import struct

# An entry that hardly varies in training, such as the height of an untouched puck, must not
# become huge when it finally moves, or differs by a hair in another simulator.
_VARIANCE_FLOOR = 1e-4


class Moments(struct.PyTreeNode):
    count: jax.Array
    mean: jax.Array
    variance: jax.Array

    @classmethod
    def initial(cls, size: int) -> "Moments":
        return cls(jnp.zeros(size), jnp.zeros(size), jnp.ones(size))

    @property
    def std(self) -> jax.Array:
        return jnp.sqrt(self.variance + _VARIANCE_FLOOR)

    def update(
        self, values: jax.Array, weights: jax.Array, sum_devices: Callable[[Any], Any]
    ) -> "Moments":
        """Add a batch of rows, in which each entry of `values` counts `weights` times."""
        chex.assert_shape([values, weights], (len(values), {1, len(self.mean)}))
        count = self.count + sum_devices(weights.sum(0))
        share = 1 / jnp.maximum(count, 1)
        mean = self.mean + share * sum_devices((weights * (values - self.mean)).sum(0))
        old = self.count * (self.variance + (mean - self.mean) ** 2)
        new = sum_devices((weights * (values - mean) ** 2).sum(0))
        return Moments(count, mean, jnp.where(count > 0, share * (old + new), self.variance))
