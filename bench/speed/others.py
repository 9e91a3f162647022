"""Fetch and GoRight, each beside its peer."""

from collections.abc import Iterator

import gymnax

import jaxenvs
from bench.speed.rate import BACKENDS, RATE, envpool, ours
from bench.tables import Row
from bench.timing import medians_in_turns
from jaxenvs.core.stopwatch import Stopwatch

FETCH_WORLDS, GORIGHT_WORLDS, GORIGHT_LAPS = 256, 1024, 9


def beside(what: str, rate: float, peer: str, theirs: float) -> Row:
    return {
        "What": what,
        "Each second": rate,
        "Peer": peer,
        "Its rate": theirs,
        "Ratio": rate / theirs,
    }


def fetch(seconds: float) -> Iterator[Row]:
    """Pick-and-place, beside EnvPool at the better of two sizes."""
    theirs = max(envpool("FetchPickAndPlace-v4", x, seconds)[RATE] for x in (32, FETCH_WORLDS))
    for backend in BACKENDS:
        rate = ours("FetchPickAndPlace-v2", backend, FETCH_WORLDS, seconds)[RATE]
        what = f"Fetch pick-and-place, `{backend}`, {FETCH_WORLDS} worlds"
        yield beside(what, rate, "EnvPool", theirs)


def objects(seconds: float) -> Iterator[Row]:
    """What more objects cost in Fetch."""
    for backend in BACKENDS:
        yield {"Objects": f"`{backend}`"} | {
            str(count): ours(f"FetchRearrangement{count}-v1", backend, FETCH_WORLDS, seconds)[RATE]
            for count in (1, 2, 3, 4, 6)
        }


def goright(seconds: float) -> Iterator[Row]:
    """Beside gymnax's CartPole, in alternate laps."""
    envs = {name: jaxenvs.make(name) for name in ("GoRight-v0", "GoRight10-v0")}
    envs["peer"] = gymnax.make("CartPole-v1")
    laps = {x: Stopwatch(*envs[x], GORIGHT_WORLDS, seconds / GORIGHT_LAPS).lap for x in envs}
    rates = medians_in_turns(laps, GORIGHT_LAPS)
    theirs = rates.pop("peer")
    for name, rate in rates.items():
        yield beside(f"{name}, {GORIGHT_WORLDS:,} worlds", rate, "gymnax's CartPole", theirs)
