"""Solves many small positive definite systems side by side (MuJoCo: `mju_cholSolve`)."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxenvs.core.transforms.derivatives import Vector, linear_map
from jaxenvs.core.transforms.xla import in_kernel, stored
from jaxenvs.physics.engine.algebra import Array, indices

_PANEL = 3  # unknowns eliminated in one pass over the matrix


@jax.custom_jvp
def solve(matrix: Array, diagonal: Array, vector: Array) -> Array:
    """`x` with `(matrix + diag(diagonal)) @ x = vector`."""
    if in_kernel():
        is_diagonal = indices(len(vector), matrix.ndim) == indices(len(vector), vector.ndim)
        return _eliminate(matrix + jnp.where(is_diagonal, diagonal[:, None], 0), vector)
    return _gauss_jordan(matrix, diagonal, vector)


@jax.jit
def _eliminate(matrix: Array, vector: Array) -> Array:
    """With the least arithmetic: LDL' of the upper triangle, from the last unknown to the first.

    In that order a tree's zeros stay zeros.
    """
    eliminated = []
    while len(vector):
        column, inverse = matrix[:-1, -1], 1 / matrix[-1, -1]
        scaled, last = column * inverse, vector[-1]
        eliminated.append((scaled, last * inverse))
        matrix, vector = matrix[:-1, :-1] - scaled[:, None] * column, vector[:-1] - scaled * last
    for scaled, alone in reversed(eliminated):
        vector = jnp.concatenate([vector, (alone - (scaled * vector).sum(0))[None]])
    return vector


def _gauss_jordan(matrix: Array, diagonal: Array, vector: Array) -> Array:
    """In the fewest launches: one for each panel of unknowns."""
    size = len(vector)
    rows, columns = indices(size, matrix.ndim), indices(size + 1, vector.ndim)
    system = jnp.concatenate([matrix, vector[:, None]], 1)
    system += jnp.where(rows == columns, diagonal[:, None], 0)
    for start in range(0, size, _PANEL):
        system = stored(system)  # (size, size - start + 1): spent columns are dropped
        width = min(_PANEL, size - start)
        pivots, rest = system[start : start + width], system[:, width:]
        block, right = pivots[:, :width], pivots[:, width:]
        # Each entry solves the panel for itself, which costs less than two more launches.
        block = jnp.broadcast_to(block[:, :, None, None], (width, width, *rest.shape))
        solved = _solve_panel(block, right)
        for k in range(width):
            rest -= system[:, k : k + 1] * solved[k]
        for k in range(width):
            rest = jnp.where(rows == start + k, solved[k], rest)
        system = rest
    return stored(system[:, 0])


@solve.defjvp
def _solve_tangent(primals: Any, tangents: Any) -> tuple[Array, Array]:
    (matrix, diagonal, _), (d_matrix, d_diagonal, d_vector) = primals, tangents
    x = solve(*primals)
    # A sum that JAX can transpose, which `matvec` is not.
    return x, solve_linearly(matrix, diagonal, d_vector - (d_matrix * x).sum(1) - d_diagonal * x)


def solve_linearly(matrix: Array, diagonal: Array, tangent: Array) -> Array:
    """`solve` with a fixed matrix, as a symmetric map that is its own transpose."""

    def apply(system: tuple[Array, Array], vector: Vector) -> Vector:
        return [solve(*system, *vector)]

    return linear_map(apply, apply, (matrix, diagonal), [tangent], [tangent])[0]


def _solve_panel(block: Array, right: Array) -> list[Array]:
    """Solve for all columns of `right` by an LDL' factorisation that is written out in full."""
    width = len(block)
    factor = {(i, j): block[i, j] for i in range(width) for j in range(i + 1)}
    for k in range(width):
        factor[k, k] = 1 / factor[k, k]
        for i in reversed(range(k + 1, width)):
            multiplier = factor[i, k] * factor[k, k]
            for j in range(k + 1, i + 1):
                factor[i, j] -= multiplier * factor[j, k]
            factor[i, k] = multiplier

    x = list(right)
    for i in range(width):
        for j in range(i):
            x[i] -= factor[i, j] * x[j]
    for i in reversed(range(width)):
        x[i] *= factor[i, i]
        for j in range(i + 1, width):
            x[i] -= factor[j, i] * x[j]
    return x
