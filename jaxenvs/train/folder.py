"""Making sure that a run's folder is free, and keeping other runs out of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxenvs.storage.files import PARTIAL
from jaxenvs.train import checkpoint

_LOCK = ".lock"
_PARTIAL_CHECKPOINTS = f"*{checkpoint.CHECKPOINT}*{PARTIAL}"  # what SIGKILL can leave


def on_any_process(*flags: bool) -> Any:
    if jax.process_count() == 1:
        return flags
    return multihost_utils.process_allgather(np.array(flags)).any(axis=0)


def check_unused(folder: Path) -> None:
    """Refuse a folder with anything in it but the remains of a run that saved no update."""
    remains = (_LOCK, checkpoint.CHECKPOINT, _PARTIAL_CHECKPOINTS)
    paths = folder.iterdir() if folder.exists() else ()
    has_others = not all(any(map(path.match, remains)) for path in paths)
    has_run = checkpoint.holds_progress(folder)
    if on_any_process(has_others or has_run)[0]:
        advice = "Resume its run, or choose" if has_run else "Choose"
        raise FileExistsError(f"{folder} is not empty. {advice} another folder.")


def check_seed_is_copy(parent: Path, run: checkpoint.Run) -> None:
    """Refuse to write one seed of a run over training that its folder alone holds."""
    folder = checkpoint.seed_folder(parent, run.config.seed)
    if not checkpoint.holds_progress(folder):
        return
    there, _ = checkpoint.load(folder)
    if there.is_copy is False or there.updates > run.updates:
        raise FileExistsError(
            f"{folder} has trained on by itself, to {there.steps:,} steps, and resuming {parent}"
            " would overwrite that. Resume each seed's own folder, or move this one elsewhere."
        )


@contextmanager
def claim(folder: Path, new: bool) -> Iterator[None]:
    """Lock the folder, so that no other run writes to it."""
    lock, existed = filelock.FileLock(folder / _LOCK, blocking=False), folder.exists()
    try:
        if jax.process_index() == 0:
            folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
    except filelock.Timeout:
        raise FileExistsError(f"Another run is writing to {folder}.") from None
    try:
        if new:
            check_unused(folder)
        if lock.is_locked:
            for path in folder.glob(_PARTIAL_CHECKPOINTS):
                path.unlink()
        yield
    finally:
        is_bare = lock.is_locked and [path.name for path in folder.iterdir()] == [_LOCK]
        lock.release()
        if is_bare and not existed:
            (folder / _LOCK).unlink(missing_ok=True)
            folder.rmdir()
