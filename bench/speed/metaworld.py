"""Meta-World beside the original, EnvPool and plain MJX."""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from statistics import geometric_mean, harmonic_mean, median
from typing import Annotated

import gymnasium as gym
import numpy as np
import typer

import jaxenvs
from bench.processes import WORKER, connect
from bench.speed.others import beside
from bench.speed.rate import BACKENDS, MEASURE, MT50, PICK_PLACE, RATE, envpool, original, ours
from bench.tables import DETAILS, Row
from bench.timing import TURNS, gymnasium_rate, in_turns, medians_in_turns
from jaxenvs.core.stopwatch import Stopwatch
from jaxenvs.metaworld import BENCHMARKS

SWEEP = (1, 16, 256, 4096, 16384)


def peers(seconds: float) -> Iterator[Row]:
    """Pick-place, over at least 500 steps. EnvPool is compared at the better of two sizes."""
    pool = partial(envpool, "MetaWorld/PickPlace-v3", seconds=seconds)
    with tempfile.TemporaryDirectory() as cache:
        options = {"seconds": seconds, "steps_per_round": 100, "cache": cache}
        rivals = {
            (f"jaxenvs, `{backend}`", 1024): partial(ours, PICK_PLACE, backend, 1024, **options)
            for backend in ("mjx", "native")
        }
        turns = in_turns(rivals | {("EnvPool", 32): partial(pool, 32)}, TURNS)
    turns["EnvPool", 1024] = [pool(1024)]
    turns["`metaworld`, one process", 1] = [original("pick-place-v3", seconds)]
    rates = {rival: median(turn[RATE] for turn in found) for rival, found in turns.items()}
    best = max(rates["EnvPool", 32], rates["EnvPool", 1024])
    for rival, found in turns.items():
        is_ours = rival in rivals
        yield {
            "": rival[0],
            "Worlds": rival[1],
            "Steps a second": rates[rival],
            "Times EnvPool's best": rates[rival] / best if is_ours else "",
            "Peak memory": f"{median(turn['peak_mib'] for turn in found) / 1024:.1f} GiB",
            "Compilation, s": " or ".join(
                f"{x['compile_seconds']:.1f}" for x in found[:2] if is_ours
            ),
            DETAILS: found,
        }


def mt50(seconds: float) -> Iterator[Row]:
    """Both backends at 1,024 worlds, in alternate laps of whole episodes."""
    watches = {
        name: Stopwatch(*jaxenvs.make(MT50, backend=name), 1024, seconds, steps_per_round=500).lap
        for name in BACKENDS
    }
    laps = in_turns(watches, TURNS)
    for name, ratio in ("mjx", median(np.divide(laps["mjx"], laps["native"]))), ("native", ""):
        yield {"": f"`{name}`", "Steps a second": median(laps[name]), "Times `native`": ratio}


def sweep(seconds: float) -> Iterator[Row]:
    for backend in BACKENDS:
        found = {
            size: ours(PICK_PLACE, backend, size, seconds, steps_per_round=10 if size < 4096 else 2)
            for size in SWEEP
        }
        rates = {f"{size:,}": figures[RATE] for size, figures in found.items()}
        yield {"Worlds": f"`{backend}`", **rates, DETAILS: found}


def tuned(seconds: float) -> Iterator[Row]:
    """The three programs of `mjx`. The last two take up to seconds for one step of the batch."""
    measure = partial(ours, PICK_PLACE, "mjx", 256, seconds)
    yield {
        "": "Steps a second",
        "Kernel": measure()[RATE],
        "`fused=False`": measure(fused=False, steps_per_round=1)[RATE],
        "`tuned=False`": measure(tuned=False, steps_per_round=1)[RATE],
    }


def mt10(seconds: float) -> Iterator[Row]:
    """Both on 256 worlds, since EnvPool needs 14 GB and half a minute to start 1,024."""
    rates = {}
    for task in BENCHMARKS["MT10"]:
        name = task.removesuffix("-v3").title().replace("-", "")
        rates[task] = (
            ours(f"MetaWorld/{task}", "native", 256, seconds)[RATE],
            envpool(f"MetaWorld/{name}-v3", 256, seconds)[RATE],
        )
    rates["Geometric mean"] = tuple(map(geometric_mean, zip(*rates.values(), strict=True)))
    for task, (rate, theirs) in rates.items():
        yield beside(f"{task}, `native`", rate, "EnvPool", theirs)


def mix(seconds: float, backend: str) -> Iterator[Row]:
    """MT50 against the harmonic mean of its tasks' own rates, all on 4,096 worlds.

    Every measurement lasts as long: at this size, the first dozen or so steps of an episode.
    The mix is timed between groups of tasks, since a machine's speed drifts over the minutes.
    """
    options = {"backend": backend, "worlds": 4096, "seconds": seconds / 2, "steps_per_round": 1}
    apart, mixed = {}, []
    with tempfile.TemporaryDirectory() as cache:
        for group in np.array_split(BENCHMARKS["MT50"], 3):
            with connect(WORKER) as ask:
                apart |= {x: ask(MEASURE, env_id=f"MetaWorld/{x}", **options)[RATE] for x in group}
            # On `mjx`, the first run compiles and the others start from the cache.
            mixed.append(ours(MT50, cache=cache, **options)[RATE])
    row = beside(f"MT50, `{backend}`", median(mixed), "Its tasks", harmonic_mean(apart.values()))
    yield row | {DETAILS: apart}


mix_native, mix_mjx = (partial(mix, backend=backend) for backend in BACKENDS)


def gymnasium(seconds: float) -> Iterator[Row]:
    """One environment from `gymnasium.make`, in turns with the original."""

    def here(task: str) -> float:
        env = gym.make("jaxenvs/goal_observable", env_name=task, seed=0)
        rng = np.random.default_rng(0)
        env.reset()
        env.step(np.zeros(4))  # compiles
        return gymnasium_rate(env, lambda: rng.uniform(-1, 1, 4), seconds)

    for task in ("pick-place-v3", "reach-v3"):
        rivals = {"here": partial(here, task), "there": lambda x=task: original(x, seconds)[RATE]}
        rate, theirs = medians_in_turns(rivals, TURNS).values()
        yield beside(f"One Gymnasium environment, {task}", rate, "`metaworld`", theirs)


def original_api(
    seconds: float = 2.0,
    tasks: str = "reach-v3,pick-place-v3,door-open-v3",
    python: Annotated[str | None, typer.Option(help="An interpreter with the original.")] = None,
) -> Iterator[Row]:
    """One unedited script of random actions, on `jaxenvs.compat.metaworld` and on the original."""

    def rate_on(task: str, *interpreter: str | None) -> float:
        return original(task, seconds, *interpreter)[RATE]

    for task in tasks.split(","):
        here = partial(rate_on, task, sys.executable, "-m", "jaxenvs.compat.metaworld")
        rivals = {"here": here, "there": partial(rate_on, task, python)}
        rate, theirs = medians_in_turns(rivals, TURNS).values()
        yield beside(f"The original's API, {task}", rate, "`metaworld`", theirs)
