"""The distributions that actions are drawn from: one for each `Discrete` or `Box`."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.core.spaces import Leaf


class Categorical(NamedTuple):
    logits: jax.Array

    def draw(self, key: jax.Array) -> jax.Array:
        return jax.random.categorical(key, self.logits)

    def mode(self) -> jax.Array:
        return self.logits.argmax(-1)

    def log_prob(self, draw: jax.Array) -> jax.Array:
        is_drawn = draw[..., None] == jnp.arange(self.logits.shape[-1])
        return jnp.where(is_drawn, jax.nn.log_softmax(self.logits), 0).sum(-1)

    def entropy(self) -> jax.Array:
        return -(jax.nn.softmax(self.logits) * jax.nn.log_softmax(self.logits)).sum(-1)


class Gaussian(NamedTuple):
    mean: jax.Array
    log_std: jax.Array

    def draw(self, key: jax.Array) -> jax.Array:
        return self.mean + jnp.exp(self.log_std) * jax.random.normal(key, self.mean.shape)

    def mode(self) -> jax.Array:
        return self.mean

    def log_prob(self, draw: jax.Array) -> jax.Array:
        return jax.scipy.stats.norm.logpdf(draw, self.mean, jnp.exp(self.log_std)).sum(-1)

    def entropy(self) -> jax.Array:
        return (self.log_std + 0.5 * np.log(2 * np.pi * np.e)).sum(-1)


class Squashed(NamedTuple):
    """The tanh of a Gaussian, whose draws lie between -1 and 1."""

    mean: jax.Array
    log_std: jax.Array

    def draw(self, key: jax.Array) -> jax.Array:
        return self.draw_with_log_prob(key)[0]

    def mode(self) -> jax.Array:
        return jnp.tanh(self.mean)

    def draw_with_log_prob(self, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        raw = Gaussian(*self).draw(key)
        log_slope = 2 * (np.log(2) - raw - jax.nn.softplus(-2 * raw))  # log(1 - tanh²), stably
        return jnp.tanh(raw), Gaussian(*self).log_prob(raw) - log_slope.sum(-1)


def to_action(leaf: Leaf, draw: jax.Array) -> jax.Array:
    """One world's draw as a value of its space. -1 and 1 become the bounds of a bounded `Box`."""
    if leaf.categories is None:
        centre, half_range = _centre_and_half_range(leaf)
        draw = jnp.clip(centre + draw * half_range, np.array(leaf.low), np.array(leaf.high))
        if not np.issubdtype(leaf.dtype, np.floating):
            draw = draw.round()
    return draw.reshape(leaf.shape).astype(leaf.dtype)


def to_draw(leaf: Leaf, action: jax.Array) -> jax.Array:
    """The draw that `to_action` turns into `action`."""
    if leaf.categories:
        return jnp.asarray(action, int)
    centre, half_range = _centre_and_half_range(leaf)
    return (jnp.ravel(action) - centre) / np.where(half_range > 0, half_range, 1)


def _centre_and_half_range(leaf: Leaf) -> tuple[np.ndarray, np.ndarray]:
    low, high = np.array(leaf.low), np.array(leaf.high)
    bounded = np.isfinite(high - low)
    start, end = np.where(bounded, low, -1), np.where(bounded, high, 1)
    return (start + end) / 2, (end - start) / 2
