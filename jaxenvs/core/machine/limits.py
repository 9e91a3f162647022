"""What the machine has, and refusing a size that is past its memory before any work is done."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
import psutil

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def usable_cores() -> int:
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return len(usable) or os.cpu_count() or 1


def bytes_of(tree: Any) -> int:
    """The size of a tree of arrays, or of their shapes."""
    return sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(tree))


def check_memory(what: str, needed: int, on_host: bool = False) -> None:
    """Refuse `what` if it needs more bytes than one device has in all, or than the host has."""
    statistics = None if on_host else jax.local_devices()[0].memory_stats()
    total = (statistics or {}).get("bytes_limit") or _host_memory()  # a CPU device has no figures
    if needed > total:
        raise ValueError(
            f"{what} needs at least {needed / 1e9:,.1f} GB of memory, and there are only"
            f" {total / 1e9:,.1f} GB."
        )


def _host_memory() -> int:
    limits = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # absent, or "max"
            limits.append(int(Path(path).read_text()))
    return min(limits)
