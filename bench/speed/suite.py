"""The speed suite. Each part runs in a process of its own, and its rows are stored as it ends."""

import json
import platform
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import jax
import mujoco
import typer

from bench.processes import ROOT, WORKER, connect
from bench.speed.plot import plot
from bench.speed.rate import THREADS
from bench.tables import Row, print_table, table_names, write_tables
from bench.timing import timed
from jaxenvs.core.checks import check_choice

RESULTS = ROOT / "bench" / "results" / "speed"
# Each part's function in this folder, which yields the rows of a table.
PARTS = {
    "machine": "suite:machine",
    "peers": "metaworld:peers",
    "mt50": "metaworld:mt50",
    "sweep": "metaworld:sweep",
    "tuned": "metaworld:tuned",
    "release": "release:main",
    "gymnasium": "metaworld:gymnasium",
    "fetch": "others:fetch",
    "goright": "others:goright",
    "objects": "others:objects",
    "thor": "thor:main",
    "household": "household:main",
    "original-api": "metaworld:original_api",
    "mt10": "metaworld:mt10",
    "mix-native": "metaworld:mix_native",
    "mix-mjx": "metaworld:mix_mjx",
}
WITHOUT_SECONDS = ("machine", "thor")
TABLES = {name: [name] for name in PARTS} | {"others": ["gymnasium", "fetch", "goright"]}
PLOTTED = ("sweep", "peers", "tuned")
Seconds = Annotated[float, typer.Option(min=0.01, help="For the laps of one measurement.")]


def machine() -> list[Row]:
    versions = {"JAX": jax.__version__, "MuJoCo": mujoco.__version__}
    return [{"Platform": platform.platform(), "Threads": THREADS, **versions}]


def measure(parts: list[str], seconds: float, out: Path, resume: bool) -> dict[str, list[Row]]:
    """The rows of each part that did not fail. One that fails does not stop the others."""
    out.mkdir(parents=True, exist_ok=True)
    paths = {name: out / f"{name}.json" for name in ("machine", *parts)}
    if not resume:  # All at once, or resuming this run could take in rows of an earlier one.
        for path in paths.values():
            path.unlink(missing_ok=True)

    def run(name: str) -> list[Row]:
        arguments = {} if name in WITHOUT_SECONDS else {"seconds": seconds}
        with connect(WORKER) as ask:
            return ask(f"bench.speed.{PARTS[name]}", **arguments)

    for name in [name for name, path in paths.items() if not path.exists()]:
        try:
            rows, duration, _ = timed(run, name)
        except subprocess.CalledProcessError as error:
            print(f"\n{name} failed: {error}", file=sys.stderr)
            continue
        paths[name].write_text(json.dumps(rows, indent=1))
        print(f"\n{name}, in {duration:.0f} s:")
        print_table(rows)
    return {name: json.loads(path.read_text()) for name, path in paths.items() if path.exists()}


def exit_if_any_failed(parts: list[str], results: dict[str, list[Row]]) -> None:
    if failed := [name for name in parts if name not in results]:
        sys.exit(f"These parts failed: {' '.join(failed)}")


def run_parts(
    parts: Annotated[list[str], typer.Argument(help=", ".join(PARTS))],
    seconds: Seconds = 4.0,
    out: Path = RESULTS,
) -> None:
    """Measure these parts again. `all --resume` then puts them in the page."""
    for name in parts:
        check_choice("part", name, PARTS)
    exit_if_any_failed(parts, measure(parts, seconds, out, resume=False))


def run_all(
    resume: Annotated[bool, typer.Option(help="Keep the parts that are stored in --out.")] = False,
    seconds: Seconds = 4.0,
    out: Path = RESULTS,
    page: Path = ROOT / "docs" / "results" / "performance.md",
    image: Path = ROOT / "docs" / "images" / "speed.png",
) -> None:
    """Measure and write the table after each `<!-- bench: NAME -->`. Run nothing else meanwhile."""
    # A marker with a space is another command's.
    if not (names := [name for name in table_names(page) if " " not in name]):
        raise typer.BadParameter(f"{page} has no line like <!-- bench: peers -->.")
    for name in names:
        check_choice("table", name, TABLES)
    parts = [part for name in names for part in TABLES[name]]
    results = measure(parts, seconds, out, resume)
    complete = [name for name in names if results.keys() >= set(TABLES[name])]
    write_tables({x: [row for part in TABLES[x] for row in results[part]] for x in complete}, page)
    if results.keys() >= set(PLOTTED):
        plot(*(results[name] for name in PLOTTED), image)
    print(f"\nWrote {len(complete)} of the {len(names)} tables in {page}.")
    exit_if_any_failed(parts, results)
