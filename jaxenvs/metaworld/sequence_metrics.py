"""Continual World's three measures of a run through a sequence of tasks.

Each takes success rates of shape (evaluations, tasks), or with a first axis of runs. Every task is
evaluated as often, at even intervals that end with its last step; the untrained agent is not.
"""

from typing import Any

import numpy as np

from jaxenvs.core.checks import check_count


def average_performance(success: Any, window: int = 1, per_task: bool = False) -> Any:
    """The success rate at the end of the sequence, averaged over tasks and runs.

    Args:
        success: Rates from 0 to 1, of shape (evaluations, tasks) or (runs, evaluations, tasks).
            There are as many evaluations during each task, the last of them at its end.
        window: How many of the last evaluations to average. The original's tables take 5.
        per_task: Whether to give an array with each task's value in place of their mean.
    """
    return _summary(_at_ends(success, window)[-1], per_task)


def forgetting(success: Any, window: int = 1, per_task: bool = False) -> Any:
    """A task's success rate at the end of its own training, less that at the end of the sequence.

    The mean includes the last task, whose value is 0. The arguments are `average_performance`'s.
    """
    at_ends = _at_ends(success, window)
    return _summary(at_ends.diagonal() - at_ends[-1], per_task)


def forward_transfer(success: Any, baseline: Any, per_task: bool = False) -> Any:
    """`(AUC - AUC_b) / (1 - AUC_b)`, where an AUC is a task's mean success during its training.

    Runs are averaged before the division, as in the original.

    Args:
        success: As in `average_performance`.
        per_task: Likewise.
        baseline: The success of agents that each learn one task from scratch, of shape
            (evaluations during one task, tasks), or with a first axis of runs.
    """
    own = _by_phase(success).diagonal(axis1=0, axis2=2)
    alone = _mean_of_runs("baseline", baseline)
    if alone.shape != own.shape:
        raise ValueError(
            f"Each run of `baseline` must have shape {own.shape}, which is (evaluations during"
            f" one task, tasks), not {alone.shape}."
        )
    area, baseline_area = own.mean(0), alone.mean(0)
    if (perfect := np.flatnonzero(baseline_area == 1)).size:
        raise ValueError(
            f"Forward transfer is undefined for the tasks {perfect.tolist()}, as their baseline"
            " succeeds from its first evaluation on. Evaluate more often."
        )
    return _summary((area - baseline_area) / (1 - baseline_area), per_task)


def _mean_of_runs(what: str, rates: Any) -> np.ndarray:
    rates = np.asarray(rates, float)
    if rates.ndim not in (2, 3) or not rates.size:
        raise ValueError(
            f"`{what}` must have shape (evaluations, tasks) or (runs, evaluations, tasks), not"
            f" {rates.shape}."
        )
    if (wrong := rates[~((rates >= 0) & (rates <= 1))]).size:
        raise ValueError(f"`{what}` must hold rates from 0 to 1, not {wrong[0]}.")
    return rates.mean(0) if rates.ndim == 3 else rates


def _by_phase(success: Any) -> np.ndarray:
    """With the axes (task in training, evaluation, task evaluated)."""
    success = _mean_of_runs("success", success)
    evaluations, tasks = success.shape
    if evaluations % tasks:
        raise ValueError(
            f"{evaluations} evaluations cannot be shared evenly by {tasks} tasks. Give a column"
            " to each task, and leave out any evaluation from before training."
        )
    return success.reshape(tasks, -1, tasks)


def _at_ends(success: Any, window: int) -> np.ndarray:
    """With the axes (task just trained, task evaluated)."""
    phases = _by_phase(success)
    check_count("`window`", window, most=phases.shape[1])
    return phases[:, -window:].mean(1)


def _summary(values: np.ndarray, per_task: bool) -> Any:
    return values if per_task else float(values.mean())
