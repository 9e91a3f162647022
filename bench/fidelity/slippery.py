"""Whether grasps slip as the original's do: its scripted policies, at lower frictions, in both."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import typer

import jaxenvs
from bench.tables import Row
from jaxenvs.parity.original import Original
from jaxenvs.parity.original_script import REPLAY_STEPS

SCALES = (0.5, 0.3, 0.2, 0.1, 0.05)
MEAN_GAP, WORST_GAP = 12, 35  # points
# The tasks whose scripted policy closes the fingers on a free body.
TASKS = """assembly basketball bin-picking box-close coffee-pull coffee-push disassemble hammer
hand-insert peg-insert-side peg-unplug-side pick-out-of-hole pick-place pick-place-wall push
push-back push-wall shelf-place stick-pull stick-push sweep sweep-into"""


def solved_here(task: str, original: Original, variations: np.ndarray) -> np.ndarray:
    """For starts of shape (scales, episodes, size)."""
    env, params = jaxenvs.make(f"MetaWorld/{task}")
    scales = np.repeat(np.float32(SCALES), variations.shape[1])
    obs, state = jax.vmap(env.reset_to)(variations.reshape(len(scales), -1))

    @jax.jit
    @jax.vmap
    def step(state: Any, action: jax.Array, scale: jax.Array) -> Any:
        own = params.replace(object_friction_scale=scale)
        return env.step_env(jax.random.key(0), state, action, own)

    solved = np.zeros(len(scales), bool)
    for _ in range(REPLAY_STEPS):
        actions = original.act([task] * len(scales), np.asarray(obs))
        obs, state, _, _, info = step(state, actions, scales)
        solved |= np.asarray(info["success"]) > 0
    return solved.reshape(variations.shape[:2])


def main(
    episodes: int = 20,
    seed: int = 0,
    tasks: str = ",".join(TASKS.split()),
    out: Path = Path("runs/parity"),
    python: str | None = None,
) -> Iterator[Row]:
    """Prints success in %, here / in the original. Exits with 1 past a limit."""
    out.mkdir(parents=True, exist_ok=True)
    gaps = []
    with Original(python) as original:
        for name in tasks.split(","):
            task, path = f"{name}-v3", out / f"{name}-v3-seed{seed}-slippery{episodes}.npz"
            if not path.exists():
                played = [original.slip(task, seed, episodes, scale) for scale in SCALES]
                np.savez(path, *zip(*played, strict=True))
            variations, solved = np.load(path).values()
            ours, theirs = (
                100 * x.mean(1) for x in (solved_here(task, original, variations), solved)
            )
            cells = (f"{a:.0f} / {b:.0f}" for a, b in zip(ours, theirs, strict=True))
            yield {"Scale": name, **dict(zip(map(str, SCALES), cells, strict=True))}
            gaps.append(np.abs(ours - theirs))
    print(f"\nThe gap is {np.mean(gaps):.1f} points on average, and {np.max(gaps):.0f} at worst.")
    raise typer.Exit(int(np.mean(gaps) > MEAN_GAP or np.max(gaps) > WORST_GAP))
