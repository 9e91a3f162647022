"""For backends that step on the host: packing worlds into rows, and running jobs on threads."""

import functools
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

T = TypeVar("T")


def pack(arrays: Any) -> jax.Array:
    """One row of float32 for each world, since each operand of a callback has a fixed cost."""
    leaves = jax.tree.leaves(arrays)
    return jnp.hstack([x.reshape(len(x), _width(x)).astype(jnp.float32) for x in leaves])


def _width(array: Any) -> int:
    return math.prod(array.shape[1:])


def side_by_side(work: Callable[[T], object], jobs: Sequence[T], threads: int) -> None:
    """Call `work` on each job, starting in order, on this thread and up to `threads - 1` others."""
    queue = iter(jobs)

    def drain() -> None:
        for job in queue:
            work(job)

    helpers = []
    with suppress(RuntimeError):  # No thread starts once Python is exiting.
        for _ in jobs[1:threads]:
            helpers.append(_pool(threads).submit(drain))
    try:
        drain()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()


@functools.cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads - 1, "jaxenvs")
