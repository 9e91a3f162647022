"""`Task`, which carries a start from a benchmark to an environment."""

import io
import pickle
from typing import Any, NamedTuple

import numpy as np

from jaxenvs.compat.metaworld.names import checked_task
from jaxenvs.core.files import decoding

_NUMPY_PARTS = ("_reconstruct", "_frombuffer", "ndarray", "dtype", "scalar")
_NUMPY_MODULES = (
    "numpy",
    *(f"numpy.{core}.{part}" for core in ("core", "_core") for part in ("multiarray", "numeric")),
)
_KEYS = {"rand_vec", "env_cls", "partially_observable"}


class Task(NamedTuple):
    """A start and a goal, for `set_task`.

    Attributes:
        env_name: Such as "reach-v3".
        data: A pickled dict of `rand_vec`, `env_cls` and `partially_observable`.
    """

    env_name: str
    data: bytes


def encode_task(env_name: str, rand_vec: Any, hides_goal: bool) -> Task:
    from jaxenvs.compat.metaworld.classes import TASK_CLASSES  # which are built on this module

    env_cls = TASK_CLASSES[checked_task(env_name)]
    data = {"rand_vec": np.array(rand_vec), "env_cls": env_cls, "partially_observable": hides_goal}
    return Task(env_name, pickle.dumps(data))


def decode_task(task: Task) -> tuple[str, Any, bool]:
    """The task's -v3 name, its `rand_vec`, and whether it hides the goal."""
    with decoding("The task", "one of a benchmark's train_tasks or test_tasks"):
        name, data = task.env_name, _ArraysOnly(io.BytesIO(task.data)).load()
        if data.keys() != _KEYS:
            raise ValueError(f"Its data must have the keys {sorted(_KEYS)}, not {sorted(data)}.")
    return checked_task(name), data["rand_vec"], bool(data["partially_observable"])


class _ArraysOnly(pickle.Unpickler):
    """Builds NumPy's arrays, and imports or calls nothing else: any other name stays text."""

    def find_class(self, module: str, name: str) -> Any:
        if module in _NUMPY_MODULES and name in _NUMPY_PARTS:
            return super().find_class(module.replace(".core.", "._core."), name)
        return f"{module}.{name}"
