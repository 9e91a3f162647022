"""How far the original is from itself once its start is moved by 0.2 mm, beside how far we are."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import jaxenvs
from bench.tables import Row
from jaxenvs.parity.comparison import CHAOTIC_STARTS
from jaxenvs.parity.original import Original
from jaxenvs.parity.playback import Playback
from jaxenvs.parity.recording import POSITIONS, load_or_record

DRIFTING = (
    "coffee-pull coffee-push lever-pull peg-unplug-side plate-slide-side stick-push sweep-into"
)
TASKS = [*CHAOTIC_STARTS, *(f"{name}-v3" for name in DRIFTING.split())]
# Away from the goals, since the original never returns from a start that is too near to one.
NUDGE = (0.0002, -0.0002, 0)
START_LIMIT = 0.0025


def main(
    tasks: str = ",".join(TASKS),
    episodes: int = 50,
    seed: int = 0,
    out: Path = Path("runs/parity"),
    python: str | None = None,
) -> Iterator[Row]:
    """Replay the half-good policy's recorded actions. Each cell is ours / the original's own.

    A gap of ours that is no larger than the original's own is chaos, and says nothing of the scene.
    """
    out.mkdir(parents=True, exist_ok=True)
    with Original(python) as original:
        for task in tasks.split(","):
            kept = load_or_record(out, task, seed, episodes, original.record, clumsy=True)
            ours = Playback(jaxenvs.make(f"MetaWorld/{task}")[0], [kept])
            nudged = kept.variations + np.resize(NUDGE, kept.variations.shape[1])
            theirs = original.replay(task, nudged, kept.actions)[..., POSITIONS]
            starts = ours.first_observations()[0][:, POSITIONS], theirs[:, 0]
            off = [np.abs(x - kept.first_observations[:, POSITIONS]).max((1, 2)) for x in starts]
            drifts = [
                np.median(np.linalg.norm(x - kept.positions, axis=-1)[..., 1:].max(-1).mean(1))
                for x in (ours.replay()[0][0], theirs[:, 1:])
            ]
            yield {
                "Task": task,
                "Starts over 2.5 mm off, %": " / ".join(
                    f"{100 * np.mean(x > START_LIMIT):.1f}" for x in off
                ),
                "Object drift, mm": " / ".join(f"{1000 * x:.1f}" for x in drifts),
            }
