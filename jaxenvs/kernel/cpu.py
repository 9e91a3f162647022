"""Runs kernels on XLA's pool of CPU threads, from a handler that is itself LLVM's IR.

The handler sorts the worlds by kernel into blocks, of one world for each lane. It asks the pool for
helpers, and then it and they take blocks until none is left. It waits only for blocks that have
been begun, so a busy pool can slow it but never stop it.
"""

import ctypes
import functools
import threading
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from llvmlite import ir

from jaxenvs.kernel.build import build_launcher, symbol
from jaxenvs.kernel.builder import (
    HANDLER,
    I32,
    I64,
    NULL,
    POINTER,
    VOID,
    Builder,
    Handler,
    Value,
    number,
)
from jaxenvs.kernel.cache import Code
from jaxenvs.kernel.machine import Machine, load
from jaxenvs.kernel.rows import LEVELS, Choice, define_run

# The words of a *job*, which the handler shares with its helpers. The last to leave frees it. The
# addresses of XLA's arrays follow: the operands, the results and the plan.
_USERS, _NEXT_BLOCK, _BLOCKS_DONE, _BLOCKS, _WORLDS, _ARRAYS = range(6)
_BLOCK_WORDS = 3  # a block's kernel, its start in the order of the worlds, and its count
_ALIGNMENT = 64
_LEAST_SHARE = 40_000  # instructions, below which a helper would wake too late to help
_registering = threading.Lock()
_targets: set[str] = set()


def launch(
    choice: Choice,
    machine: Machine,
    threads: int,
    rank: jax.Array,
    arrays: Sequence[jax.Array],
    results: Sequence[jax.ShapeDtypeStruct],
) -> Sequence[jax.Array]:
    """The results of each world's kernel."""
    worlds = len(rank)
    blocks = worlds // machine.lanes + len(choice.kernels) + 1
    cost = max(kernel.cost for kernel in choice.kernels)
    cost += machine.lanes * sum(choice.inputs + choice.outputs)
    busy_blocks = min(worlds, blocks - 2)
    threads = max(min(threads, busy_blocks, busy_blocks * cost // _LEAST_SHARE), 1)
    plan = jax.ShapeDtypeStruct((worlds + _BLOCK_WORDS * blocks,), np.int32)
    # Its length alone is read. As a constant, the number would need a handler of its own.
    crew = jax.ShapeDtypeStruct((threads,), np.int8)
    return jax.ffi.ffi_call(register(choice, machine), (*results, plan, crew))(rank, *arrays)[:-2]


def register(choice: Choice, machine: Machine) -> str:
    """The name under which XLA knows the handler. It is the same in every process."""
    launcher = build_launcher(launcher_text(choice, machine), machine)
    name = f"jaxenvs_kernel_{launcher.key}"
    with _registering:
        if name not in _targets:
            imports = {symbol(kernel): _address(kernel) for kernel in choice.kernels}
            handler = ctypes.CFUNCTYPE(None)(load(launcher.code, HANDLER, imports))
            jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(handler), platform="cpu")
            _targets.add(name)
    return name


@functools.cache
def _address(kernel: Code) -> int:
    return load(kernel.code, symbol(kernel), {})


def launcher_text(choice: Choice, machine: Machine) -> str:
    module = ir.Module()
    work = _define_work(module, choice, machine)
    leave = _define_leave(module)
    helper = Builder(module, "help", VOID, POINTER)
    helper.function.linkage = "internal"
    memory = _allocate_workspace(helper, choice, machine)
    with helper.if_then(helper.is_set(memory)):
        helper.call(work, [*helper.arguments, memory])
    helper.call(leave, helper.arguments)
    helper.ret_void()

    code = Handler(module)
    rank, *buffers = code.buffers(1 + len(choice.inputs), len(choice.outputs) + 2)
    job = code.external("calloc", POINTER, number(_ARRAYS + len(buffers)), number(8))
    memory = _allocate_workspace(code, choice, machine)
    has_memory = code.and_(code.is_set(job), code.is_set(memory))
    code.fail_if(code.not_(has_memory), "There is no memory left for a kernel.")
    arrays = [code.read(buffer, "Buffer", "data") for buffer in buffers]
    for word, array in enumerate(arrays, _ARRAYS):
        code.set(job, word, array)
    worlds, ranks = code.length(rank), code.read(rank, "Buffer", "data")
    blocks = _plan(code, len(choice.kernels) + 1, machine.lanes, ranks, worlds, arrays[-2])
    for word, value in ((_USERS, 1), (_BLOCKS, blocks), (_WORLDS, worlds)):
        code.set(job, word, value)

    _ask_for_helpers(code, helper.function, job, code.least(code.length(buffers[-1]), blocks))
    code.call(work, [job, memory])
    with code.repeat() as only_while:
        done = code.load_atomic(code.at(job, _BLOCKS_DONE, I64), "acquire", 8, typ=I64)
        only_while(code.less(done, blocks))
        code.external("sched_yield", I32)
    code.call(leave, [job])
    code.ret(NULL)
    return str(module)


def _allocate_workspace(code: Builder, choice: Choice, machine: Machine) -> Value:
    """Not one of XLA's arrays: it runs a program on one thread only if all of those are small."""
    size = 4 * choice.cells * machine.cell_words + _ALIGNMENT
    return code.external("malloc", POINTER, number(size))


def _count(code: Builder, job: Value, word: int, change: int = 1) -> Value:
    """Change one of the job's counters, and give its value before."""
    return code.atomic_rmw("add", code.at(job, word, I64), number(change), "acq_rel")


def _plan(
    code: Builder, kernels: int, lanes: int, ranks: Value, worlds: Value, plan: Value
) -> Value:
    """Fill `plan` with the worlds in order of rank, and then the blocks. Gives their number."""
    places, placed, blocks = code.array(I64, kernels * LEVELS), code.array(I64), code.array(I64)

    def advance(counters: Value, which: Value | int, by: Value | int = 1) -> Value:
        before = code.get(counters, which)
        code.set(counters, which, code.add(before, number(by)))
        return before

    with code.range(0, kernels * LEVELS) as rank:
        code.set(places, rank, 0)
    with code.range(0, worlds) as world:
        advance(places, code.sext(code.get(ranks, world, I32), I64))
    code.set(placed, 0, 0)
    code.set(blocks, 0, 0)
    with code.range(0, kernels) as kernel:
        first, lowest = code.get(placed), code.mul(kernel, number(LEVELS))
        with code.range(lowest, code.add(lowest, number(LEVELS))) as rank:
            code.set(places, rank, advance(placed, 0, code.get(places, rank)))
        with code.range(first, end := code.get(placed), lanes) as start:
            block = _block(code, plan, worlds, advance(blocks, 0))
            for word, value in enumerate((kernel, start, code.least(code.sub(end, start), lanes))):
                code.set(block, word, code.trunc(value, I32))
    with code.range(0, worlds) as world:
        place = advance(places, code.sext(code.get(ranks, world, I32), I64))
        code.set(plan, place, code.trunc(world, I32))
    return code.get(blocks)


def _block(code: Builder, plan: Value, worlds: Value, block: Value) -> Value:
    return code.at(plan, code.add(worlds, code.mul(block, number(_BLOCK_WORDS))), I32)


def _ask_for_helpers(code: Handler, task: Any, job: Value, threads: Value) -> None:
    """XLA may have no pool, as for a program that it runs on the caller's thread."""

    def discard(error: Value) -> None:
        code.api("Error_Destroy", error=error)

    with code.if_then(code.less(1, threads)):
        pool = code.array(I64)
        code.set(pool, 0, 0)
        error, _ = code.api("ThreadPool_NumThreads", num_threads=pool)
        with code.if_then(code.is_set(error)):
            discard(error)
        with code.range(1, code.least(threads, code.get(pool))):
            _count(code, job, _USERS)
            error, _ = code.api("ThreadPool_Schedule", task=task, data=job)
            with code.if_then(code.is_set(error)):
                discard(error)
                _count(code, job, _USERS, -1)


def _define_work(module: Any, choice: Choice, machine: Machine) -> Any:
    """`work(job, memory)` runs blocks, and frees the memory.

    A late helper finds no block. By then the arrays may be gone, and it does not touch them.
    """
    run = define_run(module, choice, machine)
    code = Builder(module, "work", VOID, POINTER, POINTER)
    code.function.linkage = "internal"
    job, memory = code.arguments
    arrays = code.at(job, _ARRAYS, POINTER)
    plan = code.get(arrays, choice.arrays, POINTER)
    start = code.add(code.ptrtoint(memory, I64), number(_ALIGNMENT - 1))
    workspace = code.inttoptr(code.and_(start, number(-_ALIGNMENT)), POINTER)
    with code.repeat() as only_while:
        only_while(code.less(taken := _count(code, job, _NEXT_BLOCK), code.get(job, _BLOCKS)))
        block = _block(code, plan, code.get(job, _WORLDS), taken)
        kernel, first, count = (
            code.sext(code.get(block, x, I32), I64) for x in range(_BLOCK_WORDS)
        )
        code.call(run, [kernel, arrays, code.at(plan, first, I32), count, workspace])
        _count(code, job, _BLOCKS_DONE)
    code.external("free", VOID, memory)
    code.ret_void()
    return code.function


def _define_leave(module: Any) -> Any:
    code = Builder(module, "leave", VOID, POINTER)
    code.function.linkage = "internal"
    with code.if_then(code.less(_count(code, code.arguments[0], _USERS, -1), 2)):
        code.external("free", VOID, *code.arguments)
    code.ret_void()
    return code.function
