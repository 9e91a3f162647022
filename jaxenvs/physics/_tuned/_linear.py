"""Solves many small positive definite systems side by side."""

import jax.numpy as jnp

from jaxenvs.physics._tuned._fusion import stored
from jaxenvs.physics._tuned._math import Array, indices

_PANEL = 3  # unknowns eliminated in one pass over the matrix


def solve(matrix: Array, diagonal: Array, vector: Array) -> Array:
    """`x` with `(matrix + diag(diagonal)) @ x = vector`, by blocked Gauss-Jordan elimination."""
    size = len(vector)
    rows = indices(size, matrix.ndim)
    matrix += jnp.where(rows == indices(size, vector.ndim), diagonal, 0)
    system = stored(jnp.concatenate([matrix, vector[:, None]], 1))
    for start in range(0, size, _PANEL):
        width = min(_PANEL, size - start)
        pivots = system[start : start + width]
        solved = _solve_panel(pivots[:, :width], pivots[:, width:])
        rest = system[:, width:]
        for k in range(width):
            rest -= system[:, k : k + 1] * solved[k]
        for k in range(width):
            rest = jnp.where(rows == start + k, solved[k], rest)
        system = stored(rest)
    return system[:, 0]


def _solve_panel(block: Array, right: Array) -> Array:
    """Solve for all columns of `right` by an LDL' factorisation that is written out in full."""
    width = len(block)
    entries = {(i, j): block[i, j] for i in range(width) for j in range(i + 1)}
    for k in range(width):
        entries[k, k] = 1 / entries[k, k]
        for i in reversed(range(k + 1, width)):
            multiplier = entries[i, k] * entries[k, k]
            for j in range(k + 1, i + 1):
                entries[i, j] -= multiplier * entries[j, k]
            entries[i, k] = multiplier
    factor = dict(zip(entries, stored(jnp.stack(list(entries.values()))), strict=True))

    x = list(right)
    for i in range(width):
        for j in range(i):
            x[i] -= factor[i, j] * x[j]
    for i in reversed(range(width)):
        x[i] *= factor[i, i]
        for j in range(i + 1, width):
            x[i] -= factor[j, i] * x[j]
    return stored(jnp.stack(x))
