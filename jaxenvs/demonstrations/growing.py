"""A dataset that a person adds episodes to, one at a time."""

import secrets
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxenvs.core.rollout import Trajectory
from jaxenvs.demonstrations.collecting import check_storable, writer_of
from jaxenvs.demonstrations.episode import Episode
from jaxenvs.demonstrations.recorder import Recorder
from jaxenvs.demonstrations.request import Request


class _TrialOver(Exception):
    """Leaves a writer before it has changed anything."""


class GrowingDataset:
    """Is written whole after each episode, in a thread, so that no kind of exit loses one.

    Args:
        settings: Those of `record` that say what is stored.

    Attributes:
        kept, saved: How many episodes were added, and how many of those are in `path`.
        error: Why some are not, if a write failed. The next episode tries again, as does `close`.
    """

    def __init__(
        self, path: Path, env_id: str, format: str, overwrite: bool, **settings: Any
    ) -> None:
        self.path, self._kind, self._overwrite = path.expanduser(), writer_of(format), overwrite
        self._kind.check_path(self.path, overwrite)
        self.recorder = Recorder(Request(env_id, 1, policy="random", **settings))
        self.recorder.metadata["policy"] = "by hand"
        check_storable(self.recorder.metadata["options"])
        # What the format refuses must be known before anybody plays.
        with suppress(_TrialOver), self._kind.writer(self.path, self.recorder):
            raise _TrialOver
        self.kept = self.saved = 0
        self.error: Exception | None = None
        self._played: list[tuple[Any, ...]] = []
        self._episodes: list[Episode] = []
        self._thread = ThreadPoolExecutor(1)

    def add(self, params: Any, steps: Sequence[Trajectory], obs: Any, state: Any) -> None:
        """Keep an episode, which is given as to `Recorder.episode_from`."""
        self._played.append((params, list(steps), obs, state))
        self.kept += 1
        self._thread.submit(self._save)

    def close(self) -> None:
        """Wait until every episode is written, or raise what prevents that."""
        self._thread.shutdown()
        self._save()
        if self.error is not None:
            raise self.error

    def _save(self) -> None:
        try:
            while self._played:
                self._episodes.append(self.recorder.episode_from(*self._played[0]))
                del self._played[0]
            if self.saved < len(self._episodes):
                self._write()
            self.saved, self.error = len(self._episodes), None
        except Exception as error:
            self.error = error

    def _write(self) -> None:
        try:
            self._kind.check_path(self.path, self._overwrite or self.saved > 0)
        except FileExistsError:
            # Something took the name meanwhile, and neither it nor these episodes may be lost.
            self.path = self.path.with_name(f"{secrets.token_hex(2)}-{self.path.name}")
        self.recorder.request = replace(self.recorder.request, episodes=len(self._episodes))
        with self._kind.writer(self.path, self.recorder) as add:
            for episode in self._episodes:
                add(episode)
