"""The runner: `python -m bench GROUP NAME [options]`, from the root of a checkout.

With `--write`, a command's table replaces the one in docs/results that follows the line
`<!-- bench: GROUP NAME [options] -->`.

The runner imports only the command that is chosen, and until then only the standard library:
`accelerator all` starts on machines where nothing else is installed yet.
"""

import argparse
import functools
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from bench.tables import Row, print_table, table_names, write_tables

PAGES = Path(__file__).parents[1] / "docs" / "results"

# For each command, its function in the group's folder, and a summary.
COMMANDS = {
    "speed": {
        "all": ("suite:run_all", "measure and write every table of the performance page"),
        "part": ("suite:run_parts", "measure and print some of those tables"),
        "render": ("render:main", "the ray caster beside MuJoCo's renderer"),
        "original-look": ("original_look:main", "the original's look beside the original"),
        "evaluation": ("evaluation:main", "evaluation from pictures beside the original"),
        "original-api": ("metaworld:original_api", "one script on the original and on jaxenvs"),
        "options": ("options:main", "what randomise, control and forces cost a step"),
        "learner": ("learner:main", "PPO's rate beside the release's"),
        "gradient": ("gradient:main", "the time and memory of a return's gradient"),
        "household": ("household:main", "the household's steps, compilation and memory"),
        "viewer": ("viewer:main", "whether the viewer keeps up with real time"),
        "thor": ("thor:main", "the AI2-THOR bridge beside the bare client"),
    },
    "fidelity": {
        "fetch": ("fetch:main", "Fetch beside Gymnasium-Robotics"),
        "health": ("health:main", "whether rough play breaks a Meta-World scene"),
        "slippery": ("slippery:main", "whether grasps slip as the original's do"),
        "own-spread": ("own_spread:main", "how far the original drifts from itself"),
        "kernel": ("kernel:main", "whether the kernel and XLA take the same step"),
        "mjcf": ("mjcf:main", "whether parts from MJCF files load, and rest as in MuJoCo"),
        "gradient-accuracy": ("gradients:accuracy", "gradients beside central differences"),
        "gradient-finite": ("gradients:finite", "whether every step's gradient is finite"),
        "settled-starts": ("settled_starts:main", "make the tables of disturbed starts"),
        "task-pictures": ("task_pictures:main", "make a contact sheet of the tasks"),
    },
    "learning": {
        "train": ("metaworld:train", "train PPO on Meta-World"),
        "transfer": ("metaworld:transfer", "score those policies in each simulator"),
        "report": ("metaworld:report", "print their scores and draw their curves"),
        "tasks": ("metaworld:hardest", "the tasks of a mix that are solved least"),
        "ship": ("metaworld:ship", "make a run's policy the shipped one"),
        "rl2": ("memory:rl2", "RL² on the meta-learning benchmarks"),
        "goright-ppo": ("memory:goright", "PPO on GoRight, with and without memory"),
        "pixels": ("pixels:main", "clone an expert from pictures"),
        "goright": ("goright:main", "tabular Q-learning on GoRight"),
        "household": ("household:learn", "PPO on the household's benchmark"),
        "household-expert": ("household:expert", "the household expert's success"),
    },
    "accelerator": {
        "all": ("suite:main", "take every figure on a GPU or TPU"),
        "pack": ("pack:main", "pack what that needs on a machine with no network"),
        "cost": ("cost:main", "count what a step asks of an H100, with no GPU"),
        "costs": ("cost:summary", "the totals of that, for several programs"),
        "profile": ("profile:main", "each stage's share of a step in XLA's program"),
    },
}


def page_with(marker: str) -> Path:
    for page in PAGES.glob("*.md"):
        if marker in table_names(page):
            return page
    sys.exit(f"No page in {PAGES} has the line <!-- bench: {marker} -->, so --write has no table.")


def command(group: str, name: str, marker: str | None = None) -> Any:
    """A command with its function's arguments as options.

    It prints any rows as a table, and writes that after `marker`, even if it is past a limit.
    """
    import typer

    page = None if marker is None else page_with(marker)

    def written(rows: Iterable[Row]) -> Iterator[Row]:
        kept, verdict = [], None
        try:
            for row in rows:
                kept.append(row)
                yield row
        except typer.Exit as error:
            verdict = error
        write_tables({marker: kept}, page)
        if verdict is not None:
            raise verdict

    function = resolve_name(f"bench.{group}.{COMMANDS[group][name][0]}")
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)

    @app.command()
    @functools.wraps(function)
    def run(**options: Any) -> None:
        rows = function(**options) or ()
        print_table(rows if page is None else written(rows))

    return typer.main.get_command(app)


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m bench", description="Measurements of jaxenvs.")
    groups = parser.add_subparsers(dest="group", metavar="GROUP", required=True)
    for group, commands in COMMANDS.items():
        listing = groups.add_parser(group, help=resolve_name(f"bench.{group}").__doc__)
        names = listing.add_subparsers(dest="name", metavar="NAME", required=True)
        for name, (_, summary) in commands.items():
            names.add_parser(name, help=summary)
    chosen, options = parser.parse_args(arguments[:2]), arguments[2:]
    if (chosen.group, chosen.name) == ("accelerator", "all"):  # typer may not be installed
        sys.exit(resolve_name("bench.accelerator.suite:main")(options))
    marker = None
    if "--write" in options:
        options.remove("--write")
        marker = " ".join([chosen.group, chosen.name, *options])
    command(chosen.group, chosen.name, marker)(
        options, f"{parser.prog} {chosen.group} {chosen.name}"
    )


if __name__ == "__main__":
    main(sys.argv[1:])
