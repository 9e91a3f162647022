"""Everything to measure on a GPU or TPU, most important first.

It uses the JAX that is installed, and the folder that pack.py made, if there is one. Until that
folder's wheels are installed there may be only the standard library, hence argparse.
"""

import argparse
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

from bench.accelerator.jobs import Job, Runner
from bench.processes import ROOT, WORKER, request

BENCH, JAXENVS = ((sys.executable, "-m", name) for name in ("bench", "jaxenvs.cli"))
PACK = ROOT / ".offline"
WHEELS, PARITY = "wheels", "parity"
PARITY_SEED, PARITY_EPISODES = 0, 12

DEADLINE = 450
PICK_PLACE, MT50, FETCH = "MetaWorld/pick-place-v3", "MetaWorld/MT50", "FetchPickAndPlace-v2"
GRASPING_TASKS = ("pick-place-v3", "peg-insert-side-v3", "hammer-v3")
SMALL_WORLDS = 8

# JAX falls back to the CPU with only a warning, and those figures would pass for a GPU's.
DEVICE = """
import json, sys, jax, jaxenvs, mujoco
device = jax.devices()[0]
print(json.dumps({"device": device.device_kind, "count": jax.device_count(),
                  "jax": jax.__version__, "mujoco": mujoco.__version__}))
if device.platform == "cpu" and sys.argv[1] == "full":
    sys.exit("JAX sees no accelerator. To rehearse on the CPU, pass --small.")
"""


def plan(scratch: Path, small: bool) -> dict[str, list[Job]]:
    """The parts, and the rows of each, in order of importance."""

    def rates(env_id: str, *sizes: int, note: str = "random", **options: Any) -> list[Job]:
        options |= {"env_id": env_id, "backend": "mjx", "seconds": 1 if small else 10}
        measure = partial(request, "bench.speed.rate:measure", **options)
        return [
            Job(f"{env_id}, {worlds} worlds, {note}", [*WORKER, measure(worlds=worlds)])
            for worlds in ([SMALL_WORLDS] if small else sizes)
        ]

    def parity(tasks: str) -> Job:
        recordings = PACK / PARITY
        command = [*JAXENVS, "parity", "--backend=mjx", "--no-policies"]
        episodes = [f"--seed={PARITY_SEED}", f"--episodes={PARITY_EPISODES}", f"--out={recordings}"]
        return Job(tasks, [*command, *episodes, f"--tasks={tasks}"], needs=recordings)

    profile = [*BENCH, "accelerator", "profile", f"--worlds={SMALL_WORLDS if small else 4096}"]
    train = ["train", "MetaWorld/reach-v3", "--backend", "mjx", "--out", str(scratch / "run")]
    if small:
        train += ["--steps", "1024", "--num-envs", str(SMALL_WORLDS), "--set", "eval_episodes=2"]

    def compared(env_id: str) -> Job:
        worlds = f"--worlds={SMALL_WORLDS if small else 1024}"
        command = [*BENCH, "fidelity", "kernel", env_id, worlds]
        return Job(f"{env_id}, kernel against XLA", command)

    def fused(env_id: str, *sizes: int, note: str = "random", **options: Any) -> list[Job]:
        return rates(env_id, *sizes, note=f"{note}, kernel", fused=True, **options)

    return {
        "kernel": [
            compared(PICK_PLACE),
            *fused(PICK_PLACE, 4096, 65536),
            *rates(PICK_PLACE, 4096, 65536, note="random, XLA", fused=False),
            *fused(PICK_PLACE, 4096, note="grasping", grasp=True),
        ],
        "headline": [*rates(PICK_PLACE, 16384), *rates(MT50, 16384)],
        "kernel-others": [
            compared(FETCH),
            *fused(FETCH, 4096),
            compared("MetaWorld/MT10"),
            *fused(MT50, 16384),
        ],
        "parity": [parity(",".join(GRASPING_TASKS[: 1 if small else None]))],
        "pick-place": [
            *rates(PICK_PLACE, 16384, note="grasping", grasp=True),
            *([] if small else rates(PICK_PLACE, 1024)),
        ],
        "profile": [Job(PICK_PLACE, profile)],
        "train": [
            Job(
                "MetaWorld/reach-v3",
                [*JAXENVS, *train],
                leaves=scratch / "run" / "metrics.json",
                reports_on_stderr=True,
            )
        ],
        "fetch": rates(FETCH, 4096, 16384, 1024),
        "pixels": rates(PICK_PLACE, 1024, 4096, note="84 x 84", pixels=84, steps_per_round=2),
        "mt50": rates(MT50, 4096, 65536),
        "parity-mt10": [parity("MT10")],
    }


def environment(scratch: Path, small: bool) -> dict[str, str]:
    paths = [str(ROOT), str(scratch / "site"), os.environ.get("PYTHONPATH")]
    variables = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        "JAX_COMPILATION_CACHE_DIR": str(scratch / "xla"),  # Every run starts cold.
        "XDG_CACHE_HOME": str(scratch / "cache"),
    }
    # The profile's states and the grasp come from `native`, which needs the CPU backend.
    if (platforms := os.environ.get("JAX_PLATFORMS")) and "cpu" not in platforms.split(","):
        variables["JAX_PLATFORMS"] = f"{platforms},cpu"
    if small:
        variables["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
    return variables


def setup(scratch: Path, small: bool) -> list[Job]:
    """Unpack into `scratch`, which leaves the machine's own packages as they are."""
    device = Job("device", [sys.executable, "-c", DEVICE, "small" if small else "full"])
    if not (wheels := sorted((PACK / WHEELS).glob("*.whl"))):
        return [device]
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-deps", "--no-compile"]
    return [Job("install", [*pip, "--target", scratch / "site", *wheels]), device]


def parser() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser("python -m bench accelerator all")
    options.add_argument("out", type=Path, help="the folder for the results")
    options.add_argument("parts", nargs="*", help=f"{', '.join(plan(Path(), False))}; default: all")
    options.add_argument("--deadline", type=float, default=DEADLINE, help="seconds for each part")
    options.add_argument("--small", action="store_true", help="rehearse at a tiny size")
    return options


def main(arguments: list[str]) -> int:
    args = parser().parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        parts = plan(scratch, args.small)
        if unknown := [name for name in args.parts if name not in parts]:
            parser().error(f"no part is named {unknown[0]!r}. The parts: {', '.join(parts)}")
        runner = Runner(args.out, environment(scratch, args.small))
        started = time.monotonic()
        runner.run_part("setup", setup(scratch, args.small), args.deadline)
        if not runner.unfinished:
            # The setup counts against the first part, so that a call for one ends in time.
            spent = time.monotonic() - started
            for name in dict.fromkeys(args.parts or parts):
                runner.run_part(name, parts[name], args.deadline - spent)
                spent = 0
    runner.write({"unfinished": runner.unfinished})
    return int(bool(runner.unfinished))
