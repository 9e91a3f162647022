"""Writing HDF5, whose library cannot close a file once a write has failed, and may then crash."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jaxenvs.core.checks import import_extra
from jaxenvs.storage.files import atomic_writer


class _KeepsErrors(io.FileIO):
    """A file whose writes all seem to succeed, until `check` is called."""

    _error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._error = error
        return len(data)

    def truncate(self, size: Any = None) -> int:
        try:
            super().truncate(size)
        except OSError as error:
            self._error = error
        return size

    def check(self) -> None:
        if self._error:
            raise self._error


@contextmanager
def hdf5_writer(path: Path) -> Iterator[tuple[Any, Callable[[], None]]]:
    """Like `atomic_writer`, for an `h5py.File`. Also gives a check for a failed write."""
    h5py = import_extra("h5py", "vqa")
    with atomic_writer(path) as partial, _KeepsErrors(partial.name, "r+") as raw:
        try:
            # From version 1.10, the file's own indexes have checksums. With no cache of chunks,
            # closing has next to nothing to write, even after a Ctrl-C within a write.
            with h5py.File(raw, "w", libver=("v110", "v110"), rdcc_nbytes=0) as file:
                yield file, raw.check
        finally:
            raw.check()
