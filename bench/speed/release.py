"""This checkout beside an earlier commit, in turns."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from bench.processes import ROOT, WORKER, connect
from bench.speed.rate import MEASURE, MT50, PICK_PLACE, RATE, Figures
from bench.tables import DETAILS, Row
from bench.timing import in_turns, timed

RELEASE = "4af3320"  # the last that ran the engine through XLA on a CPU
TURNS = 2  # of five minutes each
FIRST_STEP, GRADIENT = (f"bench.speed.release_figures:{x}" for x in ("first_step", "gradient"))


def main(seconds: float) -> Iterator[Row]:
    """For each figure, its mean in either version."""
    os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)
    with tempfile.TemporaryDirectory() as earlier:
        unpack(Path(earlier))
        versions = {"Kernel": ROOT, "Through XLA": Path(earlier)}
        turns = in_turns({x: partial(figures, versions[x], seconds) for x in versions}, TURNS)
    for name in turns["Kernel"][0]:
        found = {version: [turn[name] for turn in turns[version]] for version in versions}
        now, then = map(statistics.mean, found.values())
        yield {"": name, "Kernel": now, "Through XLA": then, "Ratio": now / then, DETAILS: found}


def unpack(folder: Path) -> None:
    """The release's packages without its bench/, so that ours measures both versions."""
    command = ["git", "archive", RELEASE, "jaxenvs", "envs_thor_bridge"]
    archive = subprocess.check_output(command, cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)


def figures(checkout: Path, seconds: float) -> Figures:
    with tempfile.TemporaryDirectory() as folder:

        def with_cache(name: str) -> dict[str, str]:
            """Each name's cache is empty at first. Only the command keeps XLA's programs."""
            paths = f"{checkout}{os.pathsep}{ROOT}"
            return {"PYTHONPATH": paths, "XDG_CACHE_HOME": f"{folder}/{name}"}

        def measure(function: str, env_id: str, cache: str, **arguments: Any) -> Figures:
            with connect(WORKER, **with_cache(cache)) as ask:
                return ask(function, env_id=env_id, **arguments)

        one, mix = measure(FIRST_STEP, PICK_PLACE, "one"), measure(FIRST_STEP, MT50, "mix")
        # A release that keeps nothing on disk starts no sooner the second time.
        again = measure(FIRST_STEP, MT50, "mix") if Path(folder, "mix", "jaxenvs").exists() else mix
        options = {"worlds": 1024, "seconds": seconds, "steps_per_round": 100}
        expert = measure(MEASURE, PICK_PLACE, "rest", expert=True, **options)
        gradient = measure(GRADIENT, PICK_PLACE, "rest")
        training, success = train(Path(folder, "run"), with_cache("train"))
    return {
        "Pick-place stepped from Python, steps a second": one[RATE],
        "MT50 stepped from Python, steps a second": mix[RATE],
        "Pick-place under the expert, steps a second": expert[RATE],
        "A return and its gradient, steps a second": gradient[RATE],
        "First step of pick-place, empty cache, s": one["seconds"],
        "First step of MT50, empty cache, s": mix["seconds"],
        "First step of MT50, second run, s": again["seconds"],
        "Compiling the gradient, s": gradient["compile_seconds"],
        "`jaxenvs train MetaWorld/reach-v3`, empty cache, s": training,
        "Its success, %": 100.0 * success,
    }


def train(out: Path, variables: dict[str, str]) -> tuple[float, float]:
    """The seconds that the README's training command takes in all, and its success."""
    command = [sys.executable, "-P", "-m", "jaxenvs.cli", "train", "MetaWorld/reach-v3"]
    run = partial(subprocess.run, [*command, "--out", out], env=os.environ | variables, check=True)
    return timed(run)[1], json.loads((out / "metrics.json").read_text())["success_rate"]
