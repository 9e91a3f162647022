"""Every family's speed on this machine, beside its peers.

    uv run python bench/speed.py [SECTION ...]

With no section, it runs those in docs/performance.md and writes that page's tables again, which
takes about 25 minutes. The others are mt10, mix-native and mix-mjx. Run nothing else meanwhile.
"""

import json
import platform
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import jax
import mujoco
import speed_metaworld as metaworld
import speed_others as others
import typer
from processes import HERE, THREADS, Row
from speed_release import release
from speed_report import plot, rewrite_tables

from jaxenvs.core.checks import check_choice

DOCS = HERE.parent / "docs"
IN_THE_MANUAL: dict[str, Callable[[float], Row]] = {
    "peers": metaworld.peers,
    "release": release,
    "mt50": metaworld.mt50,
    "sweep": metaworld.sweep,
    "tuned": metaworld.tuned,
    "gymnasium": metaworld.gymnasium,
    "fetch": others.fetch,
    "goright": others.goright,
    "render": others.render,
    "thor": others.thor,
}
SECTIONS = IN_THE_MANUAL | {
    "mt10": metaworld.mt10,
    "mix-native": partial(metaworld.mix, "native"),
    "mix-mjx": partial(metaworld.mix, "mjx"),
}


def main(
    sections: Annotated[list[str] | None, typer.Argument()] = None,
    seconds: float = 4.0,
    out: Path = HERE / "results",
) -> None:
    for name in sections or ():
        check_choice("section", name, SECTIONS)
    out.mkdir(parents=True, exist_ok=True)
    path = out / "speed.json"
    machine = {"platform": platform.platform(), "threads": THREADS}
    results = {"machine": machine | {"jax": jax.__version__, "mujoco": mujoco.__version__}}
    for name in sections or IN_THE_MANUAL:
        results[name] = SECTIONS[name](seconds)
        path.write_text(json.dumps(results, indent=1))
    print(f"Wrote {path}")
    if not sections:
        stored = json.loads(path.read_text())
        rewrite_tables(stored, DOCS / "performance.md")
        plot(stored, DOCS / "images" / "speed.png")


if __name__ == "__main__":
    typer.run(main)
