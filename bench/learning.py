"""Train PPO on Meta-World, then run each policy unchanged in the original and on `mjx`.

    uv run python bench/learning.py train [--tasks reach-v3,push-v3,MT10] [--steps 3000000]
    uv run python bench/learning.py transfer [--tasks ...]

A run that exists is continued. Transfer uses 50 goals a task that training never saw, the same
ones in every simulator, and the policy's mean action.
"""

import json
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import typer

from jaxenvs import metaworld
from jaxenvs import train as trainer

HERE = Path(__file__).parent
RUNS = HERE / "results" / "learning"
MT10 = ",".join(metaworld.BENCHMARKS["MT10"])
GOAL_SEED = 123
KEY = jax.random.key(0)
app = typer.Typer()


@app.command()
def train(tasks: str = MT10, steps: int = 3_000_000, seed: int = 0, runs: Path = RUNS) -> None:
    for task in tasks.split(","):
        folder, options = runs / task, {"backend": "native"}
        if folder.exists():
            metrics = trainer.resume(folder, total_steps=steps, quiet=True)
        else:
            metrics = trainer.train(
                f"MetaWorld/{task}",
                folder,
                env_options=options,
                quiet=True,
                total_steps=steps,
                seed=seed,
            )
        print(task, {k: v for k, v in metrics.items() if isinstance(v, int | float)}, flush=True)


def success_in_original(task: str, policy: Any, variations: np.ndarray, suffix: Any) -> float:
    """`suffix` is appended to each observation."""
    command = ["uv", "run", "-q", "--script", str(HERE / "peers" / "original_metaworld.py")]
    act = jax.jit(lambda obs: policy(KEY, jnp.append(obs, suffix)))
    with subprocess.Popen(
        [*command, "serve", task], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as original:

        def ask(**request: Any) -> dict[str, Any]:
            print(json.dumps(request), file=original.stdin, flush=True)
            return json.loads(original.stdout.readline())

        def succeeds(variation: np.ndarray) -> bool:
            reply = ask(variation=variation.tolist())
            for _ in range(500):
                reply = ask(action=act(np.float32(reply["obs"])).tolist())
                if reply["success"]:
                    return True
            return False

        return float(np.mean([succeeds(variation) for variation in variations]))


@app.command()
def transfer(tasks: str = MT10, backends: str = "native,mjx", runs: Path = RUNS) -> None:
    path = runs / "transfer.json"
    rows = json.loads(path.read_text()) if path.exists() else {}
    for task in tasks.split(","):
        policy, row = trainer.load_policy(runs / task), defaultdict(dict)
        for backend in backends.split(","):
            env, params = trainer.load_env(runs / task, backend=backend, seed=GOAL_SEED)
            for name, rate in metaworld.evaluate(env, params, policy, KEY).success_per_task.items():
                row[name][backend] = round(float(rate), 2)
        tasks_shown = len(env.task_names) * env.use_one_hot
        for index, name in enumerate(env.task_names):
            size = len(env._stages[index].task.variations.low)
            one_hot = np.float32(np.arange(tasks_shown) == index)
            goals = env.goal_sets[index, :, :size]
            row[name]["original"] = success_in_original(name, policy, goals, one_hot)
        rows[task] = row
        print(task, dict(row), flush=True)
        path.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    app()
