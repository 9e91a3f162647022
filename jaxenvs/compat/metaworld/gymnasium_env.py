"""A member of a Meta-World batch, which chooses its goals as the original does."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxenvs.adapters.gymnasium.single import GymnasiumEnv, expert_action
from jaxenvs.compat.metaworld.batch import MetaWorldBatch
from jaxenvs.core.checks import check_choice, check_count
from jaxenvs.metaworld.sawyer_env import OBSERVATION_SIZE

# A task's index in `task_names`, and its variation.
Goal = tuple[int, list[float]]

_CHECKPOINT_VERSION = 1
# `metaworld.evaluation` identifies a task by its class name. These differ from the task's name.
_CLASS_WORDS = {
    "assembly": "nut-assembly",
    "disassemble": "nut-disassemble",
    "door-open": "door",
    "peg-insert-side": "peg-insertion-side",
    "sweep-into": "sweep-into-goal",
}


class MetaWorldEnv(GymnasiumEnv):
    """One world with its own list of goals, and the methods of the original's wrappers."""

    _batch: MetaWorldBatch
    sample_tasks_on_reset: bool
    _goals: list[Goal] = []  # noqa: RUF012 (read by `_seed` before `assign_goals` replaces it)
    _goal: Goal | None
    _turn: int

    def assign_goals(self, goals: Sequence[Goal]) -> None:
        self._goals, self._goal, self._turn = list(goals), None, -1
        self.sample_tasks_on_reset = self._batch.protocol.task_select == "random"

    @property
    def env_name(self) -> str:
        """The current task, such as "reach-v3"."""
        return self.jax_env.task_names[(self._goal or self._goals[0])[0]]

    @property
    def task_name(self) -> str:
        """The name of the current task's class in the original."""
        words = self.env_name.removesuffix("-v3")
        return f"Sawyer{_CLASS_WORDS.get(words, words).title().replace('-', '')}EnvV3"

    @property
    def max_path_length(self) -> int:
        return int(self.params.max_steps_in_episode)

    @max_path_length.setter
    def max_path_length(self, steps: int) -> None:
        check_count("max_path_length", steps)
        self.max_steps_in_episode = steps

    @property
    def curr_path_length(self) -> int:
        return int(self._batch.ledger["length"][self._index])

    @property
    def terminate_on_success(self) -> bool:
        return bool(self._batch.ledger["terminate_on_success"][self._index])

    @terminate_on_success.setter
    def terminate_on_success(self, on: bool) -> None:
        self._batch.ledger["terminate_on_success"][self._index] = on

    def toggle_terminate_on_success(self, on: bool) -> None:
        self.terminate_on_success = on

    def toggle_sample_tasks_on_reset(self, on: bool) -> None:
        self.sample_tasks_on_reset = on

    def sample_tasks(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset with another goal, whatever `sample_tasks_on_reset` says."""
        self._goal = None
        return self.reset(seed=seed, options=options)

    def get_checkpoint(self) -> tuple[str, dict[str, Any]]:
        """This world's name, and what decides its later goals, in types that JSON can hold."""
        return self._checkpoint_name(), {"version": _CHECKPOINT_VERSION, **self._own_state()}

    def load_checkpoint(self, checkpoints: Sequence[tuple[str, dict[str, Any]]]) -> None:
        """Restore this world from a list that holds every world's `get_checkpoint()`."""
        by_name = dict(checkpoints)
        check_choice("checkpoint name", self._checkpoint_name(), by_name)
        own = by_name[self._checkpoint_name()]
        check_choice("checkpoint version", own.get("version"), [_CHECKPOINT_VERSION])
        self._set_own_state(own)

    def _checkpoint_name(self) -> str:
        return f"{self.jax_env.task_names[min(self._goals)[0]]}_{self._index}"

    def next_goal(self) -> Goal:
        """Choose the goal of the episode that is about to start."""
        if self._goal is not None and not self.sample_tasks_on_reset:
            return self._goal
        if self._batch.protocol.task_select == "random":
            self._turn = int(self.np_random.choice(len(self._goals)))
        else:
            self._turn = (self._turn + 1) % len(self._goals)
            if self._turn == 0:
                self.np_random.shuffle(self._goals)
        self._goal = self._goals[self._turn]
        return self._goal

    def _seed(self, seed: int) -> None:
        super()._seed(seed)
        # A seed must decide the order of the goals, whatever was drawn before it.
        if self._batch.protocol.task_select == "pseudorandom":
            self._goals, self._turn = sorted(self._goals), -1

    def _expert(self, obs: Any) -> np.ndarray:
        task = self._batch.params.task_id[self._index]
        return np.array(expert_action(self.jax_env, np.asarray(obs)[:OBSERVATION_SIZE], task))

    def _own_state(self) -> dict[str, Any]:
        return super()._own_state() | {
            "goals": list(self._goals),
            "goal": self._goal,
            "turn": self._turn,
            "sample_tasks_on_reset": bool(self.sample_tasks_on_reset),
        }

    def _set_own_state(self, own: Mapping[str, Any]) -> None:
        super()._set_own_state(own)
        self._goals = [(task, variation) for task, variation in own["goals"]]
        self._goal, self._turn = own["goal"], own["turn"]
        self.sample_tasks_on_reset = own["sample_tasks_on_reset"]
