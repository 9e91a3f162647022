"""The base of RL-THOR's task classes, and the blueprints that an environment draws from."""

from dataclasses import dataclass, field
from typing import Any

from jaxenvs.compat.refusals import Refusing, by_name
from jaxenvs.thor.tasks.task import HouseholdTask


class GraphTask(Refusing, HouseholdTask):
    """One of our tasks, with RL-THOR's names."""

    _REFUSED = by_name(
        {
            "reset preprocess_and_reset _reset_preprocess": "Override set_up(metadata, send).",
            "compute_task_advancement compute_assignment_advancement get_reward_handler"
            " _reward_handler_type maximum_advancement": (
                "Change the reward in a wrapper, from info['task_advancement']."
            ),
            "items overlap_classes _create_task_description_dict": (
                "Give a graph to CustomGraphTask, or read `graph`."
            ),
        }
    )

    def __init__(self, task: HouseholdTask) -> None:
        if not isinstance(task, HouseholdTask):
            raise TypeError("Subclass CustomGraphTask, which takes a graph of plain dicts.")
        self._check_overrides()
        self._fix(**vars(task), maximum_advancement=task.max_advancement)

    def text_description(self) -> str:
        return self.description


BaseTask = GraphTask


@dataclass
class TaskBlueprint:
    """Each episode gets `task_type(**task_args)`, in one of `scenes`."""

    task_type: type[GraphTask]
    scenes: set[str]
    task_args: dict[str, Any] = field(default_factory=dict)

    @property
    def args(self) -> dict[str, Any]:
        return self.task_args

    @property
    def task(self) -> GraphTask:
        return self.task_type(**self.task_args)
