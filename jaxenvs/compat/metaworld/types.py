"""`Task`, which carries a start from a benchmark to an environment."""

import io
import pickle
from typing import Any, NamedTuple

import numpy as np

from jaxenvs.compat.metaworld.names import checked_task
from jaxenvs.core.checks import check_choice, check_flag
from jaxenvs.storage.files import decoding

_NUMBER_TYPES = ("f4", "f8", "i4", "i8")
_KEYS = {"rand_vec", "env_cls", "partially_observable"}


class Task(NamedTuple):
    """A start and a goal, for `set_task`.

    Attributes:
        env_name: Such as "reach-v3".
        data: A pickled dict of `rand_vec`, `env_cls` and `partially_observable`.
    """

    env_name: str
    data: bytes


def encode_task(env_name: str, env_cls: type, rand_vec: Any, hides_goal: bool) -> Task:
    data = {"rand_vec": np.array(rand_vec), "env_cls": env_cls, "partially_observable": hides_goal}
    return Task(env_name, pickle.dumps(data))


def decode_task(task: Task) -> tuple[str, np.ndarray, bool]:
    """The task's -v3 name, its `rand_vec`, and whether it hides the goal."""
    with decoding("The task", "one of a benchmark's train_tasks or test_tasks"):
        name, data = task.env_name, _InertReader(io.BytesIO(task.data)).load()
        if data.keys() != _KEYS:
            raise ValueError(f"Its data must have the keys {sorted(_KEYS)}, not {sorted(data)}.")
        check_flag("partially_observable", data["partially_observable"])
        rand_vec = _numbers(data["rand_vec"])
    return checked_task(name), rand_vec, bool(data["partially_observable"])


class _Record:
    """Stands for whatever a pickle names, and only notes what it is given."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _InertReader(pickle.Unpickler):
    """Imports nothing that the bytes name, and calls nothing but `_Record`."""

    def find_class(self, module: str, name: str) -> Any:
        return _Record


def _numbers(value: Any) -> np.ndarray:
    """From a list, or from the record of a NumPy vector in either of the forms that it has."""
    if not isinstance(value, _Record):
        return np.array(value, float)
    if hasattr(value, "state"):
        _, shape, dtype, _, raw = value.state
    else:
        raw, dtype, shape, *_ = value.arguments
    kind, byte_order = dtype.arguments[0], dtype.state[1]
    check_choice("type of number", kind, _NUMBER_TYPES)
    check_choice("byte order", byte_order, "<>")
    return np.frombuffer(raw, byte_order + kind).reshape(shape).astype(float)
