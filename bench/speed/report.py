"""Puts results into the manual: its tables, and its plot."""

import re
from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from bench.speed.rate import RATE
from bench.tables import DETAILS, Row, lines_of

_MARKED_TABLE = re.compile(r"(<!-- bench: ([\w-]+) -->\n)(?:\n(?:\|.*\n)+)?")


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


def plot(sweep: list[Row], peers: list[Row], tuned: list[Row], path: Path) -> None:
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    rates, memory = figure.subplots(1, 2)
    for row in sweep:
        worlds, backend = list(map(int, row[DETAILS])), row["Worlds"].strip("`")
        for axes, name in ((rates, RATE), (memory, "peak_mib")):
            axes.loglog(worlds, [x[name] for x in row[DETAILS].values()], "o-", label=backend)
    levels = {
        name: max(row["Steps a second"] for row in peers if name in row[""])
        for name in ("EnvPool", "metaworld")
    }
    levels["plain MJX"] = tuned[0]["`tuned=False`"]
    for (name, level), style in zip(levels.items(), ("--", ":", "-."), strict=True):
        rates.axhline(level, color="grey", linestyle=style, label=name)
    rates.set(xlabel="worlds", ylabel="pick-place steps a second")
    memory.set(xlabel="worlds", ylabel="peak host memory, MiB")
    rates.legend(fontsize="small")
    figure.savefig(path, dpi=90)
