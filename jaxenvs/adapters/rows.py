"""NumPy arrays with a row for each world, and the result of a step in that form."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np


class Outcome(NamedTuple):
    """One step of every world. `info["episode"]` is valid only where an episode has ended."""

    observation: Any
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    info: dict[str, Any]

    @property
    def done(self) -> np.ndarray:
        return self.terminated | self.truncated

    def info_of(self, world: int) -> dict[str, Any]:
        info = {name: _entry(value, world) for name, value in self.info.items()}
        if not (self.terminated[world] or self.truncated[world]):
            info.pop("episode", None)
        return info

    def old_style_infos(self) -> list[dict[str, Any]]:
        """Infos for an interface with one `done` flag: they add truncation and last observation."""
        infos = [
            self.info_of(world) | {"TimeLimit.truncated": cut_short}
            for world, cut_short in enumerate((self.truncated > self.terminated).tolist())
        ]
        for world in np.flatnonzero(self.done).tolist():
            infos[world]["terminal_observation"] = row(self.observation, world)
        return infos


class Uploads:
    """Keeps NumPy arrays on the device for as long as they are unchanged.

    For one world, handing JAX its params anew would take as long as the physics.
    """

    def __init__(self) -> None:
        self._contents: Any = None

    def of(self, tree: Any) -> Any:
        leaves, structure = jax.tree.flatten(tree)
        contents = structure, [(x.dtype, x.tobytes()) for x in leaves]
        if contents != self._contents:
            self._placed = jax.device_put(jax.tree.map(np.copy, tree))
            self._contents = contents
        return self._placed


def _entry(value: Any, world: int) -> Any:
    if isinstance(value, dict):
        return {name: _entry(part, world) for name, part in value.items()}
    return value.item(world) if value.ndim == 1 else value[world].copy()


def each_array(function: Callable[[Any], Any], tree: Any) -> Any:
    """As `jax.tree.map`, but quicker for a lone array, which most observations are."""
    return function(tree) if hasattr(tree, "shape") else jax.tree.map(function, tree)


def row(tree: Any, world: int) -> Any:
    """A copy of one world's part of batched arrays."""
    return each_array(lambda x: np.asarray(x)[world].copy(), tree)


def where(mask: np.ndarray, chosen: Any, others: Any) -> Any:
    """New arrays, with the rows of `chosen` where `mask` is set, and of `others` elsewhere."""
    if mask.all():
        return jax.tree.map(np.array, chosen)
    return jax.tree.map(lambda a, b: np.where(mask, np.asarray(a).T, b.T).T.copy(), chosen, others)


def with_rows(tree: Any, worlds: Sequence[int], rows: Sequence[Any]) -> Any:
    """A copy of `tree` in which `rows` replace the rows of `worlds`."""

    def replaced(leaf: Any, *values: Any) -> np.ndarray:
        leaf, new = np.array(leaf), np.asarray(values)
        if leaf.dtype.kind == "i" and (new % 1).any():  # such as a scale that was first given as 2
            leaf = leaf.astype(np.float32)
        leaf[list(worlds)] = new
        return leaf

    return jax.tree.map(replaced, tree, *rows)
