"""Choosing a backend."""

import importlib
import warnings
from collections.abc import Sequence
from types import ModuleType

import jax

from jaxenvs import kernel
from jaxenvs.core.checks import check_choice, check_count, match_choice
from jaxenvs.core.machine.limits import usable_cores
from jaxenvs.core.transforms.derivatives import without_derivative
from jaxenvs.physics.interface import Scene, Stepper

BACKENDS = ("auto", "mjx", "native", "warp")
"""The values of the option `backend`."""
_MOST_THREADS = 4096
_WHAT_HAS_GRADIENTS = (
    'Make the environment with backend="mjx" and tuned=True, which "auto" does not always choose.'
    " If no gradient should pass through the physics, give the action to jax.lax.stop_gradient."
)


def resolve_backend(
    backend: str, scenes: Sequence[Scene] = (), tuned: bool = True, fused: bool | None = None
) -> str:
    """The backend that `backend` stands for on this machine: for "auto", the fastest.

    It warns where "auto" passes over the tuned engine for a feature that it lacks.
    """
    backend = match_choice("backend", backend, BACKENDS)
    if backend != "auto":
        return backend
    if tuned and fused is None and (lacking := _lacking_in_tuned(scenes)):
        warnings.warn(
            f"The tuned engine does not support this scene's {'; '.join(lacking)}. So it runs on"
            ' the backend "native", which steps on the CPU and has no gradients. Pass'
            ' backend="native" to say so yourself, or backend="warp" on an NVIDIA GPU.',
            stacklevel=2,
        )
        return "native"
    if jax.default_backend() != "cpu" or fused is not None:
        return "mjx"
    is_faster = tuned and all(_module("tuned").suits_kernel(scene) for scene in scenes)
    return "mjx" if is_faster and kernel.can_load('the backend "native"') else "native"


def _lacking_in_tuned(scenes: Sequence[Scene]) -> list[str]:
    found = (name for scene in scenes for name in _module("tuned").unsupported_features(scene))
    return list(dict.fromkeys(found))


def kernel_options(
    backend: str, tuned: bool, threads: int | None, fused: bool | None
) -> kernel.Options:
    """Where an environment with these options runs kernels, with "auto" resolved."""
    check_choice("value of `tuned`", tuned, (True, False))
    check_choice("value of `fused`", fused, (True, False, None))
    if threads is not None:
        check_count("`threads`", threads, most=_MOST_THREADS)
    if not (backend == "mjx" and tuned):
        if fused is not None:
            raise ValueError('`fused` is an option of the backend "mjx" with tuned=True alone.')
        fused = False
    if fused and (fault := kernel.load_fault()):
        raise RuntimeError(f"fused=True, but jaxenvs cannot load a kernel here ({fault}).")
    return kernel.Options(fused, threads or usable_cores())


def _module(name: str) -> ModuleType:
    """Imported only when needed, because MJX takes seconds to import, and Warp may be absent."""
    return importlib.import_module("..engine" if name == "tuned" else f".{name}", __package__)


def make_stepper(
    scenes: Sequence[Scene],
    backend: str = "auto",
    tuned: bool = True,
    threads: int | None = None,
    fused: bool | None = None,
) -> Stepper:
    """The function that advances worlds of these scenes.

    Args:
        scenes: The scenes that a world may be in.
        backend: One of `BACKENDS`.
        tuned: On `mjx`, False selects plain `mjx.step`.
        threads: The most CPU threads for `native` or a kernel; every usable core by default.
        fused: On `mjx`, whether a step is one kernel or XLA's own program. By default it is a
            kernel on a CPU alone.
    """
    backend = resolve_backend(backend, scenes, tuned, fused)
    options = kernel_options(backend, tuned, threads, fused)
    if threads is not None and backend != "native" and options.fused is False:
        message = '`threads` has no effect on "warp", or with tuned=False or fused=False.'
        warnings.warn(message, stacklevel=2)
    if backend == "mjx" and tuned:
        stepper = _module("tuned").make_stepper(scenes, options)
    elif backend == "native":
        stepper = _module(backend).make_stepper(scenes, options.threads)
    else:
        stepper = _module(backend).make_stepper(scenes)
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
