"""The figures that compare a task with the original, and their limits."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import binom

from jaxenvs.metaworld import MetaWorld
from jaxenvs.parity.original_script import SUBJECTS
from jaxenvs.parity.playback import Playback, Policies
from jaxenvs.parity.recording import POSITIONS, Recording

Results = dict[str, dict[str, float]]  # by task, then by the name of a figure

_MILLIMETRES = 1000
_START_POSITIONS = np.r_[POSITIONS.ravel(), 36:39]  # with the goal
_START_POSE = np.r_[3, 7:11, 14:18]  # the gripper's opening and the two quaternions
_TOGETHER_MM = 2.0
# A handful of tasks can all be hard ones, so their median says nothing of the whole.
FEWEST_TASKS_FOR_SUMMARY_LIMITS = 10
# In these scenes something is knocked aside as the arm settles. This share of the original's starts
# are on an edge, where they change past the limits if the fixture is moved by a quarter of a mm.
CHAOTIC_STARTS = {
    "box-close-v3": 0.02,
    "disassemble-v3": 0.15,
    "door-lock-v3": 0.01,
    "door-unlock-v3": 0.01,
    "handle-press-v3": 0.005,
    "handle-pull-v3": 0.005,
}
_CONFIDENCE = 0.999  # that a set has no more chaotic starts than are left out of it


@dataclass(frozen=True)
class Figure:
    """A column of the results. A limit of None is no limit.

    Attributes:
        limit: For each task.
        summary_limit: For what `summarise` makes of all the tasks.
        is_score: Whether more is better, so that the limits are lower ones.
        is_originals: Whether it is measured in the original, and so the same for every backend.
    """

    name: str
    heading: str
    limit: float | None
    summary_limit: float | None = None
    summarise: Callable[[list[float]], Any] = np.median
    is_score: bool = False
    is_originals: bool = False
    decimals: int = 1

    def is_past(self, value: float, limit: float | None) -> bool:
        """NaN is past any limit."""
        return limit is not None and not (value >= limit if self.is_score else value <= limit)


FIGURES = (
    Figure("start_mm", "Start, mm", limit=2.5),
    Figure("start_pose", "Start pose", limit=0.05, decimals=2),
    Figure("start_spread_mm", "Start spread, mm", limit=10),
    Figure("hand_mm", "Hand drift, mm", limit=40, summary_limit=4),
    Figure("object_mm", "Object drift, mm", limit=40, summary_limit=4),
    Figure("reward_pct", "Reward error, %", limit=5),
    # One slipped grasp changes a return several times over, so a single task has no limit.
    Figure("return_pct", "Return error, %", limit=None, summary_limit=3),
    Figure(
        "expert_pct",
        "Our expert, %",
        limit=75,
        summary_limit=98,
        summarise=np.mean,
        is_score=True,
        decimals=0,
    ),
    Figure(
        "policy_loss",
        "Their policy's loss, points",
        limit=25,
        summary_limit=2,
        summarise=np.mean,
        decimals=0,
    ),
)

_clumsy_figure = partial(Figure, limit=None, summarise=np.mean, decimals=0)
# Contact is chaotic, so at 50 episodes chance alone moves a task's success by some 6 points.
CLUMSY_FIGURES = (
    _clumsy_figure("their_success", "Original's success, %", is_originals=True),
    _clumsy_figure("our_success", "Ours, %"),
    _clumsy_figure("success_gap", "Gap, points", limit=20, summary_limit=4),
    _clumsy_figure("their_return", "Original's return", is_originals=True),
    _clumsy_figure("our_return", "Ours"),
    _clumsy_figure("return_gap", "Gap, %", summary_limit=10),
)

_picture_figure = partial(Figure, is_score=True, summarise=np.min, decimals=2)
# Of pixels within 10 levels of the original's. A task may show no fixture, or no marker.
PICTURE_FIGURES = (
    _picture_figure("picture_pct", "Worst picture, %", limit=95),
    *(
        _picture_figure(f"{subject}_pct", f"{subject.title()}, %", limit=95)
        for subject in SUBJECTS[1:]
    ),
    # These take in the drift of the physics, which `FIGURES` has the limits for.
    _picture_figure("replay_pct", "Replay, %", limit=None),
    _picture_figure("replay_subjects_pct", "Replay without the room, %", limit=None),
)


def compare(
    env: MetaWorld, recordings: Sequence[Recording], policies: Policies | None = None
) -> Results:
    """Each task's figures. `policy_loss` is among them if the original's `policies` are given."""
    playback = Playback(env, recordings)
    first_observations, (positions, rewards) = playback.first_observations(), playback.replay()
    by_expert = playback.solved_by_expert()
    by_policy = None if policies is None else playback.solved_by(policies)
    results = {}
    for index, recording in enumerate(recordings):
        row = start_figures(recording, first_observations[index])
        row |= _replay_figures(recording, positions[index], rewards[index])
        row["expert_pct"] = 100 * by_expert[index].mean()
        if by_policy is not None:
            lost = recording.policy_solved.sum() - by_policy[index].sum()
            row["policy_loss"] = 100 * lost / recording.episodes
        results[recording.task] = {name: float(value) for name, value in row.items()}
    return results


def compare_clumsily(
    env: MetaWorld, recordings: Sequence[Recording], policies: Policies
) -> Results:
    """Each task's `CLUMSY_FIGURES`, from clumsy recordings."""
    results, played = {}, Playback(env, recordings).play_clumsily(policies)
    for recording, solved, returns in zip(recordings, *played, strict=True):
        their_return = recording.rewards.sum(1).mean()
        row = {
            "their_success": 100 * recording.policy_solved.mean(),
            "our_success": 100 * solved.mean(),
            "success_gap": 100 * abs(solved.sum() - recording.policy_solved.sum()) / len(solved),
            "their_return": their_return,
            "our_return": returns.mean(),
            "return_gap": _percent_off(returns.mean(), their_return),
        }
        results[recording.task] = {name: float(value) for name, value in row.items()}
    return results


def start_figures(recording: Recording, first_observations: np.ndarray) -> dict[str, Any]:
    """The largest gaps, but for the few chaotic starts, which are compared as a distribution."""
    theirs, count = recording.first_observations, recording.episodes
    chaotic = int(binom.ppf(_CONFIDENCE, count, CHAOTIC_STARTS.get(recording.task, 0)))
    gaps, last = np.abs(first_observations - theirs), max(count - chaotic, 1) - 1
    # Of sorted values, the mean gap is the Wasserstein distance between the two distributions.
    spreads = np.abs(np.sort(first_observations, 0) - np.sort(theirs, 0)).mean(0)
    return {
        "start_mm": _MILLIMETRES * np.sort(gaps[:, _START_POSITIONS].max(1))[last],
        "start_pose": np.sort(gaps[:, _START_POSE].max(1))[last],
        "start_spread_mm": _MILLIMETRES * spreads[_START_POSITIONS].max(),
    }


def _replay_figures(
    recording: Recording, positions: np.ndarray, rewards: np.ndarray
) -> dict[str, Any]:
    drift = _MILLIMETRES * np.linalg.norm(positions - recording.positions, axis=-1)
    hand, objects = drift[..., 0], drift[..., 1:].max(-1)
    # Where the two simulations are still together, a gap in the reward is not the physics'.
    apart = np.maximum(hand, objects)
    together = apart <= max(_TOGETHER_MM, np.quantile(apart, 0.1))
    return {
        "hand_mm": np.median(hand.mean(1)),
        "object_mm": np.median(objects.mean(1)),
        "reward_pct": np.quantile(_percent_off(rewards, recording.rewards)[together], 0.75),
        "return_pct": np.median(_percent_off(rewards.sum(1), recording.rewards.sum(1))),
    }


def _percent_off(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Relative to the original's value, or to 1 where that is smaller."""
    return 100 * np.abs(ours - theirs) / np.maximum(np.abs(theirs), 1)


def figures_in(results: Results) -> list[Figure]:
    names = {name for row in results.values() for name in row}
    return [
        figure for figure in (*FIGURES, *CLUMSY_FIGURES, *PICTURE_FIGURES) if figure.name in names
    ]


def values_of(results: Results, figure: Figure) -> dict[str, float]:
    """By task, for the tasks that have this figure."""
    return {task: row[figure.name] for task, row in results.items() if figure.name in row}


def summary(results: Results, figure: Figure) -> float:
    return float(figure.summarise(list(values_of(results, figure).values())))


def misses(results: Results) -> Iterator[tuple[str, Figure, float, float | None]]:
    """The task (or "all tasks"), figure, value and limit of everything that is past its limit."""
    for figure in figures_in(results):
        checks = [(task, x, figure.limit) for task, x in values_of(results, figure).items()]
        if len(results) >= FEWEST_TASKS_FOR_SUMMARY_LIMITS:
            checks.append(("all tasks", summary(results, figure), figure.summary_limit))
        for task, value, limit in checks:
            if figure.is_past(value, limit):
                yield task, figure, value, limit
