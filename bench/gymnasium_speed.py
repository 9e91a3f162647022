"""One Meta-World environment from `gymnasium.make`, beside the original, under random actions."""

import statistics
import time
from typing import Annotated

import gymnasium as gym
import numpy as np
import typer
from speed import RATE, peer

import jaxenvs  # noqa: F401  (registers the ids)

LAPS = 5


def ours(task: str, seconds: float) -> float:
    """Steps a second, timed as the peer times itself: resets count, and compilation does not."""
    env = gym.make("jaxenvs/goal_observable", env_name=task, seed=0)
    rng = np.random.default_rng(0)
    env.reset()
    env.step(np.zeros(4))

    def lap() -> float:
        started, steps = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - started) < seconds / LAPS:
            if env.step(rng.uniform(-1, 1, 4))[3]:
                env.reset()
            steps += 1
        return steps / elapsed

    lap()
    return statistics.median(lap() for _ in range(LAPS))


def main(
    task: Annotated[list[str] | None, typer.Option(help="Repeatable.")] = None,
    seconds: float = 5.0,
) -> None:
    for name in task or ["reach-v3", "pick-place-v3", "door-open-v3"]:
        rate = ours(name, seconds)
        original = peer("original_metaworld.py", "speed", name, seconds)[RATE]
        print(f"{name}: {rate:,.0f} steps a second, {rate / original:.2f} times {original:,.0f}")


if __name__ == "__main__":
    typer.run(main)
