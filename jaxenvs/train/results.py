"""What a finished run leaves for people to read."""

import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxenvs.core.environment import Env
from jaxenvs.core.evaluation import Evaluation
from jaxenvs.core.rollout import Agent
from jaxenvs.core.versions import versions
from jaxenvs.evaluation.playing import evaluate
from jaxenvs.metaworld.evaluation import evaluate_meta
from jaxenvs.render.video import can_film, write_video
from jaxenvs.storage.files import atomic_writer
from jaxenvs.storage.formats import METRICS as METRICS_FORMAT
from jaxenvs.train.agent import Policy
from jaxenvs.train.checkpoint import Run
from jaxenvs.wrappers.base import gymnax_wrapper_in

METRICS = "metrics.json"
CURVE = "learning_curve.png"
VIDEO = "video.gif"
TENSORBOARD = "tensorboard"
_FEW_POINTS = 20
FIGURES = ("return", "success_rate")
_COUNTS = ("episodes", "diverged")


def score(
    env: Env, params: Any, policy: Any, key: jax.Array, episodes: int | None, **options: Any
) -> Evaluation:
    """`evaluate`, or `evaluate_meta` for a policy that adapts."""
    if not getattr(policy, "adapts", False):
        return evaluate(env, params, policy, key, episodes, **options)
    if episodes or options.get("num_envs") or options.get("films"):
        raise ValueError(
            "An RL² policy is scored by the meta-learning protocol, which takes no --episodes,"
            " --num-envs or --films."
        )
    return evaluate_meta(env, params, policy, key)


def write_results(
    folder: Path, run: Run, env: Env, params: Any, policy: Policy, key: jax.Array
) -> dict[str, Any]:
    """Evaluate the final policy, and write every file of the run but its checkpoint."""
    policy = policy.replace(deterministic=True)
    result = score(env, params, policy, key, run.config.eval_episodes)
    metrics = {
        "format_version": METRICS_FORMAT.version,
        **result.as_dict(),
        "env_id": run.env_id,
        "env_options": run.env_options,
        "sources": run.sources,
        "algorithm": run.algorithm,
        "backend": env.backend,
        "devices": [device.device_kind for device in jax.devices()],
        "versions": versions(),
        "trained_with": run.versions,
        "steps": run.steps,
        "seconds": run.seconds,
        "steps_per_second": run.steps / run.seconds,
        "config": run.config.model_dump(mode="json"),
        "curve": run.curve,
    }
    if jax.process_index() == 0:
        _write(folder, metrics)
        if can_film(env) and not gymnax_wrapper_in(env):
            write_video(folder / VIDEO, env, params, Agent.of(policy), key)
    return metrics


def write_spread(folder: Path, each: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Write the median of several seeds' metrics, with each one's under `seeds`."""

    def median(figures: Sequence[dict[str, Any]]) -> dict[str, Any]:
        columns = {name: [x[name] for x in figures] for name in FIGURES}
        medians = {name: None if None in x else float(np.median(x)) for name, x in columns.items()}
        return medians | {name: sum(x[name] for x in figures) for name in _COUNTS}

    own = (*FIGURES, *_COUNTS, "interval", "curve")
    metrics = each[0] | median(each) | {"interval": None, "curve": _median_curve(each)}
    metrics["seeds"] = [{"seed": x["config"]["seed"], **{n: x[n] for n in own}} for x in each]
    if "success_by_episode" in metrics:
        rates = [x["success_by_episode"] for x in each]
        metrics["success_by_episode"] = np.median(rates, 0).tolist()
    if tasks := metrics.get("tasks"):
        metrics["tasks"] = {task: median([x["tasks"][task] for x in each]) for task in tasks}
    if jax.process_index() == 0:
        _write(folder, metrics)
    return metrics


def _median_curve(each: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """At the points of the seed that has most. Those of the others may be at other steps."""
    steps = [point["steps"] for point in max((x["curve"] for x in each), key=len)]
    columns: dict[str, Any] = {"steps": steps}
    for name in FIGURES:
        is_known = steps and each[0][name] is not None
        values = np.median(curves_at(each, steps, name), 0).tolist() if is_known else None
        columns[name] = values or [None] * len(steps)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def curves_at(each: Sequence[dict[str, Any]], steps: Sequence[int], name: str) -> np.ndarray:
    columns = [[[x[key] for x in seed["curve"]] for key in ("steps", name)] for seed in each]
    return np.array([np.interp(steps, at, values) for at, values in columns if at])


def as_json(result: dict[str, Any]) -> str:
    """With null for a return of minus infinity, which JSON cannot hold."""
    return json.dumps(json.loads(json.dumps(result), parse_constant=lambda _: None), indent=2)


def _write(folder: Path, metrics: dict[str, Any]) -> None:
    with atomic_writer(folder / METRICS) as file:
        file.write(as_json(metrics).encode() + b"\n")
    with atomic_writer(folder / CURVE) as file:
        file.write(_plot(metrics))


def _plot(metrics: dict[str, Any]) -> bytes:
    from matplotlib.figure import Figure

    curve, seeds = metrics["curve"], metrics.get("seeds")
    limit = metrics["config"]["episode_limit"]
    steps = [point["steps"] for point in curve]
    shown = [name for name in FIGURES if metrics[name] is not None]
    figure = Figure(figsize=(4.5 * len(shown), 3.2), layout="constrained")
    figure.suptitle(metrics["env_id"], parse_math=False)
    for axes, name in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
        label = f"training, median of {len(seeds)} seeds" if seeds else "training"
        label += f", up to step {limit}" if limit else ""
        if steps:
            marker = "." if len(steps) < _FEW_POINTS else None  # a line of one point is not drawn
            axes.plot(steps, [point[name] for point in curve], marker=marker, label=label)
        else:
            axes.set_title("The run was too short for a whole training episode.", fontsize="small")
        if seeds and steps:
            curves = curves_at(seeds, steps, name)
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
