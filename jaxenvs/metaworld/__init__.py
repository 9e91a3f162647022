"""Meta-World's Sawyer tasks and benchmarks, and the parts to write more tasks from."""

from jaxenvs._metaworld_names import BENCHMARKS
from jaxenvs.metaworld import motions, parts, rewards
from jaxenvs.metaworld._benchmarks import register_task
from jaxenvs.metaworld._env import MetaWorld, MetaWorldParams, MetaWorldState
from jaxenvs.metaworld._evaluation import Evaluation, Step, evaluate, evaluate_meta
from jaxenvs.metaworld._task import Outcome, Task, Variations, World

__all__ = [
    "BENCHMARKS", "Evaluation", "MetaWorld", "MetaWorldParams", "MetaWorldState", "Outcome", "Step",
    "Task", "Variations", "World", "evaluate", "evaluate_meta", "motions", "parts", "register_task",
    "rewards",
]  # fmt: skip
