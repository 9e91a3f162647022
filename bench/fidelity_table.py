"""Rewrite the table of docs/metaworld.md from the outputs of the parity and health checks.

    uv run python bench/fidelity_table.py DIR

DIR holds check-BACKEND.txt and health-BACKEND.json for both backends, as the page makes them.
"""

import json
import re
import statistics
from pathlib import Path

import typer

from jaxenvs.metaworld import BENCHMARKS

PAGE = Path(__file__).parents[1] / "docs" / "metaworld.md"
BACKENDS = ("native", "mjx")
# Heading, figure, scale, format, and how the last row sums the tasks up.
COLUMNS = (
    ("Our expert, %", "expert_success", 100, ".0f", statistics.mean),
    ("Their expert's loss, points", "expert_drop", 100, ".0f", statistics.mean),
    ("Hand drift, mm", "hand_mm", 1, ".1f", statistics.median),
    ("Object drift, mm", "object_mm", 1, ".1f", statistics.median),
    ("Return error, %", "return_pct", 1, ".1f", statistics.median),
)


def figures(folder: Path, backend: str) -> dict[str, dict[str, float]]:
    rows = json.loads((folder / f"health-{backend}.json").read_text())
    for line in (folder / f"check-{backend}.txt").read_text().splitlines():
        task, *pairs = line.split() or [""]
        if task in rows:
            rows[task] |= {name: float(value) for name, value in (p.split("=") for p in pairs)}
    return rows


def main(folder: Path, tasks: str = "MT50", page: Path = PAGE) -> None:
    results = [figures(folder, backend) for backend in BACKENDS]
    names = BENCHMARKS.get(tasks) or tasks.split(",")
    table = [["Task"], ["---"], *([task] for task in names), ["**Mean or median**"]]
    for heading, name, scale, style, summary in COLUMNS:
        values = [[scale * rows[task][name] for task in names] for rows in results]
        cells = [" / ".join(f"{v:z{style}}" for v in both) for both in zip(*values, strict=True)]
        total = " / ".join(f"{summary(each):z.1f}" for each in values)
        for row, cell in zip(table, [heading, "---", *cells, total], strict=True):
            row.append(cell)
    text = "".join(f"| {' | '.join(row)} |\n" for row in table)
    rewritten = re.sub(r"(?m)^\| Task .*\n(\|.*\n)*", text, page.read_text("utf-8"), count=1)
    page.write_text(rewritten, "utf-8")


if __name__ == "__main__":
    typer.run(main)
