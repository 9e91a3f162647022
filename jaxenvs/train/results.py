"""What a finished run leaves for people to read."""

import io
import json
from pathlib import Path
from typing import Any

import jax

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
_FORMAT_VERSION = 1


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
        "backend": env.backend if offers(env, Robot) else None,
        "devices": [device.device_kind for device in jax.devices()],
        "steps": run.steps,
        "seconds": run.seconds,
        "steps_per_second": run.steps / run.seconds,
        "config": run.config.model_dump(mode="json"),
        "curve": run.curve,
    }
    if jax.process_index() == 0:
        with atomic_writer(folder / METRICS) as file:
            file.write(json.dumps(metrics, indent=2).encode() + b"\n")
        with atomic_writer(folder / CURVE) as file:
            file.write(_plot(metrics))
        if can_film(env):
            # Made again for one world: on a CPU, "auto" then avoids compiling the engine twice.
            write_video(folder / VIDEO, *make_env(run.env_id, run.env_options, 1), policy, key)
    return metrics


def _plot(metrics: dict[str, Any]) -> bytes:
    from matplotlib.figure import Figure

    curve = metrics["curve"]
    shown = [name for name in ("return", "success_rate") if metrics[name] is not None]
    figure = Figure(figsize=(4.5 * len(shown), 3.2), layout="constrained")
    figure.suptitle(metrics["env_id"])
    for axes, name in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
        axes.plot([x["steps"] for x in curve], [x[name] for x in curve], label="training")
        axes.plot(metrics["steps"], metrics[name], "o", label="final evaluation")
        axes.set(xlabel="steps", ylabel=name.replace("_", " "))
        axes.set_xlim(left=0)
        if name == "success_rate":
            axes.set_ylim(-0.03, 1.03)
    figure.axes[0].legend()
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    return picture.getvalue()
