"""The results as a Markdown table, for the terminal and for docs/fidelity.md."""

import re
from collections.abc import Sequence
from pathlib import Path

from jaxenvs.core.files import atomic_writer
from jaxenvs.parity.comparison import Figure, Results, figures_in, summary

_TABLE = re.compile(r"(?m)^\| Task +\| Start, mm.*\n?(\|.*\n?)*")


def markdown(runs: Sequence[Results]) -> str:
    """A row for each task. A cell has each run's value, in bold if it is past its limit."""

    def cell(task: str, figure: Figure) -> str:
        texts = []
        for results in runs:
            value = results[task][figure.name]
            text = f"{value:z.{figure.decimals}f}"
            texts.append(f"**{text}**" if figure.is_past(value, figure.limit_in(task)) else text)
        return " / ".join(texts)

    def summary_cell(figure: Figure) -> str:
        return " / ".join(f"{summary(run, figure):z.{figure.decimals or 1}f}" for run in runs)

    figures = figures_in(runs[0])
    rows = [
        ["Task", *(figure.heading for figure in figures)],
        *([task, *(cell(task, figure) for figure in figures)] for task in runs[0]),
        ["All tasks", *map(summary_cell, figures)],
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, row, widths))} |\n" for row in rows)


def check_page(page: Path) -> None:
    """Refuse, before any work is done, a file that `write` has no place in."""
    if page.exists() and not _TABLE.search(page.read_text("utf-8")):
        raise ValueError(f"{page} has no parity table to replace. Name a new file.")
    page.parent.mkdir(parents=True, exist_ok=True)


def write(table: str, page: Path) -> None:
    """Replace the page's table and keep its other text, or make a file of the table alone."""
    check_page(page)
    text = _TABLE.sub(table, page.read_text("utf-8"), count=1) if page.exists() else table
    with atomic_writer(page) as file:
        file.write(text.encode())
