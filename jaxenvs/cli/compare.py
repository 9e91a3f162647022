"""`jaxenvs compare`."""

import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from jaxenvs.core.checks import check_choice


def compare(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Folders of training runs.")],
    out: Annotated[
        Path | None, typer.Option(help="A .png, .svg or .pdf file. Default: compare-TIME.png.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
) -> None:
    """Tabulate runs by the settings in which they differ, and overlay their learning curves."""
    from jaxenvs.storage.files import atomic_writer, check_writable
    from jaxenvs.train import comparison, results

    out = (out or Path(f"compare-{datetime.now():%Y%m%d-%H%M%S}.png")).expanduser()
    check_choice("picture format", out.suffix.lower(), (".png", ".svg", ".pdf"))
    check_writable(out, overwrite)
    groups = comparison.compare(runs)
    if as_json:
        print(results.as_json({"groups": [group.as_dict() for group in groups]}))
    else:
        print(comparison.table(groups))
        print("Interquartile means of the seeds' final evaluations, with 95% bootstrap intervals.")
    with atomic_writer(out) as file:
        file.write(comparison.plot(groups, out.suffix[1:].lower()))
    print(f"Wrote {out}", file=sys.stderr)
