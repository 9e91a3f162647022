"""Episodes as padded arrays, in memory and in an .npz file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import traverse_util

from jaxenvs.core.machine.limits import bytes_of, check_memory
from jaxenvs.demonstrations.episode import AddEpisode, Episode
from jaxenvs.demonstrations.recorder import Recorder
from jaxenvs.storage.archive import ArchiveFormat, ArchiveReader
from jaxenvs.storage.files import check_writable
from jaxenvs.storage.formats import DEMONSTRATIONS

_FORMAT = ArchiveFormat(*DEMONSTRATIONS)
_MOST_BYTES = 16 << 30
_PICTURES = "pictures/"


@dataclass(frozen=True)
class Demonstrations:
    """Whole episodes. Arrays start with (episodes, steps), but for `lengths` and `task_ids`.

    Attributes:
        metadata: How the episodes were made: `env_id`, `options`, `seed`, `task_names` and more.
        observations: An array or a dict of them, with one step more than `actions`.
        lengths: How many steps of each episode are real. The rest are zeros.
        task_ids: Each episode's index into `metadata["task_names"]`.
        truncated: Whether the time limit, or a divergence at the next step, ended the episode.
        states: The simulator's arrays by name, for `Replay`, or None. Like `observations`, they
            have one step more than `actions`.
        pictures: Each camera's uint8 pictures, which match `observations`, or None.
    """

    metadata: dict[str, Any]
    observations: Any
    actions: np.ndarray
    rewards: np.ndarray
    success: np.ndarray
    terminated: np.ndarray
    lengths: np.ndarray
    task_ids: np.ndarray
    truncated: Any = None
    states: Any = None
    pictures: Any = None

    @property
    def instructions(self) -> list[str]:
        """Each episode's instruction. A version 1 file has none, and gives its task's name."""
        sentences = self.metadata.get("task_descriptions") or self.metadata["task_names"]
        return [sentences[task_id] for task_id in self.task_ids]

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        path = Path(path).expanduser()
        check_path(path, overwrite)
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        metadata, pictures = arrays.pop("metadata"), arrays.pop("pictures")
        arrays = _by_entry(arrays)
        for camera, episodes in (pictures or {}).items():
            for index, length in enumerate(self.lengths):
                arrays[_picture_entry(camera, index)] = episodes[index][: length + 1]
        _FORMAT.save(path, metadata, arrays)


def load(
    path: str | PathLike[str], *, episodes: slice | Sequence[int] | None = None
) -> Demonstrations:
    """Read a file that `jaxenvs collect`, `record` or `Demonstrations.save` wrote.

    Args:
        episodes: Which to keep. The others' pictures are not read, so a file may be larger than
            the memory.
    """
    path = Path(path).expanduser()
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Minari and LeRobot load their own datasets.")
    with _FORMAT.reader(path) as reader:
        sizes = {name: x for name, x in reader.sizes.items() if not name.startswith(_PICTURES)}
        check_memory(f"Loading {path}", sum(sizes.values()), on_host=True)
        with reader.decoding():
            arrays = {name: reader.read(name) for name in sizes}
            if reader.version == 1:
                is_last = np.arange(arrays["rewards"].shape[1]) == arrays["lengths"][:, None] - 1
                arrays["truncated"] = is_last & ~arrays["terminated"]
            chosen = np.arange(len(arrays["lengths"]))
        if episodes is not None:
            chosen = _choose(chosen, episodes, path)
            arrays = {name: array[chosen] for name, array in arrays.items()}
        pictures = _read_pictures(reader, chosen, arrays, path)
        with reader.decoding():
            return _from_entries(reader.metadata, arrays, pictures)


def gather(recorder: Recorder, episodes: Iterator[Episode]) -> Demonstrations:
    """Keep `episodes`, which are the recorder's, in memory."""
    count, shapes = recorder.request.episodes, recorder.shapes
    needed = _checked_size(recorder) + count * bytes_of(shapes.pictures)
    check_memory(f"Collecting {count:,} episodes", needed, on_host=True)
    arrays, pictures = jax.tree.map(
        lambda x: np.zeros((count, *x.shape), x.dtype), (_rows(shapes), shapes.pictures)
    )
    for index, episode in enumerate(episodes):
        for name, row in _padded_rows(episode, shapes).items():
            arrays[name][index] = row
        for camera, frames in episode.pictures.items():
            pictures[camera][index, : len(frames)] = frames
    return _from_entries(recorder.metadata, arrays, pictures)


def check_path(path: Path, overwrite: bool) -> None:
    check_writable(path, overwrite)


@contextmanager
def writer(path: Path, recorder: Recorder) -> Iterator[AddEpisode]:
    _checked_size(recorder)
    with _FORMAT.writer(path, recorder.metadata) as archive:
        indices = iter(range(recorder.request.episodes))

        def add(episode: Episode) -> None:
            index = next(indices)
            for name, row in _padded_rows(episode, recorder.shapes).items():
                archive.append(name, row)
            for camera, frames in episode.pictures.items():
                archive.add(_picture_entry(camera, index), frames)

        yield add


def _checked_size(recorder: Recorder) -> int:
    """The bytes of all the arrays that a reader must load whole."""
    request, size = recorder.request, bytes_of(_rows(recorder.shapes))
    if request.episodes * size > _MOST_BYTES:
        raise ValueError(
            f"One file holds {_MOST_BYTES >> 30} GiB beside its cameras' pictures, or"
            f" {_MOST_BYTES // size:,} episodes of {request.env_id}. Collect several, each with its"
            " own seed."
        )
    return request.episodes * size


def _rows(episode: Episode) -> dict[str, Any]:
    """An episode's part of each array that holds all the episodes."""
    arrays: dict[str, Any] = episode._asdict() | dict.fromkeys(
        ("pictures", "task_id", "proprioception")
    )
    arrays |= {"lengths": np.int32(episode.rewards.shape[0]), "task_ids": np.int32(episode.task_id)}
    return _by_entry(arrays)


def _padded_rows(episode: Episode, shapes: Episode) -> dict[str, np.ndarray]:
    spare = shapes.rewards.shape[0] - len(episode.rewards)
    return {
        name: np.pad(row, [(0, spare)] + [(0, 0)] * (row.ndim - 1)) if row.ndim else row
        for name, row in _rows(episode).items()
    }


def _by_entry(arrays: dict[str, Any]) -> dict[str, Any]:
    entries = traverse_util.flatten_dict(arrays, sep="/")
    return {name: array for name, array in entries.items() if array is not None}


def _from_entries(
    metadata: dict[str, Any], entries: dict[str, Any], pictures: dict[str, Any]
) -> Demonstrations:
    arrays = traverse_util.unflatten_dict(entries, sep="/")
    return Demonstrations(metadata, **arrays, pictures=pictures or None)


def _picture_entry(camera: str, episode: int) -> str:
    return f"{_PICTURES}{camera}/{episode}"


def _choose(indices: np.ndarray, episodes: Any, path: Any) -> np.ndarray:
    try:
        chosen = indices[episodes if isinstance(episodes, slice) else list(episodes)]
    except (IndexError, TypeError):
        chosen = indices[:0]
    if chosen.ndim != 1 or not chosen.size:
        raise ValueError(
            f"{path} has {len(indices):,} episodes. Choose one or more of them by a slice or a list"
            f" of indices, not by {episodes!r}."
        )
    return chosen


def _read_pictures(
    reader: ArchiveReader, chosen: np.ndarray, arrays: dict[str, Any], path: Any
) -> dict[str, np.ndarray]:
    with reader.decoding():
        names = (name for name in reader.sizes if name.startswith(_PICTURES))
        cameras = dict.fromkeys(name.split("/")[1] for name in names)
        firsts = {camera: reader.read(_picture_entry(camera, chosen[0])) for camera in cameras}
        frames = arrays["rewards"].shape[1] + 1 if cameras else 0
        needed = len(chosen) * frames * sum(first[0].nbytes for first in firsts.values())
    check_memory(f"Loading the pictures of {len(chosen):,} episodes of {path}", needed, True)
    pictures = {}
    with reader.decoding():
        for camera, first in firsts.items():
            pictures[camera] = np.zeros((len(chosen), frames, *first.shape[1:]), first.dtype)
            for row, index, length in zip(pictures[camera], chosen, arrays["lengths"], strict=True):
                row[: length + 1] = reader.read(_picture_entry(camera, index))
    return pictures
