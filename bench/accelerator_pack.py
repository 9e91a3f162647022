"""Packs what accelerator.py needs on a machine with no network. See docs/accelerators.md.

uv run python bench/accelerator_pack.py --installed FILE [--parity DIR]
"""

import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Annotated

import typer
from accelerator import ORIGINAL_VERSION, PACK, PARITY, POLICIES, ROOT, WHEELS

PYTHON, GLIBC_MINOR = "3.12", 28
PARITY_FILES = ("check.py", "reference.npz")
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


def extract_policies(wheel: Path, folder: Path) -> None:
    """The original's scripted policies and their licence, without its many meshes."""
    with zipfile.ZipFile(wheel) as archive:
        wanted = re.compile(r"metaworld/policies/|.*\.dist-info/.*LICENSE")
        archive.extractall(folder, [name for name in archive.namelist() if wanted.match(name)])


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
    parity: Annotated[
        Path | None,
        typer.Option(
            exists=True, file_okay=False, help=f"The folder with {' and '.join(PARITY_FILES)}."
        ),
    ] = None,
    limit_mib: Annotated[float, typer.Option(help="For the checkout and the pack together.")] = 64,
) -> None:
    if parity and (absent := [name for name in PARITY_FILES if not (parity / name).is_file()]):
        raise typer.BadParameter(f"{parity} has no {' or '.join(absent)}.", param_hint="--parity")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        pack = scratch / "pack"
        pack.mkdir()
        if pins := lacking(ROOT / "pyproject.toml", installed.read_text(), scratch):
            download(pins, pack / WHEELS)
        if parity:
            (pack / PARITY).mkdir()
            for name in PARITY_FILES:
                shutil.copyfile(parity / name, pack / PARITY / name)
            download([f"metaworld=={ORIGINAL_VERSION}"], scratch)
            extract_policies(next(scratch.glob("metaworld-*.whl")), pack / POLICIES)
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
    if not parity:
        print("Without --parity, the parity parts will be skipped, which fails the run.")


if __name__ == "__main__":
    typer.run(main)
