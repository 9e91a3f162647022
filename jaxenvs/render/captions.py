"""What a film says beside its pictures. It is drawn on the host, and is in no observation."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from jaxenvs.core.environment import Env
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
_NARROWEST, _SMALLEST_LETTERS, _SMALLEST_LABELS = 288, 11, 9  # in pixels
_MOST_LINES = 8

_Box = tuple[float, float, float, float]


class Mark(NamedTuple):
    """A thing that is pointed out in a picture.

    Attributes:
        label: Its name and state. It is empty for one that would only do in another's place.
        item: Which of the task's items it stands for, from 0. With None and no label, it is
            only kept clear of labels.
        box: Its left, top, right and bottom, in pixels.
        within: Those of its camera's part of the picture.
    """

    label: str
    item: int | None
    box: _Box
    within: _Box


class Caption(NamedTuple):
    """The facts that a film gives of one state.

    Attributes:
        action: The name of the last action, or None before the first.
        progress, maximum: The task's score, and the score that completes it.
        holding: The name of what the agent carries, if anything.
        target: What the last action was done to, if that is known.
    """

    instruction: str
    step: int
    action: str | None
    succeeded: bool
    progress: int
    maximum: int
    holding: str | None = None
    target: str | None = None
    marks: Sequence[Mark] = ()


def caption_of(env: Any, state: Any, before: Any = None, **view: Any) -> Caption | None:
    """One world's caption, or None if the environment has no `caption`. Not for use under `jit`.

    Args:
        before: The state a step earlier, from which the action's `target` is told.
        view: The arguments of `env.render` for the picture that the marks go on.
    """
    if not has_captions(env := as_env(env)):
        return None
    view.pop("look", None)
    before = None if before is None else env.unwrap(before)
    return env.unwrapped.caption(env.unwrap(state), before, **view)


def has_captions(env: Env) -> bool:
    return hasattr(env.unwrapped, "caption")


def in_words(name: str) -> str:
    """For example, "move ahead" for "MoveAhead" and "TV stand" for "TVStand"."""
    words = re.split(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", name)
    return " ".join(word if word.isupper() else word.lower() for word in words)


def action_in_words(caption: Caption) -> str:
    """For example, "toggle microwave on", or "toggle object on" if the target is not known."""
    words = in_words(caption.action or "").replace("pickup", "pick up")
    return words.replace("object", caption.target or "object")


def with_marks(picture: Any, marks: Sequence[Mark]) -> np.ndarray:
    """A copy of a picture with a frame round each mark, and its label where there is room."""
    image = Image.fromarray(np.array(picture))
    draw = ImageDraw.Draw(image)
    size = max(round(min(image.size) / 27), _SMALLEST_LABELS)
    marks = [mark._replace(box=_grown(mark.box, size / 4, mark.within)) for mark in marks]
    for mark in marks:
        if mark.label or mark.item is not None:
            thickness = max(size // 5, 1) if mark.label else 1
            draw.rounded_rectangle(mark.box, size / 4, outline=_colour(mark), width=thickness)
    taken, tags = [mark.box for mark in marks if mark.label or mark.item is None], []
    for mark in marks:
        if text := printable(mark.label):
            font = font_for(text, size)
            (text,) = lines_of(text, font, mark.within[2] - mark.within[0] - size / 2, 1)
            tag = _place(mark, font.getlength(text) + size / 2, 1.3 * size, taken)
            taken.append(tag)
            start = np.clip(_middle(tag), mark.box[:2], mark.box[2:])
            draw.line([*start, *np.clip(start, tag[:2], tag[2:])], _colour(mark))
            tags.append((tag, text, font, _colour(mark)))
    for tag, text, font, colour in tags:
        draw.rounded_rectangle(tag, size / 4, colour)
        draw.text(_middle(tag), text, PAPER, font, anchor="mm")
    return np.asarray(image)


def with_caption(picture: Any, caption: Caption) -> np.ndarray:
    """A picture with its marks, and below it the last action, the progress and the instruction."""
    height, width, _ = picture.shape
    frame = Image.new("RGB", frame_size(width, height, caption.instruction), PAPER)
    marked = Image.fromarray(with_marks(picture, caption.marks))
    frame.paste(marked, ((frame.width - width) // 2, 0))
    draw, size = ImageDraw.Draw(frame), _letter_size(frame.width)
    margin, line, right = size // 2, _line_height(size), frame.width - size // 2

    def write(text: str, colour: Any, row: int, start: float, end: float) -> float:
        font = font_for(text := printable(text), size)
        (text,) = lines_of(text, font, end - start, 1)
        draw.text((start, height + margin + (row + 0.5) * line), text, colour, font, "lm")
        return start + font.getlength(text)

    after_step = write(f"Step {caption.step}", _FAINT, 0, margin, right) + size / 2
    if caption.action is not None:
        sign, colour = ("✓", _GOOD) if caption.succeeded else ("✗ failed:", _BAD)
        write(f"{sign} {action_in_words(caption)}", colour, 0, after_step, right)
    share = min(caption.progress / caption.maximum, 1) if caption.maximum else 1
    score = "done" if share == 1 else f"progress {caption.progress}/{caption.maximum}"
    bar, top = right - frame.width // 8, height + margin + 1.3 * line
    start = bar - margin - font_for(score, size).getlength(score)
    write(score, _GOOD if share == 1 else _INK, 1, start, bar)
    write(f"Holding {caption.holding or 'nothing'}", _FAINT, 1, margin, start - margin)
    draw.rectangle((bar, top, right, top + 0.4 * line), _TRACK)
    if share > 0:
        draw.rectangle((bar, top, bar + share * (right - bar), top + 0.4 * line), _GOOD)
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
    return _INK if mark.item is None else _ITEM_COLOURS[mark.item % len(_ITEM_COLOURS)]


def _grown(box: _Box, by: float, within: _Box) -> _Box:
    left, top = max(box[0] - by, within[0]), max(box[1] - by, within[1])
    return left, top, min(box[2] + by, within[2] - 1), min(box[3] + by, within[3] - 1)


def _middle(box: _Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def _place(mark: Mark, width: float, height: float, taken: list[_Box]) -> _Box:
    """Of the places for a label round a mark, the nearest of those that hide least."""
    box, (x, y), size = mark.box, _middle(mark.box), np.array([width, height])
    beside = [(box[2], y - height / 2), (box[0] - width, y - height / 2)]
    rows = [row for n in range(7) for row in (box[1] - (n + 1) * height, box[3] + n * height)]
    stacked = [(left, row) for row in rows for left in (x - width / 2, box[0], box[2] - width)]
    low = np.array([*stacked[:6], *beside, *stacked[6:]])
    low = low.clip(max=mark.within[2:] - size).clip(mark.within[:2])
    others = np.array(taken)[:, None]
    hidden = np.minimum(low + size, others[..., 2:]) - np.maximum(low, others[..., :2])
    # By shares, so that a label would sooner lie on a counter than on a fork or another label.
    shares = hidden.clip(0).prod(-1) / ((others[..., 2:] - others[..., :2]).prod(-1) + 1)
    left, top = low[shares.sum(0).round(2).argmin()].tolist()
    return left, top, left + width, top + height
