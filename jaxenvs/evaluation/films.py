"""Videos of the episodes that an evaluation's policy fails."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxenvs.core.checks import check_count
from jaxenvs.core.environment import Env
from jaxenvs.core.episodes import FirstEpisode, distinct, episode_length
from jaxenvs.render.video import VideoWriter
from jaxenvs.storage.files import check_writable

# Half the work of `play`'s, for a film of each task.
_ROBOT_VIEW: dict[str, Any] = {"width": 320, "height": 320}


class Films:
    """Draws the states that were scored, so a film shows that very episode."""

    def __init__(
        self, folder: str | PathLike[str], per_task: int, env: Env, params: Any, num_envs: int
    ) -> None:
        check_count("films_per_task", per_task)
        self._folder, self._per_task = Path(folder).expanduser(), per_task
        if self._folder.is_file() or any(self._folder.glob("*")):
            raise FileExistsError(f"{folder} is not an empty folder. Name another for the films.")
        check_writable(self._folder / "film.gif", overwrite=False)
        self._writer = VideoWriter(env.unwrapped, params, **(_ROBOT_VIEW if env.backend else {}))
        self._writer.check_size(episode_length(env, params), episodes=1, worlds=num_envs)
        self._names = [re.sub(r"[^\w.-]+", "-", x).strip("-.") for x in distinct(env.task_names)]
        self._filmed: Counter[int] = Counter()

    def write(self, first: int, played: FirstEpisode, kept: Sequence[Any]) -> Iterator[Path]:
        """Film a batch's failures, giving each file's path before it is written.

        Args:
            first: The number of the batch's first episode.
            kept: The states of each stretch.
        """
        played = jax.device_get(played)
        states = jax.tree.map(lambda *x: np.concatenate(x), *kept)
        for world in np.flatnonzero(~(played.success > 0)):
            task = int(played.task_id[world])
            if self._filmed[task] < self._per_task:
                self._filmed[task] += 1
                path = self._folder / f"{self._names[task]}-episode-{first + world}.gif"
                yield path
                frames = slice(0, played.length[world], self._writer.stride), world
                self._writer.write(path, jax.tree.map(lambda x, at=frames: x[at], states))
