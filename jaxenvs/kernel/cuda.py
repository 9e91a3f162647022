"""Runs kernels on an NVIDIA GPU, with a world in each thread.

All the kernels of a call are functions of one PTX module, and each thread calls its own world's.
So a mix is one launch on XLA's stream, which a CUDA graph can capture.
"""

import ctypes
import functools
import re
import threading
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from llvmlite import ir

from jaxenvs.kernel import abi
from jaxenvs.kernel.build import build_launcher
from jaxenvs.kernel.builder import HANDLER, I32, I64, NULL, POINTER, VOID, Builder, Handler, number
from jaxenvs.kernel.machine import CUDA, WARP, Machine, host, load
from jaxenvs.kernel.rows import LEVELS, Choice, define_run

ENTRY = "jaxenvs_entry"
# More than any card runs at once. Each has a workspace, so past this they take several worlds.
MOST_THREADS = 1 << 16
_registering = threading.Lock()
_targets: set[str] = set()


def launch(
    choice: Choice,
    rank: jax.Array,
    arrays: Sequence[jax.Array],
    results: Sequence[jax.ShapeDtypeStruct],
) -> Sequence[jax.Array]:
    """The results of each world's kernel."""
    index = rank // LEVELS
    order = in_whole_warps(index, len(choice.kernels))
    warps = min(len(order), MOST_THREADS) // WARP
    workspaces = jax.ShapeDtypeStruct((warps, choice.cells * WARP), np.int32)
    return jax.ffi.ffi_call(register(choice), (*results, workspaces))(order, index, *arrays)[:-1]


def in_whole_warps(index: jax.Array, kernels: int) -> jax.Array:
    """Each thread's world, or -1. A warp with two kernels would run one after the other."""
    worlds = jnp.arange(len(index), dtype=np.int32)
    if kernels == 1:
        return jnp.pad(worlds, (0, -len(index) % WARP), constant_values=-1)
    counts = (index == np.arange(kernels + 1, dtype=np.int32)[:, None]).sum(1, dtype=np.int32)
    gaps = jnp.cumulative_sum(-counts % WARP, include_initial=True)
    order = jnp.argsort(index).astype(np.int32)
    threads = jnp.full((len(index) // WARP + kernels + 1) * WARP, -1, np.int32)
    return threads.at[worlds + gaps[index[order]]].set(order, unique_indices=True)


def entry_text(choice: Choice, machine: Machine = CUDA) -> str:
    """`entry(threads, order, index, *arrays, workspaces)`, for blocks of one warp."""
    module = ir.Module()
    run = define_run(module, choice, machine)
    code = Builder(module, ENTRY, VOID, I64, *[POINTER] * (choice.arrays + 3))
    threads, order, index, *pointers, workspaces = code.arguments
    if machine == CUDA:
        code.function.calling_convention = "ptx_kernel"
    prefix = "llvm.nvvm.read.ptx.sreg." if machine == CUDA else ""
    warp, warps, lane = (
        code.zext(code.external(f"{prefix}{name}.x", I32), I64)
        for name in ("ctaid", "nctaid", "tid")
    )
    arrays = code.array(POINTER, choice.arrays)
    for place, pointer in enumerate(pointers):
        code.set(arrays, place, pointer)
    workspace = code.at(
        workspaces, code.add(code.mul(warp, number(choice.cells * WARP)), lane), I32
    )
    first = code.add(code.mul(warp, number(WARP)), lane)
    with code.range(first, threads, code.mul(warps, number(WARP))) as thread:
        world = code.sext(code.get(order, thread, I32), I64)
        with code.if_then(code.less(-1, world)):
            kernel = code.sext(code.get(index, world, I32), I64)
            code.call(run, [kernel, arrays, code.at(order, thread, I32), number(1), workspace])
    code.ret_void()
    return str(module)


def ptx(choice: Choice) -> bytes:
    """The kernels and their entry as one module."""
    entry = build_launcher(entry_text(choice), CUDA).code
    header = re.compile(rb"^\.(?:version|target|address_size) .*\n", re.MULTILINE)
    functions = [header.sub(b"", code) for code in dict.fromkeys(x.code for x in choice.kernels)]
    declaration = re.compile(rb"\.extern \.func kernel_[^;]*;")
    return b"".join(
        [*header.findall(entry), *functions, declaration.sub(b"", header.sub(b"", entry))]
    )


def handler_text(arrays: int, results: int) -> str:
    """It only launches: a graph's capture allows neither waiting nor allocating."""
    module = ir.Module()
    code = Handler(module, abi.constant("HANDLER_TRAITS_COMMAND_BUFFER_COMPATIBLE"))
    buffers = code.buffers(2 + arrays, results + 1)
    error, asked = code.api("Stream_Get", stream=NULL)
    with code.if_then(code.is_set(error)):
        code.ret(error)
    # The driver takes the address of each argument.
    arguments = code.array(POINTER, 1 + len(buffers))
    code.set(arguments, 0, code.read(buffers[0], "Buffer", "dims"))
    for place, buffer in enumerate(buffers, 1):
        code.set(arguments, place, code.address(buffer, "Buffer", "data"))
    warps = code.trunc(code.length(buffers[-1]), I32)
    sizes = [warps, *(number(size, I32) for size in (1, 1, WARP, 1, 1, 0))]
    stream = code.read(asked, "Stream_Get_Args", "stream")
    kernel = code.load(ir.GlobalVariable(module, POINTER, "loaded_kernel"), typ=POINTER)
    status = code.external("cuLaunchKernel", I32, kernel, *sizes, stream, arguments, NULL)
    failed = code.icmp_signed("!=", status, number(0, I32))
    code.fail_if(
        failed, "CUDA could not launch jaxenvs' kernel. Pass fused=False to do without it."
    )
    code.ret(NULL)
    return str(module)


def register(choice: Choice) -> str:
    """The name under which XLA knows the handler. It is the same in every process."""
    name = f"jaxenvs_kernel_{build_launcher(entry_text(choice), CUDA).key}"
    with _registering:
        if name not in _targets:
            handler = ctypes.CFUNCTYPE(None)(load_handler(choice))
            jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(handler), platform="CUDA")
            _targets.add(name)
    return name


def load_handler(choice: Choice) -> int:
    """Give the driver the PTX, and link a handler that launches it on any device."""
    cuda = driver()
    library, kernel, module = ctypes.c_void_p(), ctypes.c_void_p(), ptx(choice)
    _kept.append((kernel, module))
    _check(cuda.cuInit(0))
    _check(cuda.cuLibraryLoadData(ctypes.byref(library), module, None, None, 0, None, None, 0))
    _check(cuda.cuLibraryGetKernel(ctypes.byref(kernel), library, ENTRY.encode()))
    handler = build_launcher(handler_text(len(choice.inputs), len(choice.outputs)), host())
    launch_kernel = ctypes.cast(cuda.cuLaunchKernel, ctypes.c_void_p).value or 0
    imports = {"cuLaunchKernel": launch_kernel, "loaded_kernel": ctypes.addressof(kernel)}
    return load(handler.code, HANDLER, imports)


_kept: list[Any] = []  # what the handlers and the driver point to


@functools.cache
def driver() -> Any:
    return ctypes.CDLL("libcuda.so.1")


def _check(status: int) -> None:
    if status:
        raise RuntimeError(
            f"CUDA gave the error {status} for jaxenvs' kernel. Pass fused=False to do without it."
        )
