"""Building environments from task names, and registering users' tasks."""

import inspect
from collections.abc import Sequence, Sized
from typing import Any

from jaxenvs.core.checks import check_choice, check_seed, check_text
from jaxenvs.core.registry import register
from jaxenvs.metaworld.sawyer_env import MetaWorld
from jaxenvs.metaworld.task import Task
from jaxenvs.metaworld.tasks import built_in_tasks

_OPTIONS = [
    name for name in inspect.signature(MetaWorld).parameters if name not in ("tasks", "name")
]
_registered: dict[str, type[Task]] = {}


def register_task(task: type[Task]) -> type[Task]:
    """Make a task available as `MetaWorld/<name>` and in task lists. Usable as a decorator."""
    env_id = f"MetaWorld/{task.name}"
    register(env_id, mix, name=env_id, tasks=(task.name,))
    _registered[task.name] = task
    return task


def mix(name: str, tasks: Sequence[str], **options: Any) -> MetaWorld:
    """The environment of the named tasks."""
    for option in options:
        check_choice(f"{name} option", option, _OPTIONS)
    if isinstance(tasks, str) or not isinstance(tasks, Sized) or not len(tasks):
        raise ValueError(f"`tasks` must be a list of one or more task names, not {tasks!r}.")
    known = built_in_tasks() | _registered
    for task in tasks:
        check_choice("task", task, known)
    return MetaWorld([known[task] for task in tasks], name, **options)


def one_task(name: str, env_name: str = "reach-v3", seed: int = 0, **options: Any) -> MetaWorld:
    """MT1 and ML1. ML1's test goals are those of the next seed, as in the original."""
    check_seed(seed)
    check_text("name", name)
    return mix(name, [env_name], seed=seed + name.endswith("-test"), **options)
