"""What a film says beside its pictures. It is drawn on the host, and is in no observation."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from jaxenvs.core.foreign import as_env
from jaxenvs.render.lettering import font_for, lines_of, printable

PAPER = (28, 31, 38)
_INK, _FAINT, _TRACK = (240, 240, 240), (170, 176, 188), (70, 75, 86)
_GOOD, _BAD = (96, 214, 128), (255, 112, 102)
# By item. No room has these colours, and dark letters can be read on them.
_ITEM_COLOURS = (
    (255, 214, 0), (0, 224, 255), (255, 130, 235), (150, 255, 70),
    (255, 156, 60), (190, 170, 255), (110, 255, 205), (255, 170, 170),
)  # fmt: skip
_NARROWEST, _SMALLEST_LETTERS, _MOST_LINES = 288, 11, 8

_Box = tuple[float, float, float, float]


class Mark(NamedTuple):
    """An object of the task, in a picture.

    Attributes:
        label: Its name and state. It is empty for one that would only do in another's place.
        item: Which of the task's items it stands for, from 0.
        box: Its left, top, right and bottom, in pixels.
    """

    label: str
    item: int
    box: _Box


class Caption(NamedTuple):
    """The facts that a film gives of one state.

    Attributes:
        action: The name of the last action, or None before the first.
        progress, maximum: The task's score, and the score that completes it.
        holding: The name of what the agent carries, if anything.
    """

    instruction: str
    step: int
    action: str | None
    succeeded: bool
    progress: int
    maximum: int
    holding: str | None = None
    marks: Sequence[Mark] = ()


def caption_of(env: Any, state: Any, **view: Any) -> Caption | None:
    """One world's caption, or None if the environment has no `caption`. Not for use under `jit`.

    Args:
        view: The arguments of `env.render` for the picture that the marks go on.
    """
    env = as_env(env)
    if not hasattr(env.unwrapped, "caption"):
        return None
    view.pop("look", None)
    return env.unwrapped.caption(env.unwrap(state), **view)


def in_words(name: str) -> str:
    """For example, "move ahead" for "MoveAhead" and "TV stand" for "TVStand"."""
    words = re.split(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", name)
    return " ".join(word if word.isupper() else word.lower() for word in words)


def with_marks(picture: Any, marks: Sequence[Mark]) -> np.ndarray:
    """A copy of a picture with a frame round each mark, and its label where there is room."""
    image = Image.fromarray(np.array(picture))
    draw = ImageDraw.Draw(image)
    size = max(round(min(image.size) / 27), _SMALLEST_LETTERS - 2)
    boxes = [_grown(mark.box, size / 4) for mark in marks]
    for mark, box in zip(marks, boxes, strict=True):
        thickness = max(size // 5, 1) if mark.label else 1
        draw.rounded_rectangle(box, size / 4, outline=_colour(mark), width=thickness)
    taken = [box for mark, box in zip(marks, boxes, strict=True) if mark.label]
    tags = []
    for mark, box in zip(marks, boxes, strict=True):
        if text := printable(mark.label):
            font = font_for(text, size)
            tag = _place(box, font.getlength(text) + size / 2, 1.3 * size, taken, image.size)
            taken += [tag] * 4  # Words that are hidden are worse than a frame that is.
            start = np.clip(_middle(tag), box[:2], box[2:])
            draw.line([*start, *np.clip(start, tag[:2], tag[2:])], _colour(mark))
            tags.append((tag, text, font, _colour(mark)))
    for tag, text, font, colour in tags:
        draw.rounded_rectangle(tag, size / 4, colour)
        draw.text(_middle(tag), text, PAPER, font, anchor="mm")
    return np.asarray(image)


def with_caption(picture: Any, caption: Caption) -> np.ndarray:
    """A picture with its marks, and below it the progress, the last action and the instruction."""
    height, width, _ = picture.shape
    frame = Image.new("RGB", frame_size(width, height, caption.instruction), PAPER)
    marked = Image.fromarray(with_marks(picture, caption.marks))
    frame.paste(marked, ((frame.width - width) // 2, 0))
    draw, size = ImageDraw.Draw(frame), _letter_size(frame.width)
    margin, line, right = size // 2, _line_height(size), frame.width - size // 2

    def write(text: str, x: float, row: int, colour: Any, anchor: str = "lm") -> float:
        font = font_for(text, size)
        draw.text((x, height + margin + (row + 0.5) * line), text, colour, font, anchor)
        return font.getlength(text)

    is_done = caption.progress >= caption.maximum
    score = "done" if is_done else f"progress {caption.progress}/{caption.maximum}"
    write(score, right, 0, _GOOD if is_done else _INK, "rm")
    x = margin + write(f"Step {caption.step}  ", margin, 0, _FAINT)
    if caption.action is not None:
        words = printable(in_words(caption.action))
        outcome = (f"✓ {words}", _GOOD) if caption.succeeded else (f"✗ {words}: failed", _BAD)
        write(outcome[0], x, 0, outcome[1])
    write(printable(f"Holding: {caption.holding or 'nothing'}"), margin, 1, _FAINT)
    left, top = right - 7 * size, height + margin + 1.3 * line
    draw.rectangle((left, top, right, top + 0.4 * line), _TRACK)
    if (share := min(caption.progress / max(caption.maximum, 1), 1)) > 0:
        draw.rectangle((left, top, left + share * (right - left), top + 0.4 * line), _GOOD)
    below = _instruction(caption.instruction, frame.width)
    frame.paste(below, (0, frame.height - below.height))
    return np.asarray(frame)


def frame_size(width: int, height: int, instruction: str) -> tuple[int, int]:
    """The width and height that `with_caption` gives. A narrow picture gets margins."""
    width = max(width, _NARROWEST)
    size = _letter_size(width)
    status = size // 2 + 2 * _line_height(size)
    return width, height + status + _instruction(instruction, width).height


@lru_cache(64)
def _instruction(text: str, width: int) -> Image.Image:
    text, size = printable(text), _letter_size(width)
    font, margin, line = font_for(text, size), size // 2, _line_height(size)
    lines = lines_of(text, font, width - 2 * margin, _MOST_LINES)
    image = Image.new("RGB", (width, len(lines) * line + 2 * margin), PAPER)
    draw = ImageDraw.Draw(image)
    draw.line((margin, margin // 2, width - margin, margin // 2), _TRACK)
    for row, words in enumerate(lines):
        draw.text((margin, margin + (row + 0.5) * line), words, _INK, font, "lm")
    return image


def _letter_size(width: int) -> int:
    return max(round(width / 43), _SMALLEST_LETTERS)


def _line_height(size: int) -> int:
    return round(1.3 * size)


def _colour(mark: Mark) -> tuple[int, int, int]:
    return _ITEM_COLOURS[mark.item % len(_ITEM_COLOURS)]


def _grown(box: _Box, by: float) -> _Box:
    return box[0] - by, box[1] - by, box[2] + by, box[3] + by


def _middle(box: _Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def _place(box: _Box, width: float, height: float, taken: list[_Box], within: Any) -> _Box:
    """Of the places for a label round a box, the nearest of those that hide least."""
    (x, y), size = np.array(_middle(box)), np.array([width, height])
    beside = [(box[2], y - height / 2), (box[0] - width, y - height / 2)]
    rows = [row for n in range(4) for row in (box[1] - (n + 1) * height, box[3] + n * height)]
    stacked = [(left, row) for row in rows for left in (x - width / 2, box[0], box[2] - width)]
    low = np.array([*stacked[:6], *beside, *stacked[6:]]).clip(max=within - size).clip(0)
    others = np.array(taken)[:, None]
    hidden = np.minimum(low + size, others[..., 2:]) - np.maximum(low, others[..., :2])
    left, top = low[hidden.clip(0).prod(-1).sum(0).round().argmin()].tolist()
    return left, top, left + width, top + height
