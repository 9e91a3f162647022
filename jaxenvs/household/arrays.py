"""Helpers for code that runs both in JAX and in NumPy.

Rooms are set up and proved solvable on the host, by the same rules that step them on the device,
with nothing to compile. The bridge's observation is made on the host too.
"""

from functools import reduce
from operator import or_
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def namespace(*values: Any) -> Any:
    """`jax.numpy` if any of the values is JAX's, else `numpy`."""
    return jnp if any(isinstance(value, jax.Array) for value in values) else np


def take(table: Any, index: Any) -> Any:
    """`table[..., index]`, for indices that are known to be in range."""
    if namespace(table, index) is np:
        return table[..., index]
    rows = jnp.asarray(table).at[..., jnp.asarray(index, jnp.int32)]
    return rows.get(mode="promise_in_bounds", wrap_negative_indices=False)


def in_any_row(rows: Any) -> Any:
    """`rows.any(0)` for a few rows, in a form that XLA fuses with the work around it."""
    return reduce(or_, rows)


def least(values: Any, count: int) -> Any:
    """The indices of up to `count` least values along the last axis, in order."""
    if namespace(values) is np:
        return np.argsort(values, kind="stable")[..., :count]
    return jax.lax.top_k(-values, min(count, values.shape[-1]))[1]


def closest(distances: Any, allowed: Any) -> Any:
    """The first slot with the least distance among those allowed, or slot 0 if none is."""
    xp = namespace(distances, allowed)
    return xp.where(allowed, distances, np.inf).argmin(-1)


def choose(condition: Any, if_true: Any, if_false: Any) -> Any:
    """`where` over two trees, which leaves alone the leaves that they share."""
    where = namespace(condition, *jax.tree.leaves((if_true, if_false))).where
    return jax.tree.map(lambda a, b: a if a is b else where(condition, a, b), if_true, if_false)
