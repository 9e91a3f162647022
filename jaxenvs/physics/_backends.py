"""Choosing a backend."""

import importlib
from collections.abc import Sequence

import jax

from jaxenvs._checks import check_choice
from jaxenvs.physics._types import Scene, Stepper

BACKENDS = ("auto", "mjx", "native", "warp")


def resolve_backend(backend: str) -> str:
    """The backend that `backend` stands for on this machine."""
    check_choice("backend", backend, BACKENDS)
    if backend != "auto":
        return backend
    return "native" if jax.default_backend() == "cpu" else "mjx"


def make_stepper(
    scenes: Sequence[Scene], backend: str = "auto", tuned: bool = True, threads: int | None = None
) -> Stepper:
    """The function that advances worlds of these scenes.

    Args:
        scenes: The scenes that a world may be in.
        backend: One of `BACKENDS`.
        tuned: On `mjx`, False selects plain `mjx.step`.
        threads: On `native`, the size of the thread pool; every usable core by default.
    """
    backend = resolve_backend(backend)
    check_choice("value of `tuned`", tuned, (True, False))
    # Imported here because MJX takes seconds to import, and Warp may be absent.
    name = "tuned" if backend == "mjx" and tuned else backend
    module = importlib.import_module(f"jaxenvs.physics._{name}")
    return module.make_stepper(scenes, *([threads] if backend == "native" else []))
