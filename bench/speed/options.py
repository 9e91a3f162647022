"""What each of a robot's options costs a step."""

from collections.abc import Iterator
from typing import Any

import jaxenvs
from bench.speed.rate import PICK_PLACE, expert_policy
from bench.tables import Row
from bench.timing import medians_in_turns
from jaxenvs.core.stopwatch import Stopwatch

_MASS_AND_FRICTION = {"puck.mass": (0.5, 2), "puck.friction": (0.5, 1.5)}
OPTIONS: dict[str, dict[str, Any]] = {
    "None": {},
    "`randomise`: mass and friction": {"randomise": _MASS_AND_FRICTION},
    "`randomise`: those, size and gain": {
        "randomise": _MASS_AND_FRICTION | {"puck.size": (0.8, 1.2), "arm.gain": (0.8, 1.2)}
    },
    "`finger_forces`": {"finger_forces": True},
    '`control="pose"`': {"control": "pose"},
    '`control="joints"`': {"control": "joints"},
    "`goal_conditioned`": {"goal_conditioned": True},
}


def main(worlds: int = 1024, laps: int = 25, lap_seconds: float = 0.2) -> Iterator[Row]:
    """Pick-place, in alternate laps. Episodes are staggered, so some world resets at most steps."""
    rivals = {}
    for name, options in OPTIONS.items():
        env, params = jaxenvs.make(PICK_PLACE, **options)
        for actions, policy in (("random", None), ("expert", expert_policy(env))):
            rivals[name, actions] = Stopwatch(env, params, worlds, lap_seconds, policy=policy).lap
    rates = medians_in_turns(rivals, laps)
    for name in OPTIONS:
        yield {
            "Option": name,
            "Steps a second": rates[name, "random"],
            "Cost of a step": rates["None", "random"] / rates[name, "random"],
            "Under the expert": rates["None", "expert"] / rates[name, "expert"],
        }
