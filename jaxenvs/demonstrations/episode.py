"""What the recorder gives a writer, and what a writer must do."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

if TYPE_CHECKING:
    from jaxenvs.demonstrations.recorder import Recorder

# Datasets in other libraries' formats carry this beside their metadata, as an .npz file does.
FORMAT_NAME, FORMAT_VERSION = "jaxenvs-demonstrations", 3


class Episode(NamedTuple):
    """One episode, with no padding.

    `observations`, `proprioception`, `states` and `pictures` start at the reset, and so have one
    row more than the rest. Action `t` was chosen at their row `t` and led to their row `t + 1`.
    """

    task_id: int
    observations: Any
    states: dict[str, np.ndarray]
    pictures: dict[str, np.ndarray]
    actions: np.ndarray
    rewards: np.ndarray
    success: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    proprioception: np.ndarray | None


AddEpisode = Callable[[Episode], None]


class Format(Protocol):
    """A module that writes one format."""

    def check_path(self, path: Path, overwrite: bool) -> None:
        """Refuse a path that would lose data or cannot be written, or a missing package."""

    def writer(self, path: Path, recorder: "Recorder") -> AbstractContextManager[AddEpisode]:
        """Take episodes one at a time. `path` changes only when the block ends without error."""


def labelled(metadata: dict[str, Any]) -> dict[str, Any]:
    return {"format": FORMAT_NAME, "format_version": FORMAT_VERSION, **metadata}
