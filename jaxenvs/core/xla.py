"""Every hint to XLA, and every experimental or private JAX interface, that the library uses.

No hint changes what is computed, and each function here has a fallback in plain JAX. The
fallbacks are taken if `JAXENVS_PLAIN_XLA=1` is set, or if this JAX lacks one of the interfaces.
A CPU then runs the program that is shaped for accelerators: the same physics, much more slowly.
"""

import enum
import functools
import itertools
import math
import os
import warnings
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

try:
    from jax._src.compiler import compile_or_get_cached
    from jax._src.xla_bridge import backends_are_initialized
    from jax.experimental.buffer_callback import buffer_callback
    from jax.experimental.xla_metadata import set_xla_metadata
    from jax.extend.backend import get_compile_options
    from jax.extend.core import Primitive
    from jax.interpreters import mlir
    from jaxlib.xla_client import CompileOptions, DeviceList, batched_device_put, make_cpu_client
except ImportError as error:
    _missing_interface: ImportError | None = error
else:
    _missing_interface = None

T = TypeVar("T")

# XLA:CPU vectorises a sum across worlds only if it is short enough for LLVM to unroll.
LONGEST_CPU_SUM = 24
# The worlds that a CPU steps at once: two AVX-512 registers, and too many to be unrolled.
CPU_BLOCK = 32
_LONGEST_GPU_SUM, _GPU_RUN = 31, 8
_LLVM_FLAGS = {
    # Or the simplest loops over a block's worlds are unrolled into scalar code, not vectorised.
    "-unroll-full-max-count": str(LONGEST_CPU_SUM),
    # Or a kernel becomes one huge function, which takes a third longer to compile.
    "-force-remove-attribute": "alwaysinline",
}


def is_plain() -> bool:
    """Whether to do without hints and experimental interfaces."""
    if _missing_interface:
        warnings.warn(
            f"jaxenvs runs slowly on JAX {jax.__version__}: {_missing_interface}", stacklevel=1
        )
    return bool(_missing_interface) or os.environ.get("JAXENVS_PLAIN_XLA") == "1"


def has_started() -> bool:
    """Whether JAX is known to have started its backends, and with them its threads."""
    return not _missing_interface and backends_are_initialized()


# Which machine a program is being traced for.


class _Target(enum.Enum):
    ACCELERATOR = enum.auto()
    THIS_CPU = enum.auto()
    ANY_CPU = enum.auto()


_target = ContextVar("target", default=_Target.ACCELERATOR)


@contextmanager
def _tracing_for(target: _Target) -> Iterator[None]:
    token = _target.set(target)
    try:
        yield
    finally:
        _target.reset(token)


def for_cpu() -> bool:
    """Inside `by_platform` or `compile_apart`, whether the program will run on a CPU."""
    return _target.get() is not _Target.ACCELERATOR


def for_this_cpu() -> bool:
    """Like `for_cpu`, and the program may call this process, which an exported one may not."""
    return _target.get() is _Target.THIS_CPU


def by_platform(function: Callable[..., T], like: T, *operands: Any) -> T:
    """`function(*operands)`, traced only once the platform is known, so that it can ask `for_cpu`.

    `lax.platform_dependent` would trace it for each platform, and again under each `vmap`. The
    result has the shapes of `like`. There is no batching or derivative rule, and `function` must
    take every traced value as an operand.
    """
    if is_plain():
        return function(*operands)
    leaves, operand_tree = jax.tree.flatten(operands)
    results, result_tree = jax.tree.flatten(like)
    types = tuple(jax.core.ShapedArray(x.shape, x.dtype) for x in results)
    flat = _late_primitive().bind(*leaves, function=function, tree=operand_tree, types=types)
    return jax.tree.unflatten(result_tree, flat)


@functools.cache
def _late_primitive() -> Any:
    primitive = Primitive("jaxenvs_by_platform")
    primitive.multiple_results = True
    primitive.def_abstract_eval(lambda *leaves, types, **_: types)
    jitted = jax.jit(primitive.bind, static_argnames=("function", "tree", "types"))

    def run_now(*leaves: Any, **parameters: Any) -> Any:
        with jax.disable_jit(False):
            return jitted(*leaves, **parameters)

    def lower(
        target: _Target, context: Any, *values: Any, function: Any, tree: Any, **_: Any
    ) -> Any:
        def flat(*leaves: Any) -> list[Any]:
            return jax.tree.leaves(function(*jax.tree.unflatten(tree, leaves)))

        is_exported = context.module_context.lowering_parameters.for_export
        if target is _Target.THIS_CPU and (is_exported or not _can_compile_apart()):
            target = _Target.ANY_CPU
        with _tracing_for(target):
            return mlir.lower_fun(flat)(context, *values)

    primitive.def_impl(run_now)
    mlir.register_lowering(primitive, functools.partial(lower, _Target.ACCELERATOR))
    mlir.register_lowering(primitive, functools.partial(lower, _Target.THIS_CPU), platform="cpu")
    return primitive


# Where kernels begin and end.


def stored(array: Any) -> Any:
    """The same array, which a CPU computes once and writes to memory.

    XLA:CPU folds whatever computes an operand into the loop that reads it, even if that loop reads
    each entry fifteen times, and a loop that has grown too large is no longer vectorised.
    """
    if not (for_cpu() and isinstance(array, jax.core.Tracer) and array.size):
        return array
    if jax.__version_info__ >= (0, 11, 2):
        return lax.optimization_barrier(array)
    # Earlier versions remove barriers before they fuse, but leave this call alone.
    return set_xla_metadata(_jitted_barrier(array), inlineable="false")


_jitted_barrier = jax.jit(lax.optimization_barrier)


def stored_everywhere(arrays: T) -> T:
    """Like `stored`, on accelerators too: for small results of large arrays, read many times."""
    return jax.tree.map(stored if for_cpu() else lax.optimization_barrier, arrays)


def links_computed_once() -> AbstractContextManager[Any]:
    """Keeps XLA:CPU from fusing an arm's whole chain of links, in plain MJX, into one loop.

    In JAX 0.10 that loop computes a link's pose anew for each use, at a cost exponential in the
    chain's length: 99% of a step for seven links. MJX fetches a parent's pose with a jitted call,
    and XLA fuses nothing across a call that it may not inline.
    """
    if jax.default_backend() == "cpu" and jax.__version_info__ < (0, 11, 2) and not is_plain():
        return set_xla_metadata(inlineable="false")
    return nullcontext()


def in_one_kernel(function: Callable[..., T], *operands: Any) -> T:
    """Call a function, which XLA:CPU then compiles as a whole, loops included.

    Otherwise it schedules each of the thousands of small loops in a step as a task of its own,
    which takes longer than running them.
    """
    if not for_cpu():
        return function(*operands)
    program, shapes = jax.make_jaxpr(lambda: function(*operands), return_shape=True)()
    is_passed = [isinstance(x, jax.core.Tracer) and x.size > 0 for x in program.consts]

    def run(*passed: jax.Array) -> tuple[list[jax.Array], jax.Array]:
        arrays = iter(passed)
        consts = [
            next(arrays) if flag else x if x.size else jnp.zeros(x.shape, x.dtype)
            for x, flag in zip(program.consts, is_passed, strict=True)
        ]
        # XLA aborts if such a kernel has a parameter that nothing reads, so read them all.
        witness = sum(x[(0,) * x.ndim].astype(jnp.float32) for x in passed)
        return jax.core.eval_jaxpr(program.jaxpr, consts), jnp.asarray(witness)

    results, _ = set_xla_metadata(
        jax.jit(run)(*itertools.compress(program.consts, is_passed)),
        xla_cpu_small_call="true",
        inlineable="false",
    )
    return jax.tree.unflatten(jax.tree.structure(shapes), results)


def fused_sum(terms: Any, axes: tuple[int, ...]) -> jax.Array:
    """A sum that shares a loop with whatever computes its terms, one world to a lane or thread."""
    terms, zero = jnp.asarray(terms), np.zeros((), terms.dtype)

    def add_in_disguise(a: jax.Array, b: jax.Array) -> jax.Array:
        return lax.sub(a, lax.neg(b))

    # XLA:CPU hands a plain sum to a library, for which it first writes out every term.
    if for_cpu():
        return lax.reduce(terms, zero, add_in_disguise, axes)
    # In JAX 0.10 that library also turns this program's results to NaN, at 4,096 worlds.
    add = add_in_disguise if is_plain() and jax.default_backend() == "cpu" else lax.add
    if math.prod(terms.shape[axis] for axis in axes) <= _LONGEST_GPU_SUM:
        return lax.reduce(terms, zero, add, axes)
    # XLA:GPU transposes the terms of a longer sum, and joins two short ones if it sees both add.
    first, *others = axes
    if not others:
        before, length, after = terms.shape[:first], terms.shape[first], terms.shape[first + 1 :]
        run = next(n for n in range(_GPU_RUN, 0, -1) if length % n == 0)
        terms, others = terms.reshape(*before, length // run, run, *after), [first + 1]
    return lax.reduce(lax.reduce(terms, zero, add_in_disguise, others), zero, add, (first,))


# Work on the host.

HostFunction = Callable[[np.ndarray], np.ndarray]
_compilations: weakref.WeakSet[Future[Any]] = weakref.WeakSet()


def call_host(function: HostFunction, like: jax.ShapeDtypeStruct, operand: jax.Array) -> jax.Array:
    """`function(operand)` from compiled code. It must be pure, and not keep its argument."""

    def in_place(_: Any, out: Any, operand: Any) -> None:
        np.asarray(out)[:] = function(np.asarray(operand))

    if for_this_cpu() or (jax.default_backend() == "cpu" and not is_plain()):
        # `pure_callback` first wraps its operand as a JAX array, which costs more than a world.
        return buffer_callback(in_place, like)(operand)
    return jax.pure_callback(lambda operand: function(np.asarray(operand)), like, operand)


def compile_apart(
    function: Callable[[jax.Array], jax.Array], like: jax.ShapeDtypeStruct
) -> HostFunction:
    """Compile a function that any number of threads may then run at once, each on its own core.

    It is compiled in the background, beside others like it; the first call waits. So does XLA with
    any other program, whose LLVM flags differ. It gets a CPU client of its own: on JAX's, a call
    from inside `call_host` could wait for ever for the thread that is running the caller. Only for
    use where `for_this_cpu` holds.
    """
    device = _device_apart()
    sharding = jax.sharding.SingleDeviceSharding(device)
    with _tracing_for(_Target.THIS_CPU):
        lowered: Any = jax.jit(function).lower(like.update(sharding=sharding))
    background = ThreadPoolExecutor(1)
    executable = background.submit(
        compile_or_get_cached,
        backend=device.client,
        computation=lowered.compiler_ir(),
        devices=np.array([device]),
        compile_options=_cpu_options(),
        host_callbacks=[],
        executable_devices=DeviceList((device,)),
    )
    background.shutdown(wait=False)
    _compilations.add(executable)

    operand_type = jax.core.ShapedArray(like.shape, like.dtype)

    def run(operand: np.ndarray) -> np.ndarray:
        # `jax.device_put` would hold Python's lock ten times as long.
        placed = batched_device_put(operand_type, sharding, [operand], [device], True)
        return np.asarray(executable.result().execute([placed])[0])

    return run


def finish_compiling() -> None:
    """Wait for what `compile_apart` has started, so that a timing of compilation is whole."""
    for compilation in list(_compilations):
        compilation.result()


@functools.cache
def _device_apart() -> Any:
    client: Any = make_cpu_client(asynchronous=False, num_devices=1)
    return client.local_devices()[0]


@functools.cache
def _can_compile_apart() -> bool:
    """Try it, since it calls private functions, whose arguments any release of JAX may change."""

    def attempt() -> None:
        compile_apart(jnp.negative, jax.ShapeDtypeStruct((1,), jnp.float32))(np.ones(1, np.float32))

    with ThreadPoolExecutor(1) as outside_any_trace:
        error = outside_any_trace.submit(attempt).exception()
    if error:
        message = f"jaxenvs' engine uses only one core on JAX {jax.__version__}: {error!r}"
        warnings.warn(message, stacklevel=1)
    return error is None


def _cpu_options() -> Any:
    # By default half of each AVX-512 register stays idle.
    overrides: Any = {"xla_cpu_prefer_vector_width": 512}
    options = get_compile_options(1, 1, env_options_overrides=overrides)
    # Python has no setter for LLVM's flags, but appending to a protocol buffer merges into it. This
    # adds entries to the map `executable_build_options.debug_options.xla_backend_extra_options`.
    addition = b"".join(
        _field(500, _field(1, flag.encode()) + _field(2, value.encode()))
        for flag, value in _LLVM_FLAGS.items()
    )
    return CompileOptions.ParseFromString(
        options.SerializeAsString() + _field(3, _field(3, addition))
    )


def _field(number: int, content: bytes) -> bytes:
    """A protocol buffer's field of under 128 bytes: its tag, seven bits to a byte, and length."""
    high, low = divmod(number * 8 + 2, 128)
    return bytes([128 + low, high, len(content)] if high else [low, len(content)]) + content
