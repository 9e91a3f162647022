"""Meta-World's Sawyer tasks and benchmarks, and the parts to write more tasks from."""

from jaxenvs._metaworld_names import BENCHMARKS
from jaxenvs.metaworld import motions, parts, rewards
from jaxenvs.metaworld._benchmarks import register_task
from jaxenvs.metaworld._env import MetaWorld, MetaWorldParams, MetaWorldState
from jaxenvs.metaworld._task import Outcome, Task, Variations, World

__all__ = [
    "BENCHMARKS", "MetaWorld", "MetaWorldParams", "MetaWorldState", "Outcome", "Task",
    "Variations", "World", "motions", "parts", "register_task", "rewards",
]  # fmt: skip
