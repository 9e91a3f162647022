"""A world's goals, as the original draws them and as a checkpoint holds them."""

from typing import Any

import numpy as np
from pydantic import BaseModel, FiniteFloat

from jaxenvs.metaworld.task import Variations
from jaxenvs.metaworld.variations import draw_on_host

# A task's index in `task_names`, and its variation.
Goal = tuple[int, list[float]]

RESETS = 2  # The original resets twice, and keeps the second draw.


class SavedGoals(BaseModel):
    """What a state and a checkpoint hold of a world's goals."""

    goals: list[tuple[int, list[FiniteFloat]]]
    goal: tuple[int, list[FiniteFloat]] | None
    turn: int
    sample_tasks_on_reset: bool
    freeze_rand_vec: bool = True
    seeded_rand_vec: bool = False
    partially_observable: bool | None = None


def draw_start(generator: Any, variations: Variations, resets: int = RESETS) -> np.ndarray:
    """The `rand_vec` that the original's reset takes from a NumPy generator."""
    draws = [draw_on_host(generator, variations) for _ in range(resets)]
    return draws[-1][: len(variations.low)]
