"""The household world's speed."""

from collections.abc import Iterator
from typing import Annotated, Any

import jax
import typer

import jaxenvs
from bench.tables import Row
from bench.timing import LAPS, peak_mib, timed
from jaxenvs.core.stopwatch import Stopwatch

Presets = Annotated[list[str] | None, typer.Option("--preset", help="Repeatable.")]


def make_with_rooms(preset: str) -> tuple[Any, Any]:
    env, params = jaxenvs.make(f"Household/{preset}-v0")
    jax.eval_shape(env.reset, jax.random.key(0), params)
    return env, params


def main(seconds: float = 5, presets: Presets = None, worlds: int = 1024) -> Iterator[Row]:
    """Random actions, with resets and observations, and with nothing compiled beforehand."""
    jax.config.update("jax_enable_compilation_cache", False)
    for preset in presets or ["PickupPotato", "CleanUpBathroom", "MultiTaskFull"]:
        (env, params), rooms, _ = timed(make_with_rooms, preset)
        watch = Stopwatch(env, params, worlds, seconds / LAPS)
        yield {
            "Preset": preset,
            "Steps a second": watch.median(LAPS),
            "Making rooms": f"{rooms:.0f} s",
            "Compiling": f"{watch.compile_seconds:.0f} s",
            "Peak memory so far": f"{peak_mib() / 1024:.1f} GiB",
        }
