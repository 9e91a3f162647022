"""The sections of speed.py that time Meta-World beside the original, EnvPool and plain MJX."""

import statistics
import tempfile
import time
from collections import defaultdict

import gymnasium as gym
import numpy as np
from processes import RATE, THREADS, TURNS, Row, ours, ours_each, peer

import jaxenvs
from jaxenvs.core.stopwatch import Stopwatch
from jaxenvs.metaworld.names import MT10, MT50

PICK_PLACE = "MetaWorld/pick-place-v3"
SWEEP = (1, 16, 256, 4096, 16384)
BACKENDS = ("native", "mjx")
LAPS = 5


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
    ratio = statistics.median(lap["mjx"] / lap["native"] for lap in laps)
    return {"laps": laps, "times_native": ratio}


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
    """The three programs of `mjx`. The last two take up to seconds for one step of the batch."""
    return {
        "kernel": ours(PICK_PLACE, "mjx", 256, seconds),
        "xla": ours(PICK_PLACE, "mjx", 256, seconds, fused=False, steps_per_round=1),
        "plain": ours(PICK_PLACE, "mjx", 256, seconds, tuned=False, steps_per_round=1),
    }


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


def gymnasium(seconds: float) -> Row:
    """One environment from `gymnasium.make`, in turns with the original."""

    def turn(task: str) -> tuple[float, float]:
        theirs = peer("original_metaworld.py", "speed", task, seconds)[RATE]
        return _gymnasium_rate(task, seconds), theirs

    medians = {
        task: np.median([turn(task) for _ in range(TURNS)], 0).tolist()
        for task in ("pick-place-v3", "reach-v3")
    }
    return {task: {"ours": rates[0], "metaworld": rates[1]} for task, rates in medians.items()}


def _gymnasium_rate(task: str, seconds: float) -> float:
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
