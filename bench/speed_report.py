"""Turns the results of speed.py into the manual's tables and its plot."""

import re
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from processes import RATE, Row


def _rate(value: float) -> str:
    """To three significant digits."""
    return f"{float(f'{value:.3g}'):,.0f}"


def _table(*rows: Sequence[object]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def _peers(results: Row) -> str:
    peers = results["peers"]

    def row(name: str, label: str, worlds: int) -> list[str]:
        turns, ratio = peers["turns"][name], peers["times_envpool"].get(name)
        memory = statistics.median(turn["peak_mib"] for turn in turns) / 1024
        compiles = " or ".join(f"{turn['compile_seconds']:.0f}" for turn in turns[:2] if ratio)
        cells = [label, f"{worlds:,}", _rate(peers["rates"][name])]
        return [*cells, f"{ratio:.1f}" if ratio else "", f"{memory:.1f} GiB", compiles]

    return _table(
        ["", "Worlds", "Steps a second", "Times EnvPool's best", "Peak memory", "Compilation, s"],
        row("mjx", "jaxenvs, `mjx`", 1024),
        row("native", "jaxenvs, `native`", 1024),
        row("envpool-32", "EnvPool", 32),
        row("envpool-1024", "EnvPool", 1024),
        row("metaworld", "`metaworld`, one process", 1),
    )


def _mt50(results: Row) -> str:
    mt50 = results["mt50"]

    def row(name: str, ratio: str) -> list[str]:
        rate = statistics.median(lap[name] for lap in mt50["laps"])
        return [f"`{name}`", _rate(rate), ratio]

    header = ["", "Steps a second", "Times `native`"]
    return _table(header, row("mjx", f"{mt50['times_native']:.1f}"), row("native", ""))


def _sweep(results: Row) -> str:
    sweep = results["sweep"]
    return _table(
        ["Worlds", *(f"{int(worlds):,}" for worlds in sweep["mjx"])],
        *([f"`{name}`", *(_rate(x[RATE]) for x in rows.values())] for name, rows in sweep.items()),
    )


def _tuned(results: Row) -> str:
    rates = [_rate(results["tuned"][name][RATE]) for name in ("kernel", "xla", "plain")]
    return _table(["", "Kernel", "`fused=False`", "`tuned=False`"], ["Steps a second", *rates])


def _release(results: Row) -> str:
    def row(name: str, label: str, show: Callable[[float], str]) -> list[str]:
        now, then = (results["release"][name][version] for version in ("now", "release"))
        return [label, show(now), show(then), f"{now / then:.2f}"]

    seconds = "{:.1f} s".format
    return _table(
        ["", "Kernel", "Through XLA", "Ratio"],
        row("pick-place loop", "Pick-place stepped from Python, steps a second", _rate),
        row("MT50 loop", "MT50 stepped from Python, steps a second", _rate),
        row("expert", "Pick-place under the expert, steps a second", _rate),
        row("gradient", "A return and its gradient, steps a second", _rate),
        row("pick-place cold", "First step of pick-place, empty cache", seconds),
        row("MT50 cold", "First step of MT50, empty cache", seconds),
        row("MT50 warm", "First step of MT50, second run", seconds),
        row("gradient cold", "Compiling the gradient", seconds),
        row("train", "`jaxenvs train MetaWorld/reach-v3`, empty cache", seconds),
        row("train success", "Its success", "{:.0f}%".format),
    )


def _others(results: Row) -> str:
    def row(what: str, rate: float, peer: str, peer_rate: float) -> list[str]:
        return [what, _rate(rate), peer, _rate(peer_rate), f"{rate / peer_rate:.1f}"]

    fetch, goright = results["fetch"], results["goright"]
    *frames, opengl = (x["frames_per_second"] for x in results["render"]["rows"])
    return _table(
        ["What", "Each second", "Peer", "Each second", "Ratio"],
        *(
            row(f"One Gymnasium environment, {task}", x["ours"], "`metaworld`", x["metaworld"])
            for task, x in results["gymnasium"].items()
        ),
        *(
            row(f"Fetch pick-and-place, `{name}`, 256 worlds", rate, "EnvPool", fetch["envpool"])
            for name, rate in fetch["pick_and_place"].items()
        ),
        *(
            row(f"{name}, 1,024 worlds", goright[name], "gymnax's CartPole", goright["CartPole-v1"])
            for name in ("GoRight-v0", "GoRight10-v0")
        ),
        *(
            row(f"Frames of 84 \N{MULTIPLICATION SIGN} 84, {worlds}", rate, "OSMesa", opengl)
            for worlds, rate in zip(("one world", "1,024 worlds"), frames, strict=True)
        ),
    )


def _objects(results: Row) -> str:
    rates = results["fetch"]["by_objects"]
    rows = ([f"`{backend}`", *map(_rate, own.values())] for backend, own in rates.items())
    return _table(["Objects", *rates["mjx"]], *rows)


_TABLES = {
    "peers": _peers,
    "mt50": _mt50,
    "sweep": _sweep,
    "tuned": _tuned,
    "release": _release,
    "others": _others,
    "objects": _objects,
    "thor": lambda results: "\n".join(results["thor"]["table"]),
}


def rewrite_tables(results: Row, page: Path) -> None:
    """Replace the table that follows each `<!-- speed.py: NAME -->` in the page."""
    marked = re.compile(r"(<!-- speed\.py: (\w+) -->\n\n)(?:\|.*\n)+")
    text = marked.sub(lambda found: f"{found[1]}{_TABLES[found[2]](results)}\n", page.read_text())
    page.write_text(text)


def plot(results: Row, path: Path) -> None:
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    rates, memory = figure.subplots(1, 2)
    for backend, rows in results["sweep"].items():
        for axes, name in ((rates, RATE), (memory, "peak_mib")):
            axes.loglog(
                list(map(int, rows)), [row[name] for row in rows.values()], "o-", label=backend
            )
    levels = {
        "EnvPool": results["peers"]["rates"]["envpool"],
        "metaworld": results["peers"]["rates"]["metaworld"],
        "plain MJX": results["tuned"]["plain"][RATE],
    }
    for (name, level), style in zip(levels.items(), ("--", ":", "-."), strict=True):
        rates.axhline(level, color="grey", linestyle=style, label=name)
    rates.set(xlabel="worlds", ylabel="pick-place steps a second")
    memory.set(xlabel="worlds", ylabel="peak host memory, MiB")
    rates.legend(fontsize="small")
    figure.savefig(path, dpi=90)
