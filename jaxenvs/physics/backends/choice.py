"""Choosing a backend."""

import importlib
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType

import jax

from jaxenvs.core.checks import check_choice, check_count
from jaxenvs.core.derivatives import without_derivative
from jaxenvs.core.xla import is_plain
from jaxenvs.physics.host_threads import usable_cores
from jaxenvs.physics.interface import Scene, Stepper

BACKENDS = ("auto", "mjx", "native", "warp")
"""The values of the option `backend`."""
# Past this size the C engine's sparse solver overtakes the tuned engine's dense one on a CPU.
_MOST_CPU_DOFS = 20
# With fewer worlds than this, the tuned engine gains a CPU too little to repay its compilation.
SMALL_BATCH = 64
_MOST_THREADS = 4096
_WHAT_HAS_GRADIENTS = (
    'Make the environment with backend="mjx" and tuned=True, which "auto" does not always choose.'
    " If no gradient should pass through the physics, give the action to jax.lax.stop_gradient."
)
_is_batch_small = ContextVar("is_batch_small", default=False)


@contextmanager
def for_small_batch(is_small: bool = True) -> Iterator[None]:
    """Tell "auto", in the environments made meanwhile, that they will step few worlds at once."""
    token = _is_batch_small.set(is_small)
    try:
        yield
    finally:
        _is_batch_small.reset(token)


def resolve_backend(backend: str, scenes: Sequence[Scene] = (), tuned: bool = True) -> str:
    """The backend that `backend` stands for on this machine: for "auto", the fastest."""
    check_choice("backend", backend, BACKENDS)
    if backend != "auto":
        return backend
    if jax.default_backend() != "cpu":
        return "mjx"
    if not tuned or is_plain() or _is_batch_small.get():
        return "native"
    return "mjx" if all(map(_is_faster_tuned, scenes)) else "native"


def _is_faster_tuned(scene: Scene) -> bool:
    return scene.model.nv <= _MOST_CPU_DOFS and not _module("tuned").unsupported_features(scene)


def _module(name: str) -> ModuleType:
    """Imported only when needed, because MJX takes seconds to import, and Warp may be absent."""
    return importlib.import_module("..engine" if name == "tuned" else f".{name}", __package__)


def make_stepper(
    scenes: Sequence[Scene], backend: str = "auto", tuned: bool = True, threads: int | None = None
) -> Stepper:
    """The function that advances worlds of these scenes.

    Args:
        scenes: The scenes that a world may be in.
        backend: One of `BACKENDS`.
        tuned: On `mjx`, False selects plain `mjx.step`.
        threads: The CPU threads of `native` and the tuned engine; every usable core by default.
    """
    backend = resolve_backend(backend, scenes, tuned)
    check_choice("value of `tuned`", tuned, (True, False))
    if threads is not None:
        check_count("`threads`", threads, most=_MOST_THREADS)
    name = "tuned" if backend == "mjx" and tuned else backend
    if name in ("native", "tuned"):
        stepper = _module(name).make_stepper(scenes, threads or usable_cores())
    else:
        if threads is not None:
            warnings.warn('`threads` has no effect on "warp" or with tuned=False.', stacklevel=2)
        stepper = _module(name).make_stepper(scenes)
    if is_differentiable(backend, tuned):
        return stepper
    chosen = "tuned=False" if backend == "mjx" else f'The backend "{backend}"'
    message = f"{chosen} cannot be differentiated. {_WHAT_HAS_GRADIENTS}"
    return lambda scene_index, state, inputs: stepper(
        *without_derivative((scene_index, state, inputs), message)
    )


def is_differentiable(backend: str, tuned: bool) -> bool:
    """Whether a backend, with "auto" resolved, has derivatives."""
    return backend == "mjx" and tuned
