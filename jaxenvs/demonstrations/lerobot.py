"""Episodes as a LeRobot dataset, version 3.0.

LeRobot brings PyTorch and pins of its own, so its Parquet and JSON files are written directly.
"""

import io
import json
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import traverse_util
from PIL import Image

from jaxenvs.core.checks import import_extra
from jaxenvs.demonstrations.episode import AddEpisode, Episode
from jaxenvs.demonstrations.recorder import Recorder
from jaxenvs.demonstrations.statistics import Statistics
from jaxenvs.storage.files import atomic_folder, check_folder_writable, decoding
from jaxenvs.storage.formats import DEMONSTRATIONS
from jaxenvs.wrappers.transform import by_key

IMAGES = "observation.images."
_DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
_EPISODES_PATH = "meta/episodes/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
_FILES_PER_CHUNK = 1000
_MEGABYTES_PER_FILE = 100
# A Parquet writer keeps an index of every column of every group of rows, until its file is closed.
_MOST_GROUPS_PER_FILE = 100
_MOST_AXES = 5
_NORMALISED = ("observation.", "privileged.", "action")


class Description(NamedTuple):
    """What a dataset says of itself.

    Attributes:
        metadata: How its episodes were made.
        shapes: The shape of each feature that a policy can read.
        sentences: The instructions that its frames have.
    """

    metadata: dict[str, Any]
    shapes: dict[str, list[int]]
    sentences: list[str]


def read_description(folder: Path) -> Description:
    """Reads only the folder `meta`."""
    pandas, meta = import_extra("pandas", "lerobot"), folder / "meta"
    if not (meta / "jaxenvs.json").is_file():
        raise FileNotFoundError(
            f"There is no {meta / 'jaxenvs.json'}, which `jaxenvs collect --format lerobot` writes."
            " If LeRobot's tools made this dataset from one of those, copy that file over."
        )
    with decoding(folder, "a LeRobot dataset of jaxenvs"):
        metadata = json.loads((meta / "jaxenvs.json").read_text())
        version, info = metadata["format_version"], json.loads((meta / "info.json").read_text())
        shapes = {
            name: list(feature["shape"])
            for name, feature in info["features"].items()
            if name.startswith("observation.")
        }
        sentences = list(pandas.read_parquet(meta / "tasks.parquet").index)
    DEMONSTRATIONS.check(folder, version)
    return Description(metadata, shapes, sentences)


def check_path(path: Path, overwrite: bool) -> None:
    for module in ("pyarrow", "pandas"):
        import_extra(module, "lerobot")
    check_folder_writable(path, overwrite, "meta/info.json", {"data", "meta"})


@contextmanager
def writer(path: Path, recorder: Recorder) -> Iterator[AddEpisode]:
    if recorder.metadata["fps"] is None:
        raise ValueError(
            f"LeRobot needs a frame rate, and the steps of {recorder.request.env_id} have no"
            " duration. Use npz or minari."
        )
    _observed(jax.tree.map(_one_frame, recorder.shapes))  # raises if a key does not suit
    with atomic_folder(path) as folder:
        with ExitStack() as stack:
            frames, episodes = (
                stack.enter_context(closing(_Tables(folder, pattern)))
                for pattern in (_DATA_PATH, _EPISODES_PATH)
            )
            dataset = _Dataset(recorder.metadata, frames, episodes)
            yield dataset.add
        dataset.describe(folder / "meta")


def _one_frame(like: Any) -> Any:
    return np.zeros((1, *like.shape[1:]), like.dtype) if hasattr(like, "shape") else like


class _Tables:
    """A series of Parquet files. Each table that is written is one group of rows."""

    def __init__(self, folder: Path, pattern: str) -> None:
        self._folder, self._pattern = folder, pattern
        self._number = self._groups = 0
        self._writer: Any = None

    def place(self, prefix: str = "") -> dict[str, int]:
        """Where the next table goes."""
        chunk, file = divmod(self._number, _FILES_PER_CHUNK)
        return {f"{prefix}chunk_index": chunk, f"{prefix}file_index": file}

    def write(self, columns: dict[str, Any]) -> None:
        import pyarrow.parquet

        table, path = pyarrow.table(columns), self._folder / self._pattern.format(**self.place())
        if self._writer is None:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._writer = pyarrow.parquet.ParquetWriter(path, table.schema)
        self._writer.write_table(table)
        self._groups += 1
        if self._groups == _MOST_GROUPS_PER_FILE or path.stat().st_size > _MEGABYTES_PER_FILE << 20:
            self.close()
            self._number, self._groups = self._number + 1, 0

    def close(self) -> None:
        writer, self._writer = self._writer, None
        if writer is not None:
            writer.close()


class _Dataset:
    """Frame `t` holds an observation, the action chosen there, and as `next.*` what came of it."""

    def __init__(self, about: dict[str, Any], frames: _Tables, episodes: _Tables) -> None:
        self._about, self._frames, self._episodes = about, frames, episodes
        self._episode_count = self._frame_count = 0
        self._features: dict[str, Any] = {}
        self._statistics: dict[str, Statistics] = {}
        self._tasks: dict[str, int] = {}  # LeRobot knows a task by its sentence

    def add(self, episode: Episode) -> None:
        length, sentence = len(episode.rewards), self._about["task_descriptions"][episode.task_id]
        steps, observed = np.arange(length, dtype=np.int64), _observed(episode)
        columns = {name: x[:-1] for name, x in observed.items()} | {
            "action": episode.actions,
            "next.reward": episode.rewards,
            "next.success": episode.success,
            "next.done": episode.terminated | episode.truncated,
            "next.terminated": episode.terminated,
            "next.truncated": episode.truncated,
            "task_id": np.full_like(steps, episode.task_id),
            "timestamp": (steps / self._about["fps"]).astype(np.float32),
            "frame_index": steps,
            "episode_index": np.full_like(steps, self._episode_count),
            "index": self._frame_count + steps,
            "task_index": np.full_like(steps, self._tasks.setdefault(sentence, len(self._tasks))),
        }
        row = {
            "episode_index": self._episode_count,
            "tasks": [sentence],
            "length": length,
            **self._frames.place("data/"),
            "dataset_from_index": self._frame_count,
            "dataset_to_index": self._frame_count + length,
            **self._episodes.place("meta/episodes/"),
        }
        for name, values in columns.items():
            self._features.setdefault(name, _feature(values))
            own = Statistics(values, _is_picture(values))
            row |= {f"stats/{name}/{figure}": x for figure, x in own.figures().items()}
            self._statistics[name] = own.merge(self._statistics.get(name))
        # A last frame would need an action, which a policy would then be taught.
        finals = {f"final/{name}": _column(x[-1:]) for name, x in observed.items()}
        self._frames.write({name: _column(values) for name, values in columns.items()})
        self._episodes.write({name: [value] for name, value in row.items()} | finals)
        self._episode_count += 1
        self._frame_count += length

    def describe(self, folder: Path) -> None:
        import pandas

        tasks = pandas.DataFrame({"task_index": self._tasks.values()}, index=list(self._tasks))
        tasks.rename_axis("task").to_parquet(folder / "tasks.parquet")
        files = {
            "jaxenvs.json": DEMONSTRATIONS.header | self._about,
            "stats.json": {
                name: x.for_normalising() if name.startswith(_NORMALISED) else x.figures()
                for name, x in self._statistics.items()
            },
            # LeRobot opens no dataset that lacks this, so it comes last.
            "info.json": {
                "codebase_version": "v3.0",
                "robot_type": None,
                "total_episodes": self._episode_count,
                "total_frames": self._frame_count,
                "total_tasks": len(self._tasks),
                "chunks_size": _FILES_PER_CHUNK,
                "data_files_size_in_mb": _MEGABYTES_PER_FILE,
                "video_files_size_in_mb": 2 * _MEGABYTES_PER_FILE,
                "fps": self._about["fps"],
                "splits": {"train": f"0:{self._episode_count}"},
                "data_path": _DATA_PATH,
                "video_path": None,
                "features": self._features,
            },
        }
        for name, content in files.items():
            (folder / name).write_text(json.dumps(content, indent=2) + "\n")


def _observed(episode: Episode) -> dict[str, Any]:
    """What is known at each moment from the reset on."""
    states = {f"simulator.{name}": x for name, x in episode.states.items() if x.size}
    return features_of(episode.observations, episode.proprioception, episode.pictures) | states


def features_of(observations: Any, proprioception: Any, pictures: dict[str, Any]) -> dict[str, Any]:
    """Arrays with one leading axis, under LeRobot's names. The plug-in's come from here too."""
    pairs = [(f"{IMAGES}{name}", x) for name, x in pictures.items()]
    entries = traverse_util.flatten_dict(by_key(observations), sep=".")
    observed = {key: entries.pop(key) for key in list(entries) if _is_picture(entries[key])}
    pairs += [(f"{IMAGES}{key.removesuffix('_image')}", x) for key, x in observed.items()]
    pairs += _named_entries(entries, proprioception, has_cameras=bool(pictures))
    pairs = [(name.replace("/", "."), values) for name, values in pairs]
    named: dict[str, Any] = {}
    for name, values in pairs:
        if name in named:
            raise ValueError(f"Two things would be {name} in LeRobot. Rename or drop one.")
        if values.ndim - 1 > _MOST_AXES:
            raise ValueError(f"{name} has more than the {_MOST_AXES} axes that LeRobot can hold.")
        named[name] = values
    return named


def _named_entries(entries: dict[str, Any], own: Any, has_cameras: bool) -> list[tuple[str, Any]]:
    """LeRobot's policies read `state` as the robot's own, and `environment_state` as all else."""
    own = entries.pop("proprioception", own)
    pairs = [] if own is None else [("observation.state", own)]
    # With `--camera`, a policy is meant to find the objects and the goal in the pictures.
    prefix = "privileged" if has_cameras else "observation"
    if prefix == "observation" and "observation" in entries:
        whole = entries.pop("observation")
        if own is not None and "desired_goal" in entries:
            whole = np.hstack([whole, entries["desired_goal"]])
        pairs.append(
            ("observation.state" if own is None else "observation.environment_state", whole)
        )
    return pairs + [(f"{prefix}.{key}", x) for key, x in entries.items()]


def _is_picture(values: Any) -> bool:
    return values.ndim == 4 and values.shape[3] == 3 and values.dtype == np.uint8


def _feature(values: np.ndarray) -> dict[str, Any]:
    shape = values.shape[1:] or (1,)
    if _is_picture(values):
        return {"dtype": "image", "shape": shape, "names": ["height", "width", "channels"]}
    return {"dtype": values.dtype.name, "shape": shape, "names": None}


def _column(values: np.ndarray) -> Any:
    import pyarrow

    if _is_picture(values):
        kind = pyarrow.struct({"bytes": pyarrow.binary(), "path": pyarrow.string()})
        return pyarrow.array([{"bytes": _png(picture)} for picture in values], kind)
    column = pyarrow.array(values.ravel())
    if values.shape[1:] != (1,):  # which LeRobot reads as a number
        for size in reversed(values.shape[1:]):
            starts = np.arange(0, len(column) + 1, size, dtype=np.int32)
            column = pyarrow.ListArray.from_arrays(starts, column)
    return column


def _png(picture: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "PNG")
    return file.getvalue()
