"""One unedited script, timed on the original Meta-World and on `jaxenvs.compat.metaworld`.

    uv run python bench/original_api_speed.py --tasks reach-v3 --tasks pick-place-v3

The script takes random actions in one environment. Resets count, and compilation does not.
"""

import statistics
import sys
from typing import Annotated

import typer
from processes import HERE, RATE, TURNS, peer, run

SCRIPT = "original_metaworld.py"
TASKS = ("reach-v3", "pick-place-v3", "door-open-v3")


def main(
    tasks: Annotated[list[str] | None, typer.Option()] = None,
    seconds: float = 3.0,
    turns: int = TURNS,
) -> None:
    launcher = sys.executable, "-m", "jaxenvs.compat.metaworld", HERE / "peers" / SCRIPT
    lines = []
    for task in tasks or TASKS:
        arguments = "speed", task, seconds
        rows = [(run(*launcher, *arguments)[0], peer(SCRIPT, *arguments)) for _ in range(turns)]
        ours, theirs = (
            statistics.median(row[RATE] for row in side) for side in zip(*rows, strict=True)
        )
        lines.append(f"| {task} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.1f} |")
    print(
        "| Task | Steps a second | The original's | Ratio |", "|---|---|---|---|", *lines, sep="\n"
    )


if __name__ == "__main__":
    typer.run(main)
