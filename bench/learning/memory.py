"""PPO with memory: as RL² on Meta-World's hidden goals, and on GoRight's hidden status."""

from collections.abc import Iterator
from pathlib import Path

import jax

import jaxenvs
from bench.learning.runs import budget, finished_run
from bench.processes import ROOT
from bench.tables import Row
from jaxenvs import train
from jaxenvs.metaworld import evaluate_meta

RUNS = ROOT / "bench" / "results" / "memory"
MEMORY_SIZE = 64


def rl2(benchmarks: str = "ML1,ML10", runs: Path = RUNS) -> Iterator[Row]:
    """One seed each, scored by the meta-learning protocol on the training and the test id."""
    for name in benchmarks.split(","):
        metrics = finished_run(f"MetaWorld/{name}-train", runs / name, memory_size=MEMORY_SIZE)
        env, params = jaxenvs.make(f"MetaWorld/{name}-test")
        test = evaluate_meta(env, params, train.load_policy(runs / name), jax.random.key(0))
        yield {
            "Benchmark": name,
            **budget(metrics, params.max_steps_in_episode),
            "Minutes": f"{metrics['seconds'] / 60:.0f}",
            "Training, %": f"{100 * metrics['success_rate']:.1f}",
            "Test, %": f"{100 * test.success_rate:.1f}",
            "Test, first episode, %": f"{100 * test.success_by_episode[0]:.1f}",
        }


def goright(seeds: int = 3, runs: Path = RUNS) -> Iterator[Row]:
    """The default run, and the same with a memory."""
    for size in (0, MEMORY_SIZE // 2):
        each = [
            finished_run("GoRight-v0", runs / f"GoRight-{size}-{seed}", seed=seed, memory_size=size)
            for seed in range(seeds)
        ]
        yield {
            "`memory_size`": size,
            **budget(each[0], 500),
            "Success, %": ", ".join(f"{100 * x['success_rate']:g}" for x in each),
            "Return": "; ".join(f"{x['return']:,.0f}" for x in each),
        }
