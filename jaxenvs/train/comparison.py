"""Runs side by side: grouped by their settings, and summarised over each group's seeds."""

import io
import json
import textwrap
import warnings
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from jaxenvs.core.registry import without_module
from jaxenvs.storage.files import decoding
from jaxenvs.storage.formats import METRICS as METRICS_FORMAT
from jaxenvs.train import checkpoint
from jaxenvs.train.config import CONFIGS
from jaxenvs.train.results import FIGURES, METRICS, curves_at

_RESAMPLES = 10_000
_POINTS = 200
_ABSENT = "-"


class Group(NamedTuple):
    """The runs that differ only in their seed.

    Attributes:
        settings: Those in which the groups differ, as text.
        seeds: For each, its `seed`, `curve` and final figures, which are None if it is unfinished.
    """

    settings: dict[str, str]
    seeds: list[dict[str, Any]]

    def estimate(self, figure: str) -> dict[str, Any] | None:
        """The finished seeds' interquartile mean, with a 95% bootstrap interval if several."""
        values = np.array([x[figure] for x in self.seeds if x[figure] is not None])
        if not len(values):
            return None
        draws = np.random.default_rng(0).choice(np.sort(values), (_RESAMPLES, len(values)))
        interval = np.quantile(interquartile_mean(draws.T), [0.025, 0.975], method="nearest")
        return {
            "iqm": float(interquartile_mean(values)),
            "interval": interval.tolist() if len(values) > 1 else None,
        }

    def as_dict(self) -> dict[str, Any]:
        finished = sorted(x["seed"] for x in self.seeds if x["return"] is not None)
        unfinished = sorted(x["seed"] for x in self.seeds if x["return"] is None)
        seeds = {"settings": self.settings, "seeds": finished, "unfinished": unfinished}
        return seeds | {figure: self.estimate(figure) for figure in FIGURES}


def interquartile_mean(values: Any) -> Any:
    """Along the first axis: the mean without the lowest and highest quarter, in whole values."""
    return stats.trim_mean(values, 0.25, axis=0)


def compare(folders: Sequence[checkpoint.PathLike]) -> list[Group]:
    """Group the runs in `folders`. One that has not finished gives its curve alone."""
    groups: dict[tuple[tuple[str, str], ...], dict[int, dict[str, Any]]] = {}
    for folder in folders:
        settings, seeds = _read(checkpoint.run_folder(folder))
        group = groups.setdefault(tuple(sorted(settings.items())), {})
        for seed in seeds:
            if group.setdefault(seed["seed"], seed) != seed:
                warnings.warn(
                    f"{folder} is left out: it repeats seed {seed['seed']} of the same settings.",
                    stacklevel=2,
                )
    each = [dict(settings) for settings in groups]
    names = sorted({name for x in each for name in x}, key=lambda name: (name != "id", name))
    # A setting that one algorithm lacks is no difference beyond that of the algorithm.
    differing = [
        name for name in names if len({x.get(name) for x in each if name in x or "." in name}) > 1
    ]
    return [
        Group({name: own.get(name, _ABSENT) for name in differing or ["id"]}, [*seeds.values()])
        for own, seeds in zip(each, groups.values(), strict=True)
    ]


def _read(folder: Path) -> tuple[dict[str, str], list[dict[str, Any]]]:
    """A run's settings but its seed, as text, and its seeds."""
    path, metrics = folder / METRICS, None
    if path.is_file():
        with decoding(path, "the metrics of a run"):
            metrics = json.loads(path.read_bytes())
            version = metrics["format_version"]
        METRICS_FORMAT.check(path, version)
    if metrics is None or (folder / checkpoint.CHECKPOINT).exists():
        run, _ = checkpoint.load(folder)
        if metrics is None or metrics.get("steps") != run.steps:  # It has trained on since.
            seeds = [run.of_seed(index) for index in range(run.seeds)]
            metrics = run.model_dump(mode="json") | {"trained_with": run.versions}
            metrics["seeds"] = [{"seed": x.config.seed, "curve": x.curve} for x in seeds]
    with decoding(path, "the metrics of a run"):
        algorithm = metrics.get("algorithm", "ppo")
        settings = CONFIGS[algorithm].model_validate(metrics["config"]).model_dump(mode="json")
        own = metrics.get("seeds") or [metrics | {"seed": settings["seed"]}]
        found = [{n: x.get(n) for n in FIGURES} | {n: x[n] for n in ("seed", "curve")} for x in own]
        settings |= {"id": without_module(metrics["env_id"]), "algorithm": algorithm}
        settings |= {f"option.{name}": x for name, x in metrics["env_options"].items()}
        settings |= {f"file.{name}": _digest(x) for name, x in metrics.get("sources", {}).items()}
        releases = dict.fromkeys(x["jaxenvs"] for x in metrics.get("trained_with", []))
        settings["jaxenvs"] = "+".join(releases) or "unknown"
    del settings["seed"]
    return {name: x if isinstance(x, str) else json.dumps(x) for name, x in settings.items()}, found


def _digest(content: Any) -> str:
    return sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:8]


def table(groups: Sequence[Group]) -> str:
    def cell(estimate: dict[str, Any] | None, form: str) -> str:
        if estimate is None:
            return _ABSENT
        ends = [format(x, form) for x in estimate["interval"] or ()]
        return format(estimate["iqm"], form) + (" ({} to {})".format(*ends) if ends else "")

    rows = [[*groups[0].settings, "seeds", "success", "return"]]
    for group in groups:
        row = group.as_dict()
        seeds, waiting = str(len(row["seeds"])), len(row["unfinished"])
        seeds += f" (+{waiting} unfinished)" if waiting else ""
        figures = cell(row["success_rate"], ".1%"), cell(row["return"], ".1f")
        rows.append([*group.settings.values(), seeds, *figures])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def plot(groups: Sequence[Group], kind: str = "png") -> bytes:
    """Each group's interquartile mean in training, in the band of its seeds, and its final one."""
    from matplotlib.figure import Figure

    points = [point for group in groups for seed in group.seeds for point in seed["curve"]]
    shown = [name for name in FIGURES if any(x[name] is not None for x in points)] or ["return"]
    figure = Figure(figsize=(4.5 * len(shown), 3.2 + 0.2 * len(groups)), layout="constrained")
    lines = {}
    for axes, name in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
        axes.set(xlabel="steps", ylabel=name.replace("_", " "))
        if name == "success_rate":
            axes.set_ylim(-0.03, 1.03)
        for index, group in enumerate(groups):
            seeds = [x for x in group.seeds if x["curve"] and x["curve"][-1][name] is not None]
            if not seeds:
                continue
            # Only as far as every seed has come.
            first = max(x["curve"][0]["steps"] for x in seeds)
            steps = np.linspace(first, min(x["curve"][-1]["steps"] for x in seeds), _POINTS)
            curves, colour = curves_at(seeds, steps.tolist(), name), f"C{index}"
            label = ", ".join(f"{key}={value}" for key, value in group.settings.items())
            (lines[label],) = axes.plot(steps, interquartile_mean(curves), color=colour)
            axes.fill_between(steps, curves.min(0), curves.max(0), color=colour, alpha=0.2, lw=0)
            if final := group.estimate(name):
                last = max(x["curve"][-1]["steps"] for x in seeds)
                axes.plot(last, final["iqm"], "o", color=colour)
    labels = [textwrap.fill(label, 60 * len(shown)) for label in lines]
    legend = figure.legend(lines.values(), labels, loc="outside lower center", fontsize="small")
    for text in legend.get_texts():
        text.set_parse_math(False)
    picture = io.BytesIO()
    figure.savefig(picture, format=kind, dpi=110)
    return picture.getvalue()
