"""Takes each measurement, ours or a peer's, in a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
RATE = "steps_per_second"
THREADS = len(os.sched_getaffinity(0))
TURNS = 3  # that rivals take, since a machine's speed drifts over the minutes
Row = dict[str, Any]


def run(*command: Any, environment: dict[str, str] | None = None) -> list[Row]:
    """The rows of JSON that a command prints, shown as they come."""
    rows = []
    words = list(map(str, command))
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env=environment) as process:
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
