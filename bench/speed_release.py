"""The section of speed.py that times this checkout beside an earlier commit, in turns."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from processes import HERE, RATE, Row, run

RELEASE = "4af3320"  # the last that ran the engine through XLA on a CPU
TURNS = 2  # of five minutes each
PICK_PLACE, MT50 = "MetaWorld/pick-place-v3", "MetaWorld/MT50"


def release(seconds: float) -> Row:
    """For each figure, its mean in either version."""
    turns: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as earlier:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=HERE.parent)
        subprocess.run(["tar", "-x", "-C", earlier], input=archive, check=True)
        for _ in range(TURNS):
            for version, checkout in (("now", HERE.parent), ("release", Path(earlier))):
                for name, value in _figures(checkout, seconds).items():
                    turns[name][version].append(value)
    return {
        name: {version: statistics.mean(values) for version, values in both.items()}
        for name, both in turns.items()
    } | {"turns": turns}


def _figures(checkout: Path, seconds: float) -> Row:
    with tempfile.TemporaryDirectory() as folder:

        def with_cache(name: str) -> dict[str, str]:
            """Each name's cache is empty at first. Only the command keeps XLA's programs."""
            variables = {k: v for k, v in os.environ.items() if k != "JAX_COMPILATION_CACHE_DIR"}
            return variables | {"PYTHONPATH": str(checkout), "XDG_CACHE_HOME": f"{folder}/{name}"}

        def measure(script: str, *arguments: str, cache: str) -> Row:
            return run(sys.executable, HERE / script, *arguments, environment=with_cache(cache))[0]

        figures = {}
        for name, env_id in (("pick-place", PICK_PLACE), ("MT50", MT50)):
            cold = measure("beside_release.py", "first-step", env_id, cache=name)
            figures |= {f"{name} cold": cold["seconds"], f"{name} loop": cold[RATE]}
        # A release that keeps nothing on disk starts no sooner the second time.
        is_kept = Path(folder, "MT50", "jaxenvs").exists()
        warm = measure("beside_release.py", "first-step", MT50, cache="MT50") if is_kept else cold
        request = {"env_id": PICK_PLACE, "worlds": 1024, "seconds": seconds, "expert": True}
        expert = measure("measure.py", json.dumps(request | {"steps_per_round": 100}), cache="rest")
        gradient = measure("beside_release.py", "gradient", PICK_PLACE, cache="rest")
        return figures | {
            "MT50 warm": warm["seconds"],
            "expert": expert[RATE],
            "gradient": gradient[RATE],
            "gradient cold": gradient["compile_seconds"],
            **_train(Path(folder, "run"), with_cache("train")),
        }


def _train(out: Path, environment: dict[str, str]) -> Row:
    """The README's training command from start to finish."""
    command = [sys.executable, "-P", "-m", "jaxenvs.cli", "train", "MetaWorld/reach-v3"]
    started = time.perf_counter()
    subprocess.run([*command, "--out", out], env=environment, check=True)
    seconds = time.perf_counter() - started
    success = json.loads((out / "metrics.json").read_text())["success_rate"]
    return {"train": seconds, "train success": 100 * success}
