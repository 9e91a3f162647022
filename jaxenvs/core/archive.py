"""Arrays in a compressed .npz file, whose `metadata` entry is JSON with the format and version."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from jaxenvs.core.files import atomic_writer, decoding

T = TypeVar("T")


@dataclass(frozen=True)
class ArchiveFormat:
    name: str
    version: int

    def save(self, path: Path, metadata: dict[str, Any], arrays: dict[str, Any]) -> None:
        header = json.dumps({"format": self.name, "format_version": self.version, **metadata})
        with atomic_writer(path) as file:
            np.savez_compressed(file, metadata=np.array(header), **arrays)

    def load(self, path: Path, build: Callable[[dict[str, Any], dict[str, Any]], T]) -> T:
        """`build(metadata, arrays)`, from a file whose checksums are all right."""
        with (
            decoding(path, f"a {self.name} file"),
            path.open("rb") as file,
            np.load(file, allow_pickle=False) as archive,
        ):
            # NumPy misses a checksum if an array's header understates its size. And the index has
            # no checksum: there, a wrong length turns the entries that follow into a comment.
            if archive.zip.testzip() or any(entry.comment for entry in archive.zip.infolist()):
                raise ValueError("An entry is damaged.")
            metadata = json.loads(archive["metadata"].item())
            name, version = metadata.pop("format"), metadata.pop("format_version")
            if (name, version) == (self.name, self.version):
                return build(metadata, {key: archive[key] for key in archive if key != "metadata"})
        raise ValueError(
            f"{path} is {name} version {version}; this jaxenvs reads {self.name} {self.version}."
        )
