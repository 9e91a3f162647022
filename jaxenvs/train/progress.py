"""The progress bar, and the learning curve behind it."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

from jaxenvs.core.checks import import_extra
from jaxenvs.core.evaluation import summarise
from jaxenvs.core.progress import LOG_SECONDS, Bar
from jaxenvs.train.checkpoint import Run, seed_folder

_MOST_POINTS = 200
_EPISODES_PER_POINT = 100


class Monitor:
    """Adds points to a run's curve, and shows the latest: in a bar, or in lines for a log.

    Args:
        logs: A folder for TensorBoard's files, if any are wanted.
    """

    def __init__(self, run: Run, task_names: Sequence[str], quiet: bool, logs: Path | None) -> None:
        self._run, self._task_names, self._logs = run, task_names, logs
        self._pending: list[list[dict[str, Any]]] = [[] for _ in range(run.seeds)]
        self._latest = [next(reversed(run.of_seed(i).curve), None) for i in range(run.seeds)]
        self._writers: dict[int, Any] = {}
        self._first_update: tuple[float, int] | None = None
        self._bar = Bar(run.config.total_steps, run.steps, quiet=quiet)

    @contextmanager
    def showing(self) -> Iterator[None]:
        try:
            with self._bar:
                yield
        finally:
            for writer in self._writers.values():
                writer.close()

    def record(self, sums: dict[str, Any]) -> None:
        """Take in the episodes that ended in the update just made."""
        for index in range(self._run.seeds):
            own = sums if self._run.seeds == 1 else {name: x[index] for name, x in sums.items()}
            self._record_seed(index, own)
        self._show()

    def _record_seed(self, index: int, sums: dict[str, Any]) -> None:
        run, config, pending = self._run, self._run.config, self._pending[index]
        if sums["episodes"].any():
            pending.append(sums)
        since = run.steps - (self._latest[index] or {"steps": 0})["steps"]
        episodes = sum(part["episodes"].sum() for part in pending)
        enough = episodes >= min(config.num_envs, _EPISODES_PER_POINT)
        is_last = pending and run.steps >= config.total_steps
        if is_last or (enough and since >= config.total_steps / _MOST_POINTS):
            point = {"steps": run.steps, **summarise(pending, self._task_names)}
            run.curve.append(point if run.seeds == 1 else {**point, "seed": config.seed + index})
            self._latest[index] = point
            pending.clear()
            if self._logs is not None:
                self._log(self._logs, config.seed + index, point | {"loss": sums["loss"]})

    def _log(self, folder: Path, seed: int, point: dict[str, Any]) -> None:
        if seed not in self._writers:
            # A run that was killed may have logged past its checkpoint.
            self._writers[seed] = import_extra("tensorboardX", "tensorboard").SummaryWriter(
                str(seed_folder(folder, seed)), purge_step=point["steps"], flush_secs=LOG_SECONDS
            )
        scalars = {name: point[name] for name in ("return", "success_rate", "diverged", "loss")}
        for task, figures in point.get("tasks", {}).items():
            scalars |= {f"{name}/{task}": figures[name] for name in ("return", "success_rate")}
        for name, value in scalars.items():
            if value is not None:
                self._writers[seed].add_scalar(name, value, point["steps"])

    def _show(self) -> None:
        run, now = self._run, time.monotonic()
        parts = [f"{run.steps:,} steps"]
        if self._first_update is None:
            # The rate leaves out the first update, which compiles.
            self._first_update = now, run.steps
        else:
            then, steps = self._first_update
            parts.append(f"{(run.steps - steps) / (now - then):,.0f} steps/s")
        if points := [point for point in self._latest if point is not None]:
            parts.append(f"return {median(x['return'] for x in points):,.1f}")
            if points[0]["success_rate"] is not None:
                parts.append(f"success {median(x['success_rate'] for x in points):.0%}")
            if diverged := sum(x.get("diverged", 0) for x in points):
                parts.append(f"{diverged:,} diverged")
        self._bar.show(run.steps, "  ".join(parts))
