"""Train PPO on Meta-World with the shipped settings, then run each policy in every simulator."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib.figure import Figure

from bench.learning.runs import budget, finished_run
from bench.processes import ROOT, connect, peer
from bench.tables import Row
from jaxenvs import metaworld
from jaxenvs import train as trainer
from jaxenvs.metaworld.ids import TIME_LIMIT
from jaxenvs.train.checkpoint import CHECKPOINT, SHIPPED, load, save, seed_folder
from jaxenvs.train.comparison import interquartile_mean

RUNS = ROOT / "bench" / "results" / "learning"
MT10 = ",".join(metaworld.BENCHMARKS["MT10"])
SIMULATORS = "mjx,native,original"
GOAL_SEED = 123
KEY = jax.random.key(0)


def train(
    tasks: str = MT10,
    seeds: int = 3,
    steps: int | None = None,
    episode_limit: int | None = None,
    runs: Path = RUNS,
) -> None:
    """Each seed is a run of its own, in RUNS/TASK/seed-N. One that exists is continued."""
    given = {"total_steps": steps, "episode_limit": episode_limit}
    settings: dict[str, Any] = {name: x for name, x in given.items() if x is not None}
    for task in tasks.split(","):
        for seed in range(seeds):
            folder = seed_folder(runs / task, seed)
            metrics = finished_run(f"MetaWorld/{task}", folder, seed=seed, **settings)
            print(task, seed, metrics["success_rate"], f"{metrics['seconds']:.0f} s", flush=True)


def transfer(tasks: str = MT10, simulators: str = SIMULATORS, runs: Path = RUNS) -> None:
    """Take the mean action on 50 goals a task that training never saw, the same everywhere.

    A policy that has been scored is skipped. To score it again, delete its transfer-*.json.
    """
    for task in tasks.split(","):
        folders = seeds_of(runs / task)
        for simulator in simulators.split(","):
            is_ours = simulator != "original"
            backend = simulator if is_ours else "native"  # of which only the goals are then read
            env, params = trainer.load_env(folders[0], backend=backend, goals="set", seed=GOAL_SEED)
            for folder in folders:
                path = folder / f"transfer-{simulator}.json"
                if path.exists() and path.stat().st_mtime > (folder / CHECKPOINT).stat().st_mtime:
                    continue
                policy = trainer.load_policy(folder)
                rates = (success_here if is_ours else success_in_original)(env, params, policy)
                path.write_text(json.dumps(rates, indent=1))
                print(task, folder.name, simulator, rates, flush=True)


def report(tasks: str = MT10, simulators: str = SIMULATORS, runs: Path = RUNS) -> Iterator[Row]:
    """A row for each id, with each seed's figure in a cell. The curves go to RUNS/curves.png.

    The gap is the mean over tasks of that between the first simulator and the last.
    """
    names, sims, rows = tasks.split(","), simulators.split(","), []
    figure = Figure(figsize=(4.5 * len(names), 3.2), layout="constrained")
    for task, axes in zip(names, figure.subplots(1, len(names), squeeze=False)[0], strict=True):
        seeds = []
        for folder in seeds_of(runs / task):
            metrics = json.loads((folder / "metrics.json").read_text())
            seeds.append(figures_of(metrics, rates_in(folder, sims)))
            millions = [point["steps"] / 1e6 for point in metrics["curve"]]
            percents = [100 * point["success_rate"] for point in metrics["curve"]]
            (line,) = axes.plot(millions, percents, label=folder.name, lw=1)
            axes.plot(metrics["steps"] / 1e6, 100 * metrics["success_rate"], "o", c=line.get_c())
        axes.set(title=task, xlabel="million steps", ylabel="success, %", ylim=(-3, 103))
        axes.legend(loc="lower right")
        cells = {
            name: ", ".join(f"{round(seed[name], 1):g}" for seed in seeds if name in seed)
            for name in seeds[0]
        }
        if "tasks" in metrics:
            rates = [seed["Success, %"] for seed in seeds]
            cells["Success, %"] += f" (IQM {interquartile_mean(rates):.1f})" * (len(rates) > 3)
        rows.append({"Id": task, **budget(metrics, TIME_LIMIT), **cells})
    figure.savefig(runs / "curves.png", dpi=110)
    yield from ({name: row.get(name, "") for name in max(rows, key=len)} for row in rows)


def seeds_of(folder: Path) -> list[Path]:
    if folders := sorted(folder.glob("seed-*")):
        return folders
    raise FileNotFoundError(f"{folder} holds no runs. Make them with the command `train`.")


def rates_in(folder: Path, simulators: list[str]) -> dict[str, np.ndarray]:
    """Each task's success in %, for those of the simulators that this seed has played in."""
    paths = {x: folder / f"transfer-{x}.json" for x in simulators}
    found = {x: json.loads(path.read_text()) for x, path in paths.items() if path.exists()}
    return {x: 100 * np.array(list(rates.values())) for x, rates in found.items()}


def figures_of(metrics: dict[str, Any], rates: dict[str, np.ndarray]) -> dict[str, float]:
    figures = {"Minutes": metrics["seconds"] / 60, "Success, %": 100 * metrics["success_rate"]}
    if tasks := [100 * x["success_rate"] for x in metrics.get("tasks", {}).values()]:
        figures |= {"Tasks at zero": tasks.count(0)}
        figures |= {"Worst ten, %": np.mean(sorted(tasks)[:10])} if len(tasks) > 10 else {}
    figures |= {f"New goals, {simulator}": x.mean() for simulator, x in rates.items()}
    if len(columns := list(rates.values())) > 1:
        gaps = abs(columns[0] - columns[-1])
        figures |= {"Gap, points": gaps.mean()} | ({"Largest gap": gaps.max()} if tasks else {})
    return figures


def hardest(mix: str = "MT50", below: float = 90, runs: Path = RUNS) -> Iterator[Row]:
    """The tasks that any seed solves less often than `below` percent, in its final evaluation."""
    seeds = {x.name: json.loads((x / "metrics.json").read_text()) for x in seeds_of(runs / mix)}
    for task in next(iter(seeds.values()))["tasks"]:
        rates = {name: round(100 * x["tasks"][task]["success_rate"]) for name, x in seeds.items()}
        if min(rates.values()) < below:
            yield {"Success, %": task, **rates}


def ship(name: str = "mt50", folder: Path = RUNS / "MT50" / "seed-1") -> None:
    """Keep what playing and comparing need. The curve loses its tasks."""
    run, arrays = load(folder)
    run.curve = [{key: x for key, x in point.items() if key != "tasks"} for point in run.curve]
    (SHIPPED / name).mkdir(parents=True, exist_ok=True)
    save(SHIPPED / name, run, {"learner": {"policy": arrays["learner"]["policy"]}, "worlds": None})
    metrics = json.loads((folder / "metrics.json").read_text()) | {"curve": run.curve}
    (SHIPPED / name / "metrics.json").write_text(json.dumps(metrics) + "\n")


def success_here(env: Any, params: Any, policy: Any) -> dict[str, float]:
    rates = metaworld.evaluate(env, params, policy, KEY).success_per_task
    return {task: round(float(rate), 2) for task, rate in rates.items()}


def success_in_original(env: Any, params: Any, policy: Any) -> dict[str, float]:
    act = jax.jit(lambda obs, one_hot: policy(KEY, jnp.append(obs, one_hot)))
    tasks_shown, rates = len(env.task_names) * env.use_one_hot, {}
    for index, task in enumerate(env.task_names):
        size = len(env._stages[index].task.variations.low)
        one_hot = np.float32(np.arange(tasks_shown) == index)
        rates[task] = play_original(task, act, one_hot, env.goal_sets[index, :, :size])
    return rates


def play_original(task: str, act: Any, one_hot: Any, variations: np.ndarray) -> float:
    with connect(peer("original_metaworld.py")) as ask:

        def succeeds(variation: np.ndarray) -> bool:
            obs = ask("reset", task=task, variation=variation)
            for _ in range(500):
                obs, success = ask("step", task=task, action=act(np.float32(obs), one_hot))
                if success:
                    return True
            return False

        return float(np.mean([succeeds(variation) for variation in variations]))
