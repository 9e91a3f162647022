"""The figures that compare `look="original"` with the original's own pictures."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from PIL import Image

from jaxenvs.metaworld import MetaWorld
from jaxenvs.parity.original_script import SUBJECTS
from jaxenvs.storage.files import atomic_writer

SIDE = 224
_LEVELS = 10  # of 255, in every channel


class PictureComparison:
    """Draws the episodes of `Original.photograph` twice over.

    The *same state* has our own start, with the original's joint positions put in. The *replay*
    takes nothing from the original but its variation and its actions.
    """

    def __init__(self, env: MetaWorld, cameras: Sequence[str]) -> None:
        for camera in cameras:
            env.renderer.check_view(camera, SIDE, SIDE)
        self._env, self._cameras = env, cameras
        params, key = env.default_params, jax.random.key(0)  # nothing here is random
        self._start = jax.jit(lambda task, x: env.reset_to(x, params.replace(task_id=task))[1])
        self._step = jax.jit(lambda state, action: env.step_env(key, state, action, params)[1])

    def figures(
        self, task: str, episodes: Sequence[dict[str, Any]], sheet: Path
    ) -> dict[str, float]:
        """The task's row of results. `sheet` gets the first episode's pictures, side by side."""
        pairs = [pair for episode in episodes for pair in self._states(task, episode)]
        same, replayed = (np.array([*map(self._draw, x)]) for x in zip(*pairs, strict=True))
        pictures = np.concatenate([episode["pictures"] for episode in episodes])
        theirs, subjects = pictures[..., :3], pictures[..., 3]
        moments = len(episodes[0]["steps"])
        _save_sheet(sheet, theirs[:moments], same[:moments])
        return agreement(theirs, subjects, same, replayed)

    def _states(self, task: str, episode: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
        """The same state and the replayed one, at each moment that has pictures."""
        variation = np.array(episode["variation"], np.float32)
        variation = np.pad(variation, (0, self._env.variation_size - len(variation)))
        start = replayed = self._start(self._env.task_names.index(task), variation)
        for step, qpos in zip(episode["steps"], episode["qpos"], strict=True):
            for action in episode["actions"][int(replayed.time) : step]:
                replayed = self._step(replayed, np.float32(action))
            # The coffee tasks list their mug before the arm, and ours has it last.
            qpos = np.roll(np.float32(qpos), -episode["arm_address"])
            qpos = start.physics.qpos.at[: len(qpos)].set(qpos)
            yield start.replace(physics=start.physics.replace(qpos=qpos)), replayed

    def _draw(self, state: Any) -> list[np.ndarray]:
        """From each camera, and upside down where the original's is."""
        pictures = [self._env.render(state, None, name, SIDE, SIDE) for name in self._cameras]
        return [
            np.rot90(np.asarray(picture), 2 * name.startswith("corner"))
            for name, picture in zip(self._cameras, pictures, strict=True)
        ]


def agreement(
    theirs: np.ndarray, subjects: np.ndarray, same: np.ndarray, replayed: np.ndarray
) -> dict[str, float]:
    """Percentages of pixels that are close to the original's, by the name of the figure."""
    is_close, is_replay_close = _is_close(theirs, same), _is_close(theirs, replayed)
    shares = {
        "picture_pct": is_close.mean((-2, -1)).min(),
        "replay_pct": is_replay_close.mean(),
        "replay_subjects_pct": is_replay_close[subjects > 0].mean(),
    }
    for index in np.unique(subjects[subjects > 0]):
        shares[f"{SUBJECTS[index]}_pct"] = is_close[subjects == index].mean()
    return {name: 100 * float(share) for name, share in shares.items()}


def _is_close(theirs: np.ndarray, ours: np.ndarray) -> np.ndarray:
    return np.abs(theirs.astype(np.int16) - ours).max(-1) <= _LEVELS


def _save_sheet(path: Path, theirs: np.ndarray, ours: np.ndarray) -> None:
    """A row for each camera. At each moment: theirs, ours, and in white where they differ."""
    differs = np.where(_is_close(theirs, ours)[..., None], 0, np.full(3, 255)).astype(np.uint8)
    triples = np.concatenate([theirs, ours, differs], axis=-2)
    with atomic_writer(path) as file:
        Image.fromarray(np.hstack([np.vstack(moment) for moment in triples])).save(file, "PNG")
