"""Converting between Gymnasium's spaces and gym3's value types.

gym3's wrappers check for its own classes, so those are used where it is installed. The classes
below stand in for them where it is not.
"""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import gymnasium
import numpy as np


@dataclass(frozen=True)
class Real:
    dtype_name: str


@dataclass(frozen=True)
class Discrete:
    n: int
    dtype_name: str


@dataclass(frozen=True)
class TensorType:
    eltype: Real | Discrete
    shape: tuple[int, ...]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))


try:
    from gym3 import Env, types
except ImportError:
    Env = object
    types = SimpleNamespace(Real=Real, Discrete=Discrete, TensorType=TensorType, DictType=dict)


def to_gym3(space: Any) -> Any:
    if isinstance(space, gymnasium.spaces.Dict):
        return types.DictType(**{key: to_gym3(part) for key, part in space.items()})
    if isinstance(space, gymnasium.spaces.Discrete):
        return types.TensorType(types.Discrete(int(space.n), "int32"), ())
    if isinstance(space, gymnasium.spaces.Box):
        dtype = np.dtype(space.dtype)
        if dtype.kind == "f":
            return types.TensorType(types.Real(dtype.name), space.shape)
        if space.low.min() >= 0:
            name = "uint8" if dtype.kind == "b" else dtype.name
            return types.TensorType(types.Discrete(int(space.high.max()) + 1, name), space.shape)
    raise ValueError(f"gym3 has no type for the space {space}.")


def from_gym3(value_type: Any) -> gymnasium.Space:
    if hasattr(value_type, "items"):
        return gymnasium.spaces.Dict({key: from_gym3(part) for key, part in value_type.items()})
    element, shape = value_type.eltype, value_type.shape
    if not hasattr(element, "n"):
        return gymnasium.spaces.Box(-np.inf, np.inf, shape, element.dtype_name)
    if not shape:
        return gymnasium.spaces.Discrete(element.n)
    return gymnasium.spaces.Box(0, element.n - 1, shape, element.dtype_name)
