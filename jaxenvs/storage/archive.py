"""Arrays in a compressed .npz file, whose `metadata` entry is JSON with the format and version."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from numpy.lib import format as npy

from jaxenvs.storage.files import atomic_writer, decoding
from jaxenvs.storage.formats import Format

_METADATA = "metadata"
_SUFFIX = ".npy"


class ArchiveFormat(Format):
    """A format whose files are archives."""

    def save(self, path: Path, metadata: dict[str, Any], arrays: dict[str, Any]) -> None:
        with self.writer(path, metadata) as writer:
            for name, array in arrays.items():
                writer.add(name, array)

    @contextmanager
    def writer(self, path: Path, metadata: dict[str, Any]) -> Iterator["ArchiveWriter"]:
        """Write arrays one by one. `metadata` is written last, so it may change meanwhile."""
        with atomic_writer(path) as file, ZipFile(file, "w", ZIP_DEFLATED) as zipped:  # noqa: SIM117
            with ExitStack() as spools:
                writer = ArchiveWriter(zipped, path.parent, spools)
                yield writer
                writer.add_stacks()
                writer.add(_METADATA, np.array(json.dumps(self.header | metadata)))

    @contextmanager
    def reader(self, path: Path) -> Iterator["ArchiveReader"]:
        kind = f"a {self.name} file"
        with ExitStack() as stack:
            with decoding(path, kind):
                reader = ArchiveReader(stack.enter_context(ZipFile(path)), path, kind)
            if reader.format != self.name or reader.version not in range(1, self.version + 1):
                raise ValueError(
                    f"{path} is {reader.format} version {reader.version}; this jaxenvs reads"
                    f" {self.name} up to {self.version}."
                )
            yield reader


@dataclass
class _Stack:
    """An array that grows by rows. They wait on disk, as a zip takes one entry at a time."""

    spool: IO[bytes]
    dtype: np.dtype
    shape: tuple[int, ...]
    rows: int = 0


class ArchiveWriter:
    def __init__(self, zipped: ZipFile, folder: Path, spools: ExitStack) -> None:
        self._zipped, self._folder, self._spools = zipped, folder, spools
        self._stacks: dict[str, _Stack] = {}

    def add(self, name: str, array: Any) -> None:
        with self._entry(name) as entry:
            npy.write_array(entry, np.asarray(array), allow_pickle=False)

    def append(self, name: str, row: np.ndarray) -> None:
        """Add a row to the array `name`. All its rows must have one shape and type."""
        if name not in self._stacks:
            # Beside the archive, because the system's temporary folder may be in memory.
            spool = self._spools.enter_context(tempfile.TemporaryFile(dir=self._folder))  # noqa: SIM115
            self._stacks[name] = _Stack(spool, row.dtype, row.shape)
        stack = self._stacks[name]
        assert (row.dtype, row.shape) == (stack.dtype, stack.shape)
        stack.spool.write(row.tobytes())
        stack.rows += 1

    def add_stacks(self) -> None:
        for name, stack in self._stacks.items():
            header = {"descr": npy.dtype_to_descr(stack.dtype), "fortran_order": False}
            with self._entry(name) as entry, stack.spool as spool:
                npy.write_array_header_1_0(entry, header | {"shape": (stack.rows, *stack.shape)})
                spool.seek(0)
                shutil.copyfileobj(spool, entry)

    def _entry(self, name: str) -> IO[bytes]:
        return self._zipped.open(name + _SUFFIX, "w", force_zip64=True)


class ArchiveReader:
    """Reads arrays as they are asked for. Use it within `decoding`.

    Attributes:
        sizes: The bytes that each array takes in memory, by name.
    """

    def __init__(self, zipped: ZipFile, path: Path, kind: str) -> None:
        self._zipped, self._path, self._kind = zipped, path, kind
        # The index has no checksum: there, a wrong length turns later entries into a comment.
        if any(entry.comment for entry in zipped.infolist()):
            raise ValueError("The index is damaged.")
        self.sizes = {x.filename.removesuffix(_SUFFIX): x.file_size for x in zipped.infolist()}
        if len(self.sizes) < len(zipped.infolist()):
            raise ValueError("Two entries have one name.")
        del self.sizes[_METADATA]
        self.metadata = json.loads(self.read(_METADATA).item())
        self.format, self.version = self.metadata.pop("format"), self.metadata.pop("format_version")

    def read(self, name: str) -> np.ndarray:
        with self._zipped.open(name + _SUFFIX) as entry:
            array = npy.read_array(entry, allow_pickle=False)
            # The checksum is tested at the end, which a damaged header may stop short of.
            if entry.read(1):
                raise ValueError("An entry is longer than its header says.")
            return array

    def decoding(self) -> AbstractContextManager[None]:
        return decoding(self._path, self._kind)
