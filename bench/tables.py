"""Rows of results as Markdown, on the terminal and in the manual."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

Row = dict[str, Any]  # from a column's heading to its cell
DETAILS = "details"  # an entry of a row that is stored with it, but not shown
_MARKED_TABLE = re.compile(r"(<!-- bench: (.+) -->\n)(?:\n(?:\|.*\n)+)?")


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


def table_names(page: Path) -> list[str]:
    """The NAME of each `<!-- bench: NAME -->` in the page."""
    return [name for _, name in _MARKED_TABLE.findall(page.read_text(encoding="utf-8"))]


def write_tables(tables: Mapping[str, list[Row]], page: Path) -> None:
    """Put each table after its marker, in place of any that is there."""

    def replaced(found: re.Match[str]) -> str:
        if found[2] not in tables:
            return found[0]
        return "\n".join([found[1], *lines_of(tables[found[2]]), ""])

    page.write_text(_MARKED_TABLE.sub(replaced, page.read_text(encoding="utf-8")), encoding="utf-8")


def _cell(value: object) -> str:
    if isinstance(value, float):
        rounded = float(f"{value:.3g}")
        return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:#.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
