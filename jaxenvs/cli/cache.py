"""Keeping compiled programs between commands."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import jax

from jaxenvs.storage.files import cache_folder

_FAILED_WRITE = re.compile(r"Error writing persistent compilation cache entry for '(\w+)'.*Errno")


@contextmanager
def compilation_cache() -> Iterator[None]:
    """Turn on JAX's cache, and quietly do without it where it cannot be written.

    On a full disk JAX leaves half an entry, which it never replaces and warns of in every run.
    """
    if jax.config.values["jax_compilation_cache_dir"] is None:
        with suppress(FileNotFoundError):  # if the user has no home folder
            jax.config.update("jax_compilation_cache_dir", str(cache_folder("xla")))
    folder, show = jax.config.values["jax_compilation_cache_dir"], warnings.showwarning

    def tidy_or_show(message: Warning | str, *details: Any) -> None:
        if failed := _FAILED_WRITE.match(str(message)):
            with suppress(OSError, ValueError):  # if there is no such entry
                max(Path(folder).glob(f"{failed[1]}-*-cache"), key=os.path.getmtime).unlink()
        else:
            show(message, *details)

    with warnings.catch_warnings():
        warnings.filterwarnings("always", _FAILED_WRITE.pattern)
        warnings.showwarning = tidy_or_show  # type: ignore[assignment]
        yield
