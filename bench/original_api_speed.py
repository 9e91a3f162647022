"""One unedited script, timed on the original Meta-World and on `jaxenvs.compat.metaworld`.

    uv run python bench/original_api_speed.py [--tasks reach-v3] [--original PYTHON]

The script takes random actions in one environment. Resets count, and compilation does not.
`--original` is an interpreter that has the original; without it, uv makes one.
"""

import statistics
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from processes import HERE, RATE, TURNS, Row, peer, run

SCRIPT = HERE / "peers" / "original_metaworld.py"
TASKS = ("reach-v3", "pick-place-v3", "door-open-v3")


def timed(*command: object) -> Row:
    return run(*command)[0]


def main(
    tasks: Annotated[list[str] | None, typer.Option()] = None,
    original: Path | None = None,
    seconds: float = 2.0,
) -> None:
    sides = (
        partial(timed, sys.executable, "-m", "jaxenvs.compat.metaworld", SCRIPT),
        partial(timed, original, SCRIPT) if original else partial(peer, SCRIPT.name),
    )
    for task in tasks or TASKS:
        turns = [[side("speed", task, seconds)[RATE] for side in sides] for _ in range(TURNS)]
        ours, theirs = map(statistics.median, zip(*turns, strict=True))
        print(
            f"{task}: {ours:,.0f} steps a second against {theirs:,.0f}, {ours / theirs:.1f} times"
        )


if __name__ == "__main__":
    typer.run(main)
