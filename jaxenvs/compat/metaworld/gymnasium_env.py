"""A member of a Meta-World batch, which chooses its goals as the original does."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, FiniteFloat

from jaxenvs.adapters.gymnasium.single import GymnasiumEnv, expert_action
from jaxenvs.adapters.rows import with_rows
from jaxenvs.compat.metaworld.batch import MetaWorldBatch
from jaxenvs.compat.metaworld.names import class_name
from jaxenvs.core.checks import check_choice, check_count
from jaxenvs.metaworld.stage import Stage
from jaxenvs.metaworld.task import Variations
from jaxenvs.metaworld.variations import draw_on_host
from jaxenvs.storage.files import decoding

# A task's index in `task_names`, and its variation.
Goal = tuple[int, list[float]]

_RESETS = 2  # The original resets twice, and keeps the second draw.
_CHECKPOINT_VERSION = 2  # Version 1 has no checksum.
_CHECKPOINT_WORDS = ("The goal checkpoint", "a list of what get_checkpoint() gives")


class _SavedGoals(BaseModel):
    """What a state and a checkpoint hold of a world's goals."""

    goals: list[tuple[int, list[FiniteFloat]]]
    goal: tuple[int, list[FiniteFloat]] | None
    turn: int
    sample_tasks_on_reset: bool
    freeze_rand_vec: bool = True
    seeded_rand_vec: bool = False
    partially_observable: bool | None = None


def _checksum(own: Mapping[str, Any]) -> str:
    """Of the values alone, since the user chooses how a checkpoint is stored."""
    text = json.dumps({key: own[key] for key in own if key != "checksum"}, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def draw_start(generator: Any, variations: Variations, resets: int = _RESETS) -> np.ndarray:
    """The `rand_vec` that the original's reset takes from a NumPy generator."""
    draws = [draw_on_host(generator, variations) for _ in range(resets)]
    return draws[-1][: len(variations.low)]


class _Label:
    """A property that a script may replace with a name of its own, as nothing acts on it."""

    def __init__(self, read: Callable[[Any], str]) -> None:
        self._read, self.__doc__ = read, read.__doc__

    def __get__(self, env: Any, kind: Any = None) -> Any:
        return self if env is None else self._read(env)


class MetaWorldEnv(GymnasiumEnv):
    """One world with its own list of goals, and the methods of the original's wrappers.

    Attributes:
        _freeze_rand_vec: False draws a new start at each reset, in place of a listed goal.
        seeded_rand_vec: Whether those draws come from `np_random`, or NumPy's global generator.
    """

    _batch: MetaWorldBatch
    sample_tasks_on_reset = True
    _freeze_rand_vec = True
    seeded_rand_vec = False
    _old_gym = False
    _goals: list[Goal] = []  # noqa: RUF012 (read by `_seed` before `assign_goals` replaces it)
    _goal: Goal | None
    _turn: int

    def assign_goals(self, goals: Sequence[Goal]) -> None:
        self._goals, self._goal, self._turn = list(goals), None, -1
        self.sample_tasks_on_reset = self._batch.protocol.task_select == "random"

    @_Label
    def env_name(self) -> str:
        """The current task, such as "reach-v3"."""
        return self._task_now

    @_Label
    def task_name(self) -> str:
        """The name of the current task's class in the original, as its evaluation reads it."""
        return class_name(self._task_now)

    @property
    def _task_now(self) -> str:
        return self.jax_env.task_names[self._current_goal[0]]

    @property
    def max_path_length(self) -> int:
        return int(self.params.max_steps_in_episode)

    @max_path_length.setter
    def max_path_length(self, steps: int) -> None:
        check_count("max_path_length", steps)
        self.max_steps_in_episode = steps

    @property
    def curr_path_length(self) -> int:
        states = self._batch.states
        # Indexed as a JAX array, it would take longer than a step.
        return 0 if states is None else np.asarray(states.time).item(self._index)

    @curr_path_length.setter
    def curr_path_length(self, steps: int) -> None:
        check_count("curr_path_length", steps, least=0)
        if steps != self.curr_path_length:
            state = self.state.replace(time=steps)
            self._batch.states = with_rows(self._batch.states, [self._index], [state])

    @property
    def _partially_observable(self) -> bool:
        return bool(self._batch.hides_goal[self._index])

    @_partially_observable.setter
    def _partially_observable(self, hidden: bool) -> None:
        self._batch.set_hides_goal(self._index, hidden)

    @property
    def _last_rand_vec(self) -> np.ndarray:
        task, variation = self._current_goal
        return np.array(variation[: len(self._variations(task).low)])

    @_last_rand_vec.setter
    def _last_rand_vec(self, rand_vec: Any) -> None:
        if self.sample_tasks_on_reset:
            raise AttributeError(
                "The next reset would replace _last_rand_vec. Call"
                ' toggle_sample_tasks_on_reset(False) first, or reset(options={"variation": ...}).'
            )
        self._goal = self._checked_goal(self._current_goal[0], rand_vec)

    @property
    def _set_task_called(self) -> bool:
        return True

    @_set_task_called.setter
    def _set_task_called(self, called: bool) -> None:
        if not called:
            raise AttributeError("_set_task_called is always True. Call sample_tasks() for a goal.")

    @property
    def terminate_on_success(self) -> bool:
        return bool(self._batch.records["terminate_on_success"][self._index])

    @terminate_on_success.setter
    def terminate_on_success(self, on: bool) -> None:
        self._batch.records["terminate_on_success"][self._index] = on

    def toggle_terminate_on_success(self, on: bool) -> None:
        self.terminate_on_success = on

    def toggle_sample_tasks_on_reset(self, on: bool) -> None:
        self.sample_tasks_on_reset = on

    def sample_tasks(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset with another of the listed goals, shown or hidden as the benchmark has it."""
        self._goal, self._freeze_rand_vec = None, True
        self._partially_observable = not self.jax_env.goal_observable
        return self.reset(seed=seed, options=options)

    def get_checkpoint(self) -> tuple[str, dict[str, Any]]:
        """This world's name, and what decides its later goals, in types that JSON can hold."""
        own = {"version": _CHECKPOINT_VERSION, **self._own_state()}
        return self._checkpoint_name(), own | {"checksum": _checksum(own)}

    def load_checkpoint(self, checkpoints: Sequence[tuple[str, dict[str, Any]]]) -> None:
        """Restore this world from a list that holds every world's `get_checkpoint()`."""
        with decoding(*_CHECKPOINT_WORDS):
            by_name = dict(checkpoints)
        check_choice("goal checkpoint name", self._checkpoint_name(), by_name)
        own = by_name[self._checkpoint_name()]
        with decoding(*_CHECKPOINT_WORDS):
            version = own["version"]
        check_choice("goal checkpoint version", version, range(1, _CHECKPOINT_VERSION + 1))
        with decoding(*_CHECKPOINT_WORDS):
            if (version > 1 or "checksum" in own) and own["checksum"] != _checksum(own):
                raise ValueError("The checksum is wrong.")
            self._check_own_state(own)
        self._set_own_state(own)

    def _checkpoint_name(self) -> str:
        return (
            f"{self.jax_env.task_names[min(self._goals or [self._current_goal])[0]]}_{self._index}"
        )

    def next_goal(self) -> Goal:
        """Choose the goal of the episode that is about to start."""
        if self._goal is None or self.sample_tasks_on_reset:
            self._goal = self._next_listed_goal()
        if not self._freeze_rand_vec:
            self._draw_goal()
        return self._goal

    @property
    def _current_goal(self) -> Goal:
        return self._goal or self._goals[0]

    @property
    def _stage(self) -> Stage:
        return self.jax_env._stages[self._current_goal[0]]

    def _checked_goal(self, task: int, rand_vec: Any) -> Goal:
        array, size = np.asarray(rand_vec, float), len(self._variations(task).low)
        if array.shape != (size,) or not np.isfinite(array).all():
            raise ValueError(f"A rand_vec must be {size} finite numbers, not {rand_vec!r}.")
        return task, np.pad(array, (0, self.jax_env.variation_size - size)).tolist()

    def _variations(self, task: int) -> Variations:
        return self.jax_env._stages[task].task.variations

    def _next_listed_goal(self) -> Goal:
        if self._batch.protocol.task_select == "random":
            self._turn = int(self.np_random.choice(len(self._goals)))
        else:
            self._turn = (self._turn + 1) % len(self._goals)
            if self._turn == 0:
                self.np_random.shuffle(self._goals)
        return self._goals[self._turn]

    def _draw_goal(self, resets: int = _RESETS) -> None:
        task = self._current_goal[0]
        generator = self.np_random if self.seeded_rand_vec else np.random
        self._goal = self._checked_goal(task, draw_start(generator, self._variations(task), resets))

    def _seed(self, seed: int) -> None:
        super()._seed(seed)
        self._batch.seed_keys(self._index, seed)
        # A seed must decide the order of the goals, whatever was drawn before it.
        if self._batch.protocol.task_select == "pseudorandom":
            self._goals, self._turn = sorted(self._goals), -1

    def _expert(self, obs: Any) -> np.ndarray:
        task = self._batch.params.task_id[self._index]
        env = self._batch.source.with_options(goal_observable=not self._partially_observable).env
        (size,) = env.observation_space().shape
        return np.array(expert_action(env, np.asarray(obs)[:size], task))

    def _own_state(self) -> dict[str, Any]:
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
        saved, env = _SavedGoals.model_validate(own), self.jax_env
        for task, variation in [*saved.goals, saved.goal or saved.goals[0]]:
            check_choice("task index", task, range(len(env.task_names)))
            check_choice("length of a goal", len(variation), [env.variation_size])
        check_choice("turn", saved.turn, range(-1, len(saved.goals)))

    def _set_own_state(self, own: Mapping[str, Any]) -> None:
        super()._set_own_state(own)
        saved = _SavedGoals.model_validate(own)
        self._goals, self._goal, self._turn = saved.goals, saved.goal, saved.turn
        self.sample_tasks_on_reset = saved.sample_tasks_on_reset
        self._freeze_rand_vec, self.seeded_rand_vec = saved.freeze_rand_vec, saved.seeded_rand_vec
        if saved.partially_observable is not None:
            self._partially_observable = saved.partially_observable
