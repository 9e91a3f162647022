"""The `jaxenvs` command. Each subcommand has a module, which imports heavy things when run."""

import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress

import typer

from jaxenvs.cli import (
    bench,
    collect,
    compare,
    evaluate,
    listing,
    parity,
    play,
    thor,
    train,
    view,
    vqa,
)
from jaxenvs.cli.cache import compilation_cache

app = typer.Typer(
    help="Reinforcement-learning environments as pure JAX functions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("list")(listing.list_ids)
app.command("train")(train.train)
app.command("eval")(evaluate.evaluate)
app.command("compare")(compare.compare)
app.command("play")(play.play)
app.command("view")(view.view)
app.command("bench")(bench.bench)
app.command("parity")(parity.parity)
app.add_typer(thor.app, name="thor")
app.command("collect")(collect.collect)
app.command("vqa")(vqa.vqa)

_USER_ERRORS = (
    ValueError,
    TypeError,
    OSError,
    ImportError,
    RuntimeError,
    ArithmeticError,
    MemoryError,
)


def main(args: Sequence[str] | None = None) -> None:
    """Run a command, showing an error as one line unless `JAXENVS_TRACEBACK` is set."""
    if "" not in sys.path:
        sys.path.append("")  # for `module:id`; last, so that no file here hides a library
    try:
        with compilation_cache():
            try:
                app(args, prog_name="jaxenvs")
            finally:
                _flush_output()
    except _USER_ERRORS as error:
        from jaxenvs.evaluation.host_policy import RAISED_BY_POLICY

        # In users' own code, they need to see where it was.
        is_users = RAISED_BY_POLICY in getattr(error, "__notes__", ())
        if is_users or os.environ.get("JAXENVS_TRACEBACK"):
            raise
        print(f"Error: {_one_line(error)}", file=sys.stderr)
        sys.exit(1)


def _flush_output() -> None:
    """Meet a full disk here. At exit, Python would report it with a warning of its own."""
    try:
        sys.stdout.flush()
    except OSError as error:
        with suppress(OSError):
            sys.stdout.close()
        raise OSError(error.errno, error.strerror, "standard output") from error


def _one_line(error: Exception) -> str:
    lines = str(error).strip().splitlines() or [type(error).__name__]
    # An error from inside a host callback arrives as the text of its traceback.
    if any("Traceback (most recent call last)" in line for line in lines):
        starts = [i for i, line in enumerate(lines) if re.match(r"[\w.]*Error: ", line)]
        lines = lines[starts[-1] if starts else -1 :]
    return " ".join(line.strip() for line in lines)
