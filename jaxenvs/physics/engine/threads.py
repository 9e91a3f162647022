"""Steps a batch on every core of a CPU.

XLA:CPU runs the loops of one program one after another, even if they are independent. So each
bucket is compiled as a program of its own, which a host callback feeds from several threads. That
program does not depend on the size of the batch or on the code round it, so it is compiled once.
"""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenvs.core.xla import CPU_BLOCK, HostFunction, call_host, compile_apart, in_one_kernel
from jaxenvs.physics.engine.algebra import Array
from jaxenvs.physics.engine.blocks import CONTACT_BLOCK
from jaxenvs.physics.engine.buckets import Bucket, Job, group_scenes, padded_like
from jaxenvs.physics.engine.step import Effort, step
from jaxenvs.physics.host_threads import pack, row_width, side_by_side, unpack
from jaxenvs.physics.interface import Scene

_BLOCKS_PER_CALL = 8  # at most; enough to hide the cost of a call from Python
_CALLS_PER_THREAD = 2  # at least, if there are blocks enough, so that the threads end together
# By its size, about how long a block takes. Small ones suit a batch that would leave threads idle.
_BLOCK_TIMES = {CPU_BLOCK: 32, 8: 13, 1: 5}
_NO_WORLD = -1  # in the place of a scene
_KEPT_PROGRAMS = 32


def run_on_threads(
    scenes: Sequence[Scene],
    threads: int,
    job: Job,
    blank: Callable[..., Any],
    scene_index: Array,
    *arrays: Any,
) -> Any:
    """Do a job for worlds along the first axis. `blank(*arrays)` has the shapes of the results."""
    worlds, (buckets, ranks, edges) = len(scene_index), group_scenes(scenes)
    block = min(_BLOCK_TIMES, key=lambda size: -(-worlds // (size * threads)) * _BLOCK_TIMES[size])
    operands = jnp.asarray(ranks)[scene_index], *arrays
    results = blank(*arrays)
    shapes = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct((block, *x.shape[1:]), x.dtype), (operands, results)
    )
    # On other threads, also so that they are traced outside the caller's transformations.
    with ThreadPoolExecutor(threads) as pool:
        programs = list(pool.map(lambda bucket: _program(bucket, job, *shapes), buckets))
    scheduler = _Scheduler(programs, edges, block, threads, worlds, row_width(results))
    like = jax.ShapeDtypeStruct((worlds, row_width(results)), jnp.float32)
    return unpack(call_host(scheduler.step, like, pack(operands)), results)


@functools.lru_cache(_KEPT_PROGRAMS)
def _program(bucket: Bucket, job: Job, operands: Any, results: Any) -> HostFunction:
    """From rows of `operands` to rows of `results` and then workloads. Shapes are of one block."""
    block = operands[0].shape[0]

    def step_blocks(rows: Array) -> Array:
        blocks = rows.reshape(_BLOCKS_PER_CALL, block, -1)

        def step_block(index: Array, out: Array) -> Array:
            *stepped, effort = bucket.run(job, *unpack(blocks[index], operands))
            return out.at[index].set(
                pack((padded_like(tuple(stepped), results), _workload(effort)))
            )

        out = jnp.zeros((_BLOCKS_PER_CALL, block, row_width(results) + 1), jnp.float32)
        count = (blocks[:, 0, 0] != _NO_WORLD).sum(dtype=jnp.int32)
        return lax.fori_loop(0, count, step_block, out).reshape(len(rows), -1)

    rows = jax.ShapeDtypeStruct((_BLOCKS_PER_CALL * block, row_width(operands)), jnp.float32)
    if job is not step:  # A derivative is too long for one kernel.
        return compile_apart(step_blocks, rows)
    # As one kernel it compiles in twice the time, but never leaves the thread that calls it.
    return compile_apart(functools.partial(in_one_kernel, step_blocks), rows)


def _workload(effort: Effort) -> Array:
    """Roughly in proportion to the time that a block of such worlds takes."""
    contact_blocks = -(-effort.contacts // CONTACT_BLOCK)
    return ((contact_blocks + 1) * (effort.iterations + 2)).sum(1)


class _Scheduler:
    """Hands out rows to the buckets' programs.

    A block takes as long as its hardest world, so worlds are sorted by how hard their last step
    was. That memory affects the time alone: no world's result depends on its neighbours.
    """

    def __init__(
        self,
        programs: Sequence[HostFunction],
        edges: np.ndarray,
        block: int,
        threads: int,
        worlds: int,
        width: int,
    ) -> None:
        self._programs, self._edges, self._block, self._threads = programs, edges, block, threads
        self._width, self._workload = width, np.zeros(worlds, np.float32)
        blocks = worlds // (block * threads * _CALLS_PER_THREAD)
        self._call_size = block * min(max(blocks, 1), _BLOCKS_PER_CALL)

    def step(self, rows: np.ndarray) -> np.ndarray:
        rank, workload = rows[:, 0], self._workload
        bucket = np.searchsorted(self._edges[1:], rank, "right")
        order = np.lexsort((rank, -workload, bucket))
        ends = np.bincount(bucket, minlength=len(self._programs)).cumsum().tolist()
        calls = [
            order[first : min(first + self._call_size, end)]
            for start, end in pairwise([0, *ends])
            for first in range(start, end, self._call_size)
        ]
        calls.sort(key=lambda members: -workload[members[0]])
        out = np.empty((len(rows), self._width + 1), np.float32)

        def run(members: np.ndarray) -> None:
            own, count = bucket[members[0]], len(members)
            # The last block is filled with copies of the last world.
            chunk = rows[members.take(np.arange(_BLOCKS_PER_CALL * self._block), mode="clip")]
            chunk[:, 0] -= self._edges[own]
            chunk[count + -count % self._block :, 0] = _NO_WORLD
            out[members] = self._programs[own](chunk)[:count]

        side_by_side(run, calls, self._threads)
        self._workload = out[:, -1]
        return out[:, :-1]
