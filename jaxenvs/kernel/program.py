"""What is given to the compiler. Making one needs no LLVM."""

import gc
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import jax

from jaxenvs.kernel.graph import Graph


class Program(NamedTuple):
    """A function of one world, from arrays to arrays.

    Attributes:
        graph: Builds it. It is not called if the cache has the `identity`.
        inputs, outputs: How many entries each array has.
        identity: A hash of all that decides the graph, if that is quicker to find than the graph.
    """

    graph: Callable[[], Graph]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    identity: str | None = None


def sizes(tree: Any) -> tuple[int, ...]:
    """For a `Program`: how many entries each array has."""
    return tuple(math.prod(leaf.shape) for leaf in jax.tree.leaves(tree))


@contextmanager
def without_collection() -> Iterator[None]:
    """Python's collector would scan a growing graph again and again, and find nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
