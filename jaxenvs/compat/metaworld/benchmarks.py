"""The benchmarks as lists of classes and tasks. Making one simulates nothing."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from jaxenvs.compat.metaworld import settings
from jaxenvs.compat.metaworld.env_dict import table_of
from jaxenvs.compat.metaworld.goals import draw_start
from jaxenvs.compat.metaworld.names import V2_ORDER, ByTask, as_v2, checked_task
from jaxenvs.compat.metaworld.types import Task, encode_task
from jaxenvs.core.checks import check_seed
from jaxenvs.metaworld import names
from jaxenvs.metaworld.tasks import built_in_tasks


class Benchmark:
    """Tasks' classes, and 50 starts of each for `set_task`.

    A `seed` gives the starts that it gives in the original. With none, they come from NumPy's
    global generator.
    """

    _is_meta: ClassVar[bool] = True
    _train_classes: ByTask
    _test_classes: ByTask
    _train_tasks: list[Task]
    _test_tasks: list[Task]

    @property
    def train_classes(self) -> ByTask:
        """The classes of the training tasks, by name."""
        return self._train_classes

    @property
    def test_classes(self) -> ByTask:
        """The classes of the test tasks, by name."""
        return self._test_classes

    @property
    def train_tasks(self) -> list[Task]:
        """The starts to train on, task by task."""
        return self._train_tasks

    @property
    def test_tasks(self) -> list[Task]:
        """The starts to test on, task by task."""
        return self._test_tasks

    def _published(self, benchmark: str | None, seed: int | None) -> tuple[ByTask, list[Task]]:
        """Under either version's names, the starts are drawn in version 3's order."""
        if benchmark is None:
            return ByTask(), []
        classes = ByTask(table_of(benchmark, 2 if settings.uses_v2() else 3))
        listed = list(map(checked_task, classes))
        order = [task for task in names.BENCHMARKS[benchmark] if task in listed]
        return classes, self._draw(classes, [*order, *listed], seed)

    def _chosen(
        self, given: Sequence[str], seed: int | None, benchmark: str = "MT1"
    ) -> tuple[ByTask, list[Task]]:
        tasks = [checked_task(name) for name in given]
        classes = ByTask((x, table_of(benchmark, 2 if "-v2" in x else 3)[x]) for x in given)
        return classes, self._draw(classes, tasks, seed)

    def _draw(self, classes: ByTask, order: Sequence[str], seed: int | None) -> list[Task]:
        count, is_hidden = settings.goals_per_task(), settings.hides_goal(self._is_meta)
        if seed is not None:
            check_seed(seed)
        generator = np.random if seed is None else np.random.RandomState(seed)
        starts = {
            task: [draw_start(generator, built_in_tasks()[task].variations) for _ in range(count)]
            for task in dict.fromkeys(order)
        }
        pairs = ((name, start) for name in classes for start in starts[checked_task(name)])
        return [encode_task(name, classes[name], start, is_hidden) for name, start in pairs]


class _TaskNames:
    def __get__(self, *owner: Any) -> list[str]:
        return list(map(as_v2, V2_ORDER) if settings.uses_v2() else names.MT50)


class MT1(Benchmark):
    """One task, with its goal shown. It has no test tasks."""

    ENV_NAMES = _TaskNames()
    _is_meta = False

    def __init__(self, env_name: str, seed: int | None = None) -> None:
        self._train_classes, self._train_tasks = self._chosen([env_name], seed)
        self._test_classes, self._test_tasks = self._train_classes, []


class ML1(Benchmark):
    """One task, with its goal hidden. The test tasks are those of the next seed."""

    ENV_NAMES = _TaskNames()

    def __init__(self, env_name: str, seed: int | None = None) -> None:
        self._train_classes, self._train_tasks = self._chosen([env_name], seed)
        next_seed = None if seed is None else seed + 1
        self._test_classes, self._test_tasks = self._chosen([env_name], next_seed)


class CustomML(Benchmark):
    """The named tasks to train on and to test on, with their goals hidden."""

    def __init__(
        self, train_envs: list[str], test_envs: list[str], seed: int | None = None
    ) -> None:
        if shared := sorted({*map(checked_task, train_envs)} & {*map(checked_task, test_envs)}):
            raise ValueError(f"train_envs and test_envs must share no task, but have {shared}.")
        self._train_classes, self._train_tasks = self._chosen(train_envs, seed, "custom-ml-envs")
        self._test_classes, self._test_tasks = self._chosen(test_envs, seed, "custom-ml-envs")


class _Published(Benchmark):
    _train: ClassVar[str]
    _test: ClassVar[str | None] = None

    def __init__(self, seed: int | None = None) -> None:
        self._train_classes, self._train_tasks = self._published(self._train, seed)
        self._test_classes, self._test_tasks = self._published(self._test, seed)


class MT10(_Published):
    """10 tasks, with their goals shown."""

    _train, _is_meta = "MT10", False


class MT25(_Published):
    """25 tasks, with their goals shown."""

    _train, _is_meta = "MT25", False


class MT50(_Published):
    """All 50 tasks, with their goals shown."""

    _train, _is_meta = "MT50", False


class ML10(_Published):
    """10 tasks to train on and 5 to test on, with their goals hidden."""

    _train, _test = "ML10-train", "ML10-test"


class ML25(_Published):
    """25 tasks to train on and 5 to test on, with their goals hidden."""

    _train, _test = "ML25-train", "ML25-test"


class ML45(_Published):
    """45 tasks to train on and 5 to test on, with their goals hidden."""

    _train, _test = "ML45-train", "ML45-test"
