"""Rows of results as Markdown."""

from collections.abc import Iterable, Iterator
from typing import Any

Row = dict[str, Any]  # from a column's heading to its cell
DETAILS = "details"  # an entry of a row that is stored with it, but not shown


def lines_of(rows: Iterable[Row]) -> Iterator[str]:
    """Each line comes as soon as its row does, since a row may take minutes."""
    for number, row in enumerate(rows):
        cells = {heading: _cell(value) for heading, value in row.items() if heading != DETAILS}
        if number == 0:
            yield f"| {' | '.join(cells)} |"
            yield "|---" * len(cells) + "|"
        yield f"| {' | '.join(cells.values())} |"


def print_table(rows: Iterable[Row]) -> None:
    for line in lines_of(rows):
        print(line, flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        rounded = float(f"{value:.3g}")
        return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:#.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
