"""Writing files whole and never over another by accident, and reading damaged ones."""

import os
import secrets
import shutil
import signal
import tempfile
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from jaxenvs.core.machine.signals import handling

PARTIAL = ".partial"


def check_writable(path: Path, overwrite: bool) -> None:
    """Refuse, before any work is done, a path that would lose data or cannot be written."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a file.")
    if path.exists() and not path.is_file():
        raise FileExistsError(f"{path} is a device or a pipe; name a file.")
    if path.exists() and not overwrite:
        raise _taken(path)
    _check_parent(path)


def check_folder_writable(path: Path, overwrite: bool, marker: str, entries: Set[str]) -> None:
    """Like `check_writable`, for a folder. It may exist if it is empty.

    Args:
        marker: A file that every folder of this kind has. No other kind is ever replaced.
        entries: What such a folder may hold at its top. Anything else would be lost with it.
    """
    if path.exists() and not path.is_dir():
        raise NotADirectoryError(f"{path} is a file; name a folder.")
    if path.resolve() == Path.cwd() or os.path.ismount(path.resolve()):
        raise FileExistsError(f"{path} is the working folder or a mount point; name one inside it.")
    if found := {entry.name for entry in path.glob("*")}:
        reason = f"has no {marker}" if found <= entries else f"holds {min(found - entries)}"
        if not (found <= entries and (path / marker).is_file()):
            raise FileExistsError(f"{path} {reason}, so it is never replaced. Choose another name.")
        if not overwrite:
            raise _taken(path)
    _check_parent(path.resolve())


def _taken(path: Path) -> FileExistsError:
    return FileExistsError(f"{path} exists. Choose another name, or pass --overwrite.")


def _check_parent(path: Path) -> None:
    with _writing(path):
        nearest = next(filter(Path.exists, path.parents))
        tempfile.TemporaryFile(dir=nearest).close()


def cache_folder(name: str) -> Path:
    """Where compiled code of some kind is kept. It may not exist yet."""
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "jaxenvs", name)
    except RuntimeError as error:
        raise FileNotFoundError("There is no home folder, and no XDG_CACHE_HOME.") from error


@contextmanager
def atomic_writer(path: Path) -> Iterator[BinaryIO]:
    """Leave either the old file or the whole new one, whenever the process dies.

    After an error, Ctrl-C or SIGTERM nothing else is left, not even the folders made for the file.
    """
    # A name of its own, or two writers of one path would mix their bytes.
    partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}{PARTIAL}")
    with _tidying(path, partial.unlink):
        with partial.open("x+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Like `atomic_writer`, for a folder. Gives an empty one to fill.

    A folder cannot replace another in one step. If the process is killed between the two, the old
    one is `.NAME.*.old`.
    """
    path = path.resolve()
    # Hidden, from programs that take every folder here for a finished one.
    stem = f".{path.name}.{secrets.token_hex(4)}"
    partial, old = path.with_name(stem + PARTIAL), path.with_name(f"{stem}.old")

    def discard() -> None:
        if old.exists() and partial.exists():
            old.rename(path)
        for folder in (old, partial):
            shutil.rmtree(folder, ignore_errors=True)

    with _tidying(path, discard):
        partial.mkdir()
        yield partial
        for each in filter(Path.is_file, partial.rglob("*")):
            with each.open("r+b") as file:
                os.fsync(file.fileno())
        if path.exists():
            path.rename(old)
        partial.rename(path)


@contextmanager
def _tidying(path: Path, discard: Callable[[], None]) -> Iterator[None]:
    """Make the folders above `path`. At any end, SIGTERM too, call `discard` and undo that."""
    new_folders = [folder for folder in path.parents if not folder.exists()]

    def tidy() -> None:
        with suppress(OSError):
            discard()
        with suppress(OSError):  # not empty, as after a success
            for folder in new_folders:
                folder.rmdir()

    def tidy_and_die() -> None:
        tidy()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)

    is_fatal = signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    with _writing(path), handling([signal.SIGTERM] if is_fatal else [], tidy_and_die):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            yield
        finally:
            tidy()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """Name `path` in the system's errors, which name no file or a temporary one."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, os.strerror(error.errno), str(path)) from error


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
