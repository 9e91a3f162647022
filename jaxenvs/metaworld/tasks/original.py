"""What the original's 50 tasks have in common."""

from functools import cache
from pathlib import Path
from typing import ClassVar

import jax.numpy as jnp
import numpy as np

from jaxenvs.metaworld.task import Array, Task
from jaxenvs.physics.rotations import quat_multiply

SETTLED_STARTS = Path(__file__).with_name("settled_starts.npz")
TABLE_UNIT = 2e-4  # radians


class OriginalTask(Task):
    """Its scene was tuned on MuJoCo 3.3, and needs that version's contacts.

    The original lets its arm settle at each reset, with the fixture already in place. In a few
    scenes something is knocked aside meanwhile. To simulate that would cost 50 steps a reset, so
    `python -m bench fidelity settled-starts` does it beforehand, for a grid of the fixture's
    positions.

    Attributes:
        settled_starts: The name of the task's table, if it has one.
        fixture_at: The index in a variation of the fixture's x, which its y follows.
    """

    imitates_mujoco_3_3 = True
    settled_starts: ClassVar[str | None] = None
    fixture_at: ClassVar[int] = 0

    def disturbance(self, variation: Array) -> dict[str, Array]:
        if self.settled_starts is None:
            return {}
        table = _table(self.settled_starts)
        x, y = variation[self.fixture_at : self.fixture_at + 2]
        row = jnp.asarray(table["values"])[_nearest(table["x"], x), _nearest(table["y"], y)]
        is_inside = _is_within(table["x"], x) & _is_within(table["y"], y)
        row = jnp.where(is_inside, row, 0).astype(variation.dtype) * TABLE_UNIT
        names = table["names"].tolist()
        if not len(table["axes"]):
            return dict(zip(names, row, strict=True))
        turn = np.array([1, 0, 0, 0], np.float32)
        for axis, angle in zip(np.eye(3, dtype=np.float32)[table["axes"]], row, strict=True):
            turn = quat_multiply(jnp.append(jnp.cos(angle / 2), jnp.sin(angle / 2) * axis), turn)
        return {names[0]: turn}


@cache
def _table(name: str) -> dict[str, np.ndarray]:
    """At each point of a grid, how far some joints moved, or one body turned about its `axes`.

    An axis of the grid is rows of a start, a spacing and a count, so that it can be finer in parts.
    """
    with np.load(SETTLED_STARTS) as tables:
        table = {part: tables[f"{name}/{part}"] for part in ("x", "y", "names", "axes", "values")}
    return table | {"values": table["values"].astype(np.int32)}


def _nearest(axis: np.ndarray, value: Array) -> Array:
    start, spacing, count = axis.T
    return jnp.round((value - start) / spacing).clip(0, count).sum().astype(int)


def _is_within(axis: np.ndarray, value: Array) -> Array:
    start, spacing, count = axis.T
    return (value > start[0] - spacing[0]) & (value < start[-1] + spacing[-1] * (count[-1] + 1))
