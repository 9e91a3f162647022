"""A class for each predefined task, under RL-THOR's name for it."""

from collections.abc import Mapping
from typing import Any

from jaxenvs.compat.rl_thor.enums import enum_of
from jaxenvs.compat.rl_thor.envs.tasks.tasks_interface import GraphTask
from jaxenvs.core.checks import unknown
from jaxenvs.thor.tasks.predefined import TASK_TYPES, arguments_of, make_task

_WITH_SUFFIX = """
ArrangeCutlery CleanToilets CleanUpBathroom CleanUpBedroom CleanUpKitchen CleanUpLivingRoom
DoHomework ExtendedPrepareMeal PrepareMeal WashCutlery
"""
_RENAMED = {
    "ReadBookInBed": "PrepareGoingToBedTask",
    "RelaxOnSofa": "PrepareWatchingTVTask",
    "SetupBath": "PrepareForShowerTask",
}
_CLASS_NAMES = {
    **{name: f"{name}Task" for name in _WITH_SUFFIX.split()},
    **{start + name: start + new for name, new in _RENAMED.items() for start in ("", "Extended")},
    "PrepareMealOld": "PrepareMealTaskOld",
}


class CustomGraphTask(GraphTask):
    """A task from a graph. To play it, add a subclass to `ALL_TASKS`, and name that."""

    def __init__(
        self, task_description_dict: Mapping[str, Any], text_description: str | None = None
    ) -> None:
        super().__init__(make_task(task_description_dict, description=text_description))


class _Predefined(GraphTask):
    _task_type: str

    def __init__(self, *values: Any, **args: Any) -> None:
        names = arguments_of(self._task_type)
        if len(values) > len(names):
            raise TypeError(f"{type(self).__name__} takes {list(names)}, not {values}.")
        super().__init__(
            make_task(self._task_type, **dict(zip(names, values, strict=False)), **args)
        )


class UnknownTaskTypeError(ValueError):
    def __init__(self, task_type: str) -> None:
        super().__init__(f"{unknown('task type', task_type, ALL_TASKS)} Add yours to ALL_TASKS.")
        self.task_type = task_type


def _class_of(task_type: str) -> type[GraphTask]:
    name = _CLASS_NAMES.get(task_type, task_type)
    return type(name, (_Predefined,), {"_task_type": task_type, "__module__": __name__})


TaskType = enum_of("TaskType", TASK_TYPES, __name__)
ALL_TASKS = {task_type: _class_of(task_type.value) for task_type in TaskType}
globals().update({kind.__name__: kind for kind in ALL_TASKS.values()})
