"""Fonts for text that a user may have written, and that text broken into lines."""

import string
import unicodedata
import warnings
from bisect import bisect_right
from functools import lru_cache
from pathlib import Path

from PIL import ImageFont

_MORE = "…"


@lru_cache(256)
def font_for(text: str, size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's usual font, or else the installed one that has most of the text's letters."""
    return _font(_font_file(frozenset(x for x in text if x > "~")), size)


def printable(text: str) -> str:
    """On one line, without control characters or halves of surrogate pairs."""
    kept = (" " if unicodedata.category(x) in ("Cc", "Cs") else x for x in text)
    return " ".join(unicodedata.normalize("NFC", "".join(kept)).split())


def lines_of(text: str, font: ImageFont.FreeTypeFont, width: float, most: int) -> list[str]:
    """Break at spaces, or anywhere in a word that is wider than a line. What is left is cut."""
    lines: list[str] = []
    while text and len(lines) < most:
        end = _letters_within(text, font, width)
        if end < len(text) and len(lines) == most - 1:
            return [*lines, text[: _letters_within(text, font, width - font.size)].rstrip() + _MORE]
        if end < len(text) and " " in text[: end + 1]:
            end = text.rindex(" ", 0, end + 1)
        lines.append(text[:end])
        text = text[end:].lstrip()
    return lines


def _letters_within(text: str, font: ImageFont.FreeTypeFont, width: float) -> int:
    lengths = range(1, min(len(text), int(width)) + 1)
    return max(bisect_right(lengths, width, key=lambda count: font.getlength(text[:count])), 1)


@lru_cache(32)
def _font(file: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file, size)


@lru_cache(256)
def _font_file(letters: frozenset[str]) -> str:
    import matplotlib

    usual = str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))
    if not letters or not _lacking(usual, letters):
        return usual
    from matplotlib.font_manager import findSystemFonts

    files = sorted(findSystemFonts(), key=lambda x: ("Regular" not in x, "Sans" not in x, x))
    wanted = letters | set(string.ascii_letters + string.digits)
    best = min([usual, *files], key=lambda file: len(_lacking(file, wanted)))
    if lacking := _lacking(best, letters):
        warnings.warn(
            f"The caption has boxes in place of {''.join(sorted(lacking)[:20])!r}. Install a font"
            " that has all of its letters, such as one of the Noto family.",
            stacklevel=2,
        )
    return best


def _lacking(file: str, letters: frozenset[str]) -> frozenset[str]:
    from matplotlib.ft2font import FT2Font

    try:
        font = FT2Font(file)
    except (OSError, RuntimeError):
        return letters
    if not font.scalable or "LastResort" in file:  # which has a box for every letter
        return letters
    return frozenset(x for x in letters if not font.get_char_index(ord(x)))
