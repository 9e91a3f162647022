"""Products of small vectors and matrices, whose components lie along the first axes.

With the long axis last XLA vectorises them, and sums spelt out fuse into one kernel that no GPU
runs in reduced precision.
"""

from typing import Any

import jax.numpy as jnp


def dot(a: Any, b: Any) -> Any:
    """The sum of products along the first axis, of arrays or of lists of arrays."""
    return sum((a[i] * b[i] for i in range(1, len(a))), a[0] * b[0])


def product(a: Any, b: Any) -> Any:
    """Matrix products, of shapes (i, k, ...) and (k, j, ...)."""
    return dot(a.swapaxes(0, 1)[:, :, None], b[:, None])


def larger(a: Any, b: Any) -> Any:
    """One instruction on a CPU, where `jnp.maximum` takes three so that it can pass on a NaN."""
    return jnp.where(a > b, a, b)


def smaller(a: Any, b: Any) -> Any:
    return jnp.where(a < b, a, b)


def clamp(x: Any, least: Any, most: Any) -> Any:
    return smaller(larger(x, least), most)
