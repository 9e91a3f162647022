"""GoRight beside gymnax's CartPole-v1: whole steps under random actions, in alternating laps."""

import statistics
from typing import Annotated

import gymnax
import jax
import typer

import jaxenvs
from jaxenvs.core.stopwatch import Stopwatch

PEER = "CartPole-v1"


def main(
    num_envs: Annotated[list[int] | None, typer.Option(help="Repeatable.")] = None,
    laps: int = 9,
    lap_seconds: float = 0.3,
) -> None:
    envs = {PEER: gymnax.make(PEER)}
    envs |= {name: jaxenvs.make(name) for name in ("GoRight-v0", "GoRight10-v0")}
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}, median of {laps} laps")
    print(f"{'':14}{'worlds':>8}{'steps/s':>14}{'ratio':>8}")
    for size in num_envs or [64, 1024, 16384]:
        watches = {name: Stopwatch(*env, size, lap_seconds) for name, env in envs.items()}
        rounds = [{name: watch.lap() for name, watch in watches.items()} for _ in range(laps)]
        rates = {name: statistics.median(lap[name] for lap in rounds) for name in envs}
        for name, rate in rates.items():
            print(f"{name:14}{size:8,}{rate:14,.0f}{rate / rates[PEER]:8.2f}", flush=True)


if __name__ == "__main__":
    typer.run(main)
