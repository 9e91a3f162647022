"""Videos of a policy's episodes."""

import inspect
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from math import prod
from operator import itemgetter
from pathlib import Path
from typing import Any

import jax
import numpy as np
from gymnax.environments.environment import Environment
from PIL import Image, ImageOps

from jaxenvs.core.checks import check_choice, check_count
from jaxenvs.core.environment import Env
from jaxenvs.core.episodes import episode_length, first_episode, seconds_per_action
from jaxenvs.core.foreign import as_env
from jaxenvs.core.machine.limits import bytes_of, check_memory
from jaxenvs.core.params import check_params
from jaxenvs.core.rollout import Agent, advance, begin, with_last
from jaxenvs.render.captions import (
    PAPER,
    caption_of,
    frame_size,
    has_captions,
    with_caption,
)
from jaxenvs.render.look import film_look
from jaxenvs.storage.files import atomic_writer

_FORMATS = {".gif": "GIF", ".webp": "WEBP", ".png": "PNG"}
_FRAME_SECONDS = 0.04
_UNTIMED_STEP_SECONDS = 0.12
_PAUSE_MS, _LAST_PAUSE_MS = 700, 1500  # time to read a caption
_LARGEST_SIDE = 16383  # of a WebP
_MOST_PIXELS = 10**9  # Pillow holds every frame until it writes the file
_BYTES_PER_PIXEL = 4
_PIXELS_AT_ONCE, _MOST_AT_ONCE = 4 << 20, 16


def can_film(env: Environment) -> bool:
    """Whether `env.render` gives pictures; gymnax's own environments give Matplotlib figures."""
    return hasattr(env, "render") and "camera" in inspect.signature(env.render).parameters


def write_video(
    path: Path,
    env: Environment,
    params: Any,
    policy: Any,
    key: jax.Array,
    episodes: int = 1,
    steps: int | None = None,
    captions: bool = True,
    **view: Any,
) -> dict[str, Any]:
    """Write a video of episodes, one after another. A robot moves at its real speed.

    Args:
        policy: `policy(key, obs, state)` gives one world's action. An `Agent` will do too.
        steps: The most steps of each episode; by default, its time limit.
        captions: Whether to mark the pictures and write below them, if `env` has captions.
        view: Any of `camera`, `width`, `height` and `look`, for `env.render`. A room or a ray-cast
            robot is in the best look by default, whichever one its observations have.

    Returns:
        `frames`, and for each episode its `steps`, `return`, `diverged` and `success` (None
        without a flag).
    """
    check_choice("video format", path.suffix.lower(), _FORMATS)
    env = as_env(env)
    check_params(env, params)
    writer = VideoWriter(env, params, captions=captions, **view)
    time_limit = episode_length(env, params)
    steps = min(steps or time_limit, time_limit)
    writer.check_size(steps, episodes, worlds=episodes)

    def play(keys: jax.Array) -> Any:
        agent = policy if isinstance(policy, Agent) else Agent.reading_state(policy)
        first = begin(env, params, agent, keys)
        last, run = advance(env, params, agent, first, steps, autoreset=False, keep_states=True)
        return with_last(run.state, last.state), first_episode(env, params, run)

    states, played = jax.device_get(jax.jit(play)(jax.random.split(key, episodes)))
    lengths, moments = played.length, np.arange(steps + 1)
    is_on_stride = (moments % writer.stride == 0) & (moments < lengths[:, None])
    episode, step = np.nonzero(is_on_stride | (moments == lengths[:, None]))
    writer.write(path, jax.tree.map(lambda x: x[step, episode], states))
    return {
        "frames": len(step),
        "steps": lengths,
        "diverged": played.diverged,
        "return": played.reward,
        "success": None if np.isnan(played.success).any() else played.success > 0,
    }


class VideoWriter:
    """Draws states and writes them as videos, with one compiled program for them all.

    Args:
        captions, view: As for `write_video`.

    Attributes:
        stride: How many steps a frame stands for.
    """

    def __init__(self, env: Env, params: Any, *, captions: bool = True, **view: Any) -> None:
        if not can_film(env):
            raise ValueError(f"{env.name} has no pictures to make a video of.")
        for side in ("width", "height"):
            check_count(side, view.get(side, 1), most=_LARGEST_SIDE)
        obs, state = jax.eval_shape(env.reset, jax.random.key(0), params)
        height, width, _ = jax.eval_shape(partial(env.render, params=params, **view), state).shape
        self._caption: Any = None
        sizes = [(width, height)]
        if captions and has_captions(env):
            self._caption = partial(caption_of, env, **view)
            sizes += [frame_size(width, height, text) for text in env.task_descriptions]
        self._pixels, self._bytes_per_step = max(map(prod, sizes)), bytes_of((obs, state))
        seconds = seconds_per_action(env) or _UNTIMED_STEP_SECONDS
        self.stride = max(round(_FRAME_SECONDS / seconds), 1)
        self._milliseconds = 10 * round(100 * self.stride * seconds)  # a GIF counts in hundredths
        view = film_look(env, max(width, height)) | view
        self._render = jax.jit(jax.vmap(partial(env.render, params=params, **view)))

    def check_size(self, steps: int, episodes: int, worlds: int) -> None:
        """Refuse a video of so many episodes, or the states of so many worlds, as too large."""
        if (pixels := episodes * (-(-steps // self.stride) + 1) * self._pixels) > _MOST_PIXELS:
            raise ValueError(
                f"A video can have {_MOST_PIXELS:,} pixels in all, not {pixels:,}. Ask for fewer"
                " episodes or steps, or a smaller picture."
            )
        needed = _BYTES_PER_PIXEL * pixels + worlds * steps * self._bytes_per_step
        check_memory(f"A video of {worlds * steps:,} steps at this size", needed, on_host=True)

    def write(self, path: Path, states: Any) -> None:
        """Write a frame for each of `states`, which are `stride` steps apart."""
        pictures = self._pictures(states)
        if self._caption is None:
            return _save(path, map(Image.fromarray, pictures), self._milliseconds)
        frames, durations, before, earlier = [], list[int](), None, None
        for index, picture in enumerate(pictures):
            state = jax.tree.map(itemgetter(index), states)
            caption = self._caption(state, before)
            frames.append(Image.fromarray(with_caption(picture, caption)))
            if durations and caption.step == 0:
                durations[-1] = _LAST_PAUSE_MS
            is_news = caption.target or caption.step == 0 or caption.progress != earlier
            durations.append(_PAUSE_MS if is_news else self._milliseconds)
            before, earlier = state, caption.progress
        return _save(path, _of_one_height(frames), [*durations[:-1], _LAST_PAUSE_MS])

    def _pictures(self, states: Any) -> Iterator[np.ndarray]:
        """In batches, two at once: each call maps its memory anew, and leaves cores idle."""
        count = len(jax.tree.leaves(states)[0])
        batch = min(max(_PIXELS_AT_ONCE // self._pixels, 1), _MOST_AT_ONCE, count)

        def draw(first: int) -> np.ndarray:
            rows = np.arange(first, first + batch).clip(max=count - 1)
            pictures = self._render(jax.tree.map(lambda x: x[rows], states))
            return np.asarray(pictures)[: count - first]

        yield from draw(0)
        with ThreadPoolExecutor(2) as pool:
            try:
                for pictures in pool.map(draw, range(batch, count, batch)):
                    yield from pictures
            finally:
                pool.shutdown(cancel_futures=True)


def _of_one_height(frames: list[Image.Image]) -> Iterator[Image.Image]:
    """Episodes' instructions may take different numbers of lines."""
    height = max(frame.height for frame in frames)
    while frames:
        frame = frames.pop(0)
        yield ImageOps.expand(frame, (0, 0, 0, height - frame.height), PAPER)


def _save(path: Path, frames: Iterator[Image.Image], milliseconds: int | list[int]) -> None:
    kind = _FORMATS[path.suffix.lower()]
    first, *rest = _with_shared_palette(list(frames)) if kind == "GIF" else frames
    with atomic_writer(path) as file:
        first.save(file, kind, save_all=True, append_images=rest, duration=milliseconds, loop=0)


def _with_shared_palette(frames: list[Image.Image]) -> list[Image.Image]:
    """Give all frames one palette. With one each, colours would flicker and the file grow."""
    # Rows from every frame, and all of the last: a flame or a failure may be in only one.
    stride = -(-len(frames) // 8)
    rows = [np.asarray(frame)[i % stride :: stride].copy() for i, frame in enumerate(frames)]
    samples = Image.fromarray(np.vstack([*rows, np.asarray(frames[-1])]))
    # One method keeps wide surfaces smooth, and the other keeps the colours of small things.
    methods = (Image.Quantize.MEDIANCUT, Image.Quantize.MAXCOVERAGE)
    palette = Image.new("P", (1, 1))
    palette.putpalette(
        [x for how in methods for x in samples.quantize(127, how).getpalette() or ()]
    )
    return [frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames]
