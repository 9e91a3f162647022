"""Calling kernels from JAX, where the platform can run them."""

import functools
import math
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.core.transforms import xla
from jaxenvs.core.transforms.xla import Platform
from jaxenvs.kernel.interpreter import to_graph
from jaxenvs.kernel.program import Program

T = TypeVar("T")


class Options(NamedTuple):
    """Where kernels run.

    Attributes:
        fused: True for a CPU and CUDA, None for a CPU alone, and False for nowhere.
        threads: The most CPU threads to use.
    """

    fused: bool | None
    threads: int

    def apply_here(self) -> bool:
        """Inside `by_platform`, whether to call a kernel. An exported program cannot."""
        if self.fused is False or xla.is_exported():
            return False
        if xla.platform() is Platform.CPU:
            return bool(self.fused) or can_load("the plain XLA program, which is slow")
        if self.fused and xla.platform() is not Platform.CUDA:
            raise ValueError("fused=True needs a CPU or an NVIDIA GPU.")
        return bool(self.fused)


def call(
    programs: Sequence[Program],
    threads: int,
    index: jax.Array,
    operands: Any,
    like: T,
    level: Any = 0,
) -> T:
    """Inside `by_platform`: for each world, the result of the program at its index.

    Args:
        index: For each world, from 0 to `len(programs)`. With the last, the results are zeros.
        operands: Arrays with a first axis of worlds. A program may take only their first entries.
        like: The shapes of the results. Entries that a program does not give are zeros.
        level: For each world, a guess at its work, from 0 to `LEVELS - 1`. A block takes as long as
            its slowest world, so a CPU puts worlds of a level together. It changes no result.
    """
    # Here, so that a machine on which LLVM does not load can still use the other backends.
    from jaxenvs.kernel import cpu, cuda, machine
    from jaxenvs.kernel.build import build
    from jaxenvs.kernel.rows import LEVELS, Choice

    worlds, (leaves, structure) = len(index), jax.tree.flatten(like)
    if not worlds:
        return jax.tree.map(jnp.zeros_like, like)

    def as_rows(array: Any) -> jax.ShapeDtypeStruct:
        dtype = np.int32 if array.dtype == bool else array.dtype
        return jax.ShapeDtypeStruct((worlds, math.prod(array.shape[1:])), dtype)

    arrays = [
        x.reshape(as_rows(x).shape).astype(as_rows(x).dtype) for x in jax.tree.leaves(operands)
    ]
    results = list(map(as_rows, leaves))
    # The slowest go first, so that the threads end together.
    rank = (index.clip(0, len(programs)) + 1) * LEVELS - 1 - jnp.clip(level, 0, LEVELS - 1)
    rank = rank.astype(np.int32)
    lengths = [tuple(x.shape[1] for x in group) for group in (arrays, results)]
    for program in programs:
        for own, whole in zip((program.inputs, program.outputs), lengths, strict=True):
            if len(own) != len(whole) or np.greater(own, whole).any():
                raise ValueError(f"A kernel with arrays of {own} entries cannot take {whole}.")
    if xla.platform() is Platform.CUDA:
        choice = Choice(build(programs, machine.CUDA), programs, *lengths)
        found = cuda.launch(choice, rank, arrays, results)
    else:
        choice = Choice(build(programs, host := machine.host()), programs, *lengths)
        found = cpu.launch(choice, host, threads, rank, arrays, results)
    shaped = [x.reshape(y.shape).astype(y.dtype) for x, y in zip(found, leaves, strict=True)]
    return jax.tree.unflatten(structure, shaped)


def can_load(alternative: str) -> bool:
    """Whether kernels work on this machine. If not, it warns that `alternative` is used."""
    if fault := load_fault():
        warnings.warn(
            f"jaxenvs cannot load a kernel here ({fault}). It uses {alternative}.", stacklevel=2
        )
    return not fault


@functools.cache
def load_fault() -> str | None:
    """Why no kernel can be compiled and linked here, as where memory may not be executed."""

    def attempt() -> None:
        index, rows = np.zeros(1, np.int32), np.ones((1, 1), np.float32)
        programs = [Program(lambda: to_graph(jax.make_jaxpr(jnp.negative)(rows)), (1,), (1,))]
        with xla.tracing_for(Platform.CPU):
            jax.eval_shape(lambda index, rows: call(programs, 1, index, rows, rows), index, rows)

    with ThreadPoolExecutor(1) as outside_any_trace:
        error = outside_any_trace.submit(attempt).exception()
    return f"{type(error).__name__}: {error}" if error else None
