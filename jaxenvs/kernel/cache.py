"""Compiled kernels on disk. An entry is only a saving: any that fails is built again."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import jax
from flax import serialization

from jaxenvs.storage.checksums import check_seal, seal
from jaxenvs.storage.files import atomic_writer, cache_folder, decoding

MOST_BYTES = 1 << 30  # past which the entries that were used longest ago are deleted


class Code(NamedTuple):
    """A compiled function.

    Attributes:
        key: Differs for any two that differ.
        code: An object file, or PTX.
        cells: The size of its workspace.
        cost: About how many instructions it has.
    """

    key: str
    code: bytes
    cells: int = 0
    cost: int = 0


def digest(*parts: Any) -> str:
    """A hash of some values, whose `repr` must be whole."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def source_digest(*folders: Path) -> str:
    """A hash of the Python under these folders. Take it on import: the files may change later."""
    return digest(*(path.read_bytes() for x in folders for path in sorted(x.rglob("*.py"))))


_COMPILER = source_digest(Path(__file__).parent), jax.__version__


def key_for(*parts: Any) -> str:
    """The key of what this compiler makes of these things."""
    return digest(_COMPILER, *parts)[:40]


def read(key: str) -> Code | None:
    with suppress(OSError, ValueError):
        path = cache_folder("kernels") / key
        packed = path.read_bytes()
        with decoding(path, "a kernel"):
            record = serialization.msgpack_restore(packed)
            check_seal(record, packed, version=2)
            found = Code(*(record[field] for field in Code._fields))
        with suppress(OSError):
            path.touch()
        return found if found.key == key else None
    return None


def write(code: Code) -> None:
    """Keep an entry, unless the folder is read-only or the disk is full."""
    with suppress(OSError):
        folder = cache_folder("kernels")
        folder.mkdir(0o700, parents=True, exist_ok=True)  # since what it holds is run
        with atomic_writer(folder / code.key) as file:
            file.write(seal(code._asdict()))


def trim() -> None:
    with suppress(OSError):
        entries = [(path.stat(), path) for path in cache_folder("kernels").iterdir()]
        kept = 0
        for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
            if (kept := kept + status.st_size) > MOST_BYTES:
                path.unlink()
