"""Old Gym's messages. Each function takes a `%` format and its values."""

import sys
import warnings
from typing import Any

DEBUG, INFO, WARN, ERROR, DISABLED = range(10, 60, 10)
MIN_LEVEL = WARN


def set_level(level: int) -> None:
    global MIN_LEVEL
    MIN_LEVEL = level


setLevel = set_level


def debug(msg: str, *args: Any) -> None:
    _print(DEBUG, "DEBUG", msg % args)


def info(msg: str, *args: Any) -> None:
    _print(INFO, "INFO", msg % args)


def warn(msg: str, *args: Any, category: type[Warning] = UserWarning, stacklevel: int = 1) -> None:
    if MIN_LEVEL <= WARN:
        warnings.warn(msg % args, category, stacklevel=stacklevel + 1)


def error(msg: str, *args: Any) -> None:
    _print(ERROR, "ERROR", msg % args)


def _print(level: int, label: str, text: str) -> None:
    if level >= MIN_LEVEL:
        print(f"{label}: {text}", file=sys.stderr)
