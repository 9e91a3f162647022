"""Writing files whole and never over another by accident, and reading damaged ones."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def check_writable(path: Path, overwrite: bool) -> None:
    """Refuse, before any work is done, a path that would lose data or cannot be written."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a file.")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists. Choose another name, or pass --overwrite.")
    path.parent.mkdir(parents=True, exist_ok=True)


@contextmanager
def atomic_writer(path: Path) -> Iterator[BinaryIO]:
    """Leave either the old file or the whole new one, whenever the process dies."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def decoding(source: object, kind: str) -> Iterator[None]:
    """Turn whatever a decoder raises on damaged bytes into a `ValueError` that names `source`.

    Errors with a message of their own, such as for a newer version, belong after the block.

    Args:
        source: The file, or words such as "The state" for bytes that have none.
        kind: What it should be, such as "a jaxenvs checkpoint".
    """
    try:
        yield
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError):
        raise
    except MemoryError as error:
        raise ValueError(f"{source} is damaged, or is too large for the memory.") from error
    except Exception as error:
        raise ValueError(f"{source} is damaged, or is not {kind}.") from error
