"""The tasks' classes by name, for each benchmark. Version 2's names give the same classes."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

from jaxenvs.compat.metaworld.classes import (
    GOAL_HIDDEN_CLASSES,
    GOAL_OBSERVABLE_CLASSES,
    TASK_CLASSES,
)
from jaxenvs.compat.metaworld.names import V2_ORDER, ByTask, as_v2
from jaxenvs.metaworld.names import BENCHMARKS, MT50

EnvDict = TrainTestEnvDict = OrderedDict


def v3_classes(tasks: Sequence[str]) -> ByTask:
    return ByTask((task, TASK_CLASSES[task]) for task in tasks)


def v2_classes(tasks: Sequence[str]) -> ByTask:
    """The two long lists had another order then."""
    if tasks in (MT50, BENCHMARKS["ML45-train"]):
        tasks = sorted(tasks, key=V2_ORDER.index)
    return ByTask((as_v2(task), TASK_CLASSES[task]) for task in tasks)


def _splits(classes: Any, benchmark: str) -> OrderedDict[str, ByTask]:
    lists = ((split, BENCHMARKS.get(f"{benchmark}-{split}", MT50)) for split in ("train", "test"))
    return OrderedDict((split, classes(tasks)) for split, tasks in lists)


def _v2_with_one_goal(classes: dict[str, Any], kind: str) -> ByTask:
    names = (f"{task}-goal-{kind}" for task in V2_ORDER)
    return ByTask((as_v2(name), classes[name]) for name in names)


ALL_V3_ENVIRONMENTS = MT50_V3 = v3_classes(MT50)
"""Each task's class, which needs `set_task` before a reset."""
ALL_V3_ENVIRONMENTS_GOAL_HIDDEN = ByTask(GOAL_HIDDEN_CLASSES)
"""Classes that take a `seed`, and keep to its one goal without showing it."""
ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE = ByTask(GOAL_OBSERVABLE_CLASSES)
"""Classes that take a `seed`, and keep to its one goal."""
MT10_V3, MT25_V3 = (v3_classes(BENCHMARKS[name]) for name in ("MT10", "MT25"))
ML1_V3, ML10_V3, ML25_V3, ML45_V3 = (_splits(v3_classes, f"ML{n}") for n in (1, 10, 25, 45))
ENV_CLS_MAP = v3_classes(V2_ORDER)

ALL_V2_ENVIRONMENTS = MT50_V2 = v2_classes(MT50)
"""The same classes, under -v2 names."""
ALL_V2_ENVIRONMENTS_GOAL_HIDDEN = _v2_with_one_goal(GOAL_HIDDEN_CLASSES, "hidden")
"""The same classes, under -v2 names."""
ALL_V2_ENVIRONMENTS_GOAL_OBSERVABLE = _v2_with_one_goal(GOAL_OBSERVABLE_CLASSES, "observable")
"""The same classes, under -v2 names."""
MT10_V2, MT25_V2 = (v2_classes(BENCHMARKS[name]) for name in ("MT10", "MT25"))
ML1_V2, ML10_V2, ML25_V2, ML45_V2 = (_splits(v2_classes, f"ML{n}") for n in (1, 10, 25, 45))

ALL_V1_ENVIRONMENTS = ByTask()  # A look-up explains why it is empty.


def table_of(benchmark: str, version: int = 3) -> ByTask:
    """Where the original finds the classes of "MT10", "ML45-test" and so on, with any edits."""
    name, _, split = benchmark.partition("-")
    if benchmark in BENCHMARKS:
        table = globals()[f"{name}_V{version}"]
        return table[split] if split else table
    if benchmark == "custom-ml-envs":
        return ENV_CLS_MAP
    kind = f"_{name.upper()}" if name.startswith("goal_") else ""
    return globals()[f"ALL_V{version}_ENVIRONMENTS{kind}"]


def check_not_edited(benchmark: str) -> None:
    """An id makes one batch of our own tasks, whatever classes its table holds."""
    table = table_of(benchmark)
    for name, kind in _AS_WRITTEN.get(benchmark, TASK_CLASSES).items():
        if name not in table or table[name] is not kind:
            raise TypeError(
                f"{name} was replaced or removed in env_dict, which {benchmark} would not follow"
                " here. Make each environment from a benchmark's train_classes, or choose tasks"
                " with Meta-World/custom-mt-envs."
            )


_AS_WRITTEN = {
    name: dict(table_of(name)) for name in (*BENCHMARKS, "goal_hidden", "goal_observable")
}
