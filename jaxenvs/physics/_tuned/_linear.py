"""Solves many small positive definite systems side by side."""

import jax.numpy as jnp
from jax import lax

from jaxenvs.physics._tuned._math import Array, indices


def solve(matrix: Array, diagonal: Array, vector: Array) -> Array:
    """`x` with `(matrix + diag(diagonal)) @ x = vector`, by Gauss-Jordan elimination."""
    size = len(vector)
    rows = indices(size, 3)
    matrix += jnp.where(rows == indices(size, 2), diagonal, 0)

    def eliminate(pivot: Array, system: Array) -> Array:
        row = system[pivot] / system[pivot, pivot]
        return jnp.where(rows == pivot, row, system - system[:, pivot, None] * row)

    system = jnp.concatenate([matrix, vector[:, None]], 1)
    return lax.fori_loop(0, size, eliminate, system)[:, -1]
