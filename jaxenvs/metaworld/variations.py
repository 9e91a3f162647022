"""Random starts: a fresh one for each episode, or the original's seeded sets of 50."""

import operator
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.core.checks import check_seed
from jaxenvs.metaworld.task import Variations

GOALS_PER_TASK = 50
_LEAST_SIZE = 6  # of a padded variation: two positions
_MOST_DRAWS = 10_000


Separations = Mapping[tuple[int, int], Any]
"""The least distance between two positions, by the indices at which they start."""


def separations(variations: Variations) -> Separations:
    return dict.fromkeys(variations.separated_pairs(), variations.min_separation)


def _too_close(variation: Any, least: Separations) -> Any:
    each = [
        ((variation[a : a + 2] - variation[b : b + 2]) ** 2).sum() < distance**2
        for (a, b), distance in least.items()
    ]
    return reduce(operator.or_, each or [False])


def padded(values: Sequence[float] | np.ndarray, size: int = _LEAST_SIZE) -> np.ndarray:
    """`values`, with zeros appended if there are fewer than `size`."""
    return np.pad(np.asarray(values, float), (0, max(size - len(values), 0)))


def draw(key: jax.Array, low: jax.Array, high: jax.Array, least: Separations) -> jax.Array:
    """One fresh variation, padded."""

    def attempt(count: jax.Array) -> jax.Array:
        attempt_key = jax.random.fold_in(key, count)
        return jax.random.uniform(attempt_key, low.shape, jnp.float32, low, high)

    def is_rejected(carry: tuple[jax.Array, jax.Array]) -> jax.Array:
        return (carry[0] == 0) | _too_close(carry[1], least)

    return jax.lax.while_loop(
        is_rejected, lambda carry: (carry[0] + 1, attempt(carry[0])), (jnp.int32(0), low)
    )[1]


def draw_on_host(generator: Any, variations: Variations) -> np.ndarray:
    """Like `draw`, but with the numbers that the original takes from a NumPy generator."""
    least = separations(variations)
    for _ in range(_MOST_DRAWS):
        variation = padded(generator.uniform(variations.low, variations.high))
        goal = (
            variation[3:6] if variations.fixed_goal is None else padded(variations.fixed_goal)[:3]
        )
        if not _too_close(np.r_[variation[:3], goal, variation[6:]], least):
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
    size = max(len(own[0]) for own in draws)
    return np.array([[padded(kept, size) for kept in own[1::2]] for own in draws])
