"""Packs what suite.py needs on a machine with no network."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from bench.accelerator.suite import (
    GRASPING_TASKS,
    PACK,
    PARITY,
    PARITY_EPISODES,
    PARITY_SEED,
    WHEELS,
)
from bench.processes import ROOT
from jaxenvs.metaworld.names import MT10
from jaxenvs.parity.original import Original
from jaxenvs.parity.recording import load_or_record

PYTHON, GLIBC_MINOR = "3.12", 28
MIB = 2**20


def output(*command: str | Path, folder: Path | None = None) -> str:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def lacking(project: Path, installed: str, scratch: Path) -> list[str]:
    """Pins of what `project` needs, less the installed packages and what only those need."""
    excluded = scratch / "installed.txt"
    excluded.write_text("\n".join(re.findall(r"(?m)^[A-Za-z0-9][\w.-]*", installed)))
    return output(
        *("uv", "pip", "compile", "-q", str(project), "--excludes", str(excluded)),
        *("--python-version", PYTHON, "--python-platform", f"x86_64-manylinux_2_{GLIBC_MINOR}"),
        *("--python", sys.executable, "--only-binary", ":all:", "--no-header", "--no-annotate"),
    ).split()


def download(pins: list[str], folder: Path) -> None:
    # pip matches a platform exactly, so every older one is named too.
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(5, GLIBC_MINOR + 1))]
    output(
        *("uv", "tool", "run", "-q", "pip", "download", "-q", "--no-deps", "--only-binary=:all:"),
        *(f"--platform={tag}_x86_64" for tag in reversed(tags)),
        *("--python-version", PYTHON, "--dest", str(folder), *pins),
    )


def record_original(folder: Path) -> None:
    """The episodes that the parity parts replay."""
    with Original() as original:
        for task in dict.fromkeys([*GRASPING_TASKS, *MT10]):
            load_or_record(folder, task, PARITY_SEED, PARITY_EPISODES, original.record)


def checkout_bytes(root: Path) -> int:
    """The size of the files that git does not ignore."""
    names = output("git", "ls-files", "-z", "-co", "--exclude-standard", folder=root).split("\0")
    return sum((root / name).stat().st_size for name in names if (root / name).is_file())


def main(
    installed: Annotated[
        Path,
        typer.Option(
            exists=True, dir_okay=False, help="The other machine's packages, one on each line."
        ),
    ],
    limit_mib: Annotated[float, typer.Option(help="For the checkout and the pack together.")] = 64,
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        pack = scratch / "pack"
        pack.mkdir()
        if pins := lacking(ROOT / "pyproject.toml", installed.read_text(), scratch):
            download(pins, pack / WHEELS)
        record_original(pack / PARITY)
        sizes = {path: path.stat().st_size for path in pack.rglob("*") if path.is_file()}
        total = sum(sizes.values()) + checkout_bytes(ROOT)
        if total > limit_mib * MIB:
            largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:3]
            sys.exit(
                f"Nothing was packed: with the checkout it is {total / MIB:.1f} MiB, over the"
                f" limit of {limit_mib:g}. The largest files: "
                + ", ".join(f"{path.name} ({sizes[path] / MIB:.1f} MiB)" for path in largest)
            )
        if PACK.exists():
            shutil.rmtree(PACK)
        shutil.move(pack, PACK)
    print(f"Wheels: {' '.join(pins) or 'none'}")
    print(f"Packed {PACK}: {total / MIB:.1f} MiB with the checkout, of {limit_mib:g} allowed.")
