"""gymnax spaces as Gymnasium spaces, and the checks of actions and other vectors."""

from typing import Any

import gymnasium
import numpy as np
from gymnax.environments import spaces


def to_gymnasium(space: Any) -> gymnasium.Space:
    if isinstance(space, spaces.Dict):
        entries = {key: to_gymnasium(space.spaces[key]) for key in sorted(space.spaces)}
        return gymnasium.spaces.Dict(entries)
    if isinstance(space, spaces.Tuple):
        return gymnasium.spaces.Tuple(map(to_gymnasium, space.spaces))
    if isinstance(space, spaces.Discrete):
        return gymnasium.spaces.Discrete(int(space.n))
    dtype: Any = np.dtype(space.dtype)
    low, high = (np.full(space.shape, bound, dtype) for bound in (space.low, space.high))
    return gymnasium.spaces.Box(low, high, dtype=dtype)


def checked_vector(what: str, values: Any, size: int, dtype: Any = np.float32) -> np.ndarray:
    array = np.asarray(values, dtype)
    if array.shape != (size,) or not np.isfinite(array).all():
        raise ValueError(f"{what} must be {size} finite numbers, not {values!r}.")
    return array


def checked_action(space: gymnasium.Space, action: Any, leading: tuple[int, ...]) -> Any:
    """Check `action`, which has the batch axes `leading`, and cast it to the compiled dtype."""
    if isinstance(space, gymnasium.spaces.Dict):
        return {key: checked_action(part, action[key], leading) for key, part in space.items()}
    if isinstance(space, gymnasium.spaces.Tuple):
        return tuple(checked_action(*pair, leading) for pair in zip(space, action, strict=True))
    array, shape = np.asarray(action), (*leading, *(space.shape or ()))
    if array.shape != shape:
        what = f"actions of {leading[0]} worlds" if leading else "action"
        raise ValueError(f"The {what} must have shape {shape}, not {array.shape}.")
    if array.dtype.kind not in "biuf":
        raise ValueError(f"An action must be made of numbers, not {action!r}.")
    if not isinstance(space, gymnasium.spaces.Discrete):
        return array.astype(space.dtype)
    last = int(space.n) - 1
    valid = (array >= 0) & (array <= last) & (array % 1 == 0)
    if not valid.all():
        raise ValueError(
            f"An action must be a whole number from 0 to {last}, not {array[~valid][0]}."
        )
    return array.astype(np.int32)
