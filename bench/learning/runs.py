"""Long runs that can be stopped and taken up again."""

import json
from pathlib import Path
from typing import Any

from jaxenvs import train
from jaxenvs.train.checkpoint import holds_progress, load
from jaxenvs.train.config import fit_to_machine


def finished_run(
    env_id: str, folder: Path, options: dict[str, Any] | None = None, **settings: Any
) -> dict[str, Any]:
    """The metrics of the run in `folder`, which is begun or continued if need be."""
    if not holds_progress(folder):
        return train.train(env_id, folder, env_options=options, quiet=True, **settings)
    run, path = load(folder)[0], folder / "metrics.json"
    if run.config != fit_to_machine(env_id, options or {}, settings):
        raise ValueError(f"{folder} was trained with other settings. Choose other --runs.")
    if path.exists() and (metrics := json.loads(path.read_text()))["steps"] == run.steps:
        return metrics
    return train.resume(folder, quiet=True)


def budget(metrics: dict[str, Any], time_limit: int) -> dict[str, str]:
    """The cells that say what a run was given."""
    limit = min(metrics["config"]["episode_limit"] or time_limit, time_limit)
    return {"Million steps": f"{metrics['steps'] / 1e6:.0f}", "Training episodes": str(limit)}
