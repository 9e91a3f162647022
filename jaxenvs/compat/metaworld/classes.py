"""The three classes of each task. They are attributes of this module, for pickles to find."""

from typing import Any

from jaxenvs.compat.metaworld.names import camel_case, class_name
from jaxenvs.compat.metaworld.task_env import OneGoalEnv, TaskEnv
from jaxenvs.metaworld.names import MT50


def _define(name: str, bases: tuple[type, ...], **attributes: Any) -> Any:
    globals()[name] = type(name, bases, {"__module__": __name__, **attributes})
    return globals()[name]


def _with_one_goal(kind: str) -> dict[str, type[OneGoalEnv]]:
    names = {task: f"{task}-goal-{kind}" for task in MT50}
    return {
        name: _define(
            camel_case(name), (OneGoalEnv, TASK_CLASSES[task]), _hides_goal=kind == "hidden"
        )
        for task, name in names.items()
    }


TASK_CLASSES: dict[str, type[TaskEnv]] = {
    task: _define(class_name(task), (TaskEnv,), _task=task) for task in MT50
}
GOAL_HIDDEN_CLASSES = _with_one_goal("hidden")
GOAL_OBSERVABLE_CLASSES = _with_one_goal("observable")
