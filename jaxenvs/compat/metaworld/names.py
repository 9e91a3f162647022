"""What the original calls each task, in its versions, classes and modules, and its parts."""

from collections import OrderedDict
from typing import Any

from jaxenvs.core.checks import check_choice, check_text, unknown
from jaxenvs.metaworld.names import MT50

NO_V1 = (
    "The -v1 tasks are other tasks, with 12 numbers in an observation, and jaxenvs does not have"
    " them. Use the -v2 or -v3 name, which gives 39."
)
# Where these differ from the task's own name.
_CLASS_WORDS = {
    "assembly": "nut-assembly",
    "disassemble": "nut-disassemble",
    "door-open": "door",
    "peg-insert-side": "peg-insertion-side",
    "sweep-into": "sweep-into-goal",
}
_MODULE_WORDS = _CLASS_WORDS | {"assembly": "assembly-peg", "disassemble": "disassemble-peg"}
_POLICY_WORDS = {"peg-insert-side": "peg-insertion-side"}
# Version 2 lists these earlier than version 3 does, and scripts number their tasks by the order.
_EARLIER_IN_V2 = {
    "pick-place-wall-v3": ("peg-insert-side-v3",),
    "pick-place-v3": ("reach-v3", "push-back-v3", "push-v3"),
}
_MOVED_IN_V2 = {task for tasks in _EARLIER_IN_V2.values() for task in tasks}
V2_ORDER = tuple(
    task
    for last in MT50
    if last not in _MOVED_IN_V2
    for task in (*_EARLIER_IN_V2.get(last, ()), last)
)
# The original's sites and bodies, and ours. A task has those that are in its scene.
SITES = {
    "rightEndEffector": "right_tip",
    "leftEndEffector": "left_tip",
    "RoundNut": "nut",
    "RoundNut-8": "handle",
    "buttonStart": "released",
    "hole": "pressed",
    "goalPress": "down",
    "goalPull": "up",
    "handleStart": "top",
    "handleRight": "end",
    "handleCenter": "neck",
    "handleOpenStart": "left_of_handle",
    "handleCloseStart": "right_of_handle",
    "insertion": "loop",
    "stick_end": "stick_end",
    "leverStart": "ball",
    "lockStartLock": "above_tip",
    "lockStartUnlock": "below_tip",
    "nailHead": "standing",
    "pegGrasp": "grasp",
}
# Tasks that begin so have no marker of the goal, or one of another name.
WITHOUT_GOAL_SITE = (
    *("assembly", "bin-picking", "button", "coffee", "disassemble"),
    *("door-lock", "door-unlock", "faucet", "handle"),
)
BODIES = {
    "hand": "hand",
    "leftclaw": "left_claw",
    "rightclaw": "right_claw",
    "leftpad": "left_pad",
    "rightpad": "right_pad",
}


def as_v2(name: str) -> str:
    return name.replace("-v3", "-v2")


def as_v3(name: str) -> str:
    check_text("A task's name", name)
    if "-v1" in name:
        raise ValueError(f"{name}: {NO_V1}")
    return name.replace("-v2", "-v3")


def checked_task(name: str) -> str:
    """The -v3 name of one of the 50 tasks."""
    check_choice("task", as_v3(name), MT50)
    return as_v3(name)


def camel_case(words: str) -> str:
    return words.title().replace("-", "")


def class_name(task: str, version: int = 3) -> str:
    return f"Sawyer{camel_case(_words(task, _CLASS_WORDS))}EnvV{version}"


def class_module(task: str, version: int) -> str:
    return f"sawyer_{_words(task, _MODULE_WORDS)}_v{version}".replace("-", "_")


def policy_name(task: str, version: int = 3) -> str:
    return f"Sawyer{camel_case(_words(task, _POLICY_WORDS))}V{version}Policy"


def policy_module(task: str, version: int) -> str:
    return f"sawyer_{_words(task, _POLICY_WORDS)}_v{version}_policy".replace("-", "_")


def _words(task: str, exceptions: dict[str, str]) -> str:
    words = task.removesuffix("-v3")
    return exceptions.get(words, words)


class ByTask(OrderedDict):
    """Keyed by tasks' names in one version. Square brackets take the other version's too."""

    def __missing__(self, name: Any) -> Any:
        for other in (str(name).replace("-v2", "-v3"), as_v2(str(name))):
            if other in self:
                return self[other]
        fault = f"{name}: {NO_V1}" if "-v1" in str(name) else unknown("task", name, self)
        raise KeyError(str(fault))
