"""Building environments from task names, and registering users' tasks."""

import inspect
from collections.abc import Iterable, Sequence, Sized
from typing import Any

from jaxenvs.core.checks import check_choice, check_flag, check_seed, check_text, match_choice
from jaxenvs.core.gymnasium_ids import register_users_id
from jaxenvs.core.registry import WRAPPER_OPTIONS, import_users_module, register
from jaxenvs.metaworld.goal_env import GoalMetaWorld
from jaxenvs.metaworld.sawyer_env import MetaWorld
from jaxenvs.metaworld.sequence_env import ContinualWorld
from jaxenvs.metaworld.task import Task
from jaxenvs.metaworld.tasks import built_in_tasks

_OPTIONS = [
    name for name in inspect.signature(MetaWorld).parameters if name not in ("tasks", "name")
]
_registered: dict[str, type[Task]] = {}


def register_task(task: type[Task]) -> type[Task]:
    """Make a task available as `MetaWorld/<name>`, in Gymnasium too, and in task lists.

    Usable as a decorator.
    """
    _check_task(task)
    env_id = f"MetaWorld/{task.name}"
    register(env_id, mix, name=env_id, tasks=(task.name,))
    register_users_id(env_id, task.time_limit)
    _registered[task.name] = task
    return task


def _check_task(task: Any) -> None:
    if not (isinstance(task, type) and issubclass(task, Task)):
        raise TypeError(f"A task is a subclass of Task, and {task!r} is not.")
    if missing := [needed for needed in ("name", "variations") if not hasattr(task, needed)]:
        raise TypeError(f"The task {task.__name__} needs the class attributes {missing}.")


def mix(
    name: str, tasks: Sequence[str | type[Task]], goal_conditioned: bool = False, **options: Any
) -> MetaWorld:
    """The environment of these tasks: names, or classes, which need not be registered."""
    check_flag("goal_conditioned", goal_conditioned)
    kind = GoalMetaWorld if goal_conditioned else MetaWorld
    return kind(_checked_tasks(name, tasks, options, "goal_conditioned"), name, **options)


def sequence(name: str, tasks: Sequence[str | type[Task]], **options: Any) -> ContinualWorld:
    """As `mix`, with the tasks one after another."""
    return ContinualWorld(_checked_tasks(name, tasks, options), name, **options)


def _checked_tasks(
    name: str, tasks: Sequence[Any], options: Iterable[str], *own: str
) -> list[type[Task]]:
    """The classes of `tasks`, for an id whose other `options` are `MetaWorld`'s."""
    for option in options:
        check_choice(f"{name} option", option, [*_OPTIONS, *own, *WRAPPER_OPTIONS])
    if isinstance(tasks, str) or not isinstance(tasks, Sized) or not len(tasks):
        raise ValueError(f"`tasks` must be a list of one or more task names, not {tasks!r}.")
    return [_task_class(task) for task in tasks]


def _task_class(task: Any) -> type[Task]:
    """For a class, a name, or `"module:name"`."""
    if isinstance(task, type):
        _check_task(task)
        return task
    if isinstance(task, str) and ":" in task and task not in _registered:
        module, _, task = task.partition(":")
        import_users_module(module)
    known = built_in_tasks() | _registered
    return known[match_choice("task", task, known)]


def one_task(name: str, env_name: str = "reach-v3", seed: int = 0, **options: Any) -> MetaWorld:
    """MT1 and ML1. ML1's test goals are those of the next seed, as in the original."""
    check_seed(seed)
    check_text("name", name)
    return mix(name, [env_name], seed=seed + name.endswith("-test"), **options)
