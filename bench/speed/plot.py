"""The performance page's plot."""

from pathlib import Path

from matplotlib.figure import Figure

from bench.speed.rate import RATE
from bench.tables import DETAILS, Row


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
