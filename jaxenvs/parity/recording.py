"""Episodes of one task in the original, and the file that holds them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxenvs.storage.archive import ArchiveFormat
from jaxenvs.storage.files import check_writable
from jaxenvs.storage.formats import PARITY_RECORDING

ORIGINAL_VERSIONS: dict[str, str | None] = {"metaworld": "3.1.2", "mujoco": "3.3.0"}
# Where an observation has the positions of the hand, the first object and the second.
POSITIONS = np.array([[0, 1, 2], [4, 5, 6], [11, 12, 13]])

_FORMAT = ArchiveFormat(*PARITY_RECORDING)
_ARRAYS = ("variations", "first_observations", "actions", "positions", "rewards", "policy_solved")
_RESOLUTION = 2.0**-16  # metres; a power of two leaves zero bits, which compress well


@dataclass(frozen=True)
class Recording:
    """Every array's first axis is the episode.

    Attributes:
        variations: The starts, as `reset_to` takes them.
        actions: Of shape (episodes, steps, 4).
        positions: The hand and the two objects after each action: (episodes, steps, 3, 3).
        rewards: The v2 reward of each action.
        policy_solved: Whether the original's scripted policy solves that start in the original.
        clumsy: Whether that policy made mistakes, and played every episode.
    """

    task: str
    seed: int
    variations: np.ndarray
    first_observations: np.ndarray
    actions: np.ndarray
    positions: np.ndarray
    rewards: np.ndarray
    policy_solved: np.ndarray
    clumsy: bool = False

    @classmethod
    def of(
        cls, task: str, seed: int, episodes: Sequence[dict[str, Any]], clumsy: bool
    ) -> "Recording":
        """From the episodes that original_script.py sends."""

        def stacked(name: str, dtype: type = np.float32) -> np.ndarray:
            return np.array([episode[name] for episode in episodes], dtype)

        observations = stacked("observations")
        return cls(
            task,
            seed,
            variations=stacked("variation"),
            first_observations=observations[:, 0],
            actions=stacked("actions", np.float16),
            positions=np.round(observations[:, 1:, POSITIONS] / _RESOLUTION) * _RESOLUTION,
            rewards=stacked("rewards"),
            policy_solved=stacked("policy_solved", bool),
            clumsy=clumsy,
        )

    @property
    def episodes(self) -> int:
        return len(self.actions)

    def first(self, episodes: int) -> "Recording":
        return replace(self, **{name: getattr(self, name)[:episodes] for name in _ARRAYS})

    def save(self, path: Path) -> None:
        metadata = {"task": self.task, "seed": self.seed, "clumsy": self.clumsy}
        metadata["original"] = ORIGINAL_VERSIONS
        _FORMAT.save(path, metadata, {name: getattr(self, name) for name in _ARRAYS})


def load(path: Path) -> Recording:
    try:
        with _FORMAT.reader(path) as reader, reader.decoding():
            about, arrays = reader.metadata, {name: reader.read(name) for name in reader.sizes}
            clumsy = about.get("clumsy", False)
            return Recording(about["task"], about["seed"], clumsy=clumsy, **arrays)
    except ValueError as error:
        raise ValueError(f"{error} Delete it to record.") from error


def load_or_record(
    folder: Path,
    task: str,
    seed: int,
    episodes: int,
    record: Callable[[str, int, int, bool], Recording],
    clumsy: bool = False,
) -> Recording:
    """Reuse the folder's recording if it has enough episodes, or else make one and keep it."""
    path = folder / f"{task}-seed{seed}{'-clumsy' * clumsy}.npz"
    if path.exists():
        kept = load(path)
        if (kept.task, kept.seed, kept.clumsy) != (task, seed, clumsy):
            how = "with" if kept.clumsy else "without"
            raise ValueError(
                f"{path} holds {kept.task} at seed {kept.seed}, {how} --clumsy. Move it away."
            )
        if kept.episodes >= episodes:
            return kept.first(episodes)
    check_writable(path, overwrite=True)
    recording = record(task, seed, episodes, clumsy)  # it begins as a shorter one does
    recording.save(path)
    return recording
