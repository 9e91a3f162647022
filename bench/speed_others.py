"""The sections of speed.py for Fetch, GoRight, pictures and the THOR bridge."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import gymnax
from processes import HERE, RATE, THREADS, Row, ours, peer

import jaxenvs
from jaxenvs.core.stopwatch import Stopwatch

FETCH_WORLDS, GORIGHT_WORLDS, GORIGHT_LAPS = 256, 1024, 9


def fetch(seconds: float) -> Row:
    """Pick-and-place beside EnvPool at the better of two sizes, and the cost of more objects."""
    return {
        "pick_and_place": {
            backend: ours("FetchPickAndPlace-v2", backend, FETCH_WORLDS, seconds)[RATE]
            for backend in ("native", "mjx")
        },
        "envpool": max(
            peer("envpool_speed.py", "FetchPickAndPlace-v4", size, THREADS, seconds)[RATE]
            for size in (32, FETCH_WORLDS)
        ),
        "by_objects": {
            backend: {
                count: ours(f"FetchRearrangement{count}-v1", backend, FETCH_WORLDS, seconds)[RATE]
                for count in (1, 2, 3, 4, 6)
            }
            for backend in ("native", "mjx")
        },
    }


def goright(seconds: float) -> Row:
    """Beside gymnax's CartPole, in alternate laps."""
    envs = {name: jaxenvs.make(name) for name in ("GoRight-v0", "GoRight10-v0")}
    envs["CartPole-v1"] = gymnax.make("CartPole-v1")
    watches = {
        name: Stopwatch(*env, GORIGHT_WORLDS, seconds / GORIGHT_LAPS) for name, env in envs.items()
    }
    laps = [{name: watch.lap() for name, watch in watches.items()} for _ in range(GORIGHT_LAPS)]
    return {name: statistics.median(lap[name] for lap in laps) for name in envs}


def render(seconds: float) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "render.json"
        flags = ["--look=plain", "--worlds=1", "--worlds=1024", f"--lap-seconds={seconds / 4}"]
        subprocess.run(
            [sys.executable, HERE / "render_speed.py", *flags, f"--out={out}"], check=True
        )
        return json.loads(out.read_text())


def thor(seconds: float) -> Row:
    """The script's own table. It times a set number of steps."""
    lines = subprocess.check_output([sys.executable, HERE / "thor_bridge.py"], text=True)
    return {"table": [line for line in lines.splitlines() if line.startswith("|")]}
