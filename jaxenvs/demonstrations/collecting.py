"""Sending a recorder's episodes to memory, or to the writer of a format."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from jaxenvs.core.checks import match_choice
from jaxenvs.demonstrations import lerobot, minari, npz
from jaxenvs.demonstrations.episode import AddEpisode, Episode
from jaxenvs.demonstrations.recorder import Recorder
from jaxenvs.demonstrations.request import Request


class _Writer(Protocol):
    """A module that writes one format."""

    def check_path(self, path: Path, overwrite: bool) -> None:
        """Refuse a path that would lose data or cannot be written, or a missing package."""

    def writer(self, path: Path, recorder: Recorder) -> AbstractContextManager[AddEpisode]:
        """Take episodes one at a time. `path` changes only when the block ends without error."""


_FORMATS: dict[str, _Writer] = {"npz": npz, "minari": minari, "lerobot": lerobot}


class Summary(NamedTuple):
    """What `record` wrote.

    Attributes:
        successes: How many of the episodes succeed; None in an environment with no such flag.
        attempts: How many were played to get them, which is more if failures were dropped.
        diverged: How many of the attempts were cut short because the simulation diverged.
    """

    episodes: int
    steps: int
    successes: int | None
    attempts: int
    diverged: int


def collect(
    env_id: str,
    episodes: int,
    *,
    seed: int = 0,
    noise: float = 0.0,
    options: dict[str, Any] | None = None,
    on_progress: Callable[[int], Any] = lambda done: None,
    policy: Any = "expert",
    sample: bool = False,
    only_successes: bool = False,
    patience: int | None = None,
    cameras: str | Sequence[str] | Mapping[str, Any] = (),
    width: int | None = None,
    height: int | None = None,
    states: bool = False,
) -> npz.Demonstrations:
    """Play episodes, and keep them in memory. The tasks of a mix take turns.

    Args:
        noise: The standard deviation of Gaussian noise added to the actions.
        options: Passed to `jaxenvs.make`, over those of a run that trained on the same id.
        on_progress: Called with the number of episodes done so far.
        policy: "expert", "random", the folder of a training run, or `policy(key, obs)`.
        sample: Whether a trained run draws its actions, and does not take the likeliest.
        only_successes: Whether to drop failures, and play on until each task has its share.
        patience: How many failures in a row at one task then raise an error; 200 by default.
        cameras: Names from `env.cameras`, or a dict from names of your own to those or to `View`s.
        width: That of the pictures; 84 by default.
        height: That of the pictures; 84 by default.
        states: Whether to keep the simulator's states, which `Replay` draws.
    """
    request = Request(
        env_id,
        episodes,
        seed=seed,
        noise=noise,
        options=options,
        policy=policy,
        sample=sample,
        only_successes=only_successes,
        patience=patience,
        cameras=cameras,
        width=width,
        height=height,
        states=states,
    )
    recorder = Recorder(request)
    return npz.gather(recorder, _reporting(recorder, on_progress))


def record(
    path: str | PathLike[str],
    env_id: str,
    episodes: int,
    *,
    format: str = "npz",
    overwrite: bool = False,
    on_progress: Callable[[int], Any] = lambda done: None,
    **settings: Any,
) -> Summary:
    """Like `collect`, but write each episode as it comes, in memory that does not grow.

    The dataset appears whole or not at all.

    Args:
        path: A file for "npz", and a folder for the other formats.
        format: "npz", "minari" or "lerobot".
        overwrite: Whether to replace a file, or a dataset of the same format.
        settings: The other arguments of `collect`.
    """
    kind, path = writer_of(format), Path(path).expanduser()
    kind.check_path(path, overwrite)
    recorder = Recorder(Request(env_id, episodes, **settings))
    check_storable(recorder.metadata["options"])
    steps = 0
    with kind.writer(path, recorder) as add:
        for episode in _reporting(recorder, on_progress):
            add(episode)
            steps += len(episode.rewards)
        kind.check_path(path, overwrite)  # Another run may have finished there meanwhile.
    attempts, diverged = sum(recorder.metadata["attempts"]), recorder.metadata["diverged"]
    successes = recorder.successes if recorder.has_success else None
    return Summary(episodes, steps, successes, attempts, diverged)


def writer_of(format: str) -> _Writer:
    return _FORMATS[match_choice("format", format, _FORMATS)]


def _reporting(recorder: Recorder, on_progress: Callable[[int], Any]) -> Iterator[Episode]:
    for done, episode in enumerate(recorder, 1):
        yield episode
        on_progress(done)


def check_storable(options: dict[str, Any]) -> None:
    for name, value in options.items():
        try:
            json.dumps(value)
        except TypeError:
            raise TypeError(
                f"A dataset stores its options as JSON, which cannot hold {name}={value!r}."
                " Register an id that has it as a preset."
            ) from None
