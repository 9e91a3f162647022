"""How one of the original's environments chooses the start of each episode."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import gymnasium
import numpy as np

from jaxenvs.adapters.gymnasium.single import GymnasiumEnv
from jaxenvs.adapters.spaces import checked_vector
from jaxenvs.compat.metaworld.batch import MetaWorldBatch
from jaxenvs.compat.metaworld.goals import RESETS, Goal, SavedGoals, draw_start
from jaxenvs.compat.metaworld.types import Task, decode_task, encode_task
from jaxenvs.compat.refusals import read_only
from jaxenvs.core.checks import check_choice
from jaxenvs.metaworld import MetaWorld, Variations
from jaxenvs.metaworld.stage import Stage
from jaxenvs.storage import goal_checkpoint
from jaxenvs.storage.files import decoding

NO_TASK = (
    "Call set_task() first, with one of a benchmark's train_tasks. Or, for a new start at each"
    " reset, set _freeze_rand_vec = False and _set_task_called = True."
)
TASK_CLASSES: dict[str, Any] = {}  # sawyer_xyz_env.py fills it


class FixedBox(gymnasium.spaces.Box):
    """A space whose bounds can be neither edited nor replaced."""

    def __init__(self, low: Any, high: Any) -> None:
        box = gymnasium.spaces.Box(np.array(low), np.array(high), dtype=np.float64)
        vars(self).update(vars(box), low=read_only(low), high=read_only(high))

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("low", "high"):
            raise AttributeError(f"Setting {name} would have no effect here. Set _last_rand_vec.")
        super().__setattr__(name, value)


class WithStarts(GymnasiumEnv):
    """The part of `SawyerXYZEnv` that holds a list of goals, and the flags that choose one."""

    _task: ClassVar[str | None] = None  # set in the class of a task
    _batch: MetaWorldBatch
    sample_tasks_on_reset = True
    _freeze_rand_vec = True
    seeded_rand_vec = False
    _set_task_called: Any
    _goals: list[Goal] = []  # noqa: RUF012 (read by `_seed` before `assign_goals` replaces it)
    _goal: Goal | None
    _turn: int
    # A script may hold `tasks` or `_last_rand_vec` and edit it in place. Each of these is what it
    # holds, and a copy by which to tell.
    _lent_tasks: tuple[list[Task], list[Task]] | None = None
    _lent_start: tuple[np.ndarray, np.ndarray] | None = None

    def set_task(self, task: Task) -> None:
        """Start at `task` from the next reset on, with its goal shown or hidden."""
        name, rand_vec, hides_goal = decode_task(task)
        if name != self._task_now:
            raise ValueError(
                f"The task is one of {name}, but this environment is {self._task_now}."
            )
        self._last_rand_vec = rand_vec
        self._freeze_rand_vec, self._partially_observable = True, hides_goal
        self._set_task_called = True

    @property
    def tasks(self) -> list[Task]:
        """The listed goals, from which `sample_tasks` chooses. The list may be edited in place."""
        if self._lent_tasks is None:
            names, is_hidden = self._env.task_names, not self._env.goal_observable
            sizes = [len(self._variations(task).low) for task in range(len(names))]
            tasks = [
                encode_task(names[task], TASK_CLASSES[names[task]], goal[: sizes[task]], is_hidden)
                for task, goal in self._goals
            ]
            self._lent_tasks = tasks, list(tasks)
        return self._lent_tasks[0]

    @tasks.setter
    def tasks(self, tasks: Sequence[Task]) -> None:
        env, goals = self._env, []
        tasks = tasks if isinstance(tasks, list) else list(tasks)
        for name, rand_vec, hides_goal in map(decode_task, tasks):
            if name not in env.task_names or hides_goal == env.goal_observable:
                shown = "shown" if env.goal_observable else "hidden"
                raise ValueError(f"Each task must be of {env.task_names}, with its goal {shown}.")
            goals.append(self._checked_goal(env.task_names.index(name), rand_vec))
        if not goals:
            raise ValueError("tasks cannot be empty.")
        self._goals, self._turn, self._lent_tasks = goals, -1, (tasks, list(tasks))

    @property
    def _last_rand_vec(self) -> np.ndarray | None:
        if self._task and self._goal is None:
            return None
        if self._lent_start is None:
            task, variation = self._current_goal
            start = np.array(variation[: len(self._variations(task).low)])
            self._lent_start = start, start.copy()
        return self._lent_start[0]

    @_last_rand_vec.setter
    def _last_rand_vec(self, rand_vec: Any) -> None:
        if self.sample_tasks_on_reset:
            self._lent_start = None
            raise AttributeError(
                "The next reset would replace _last_rand_vec. Call"
                ' toggle_sample_tasks_on_reset(False) first, or reset(options={"variation": ...}).'
            )
        self._goal = self._checked_goal(self._current_goal[0], rand_vec)
        self._lent_start = (rand_vec, rand_vec.copy()) if type(rand_vec) is np.ndarray else None

    @property
    def _start_is_edited(self) -> bool:
        return self._lent_start is not None and not np.array_equal(*self._lent_start)

    def _take_edited_tasks(self) -> None:
        if self._lent_tasks and self._lent_tasks[0] != self._lent_tasks[1]:
            self.tasks = self.tasks

    def _take_edits(self) -> None:
        self._take_edited_tasks()
        if self._start_is_edited:
            self._last_rand_vec = self._last_rand_vec

    @property
    def _random_reset_space(self) -> FixedBox:
        variations = self._stage.task.variations
        return FixedBox(variations.low, variations.high)

    @property
    def _partially_observable(self) -> bool:
        return bool(self._batch.hides_goal[self._index])

    @_partially_observable.setter
    def _partially_observable(self, hidden: bool) -> None:
        self._batch.set_hides_goal(self._index, hidden)

    def assign_goals(self, goals: Sequence[Goal]) -> None:
        self._goals, self._goal, self._turn = list(goals), None, -1
        self._lent_tasks = self._lent_start = None
        self.sample_tasks_on_reset = self._batch.protocol.task_select == "random"

    def toggle_sample_tasks_on_reset(self, on: bool) -> None:
        self.sample_tasks_on_reset = on

    def sample_tasks(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset with another of the listed goals, shown or hidden as the benchmark has it."""
        self._goal, self._lent_start, self._freeze_rand_vec = None, None, True
        self._partially_observable = not self._env.goal_observable
        return self.reset(seed=seed, options=options)

    def get_checkpoint(self) -> tuple[str, dict[str, Any]]:
        """This world's name, and what decides its later goals, in types that JSON can hold."""
        return self._checkpoint_name(), goal_checkpoint.pack(self._own_state())

    def load_checkpoint(self, checkpoints: Sequence[tuple[str, dict[str, Any]]]) -> None:
        """Restore this world from a list that holds every world's `get_checkpoint()`."""
        own = goal_checkpoint.unpack(checkpoints, self._checkpoint_name())
        with decoding(*goal_checkpoint.WORDS):
            self._check_own_state(own)
        self._set_own_state(own)

    @property
    def _task_now(self) -> str:
        return self._env.task_names[self._current_goal[0]]

    @property
    def _tasks_env(self) -> MetaWorld:
        """The functional environment inside any wrappers."""
        return self._env.unwrapped

    def _checkpoint_name(self) -> str:
        return f"{self._env.task_names[min(self._goals or [self._current_goal])[0]]}_{self._index}"

    def next_goal(self) -> Goal:
        """Choose the goal of the episode that is about to start."""
        self._take_edits()
        if self._task and self._goal is None and not self._freeze_rand_vec:
            self._goal = self._current_goal  # which a draw replaces
        if self._goal is None or self.sample_tasks_on_reset:
            self._goal, self._lent_start = self._next_listed_goal(), None
        if not self._freeze_rand_vec:
            self._draw_goal()
        return self._goal

    @property
    def _current_goal(self) -> Goal:
        if self._task:
            return self._goal or (0, [0.0] * self._tasks_env.variation_size)
        return self._goal or self._goals[0]

    @property
    def _stage(self) -> Stage:
        return self._tasks_env._stages[self._current_goal[0]]

    def _checked_goal(self, task: int, rand_vec: Any) -> Goal:
        array = checked_vector("A rand_vec", rand_vec, len(self._variations(task).low), float)
        return task, np.pad(array, (0, self._tasks_env.variation_size - len(array))).tolist()

    def _variations(self, task: int) -> Variations:
        return self._tasks_env._stages[task].task.variations

    def _next_listed_goal(self) -> Goal:
        if not self._goals:
            raise RuntimeError(f"This environment has no list of tasks. {NO_TASK}")
        if self._batch.protocol.task_select == "random":
            self._turn = int(self.np_random.choice(len(self._goals)))
        else:
            self._turn = (self._turn + 1) % len(self._goals)
            if self._turn == 0:
                self.np_random.shuffle(self._goals)
        return self._goals[self._turn]

    def _draw_goal(self, resets: int = RESETS) -> None:
        task = self._current_goal[0]
        generator = self.np_random if self.seeded_rand_vec else np.random
        self._goal = self._checked_goal(task, draw_start(generator, self._variations(task), resets))
        self._lent_start = None

    def _seed(self, seed: int) -> None:
        super()._seed(seed)
        self._batch.seed_keys(self._index, seed)
        # A seed must decide the order of the goals, whatever was drawn before it.
        if self._batch.protocol.task_select == "pseudorandom":
            self._take_edited_tasks()
            self._goals, self._turn = sorted(self._goals), -1

    def _own_state(self) -> dict[str, Any]:
        self._take_edits()
        return super()._own_state() | {
            "goals": list(self._goals),
            "goal": self._goal,
            "turn": self._turn,
            "sample_tasks_on_reset": bool(self.sample_tasks_on_reset),
            "freeze_rand_vec": bool(self._freeze_rand_vec),
            "seeded_rand_vec": bool(self.seeded_rand_vec),
            "partially_observable": self._partially_observable,
        }

    def _check_own_state(self, own: Mapping[str, Any]) -> None:
        super()._check_own_state(own)
        saved, env = SavedGoals.model_validate(own), self._env
        for task, variation in [*saved.goals, saved.goal or saved.goals[0]]:
            check_choice("task index", task, range(len(env.task_names)))
            check_choice("length of a goal", len(variation), [env.variation_size])
        check_choice("turn", saved.turn, range(-1, len(saved.goals)))

    def _set_own_state(self, own: Mapping[str, Any]) -> None:
        super()._set_own_state(own)
        saved = SavedGoals.model_validate(own)
        self._goals, self._goal, self._turn = saved.goals, saved.goal, saved.turn
        self._lent_tasks = self._lent_start = None
        self.sample_tasks_on_reset = saved.sample_tasks_on_reset
        self._freeze_rand_vec, self.seeded_rand_vec = saved.freeze_rand_vec, saved.seeded_rand_vec
        if saved.partially_observable is not None:
            self._partially_observable = saved.partially_observable
