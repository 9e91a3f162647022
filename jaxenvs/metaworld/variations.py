"""Random starts: a fresh one for each episode, or the original's seeded sets of 50."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.core.checks import check_seed
from jaxenvs.metaworld.task import Variations

GOALS_PER_TASK = 50
LARGEST_SIZE = 6
_MOST_DRAWS = 10_000


def _too_close(variation: np.ndarray | jax.Array, min_separation: float | jax.Array) -> jax.Array:
    return ((variation[:2] - variation[3:5]) ** 2).sum() < min_separation**2  # type: ignore[return-value]


def padded(values: Sequence[float] | np.ndarray) -> np.ndarray:
    return np.pad(np.asarray(values, float), (0, LARGEST_SIZE - len(values)))


def draw(key: jax.Array, low: jax.Array, high: jax.Array, min_separation: jax.Array) -> jax.Array:
    """One fresh variation, padded."""

    def attempt(count: jax.Array) -> jax.Array:
        attempt_key = jax.random.fold_in(key, count)
        return jax.random.uniform(attempt_key, low.shape, jnp.float32, low, high)

    def is_rejected(carry: tuple[jax.Array, jax.Array]) -> jax.Array:
        return (carry[0] == 0) | _too_close(carry[1], min_separation)

    return jax.lax.while_loop(
        is_rejected, lambda carry: (carry[0] + 1, attempt(carry[0])), (jnp.int32(0), low)
    )[1]


def draw_on_host(generator: Any, variations: Variations) -> np.ndarray:
    """Like `draw`, but with the numbers that the original takes from a NumPy generator."""
    for _ in range(_MOST_DRAWS):
        variation = padded(generator.uniform(variations.low, variations.high))
        goal = variation[3:] if variations.fixed_goal is None else variations.fixed_goal
        if not _too_close(np.r_[variation[:3], goal], variations.min_separation):
            return variation
    raise ValueError(f"Hardly any draw from {variations} is far enough apart.")


def goal_sets(distributions: Sequence[Variations], seed: int | None) -> np.ndarray:
    """Each task's 50 variations, padded: those that the original benchmark has for this seed."""
    if seed is not None:
        check_seed(seed)
    generator = np.random.RandomState(seed)

    # The original resets twice for each goal and keeps the second draw.
    count = 2 * GOALS_PER_TASK
    draws = [[draw_on_host(generator, each) for _ in range(count)] for each in distributions]
    return np.array(draws)[:, 1::2]
