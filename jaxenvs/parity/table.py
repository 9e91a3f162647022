"""The results as a Markdown table, for the terminal and for docs/results/fidelity.md."""

import re
from collections.abc import Sequence
from pathlib import Path

from jaxenvs.parity.comparison import FIGURES, Figure, Results, figures_in, summary
from jaxenvs.storage.files import atomic_writer


def markdown(runs: Sequence[Results]) -> str:
    """A row for each task. A cell has each run's value, in bold if it is past its limit."""

    def shown(figure: Figure) -> Sequence[Results]:
        return runs[:1] if figure.is_originals else runs

    def cell(task: str, figure: Figure) -> str:
        if figure.name not in runs[0][task]:
            return ""
        texts = []
        for results in shown(figure):
            value = results[task][figure.name]
            text = f"{value:z.{figure.decimals}f}"
            texts.append(f"**{text}**" if figure.is_past(value, figure.limit) else text)
        return " / ".join(texts)

    def summary_cell(figure: Figure) -> str:
        values = (summary(run, figure) for run in shown(figure))
        return " / ".join(f"{value:z.{figure.decimals or 1}f}" for value in values)

    figures = figures_in(runs[0])
    rows = [
        ["Task", *(figure.heading for figure in figures)],
        *([task, *(cell(task, figure) for figure in figures)] for task in runs[0]),
        ["All tasks", *map(summary_cell, figures)],
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, row, widths))} |\n" for row in rows)


def _table_of(figures: Sequence[Figure]) -> re.Pattern[str]:
    return re.compile(rf"(?m)^\| Task +\| {re.escape(figures[0].heading)}.*\n?(\|.*\n?)*")


def check_page(page: Path, figures: Sequence[Figure]) -> None:
    """Refuse, before any work is done, a file that `write` has no place in."""
    if page.exists() and not _table_of(figures).search(page.read_text("utf-8")):
        raise ValueError(f"{page} has no parity table to replace. Name a new file.")


def write(table: str, page: Path, figures: Sequence[Figure] = FIGURES) -> None:
    """Replace the page's table and keep its other text, or make a file of the table alone."""
    check_page(page, figures)
    text = _table_of(figures).sub(table, page.read_text("utf-8"), 1) if page.exists() else table
    with atomic_writer(page) as file:
        file.write(text.encode())
