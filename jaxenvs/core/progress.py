"""Showing how far a long job has come."""

import time
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

LOG_SECONDS = 15
COMPILING = "compiling"


class Bar:
    """A status on standard error: beside a bar in a terminal, and in a log as a line now and then.

    Every job begins by compiling, so that is the status until the first `show`.
    """

    def __init__(self, total: int, done: int = 0, *, quiet: bool = False) -> None:
        self._console = Console(stderr=True, quiet=quiet, highlight=False, markup=False)
        self._bar = Progress(
            BarColumn(bar_width=None),
            TextColumn("{task.description}", markup=False),
            TimeRemainingColumn(elapsed_when_finished=True),
            console=self._console,
            redirect_stdout=False,
            disable=quiet or not self._console.is_terminal,
        )
        self._task = self._bar.add_task(COMPILING, total=total, completed=done)
        self._logged_at, self._unlogged = -float("inf"), ""

    def __enter__(self) -> Self:
        self._bar.start()
        if not self._console.is_terminal:
            self._console.print(COMPILING)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._console.is_terminal:
            self._bar.stop()
        elif self._unlogged:
            self._console.print(self._unlogged)

    def show(self, done: float, status: str) -> None:
        self._bar.update(self._task, description=status, completed=done)
        self._unlogged = status
        if not self._console.is_terminal and time.monotonic() - self._logged_at >= LOG_SECONDS:
            self._console.print(status)
            self._logged_at, self._unlogged = time.monotonic(), ""
