"""What a finished run leaves for people to read."""

import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxenvs.core.files import atomic_writer
from jaxenvs.core.protocols import Robot, offers
from jaxenvs.render.video import can_film, write_video
from jaxenvs.train.agent import Policy
from jaxenvs.train.checkpoint import Run
from jaxenvs.train.environment import make_env
from jaxenvs.train.evaluation import evaluate

METRICS = "metrics.json"
CURVE = "learning_curve.png"
VIDEO = "video.gif"
TENSORBOARD = "tensorboard"
_FORMAT_VERSION = 1
_FIGURES = ("return", "success_rate")


def write_results(
    folder: Path, run: Run, env: Any, params: Any, policy: Policy, key: jax.Array
) -> dict[str, Any]:
    """Evaluate the final policy, and write every file of the run but its checkpoint."""
    policy = policy.replace(deterministic=True)
    metrics = {
        "format_version": _FORMAT_VERSION,
        **evaluate(env, params, policy, key, run.config.eval_episodes),
        "env_id": run.env_id,
        "env_options": run.env_options,
        "algorithm": run.algorithm,
        "backend": env.backend if offers(env, Robot) else None,
        "devices": [device.device_kind for device in jax.devices()],
        "steps": run.steps,
        "seconds": run.seconds,
        "steps_per_second": run.steps / run.seconds,
        "config": run.config.model_dump(mode="json"),
        "curve": run.curve,
    }
    if jax.process_index() == 0:
        _write(folder, metrics)
        if can_film(env):
            write_video(folder / VIDEO, *make_env(run.env_id, run.env_options, 1), policy, key)
    return metrics


def write_spread(folder: Path, each: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Write the median of several seeds' metrics, with each one's under `seeds`."""

    def median(figures: Sequence[dict[str, Any]]) -> dict[str, Any]:
        columns = {name: [x[name] for x in figures] for name in _FIGURES}
        medians = {name: None if None in x else float(np.median(x)) for name, x in columns.items()}
        return medians | {"episodes": sum(x["episodes"] for x in figures)}

    own = (*_FIGURES, "episodes", "curve")
    metrics = each[0] | median(each) | {"curve": _median_curve(each)}
    metrics["seeds"] = [{"seed": x["config"]["seed"], **{n: x[n] for n in own}} for x in each]
    if tasks := metrics.get("tasks"):
        metrics["tasks"] = {task: median([x["tasks"][task] for x in each]) for task in tasks}
    if jax.process_index() == 0:
        _write(folder, metrics)
    return metrics


def _median_curve(each: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """At the first seed's points. Those of the others may be at other steps."""
    steps = [point["steps"] for point in each[0]["curve"]]
    columns: dict[str, Any] = {"steps": steps}
    for name in _FIGURES:
        is_known = steps and each[0][name] is not None
        values = np.median(_curves(each, steps, name), 0).tolist() if is_known else None
        columns[name] = values or [None] * len(steps)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _curves(each: Sequence[dict[str, Any]], steps: Sequence[int], name: str) -> np.ndarray:
    columns = [[[x[key] for x in seed["curve"]] for key in ("steps", name)] for seed in each]
    return np.array([np.interp(steps, at, values) for at, values in columns if at])


def _write(folder: Path, metrics: dict[str, Any]) -> None:
    with atomic_writer(folder / METRICS) as file:
        file.write(json.dumps(metrics, indent=2).encode() + b"\n")
    with atomic_writer(folder / CURVE) as file:
        file.write(_plot(metrics))


def _plot(metrics: dict[str, Any]) -> bytes:
    from matplotlib.figure import Figure

    curve, seeds = metrics["curve"], metrics.get("seeds")
    limit = metrics["config"]["episode_limit"]
    steps = [point["steps"] for point in curve]
    shown = [name for name in _FIGURES if metrics[name] is not None]
    figure = Figure(figsize=(4.5 * len(shown), 3.2), layout="constrained")
    figure.suptitle(metrics["env_id"])
    for axes, name in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
        label = f"training, median of {len(seeds)} seeds" if seeds else "training"
        label += f", up to step {limit}" if limit else ""
        axes.plot(steps, [point[name] for point in curve], label=label)
        if seeds and steps:
            curves = _curves(seeds, steps, name)
            axes.fill_between(steps, curves.min(0), curves.max(0), alpha=0.25, label="their range")
        finals = [x[name] for x in seeds or [metrics]]
        axes.plot([metrics["steps"]] * len(finals), finals, "o", label="final evaluation")
        axes.set(xlabel="steps", ylabel=name.replace("_", " "))
        axes.set_xlim(left=0)
        if name == "success_rate":
            axes.set_ylim(-0.03, 1.03)
    figure.axes[0].legend()
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    return picture.getvalue()
