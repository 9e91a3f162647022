"""A policy's success and return over whole episodes, for each task and with intervals."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxenvs.core.episodes import FirstEpisode, distinct, sum_by_task

if TYPE_CHECKING:
    from jaxenvs.core.environment import Env

_Z = 1.959964  # standard deviations that hold 95%


class Evaluation(struct.PyTreeNode):
    """What `evaluate` gives. Every task that was played weighs the same in the overall figures.

    The arrays have the shape (tasks, starts, episodes from each start). If the tasks did not get
    equal shares, the first axis has length one, and `task_id` alone tells them apart.
    `result["success_rate"]` and so on are the entries of `as_dict`.

    Attributes:
        task_names: The names that `task_id` indexes.
        task_id: Each episode's task.
        success: Whether it was solved, as `env.success_at` defines that.
        full_returns: The sum of its rewards.
        returns_until_success: For a solved one, the sum up to its first success. The original
            Meta-World reports this, since it ends an evaluation episode there.
        has_diverged: Whether its simulation diverged. Such an episode is not solved, and has the
            lowest return that any can have.
        has_success_flag: False if the environment has no such flag. Its rates are then NaN.
    """

    task_names: tuple[str, ...] = struct.field(pytree_node=False)
    success: jax.Array
    returns_until_success: jax.Array
    full_returns: jax.Array
    task_id: jax.Array
    has_diverged: jax.Array
    has_success_flag: jax.Array

    @classmethod
    def of(cls, env: Env, played: FirstEpisode) -> Evaluation:
        solved, has_flag = played.success > 0, ~jnp.isnan(played.success).any()
        until_success = jnp.where(solved, played.reward_until_flagged, played.reward)
        arrays = solved, until_success, played.reward, played.task_id, played.diverged
        return cls(tuple(env.task_names), *arrays, has_flag)

    @property
    def episodes(self) -> int:
        return self.success.size

    @property
    def diverged(self) -> jax.Array:
        """How many episodes diverged."""
        return self.has_diverged.sum()

    @property
    def success_rate(self) -> jax.Array:
        return self._overall(self._rates)

    @property
    def interval(self) -> tuple[jax.Array, jax.Array]:
        """Wilson's 95% interval for `success_rate`, in which each start counts once."""
        starts = self._starts
        effective = (starts > 0).sum() / self._overall(1 / starts)
        return _wilson(self.success_rate, effective)

    @property
    def mean_return(self) -> jax.Array:
        """The mean return of whole episodes."""
        return self._overall(self._means(self.full_returns))

    @property
    def success_per_task(self) -> dict[str, jax.Array]:
        return self._by_name(self._rates)

    @property
    def interval_per_task(self) -> dict[str, tuple[jax.Array, jax.Array]]:
        return self._by_name(list(zip(*_wilson(self._rates, self._starts), strict=True)))

    @property
    def return_per_task(self) -> dict[str, jax.Array]:
        return self._by_name(self._means(self.full_returns))

    def as_dict(self) -> dict[str, Any]:
        """The figures as plain Python, as in metrics.json. A mix has each task's under `tasks`."""
        wins = jnp.where(self.has_success_flag, self.success, jnp.nan)
        columns = {"episodes": 1, "return": self.full_returns, "diverged": self.has_diverged}
        sums = {name: self._sums(x) for name, x in (columns | {"success": wins}).items()}
        figures = summarise([sums], self.task_names)
        intervals = self.interval_per_task
        rows = [(row, intervals[name]) for name, row in figures.get("tasks", {}).items()]
        for row, interval in [(figures, self.interval), *rows]:
            row["interval"] = [float(x) for x in interval] if self.has_success_flag else None
        return figures

    def __getitem__(self, name: str) -> Any:
        return self.as_dict()[name]

    def __str__(self) -> str:
        is_plain = self.success.ndim == 3 and not isinstance(self.success, jax.core.Tracer)
        return describe(self.as_dict()) if is_plain else repr(self)

    @property
    def _rates(self) -> jax.Array:
        return jnp.where(self.has_success_flag, self._means(self.success), jnp.nan)

    @property
    def _starts(self) -> jax.Array:
        return self._sums(1) / self.success.shape[-1]

    def _sums(self, values: Any) -> jax.Array:
        values = jnp.broadcast_to(values, self.task_id.shape).ravel()
        return sum_by_task(values, self.task_id.ravel(), len(self.task_names))

    def _means(self, values: jax.Array) -> jax.Array:
        return self._sums(values) / self._sums(1)

    def _overall(self, per_task: jax.Array) -> jax.Array:
        return per_task.mean(where=self._sums(1) > 0)

    def _by_name(self, per_task: Any) -> dict[str, Any]:
        counts, names = self._sums(1), distinct(self.task_names)
        is_traced = isinstance(counts, jax.core.Tracer)
        played = range(len(names)) if is_traced else np.flatnonzero(counts).tolist()
        return {names[task]: per_task[task] for task in played}


def _wilson(rate: jax.Array, count: jax.Array) -> tuple[jax.Array, jax.Array]:
    pull = _Z**2 / count
    middle, half = rate + pull / 2, jnp.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    low, high = (middle - half) / (1 + pull), (middle + half) / (1 + pull)
    return low.clip(0, rate), high.clip(rate, 1)  # against rounding


def summarise(parts: Sequence[Mapping[str, Any]], names: Sequence[str]) -> dict[str, Any]:
    """Mean figures from the per-task sums that `tally` gives. At least one episode is needed."""
    counts, returns, wins, diverged = (
        np.sum([part[name] for part in parts], axis=0, dtype=float)
        for name in ("episodes", "return", "success", "diverged")
    )

    def figures(tasks: Any) -> dict[str, Any]:
        success_rate = float(np.mean(wins[tasks] / counts[tasks]))
        return {
            "success_rate": None if np.isnan(success_rate) else success_rate,
            "return": float(np.mean(returns[tasks] / counts[tasks])),
            "episodes": int(counts[tasks].sum()),
            "diverged": int(diverged[tasks].sum()),
        }

    seen = np.flatnonzero(counts).tolist()
    if len(names) == 1:
        return figures(seen)
    keys = distinct(names)
    return {**figures(seen), "tasks": {keys[task]: figures(task) for task in seen}}


def describe(result: Mapping[str, Any]) -> str:
    """An evaluation's figures as a line, after one for each seed or task if there are several."""

    def line(figures: Mapping[str, Any]) -> str:
        rate, interval = figures["success_rate"], figures.get("interval")
        text = "" if rate is None else f"success {rate:6.1%}  "
        text += f"return {figures['return']:7.1f}  over {figures['episodes']} episodes"
        text += f", of which {figures['diverged']} diverged" if figures["diverged"] else ""
        return text + ("  (95% interval: {:.1%} to {:.1%})".format(*interval) if interval else "")

    if "seeds" in result:
        rows = {f"seed {each['seed']}": each for each in result["seeds"]} | {"median": result}
    elif "tasks" in result:
        rows = {**result["tasks"], "mean": result}
    else:
        rows = {}
    width = max(map(len, rows), default=0)
    lines = [f"{name:{width}}  {line(figures)}" for name, figures in rows.items()] or [line(result)]
    if rates := result.get("success_by_episode"):
        lines.append("success by episode: " + " ".join(f"{rate:.0%}" for rate in rates))
    return "\n".join(lines)
