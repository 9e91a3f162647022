"""The `jaxenvs` command. Each subcommand has a module, which imports heavy things when run."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import typer

from jaxenvs.cli import bench, collect, evaluate, listing, parity, play, thor, train, vqa

app = typer.Typer(
    help="Reinforcement-learning environments as pure JAX functions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("list")(listing.list_ids)
app.command("train")(train.train)
app.command("eval")(evaluate.evaluate)
app.command("play")(play.play)
app.command("bench")(bench.bench)
app.command("parity")(parity.parity)
app.add_typer(thor.app, name="thor")
app.command("collect")(collect.collect)
app.command("vqa")(vqa.vqa)

_USER_ERRORS = (ValueError, TypeError, OSError, ImportError, RuntimeError, FloatingPointError)


def main(args: Sequence[str] | None = None) -> None:
    """Run a command, showing an error as one line unless `JAXENVS_TRACEBACK` is set."""
    _enable_compilation_cache()
    try:
        app(args, prog_name="jaxenvs")
    except _USER_ERRORS as error:
        if os.environ.get("JAXENVS_TRACEBACK"):
            raise
        print(f"Error: {_one_line(error)}", file=sys.stderr)
        sys.exit(1)


def _one_line(error: Exception) -> str:
    lines = str(error).strip().splitlines() or [type(error).__name__]
    # An error from inside a host callback arrives as the text of its traceback.
    if any("Traceback (most recent call last)" in line for line in lines):
        starts = [i for i, line in enumerate(lines) if re.match(r"[\w.]*Error: ", line)]
        lines = lines[starts[-1] if starts else -1 :]
    return " ".join(line.strip() for line in lines)


def _enable_compilation_cache() -> None:
    import jax

    if jax.config.values["jax_compilation_cache_dir"] is None:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        jax.config.update("jax_compilation_cache_dir", str(cache / "jaxenvs" / "xla"))
