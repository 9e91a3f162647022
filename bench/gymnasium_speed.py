"""One Meta-World environment from `gymnasium.make`, beside the original, under random actions."""

import json
import statistics
import subprocess
import time
from pathlib import Path
from typing import Annotated

import gymnasium as gym
import numpy as np
import typer

import jaxenvs  # noqa: F401  (registers the ids)

PEER = Path(__file__).parent / "peers" / "original_metaworld.py"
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


def original(task: str, seconds: float, python: Path | None) -> float:
    runner = [python] if python else ["uv", "run", "-q", "--script"]
    output = subprocess.check_output([*runner, PEER, "speed", task, str(seconds)])
    return json.loads(output)["steps_per_second"]


def main(
    task: Annotated[list[str] | None, typer.Option(help="Repeatable.")] = None,
    seconds: float = 5.0,
    peer_python: Annotated[
        Path | None, typer.Option(help="A Python that has metaworld. Default: uv makes one.")
    ] = None,
) -> None:
    print(f"{'steps/s':16}{'jaxenvs':>10}{'metaworld':>11}{'ratio':>8}")
    for name in task or ["reach-v3", "pick-place-v3", "door-open-v3"]:
        rate, peer = ours(name, seconds), original(name, seconds, peer_python)
        print(f"{name:16}{rate:10,.0f}{peer:11,.0f}{rate / peer:8.2f}", flush=True)


if __name__ == "__main__":
    typer.run(main)
