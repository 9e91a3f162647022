"""Living on a machine with a GPU: sharing its memory, and doing without it for a few worlds."""

import os
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

import jax

# One step of even one world is about a thousand launches on a GPU.
FEWEST_ACCELERATED_WORLDS = 64
_MEMORY_SHARES = ("XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION")


def share_gpu_memory() -> None:
    """Have JAX take a GPU's memory as it needs it, and not 75% at once, unless the user has chosen.

    JAX reads this when its backend starts, which importing gymnax makes it do.
    """
    if not any(name in os.environ for name in _MEMORY_SHARES):
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def device_for(worlds: int) -> AbstractContextManager[Any]:
    """Makes the CPU the default device for a few worlds, unless the user has chosen a device."""
    is_few = worlds < FEWEST_ACCELERATED_WORLDS
    if is_few and jax.default_backend() != "cpu" and jax.default_device.value is None:
        with suppress(RuntimeError):  # if JAX_PLATFORMS leaves the CPU out
            return jax.default_device(jax.local_devices(backend="cpu")[0])
    return nullcontext()
