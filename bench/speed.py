"""Meta-World's speed here beside the `metaworld` package, EnvPool and plain MJX.

    uv run python bench/speed.py [SECTION ...]

Sections are peers, mt50, mt10, tuned, sweep, mix-native and mix-mjx; all by default. Every figure
is the median of several laps after a warm-up. Run nothing else meanwhile.
"""

import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import typer
from matplotlib.figure import Figure

import jaxenvs
from jaxenvs.core.checks import check_choice
from jaxenvs.core.stopwatch import Stopwatch
from jaxenvs.metaworld.names import MT10, MT50

HERE = Path(__file__).parent
PICK_PLACE = "MetaWorld/pick-place-v3"
RATE = "steps_per_second"
THREADS = len(os.sched_getaffinity(0))
SWEEP = (1, 16, 256, 4096, 16384)
BACKENDS = ("native", "mjx")
TURNS = 3  # that rivals take, since a machine's speed drifts over the minutes
Row = dict[str, Any]


def run(*command: Any) -> list[Row]:
    """The rows of JSON that a command prints, shown as they come."""
    rows = []
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            rows.append(json.loads(line))
            print({name: round(value, 3) for name, value in rows[-1].items()}, flush=True)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return rows


def ours_each(
    env_ids: list[str], backend: str, worlds: int, seconds: float, **options: Any
) -> list[Row]:
    """Several ids in one process, so only the first row's peak memory is its own."""
    print(*env_ids, backend, worlds, options, flush=True)
    common = {"backend": backend, "worlds": worlds, "seconds": seconds, **options}
    requests = [json.dumps({"env_id": env_id, **common}) for env_id in env_ids]
    return run(sys.executable, HERE / "measure.py", *requests)


def ours(env_id: str, backend: str, worlds: int, seconds: float, **options: Any) -> Row:
    return ours_each([env_id], backend, worlds, seconds, **options)[0]


def peer(script: str, *args: Any) -> Row:
    print(script, *args, flush=True)
    return run("uv", "run", "-q", "--script", HERE / "peers" / script, *args)[0]


def envpool(task: str, worlds: int, seconds: float) -> Row:
    name = task.removesuffix("-v3").title().replace("-", "")
    return peer("envpool_speed.py", f"MetaWorld/{name}-v3", worlds, THREADS, seconds)


def peers(seconds: float) -> Row:
    """Pick-place, over at least 500 steps. EnvPool is compared at the better of two sizes."""
    turns: dict[str, list[Row]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(TURNS):
            for backend in BACKENDS:
                row = ours(PICK_PLACE, backend, 1024, seconds, steps_per_round=100, cache=cache)
                turns[backend].append(row)
            turns["envpool-32"].append(envpool("pick-place-v3", 32, seconds))
    turns["envpool-1024"].append(envpool("pick-place-v3", 1024, seconds))
    turns["metaworld"].append(peer("original_metaworld.py", "speed", "pick-place-v3", seconds))
    rates = {name: statistics.median(row[RATE] for row in rows) for name, rows in turns.items()}
    rates["envpool"] = max(rates["envpool-32"], rates["envpool-1024"])
    ratios = {backend: rates[backend] / rates["envpool"] for backend in BACKENDS}
    return {"turns": turns, "rates": rates, "times_envpool": ratios}


def mt50(seconds: float) -> Row:
    """Both backends at 1,024 worlds, in alternate laps of whole episodes."""
    watches = {
        backend: Stopwatch(
            *jaxenvs.make("MetaWorld/MT50", backend=backend), 1024, seconds, steps_per_round=500
        )
        for backend in BACKENDS
    }
    laps = [{name: watch.lap() for name, watch in watches.items()} for _ in range(TURNS)]
    return {
        "laps": laps,
        "compile_seconds": {name: watch.compile_seconds for name, watch in watches.items()},
        "times_native": statistics.median(lap["mjx"] / lap["native"] for lap in laps),
    }


def mt10(seconds: float) -> Row:
    """Both on 256 worlds, since EnvPool needs 14 GB and half a minute to start 1,024."""
    rows = {
        task: {
            "native": ours(f"MetaWorld/{task}", "native", 256, seconds),
            "envpool": envpool(task, 256, seconds),
        }
        for task in MT10
    }
    ratios = [row["native"][RATE] / row["envpool"][RATE] for row in rows.values()]
    return {"tasks": rows, "times_envpool": statistics.geometric_mean(ratios)}


def tuned(seconds: float) -> Row:
    results = {}
    for actions in ("random", "grasping"):
        fast, plain = (
            ours(PICK_PLACE, "mjx", 256, seconds, grasp=actions == "grasping", **options)
            # Plain MJX takes seconds for one step of the batch.
            for options in ({}, {"tuned": False, "steps_per_round": 1})
        )
        results[actions] = {"tuned": fast, "plain": plain, "times_plain": fast[RATE] / plain[RATE]}
    return results


def sweep(seconds: float) -> Row:
    return {
        backend: {
            worlds: ours(
                PICK_PLACE, backend, worlds, seconds, steps_per_round=10 if worlds < 4096 else 2
            )
            for worlds in SWEEP
        }
        for backend in BACKENDS
    }


def mix(backend: str, seconds: float) -> Row:
    """MT50 against the harmonic mean of its tasks' own rates, all on 4,096 worlds.

    Every measurement lasts as long: at this size, the first dozen or so steps of an episode.
    The mix is timed between groups of tasks, since a machine's speed drifts over the minutes.
    """
    laps = {"seconds": seconds / 2, "steps_per_round": 1}
    rows, mixed = {}, []
    with tempfile.TemporaryDirectory() as cache:
        for group in (MT50[:17], MT50[17:34], MT50[34:]):
            env_ids = [f"MetaWorld/{task}" for task in group]
            rows |= zip(group, ours_each(env_ids, backend, 4096, **laps), strict=True)
            # On `mjx`, the first run compiles and the others start from the cache.
            mixed.append(ours("MetaWorld/MT50", backend, 4096, cache=cache, **laps))
    apart = statistics.harmonic_mean(row[RATE] for row in rows.values())
    share = statistics.median(row[RATE] for row in mixed) / apart
    return {"tasks": rows, "MT50": mixed, "harmonic_mean": apart, "share": share}


SECTIONS: dict[str, Callable[[float], Row]] = {
    "peers": peers,
    "mt50": mt50,
    "mt10": mt10,
    "tuned": tuned,
    "sweep": sweep,
    "mix-native": partial(mix, "native"),
    "mix-mjx": partial(mix, "mjx"),
}


def plot(results: Row, path: Path) -> None:
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    rates, memory = figure.subplots(1, 2)
    for backend, rows in results["sweep"].items():
        for axes, name in ((rates, RATE), (memory, "peak_mib")):
            axes.loglog(
                list(map(int, rows)), [row[name] for row in rows.values()], "o-", label=backend
            )
    levels = {}
    if "peers" in results:
        rates_of = results["peers"]["rates"]
        levels = {"EnvPool": rates_of["envpool"], "metaworld": rates_of["metaworld"]}
    if "tuned" in results:
        levels["plain MJX"] = results["tuned"]["random"]["plain"][RATE]
    for (name, level), style in zip(levels.items(), ("--", ":", "-."), strict=False):
        rates.axhline(level, color="grey", linestyle=style, label=name)
    rates.set(xlabel="worlds", ylabel="pick-place steps a second")
    memory.set(xlabel="worlds", ylabel="peak host memory, MiB")
    rates.legend(fontsize="small")
    figure.savefig(path, dpi=90)


def main(
    sections: Annotated[list[str] | None, typer.Argument()] = None,
    seconds: float = 4.0,
    out: Path = HERE / "results",
) -> None:
    for name in sections or ():
        check_choice("section", name, SECTIONS)
    out.mkdir(parents=True, exist_ok=True)
    path = out / "speed.json"
    results = json.loads(path.read_text()) if path.exists() else {}
    results["machine"] = {
        "platform": platform.platform(),
        "threads": THREADS,
        **{package: version(package) for package in ("jax", "mujoco-mjx")},
    }
    for name in sections or SECTIONS:
        results[name] = SECTIONS[name](seconds)
        path.write_text(json.dumps(results, indent=1))
    if "sweep" in results:
        plot(results, out / "speed.png")
    print(f"Wrote {path}")


if __name__ == "__main__":
    typer.run(main)
