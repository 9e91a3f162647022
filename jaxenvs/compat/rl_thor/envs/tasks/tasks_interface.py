"""The base of RL-THOR's task classes, and the blueprints that an environment draws from."""

from dataclasses import dataclass, field
from typing import Any

from jaxenvs.compat.refusals import Refusing, by_name
from jaxenvs.thor.errors import IncompatibleSceneError
from jaxenvs.thor.tasks.task import HouseholdTask


class GraphTask(Refusing, HouseholdTask):
    """One of our tasks, with RL-THOR's names."""

    _REFUSED = by_name(
        {
            "preprocess_and_reset": "Use _reset_preprocess() and reset().",
            "compute_assignment_advancement get_reward_handler _reward_handler_type"
            " maximum_advancement": "Override compute_task_advancement().",
            "items overlap_classes _create_task_description_dict": (
                "Give a graph to CustomGraphTask, or read `graph`."
            ),
        }
    )

    _why_not = "The task's reset turned it down."

    def __init__(self, task: HouseholdTask) -> None:
        if not isinstance(task, HouseholdTask):
            raise TypeError("Subclass CustomGraphTask, which takes a graph of plain dicts.")
        self._check_overrides()
        self._fix(**vars(task), maximum_advancement=task.max_advancement)

    def text_description(self) -> str:
        return self.description

    def reset(self, controller: Any) -> tuple[bool, Any, bool, dict[str, Any]]:
        """Whether the scene can hold the task, and then what `compute_task_advancement` gives."""
        try:
            self._scorer = self.bind(controller.last_event.metadata)
        except IncompatibleSceneError as error:
            self._why_not = str(error)
            return False, 0, False, {}
        return True, *self.compute_task_advancement(controller.last_event, controller.last_action)

    def compute_task_advancement(
        self, event: Any, controller_action: Any, scene_objects_dict: Any = None
    ) -> tuple[Any, bool, dict[str, Any]]:
        """The score, whether it is complete, and an `info`. No score depends on the action."""
        metadata = event.metadata
        if scene_objects_dict is not None:
            metadata = metadata | {"objects": list(scene_objects_dict.values())}
        advancement, assignment = self._scorer.evaluate(metadata)
        info = {"task_advancement": advancement, "best_assignment": assignment}
        return advancement, advancement == self.max_advancement, info

    def _reset_preprocess(self, controller: Any) -> bool:
        """Put a loaded scene in the task's starting state. False leaves the scene out."""
        metadata = controller.last_event.metadata
        self.set_up(metadata, lambda action, **rest: controller.step(action, **rest).metadata)
        return True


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
