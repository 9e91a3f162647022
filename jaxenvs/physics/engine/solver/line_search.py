"""The step to the minimum of a convex cost along a line (MuJoCo: `PrimalSearch`).

A length of one is the full Newton step, which is exact unless a contact starts, stops or slips.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenvs.core.transforms.xla import in_kernel, stored
from jaxenvs.physics.engine.algebra import TINY, Array, constant

# From lengths, (probes, worlds), to the cost's slopes and curvatures there.
Derivatives = Callable[[Array], tuple[Array, Array]]
Search = Callable[[Derivatives, Array, Array], Array]

MAX_REFINEMENTS = 12
TOLERANCE = 1e-2  # of the cost's slope, relative to that at the start of the line
_LONGEST_STEP = 1e3
_COARSE_GRID = constant(
    [0, 0.003, 0.01, 0.03, 0.07, 0.15, 0.25, 0.4, 0.55, 0.7, 0.85, 1, 1.3, 2, 5, 30], 2
)
_FINE_GRID = constant(np.linspace(0, 1, 16), 2)


def search(derivatives: Derivatives, first_slope: Array, is_open: Array) -> Array:
    """Each world's step length. A kernel refines one guess; XLA tries many at once."""
    if in_kernel():
        return _refine_one_guess(derivatives, first_slope, is_open)
    coarse = _Bracket.on_grid(derivatives, _COARSE_GRID)
    fine = _Bracket.on_grid(derivatives, coarse.low + (coarse.high - coarse.low) * _FINE_GRID)
    return stored(fine.crossing())


def search_roughly(derivatives: Derivatives, first_slope: Array, is_open: Array) -> Array:
    """XLA's `search` on its coarse grid only. That is enough if the length is one."""
    return stored(_Bracket.on_grid(derivatives, _COARSE_GRID).crossing())


class _Bracket(NamedTuple):
    """The probes on either side of the minimum; both are the last one if it lies beyond."""

    low: Array
    high: Array
    fall: Array  # minus the slope at `low`
    rise: Array  # the slope at `high`

    @classmethod
    def on_grid(cls, derivatives: Derivatives, lengths: Array | np.ndarray) -> "_Bracket":
        slopes = stored(derivatives(jnp.asarray(lengths))[0])
        is_before = slopes < 0
        return cls(
            low=jnp.where(is_before, lengths, lengths[0]).max(0),
            high=jnp.where(is_before, lengths[-1], lengths).min(0),
            fall=jnp.where(is_before, -slopes, np.float32(np.inf)).min(0),
            rise=jnp.where(is_before, np.float32(np.inf), slopes).min(0),
        )

    def crossing(self) -> Array:
        """Where the slope is zero, if it is linear within the bracket."""
        share = jnp.where(self.high > self.low, self.fall / (self.fall + self.rise), 0)
        return self.low + (self.high - self.low) * share


class _Guess(NamedTuple):
    length: Array
    low: Array
    high: Array
    is_open: Array
    refinements: Array


def _refine_one_guess(derivatives: Derivatives, first_slope: Array, is_open: Array) -> Array:
    """Newton's method on the slope, which halves its bracket where it would leave it."""

    def refine(guess: _Guess) -> _Guess:
        (slope,), (curvature,) = derivatives(guess.length[None])
        is_open = guess.is_open & (jnp.abs(slope) > TOLERANCE * jnp.abs(first_slope))
        low = jnp.where(slope < 0, guess.length, guess.low)
        high = jnp.where(slope < 0, guess.high, guess.length)
        better = guess.length - slope / (curvature + TINY)
        better = jnp.where((low < better) & (better < high), better, (low + high) / 2)
        return _Guess(
            jnp.where(is_open, better, guess.length), low, high, is_open, guess.refinements + 1
        )

    def is_unfinished(guess: _Guess) -> Array:
        return guess.is_open.any() & (guess.refinements < MAX_REFINEMENTS)

    one = jnp.ones_like(first_slope)
    first = _Guess(one, 0 * one, _LONGEST_STEP * one, is_open & (first_slope < 0), jnp.int32(0))
    return lax.while_loop(is_unfinished, refine, first).length
