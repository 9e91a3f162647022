"""The progress bar, and the learning curve behind it."""

import time
from collections.abc import Sequence
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from jaxenvs.train.checkpoint import Run
from jaxenvs.train.evaluation import summarise

_MOST_POINTS = 200
_EPISODES_PER_POINT = 100
_LOG_SECONDS = 15


class Monitor:
    """Adds points to a run's curve, and shows the latest: in a bar, or in lines for a log."""

    def __init__(self, run: Run, task_names: Sequence[str], quiet: bool) -> None:
        self._run, self._task_names = run, task_names
        self._pending: list[dict[str, Any]] = []
        self._pending_episodes = 0
        self._first_update: tuple[float, int] | None = None
        self._logged_at = -float("inf")
        self._console = Console(stderr=True, quiet=quiet, highlight=False, markup=False)
        self.bar = Progress(
            BarColumn(bar_width=None),
            TextColumn("{task.description}"),
            TimeRemainingColumn(elapsed_when_finished=True),
            console=self._console,
        )
        self._task = self.bar.add_task(
            "compiling", total=run.config.total_steps, completed=run.steps
        )

    def record(self, sums: dict[str, Any]) -> None:
        """Take in the episodes that ended in the update just made."""
        run, config = self._run, self._run.config
        if sums["episodes"].any():
            self._pending.append(sums)
            self._pending_episodes += sums["episodes"].sum()
        since = run.steps - (run.curve[-1]["steps"] if run.curve else 0)
        enough = self._pending_episodes >= min(config.num_envs, _EPISODES_PER_POINT)
        if enough and since >= config.total_steps / _MOST_POINTS:
            run.curve.append({"steps": run.steps, **summarise(self._pending, self._task_names)})
            self._pending, self._pending_episodes = [], 0
        self._show()

    def _show(self) -> None:
        run, now = self._run, time.monotonic()
        parts = [f"{run.steps:,} steps"]
        if self._first_update is None:
            # The rate leaves out the first update, which compiles.
            self._first_update = now, run.steps
        else:
            then, steps = self._first_update
            parts.append(f"{(run.steps - steps) / (now - then):,.0f} steps/s")
        for point in run.curve[-1:]:
            parts.append(f"return {point['return']:,.1f}")
            if point["success_rate"] is not None:
                parts.append(f"success {point['success_rate']:.0%}")
        status = "  ".join(parts)
        self.bar.update(self._task, description=status, completed=run.steps)
        if not self._console.is_terminal and now - self._logged_at >= _LOG_SECONDS:
            self._console.print(status)
            self._logged_at = now
