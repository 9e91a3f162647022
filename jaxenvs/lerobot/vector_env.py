"""One task of a benchmark, as the batched simulator that LeRobot steps."""

import logging
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import jax
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, create_empty_array

from jaxenvs.adapters.gymnasium.vector import batch_of
from jaxenvs.core.episodes import episode_length, judges_last_step, success_flag
from jaxenvs.core.machine.devices import device_for
from jaxenvs.demonstrations.lerobot import IMAGES
from jaxenvs.lerobot.benchmark import Benchmark, Task

_ONLY_IMAGE = "observation.image"
_logger = logging.getLogger(__name__)


class TaskVectorEnv(VectorEnv):
    """A world whose episode has ended stays as it is until the next `reset`.

    LeRobot counts an episode as solved if `is_success` is set at any step. So that is set only at
    a solved episode's last step, and where any step may solve one, the first that does is its last.

    Attributes:
        task_description: The instruction.
    """

    def __init__(self, benchmark: Benchmark, task: Task, num_envs: int) -> None:
        env, params = benchmark.env, benchmark.params
        if hasattr(params, "task_id"):
            params = params.replace(task_id=task.task_id)
        self._benchmark, self._batch = benchmark, batch_of((env, params), num_envs)
        self.num_envs, self.task_description = num_envs, task.instruction
        self._max_episode_steps = episode_length(env, params)
        self.metadata = {"autoreset_mode": AutoresetMode.DISABLED}
        self._boxes = spaces.Dict({name: _box(name, x) for name, x in benchmark.shapes.items()})
        self.single_observation_space = _as_space(_with_pixels(self._boxes.spaces))
        self.single_action_space = self._batch.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._features: Any = create_empty_array(self._boxes, num_envs)
        self._running = np.zeros(num_envs, bool)
        self._awaits_last_step = False

    def reset(  # type: ignore[override]
        self, *, seed: Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """An episode depends on its seed alone. Seeds in a row take a set of goals in turn."""
        batch, env, params = self._batch, self._benchmark.env, self._benchmark.params
        seeds = seed or [None] * self.num_envs
        if env.goals == "set" and params.goal_id < 0:
            goals = [-1 if x is None else x % env.goal_sets.shape[1] for x in seeds]
            batch.params = batch.params.replace(goal_id=np.array(goals, np.int32))
        self._running = batch.everyone.copy()
        return self._observe(batch.reset(batch.everyone, seeds)), {}

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        outcome, nowhere = self._batch.step(actions, self._running), ~self._batch.everyone
        flag, diverged = success_flag(outcome.info), outcome.info.get("diverged", nowhere) > 0
        solved = nowhere if flag is None else (flag > 0) & ~diverged
        if only_last := judges_last_step(self._benchmark.env, outcome.info):
            solved = solved & outcome.done
        terminated = outcome.terminated | (solved & (not only_last))
        observation = self._observe(outcome.observation)
        self._running &= ~(terminated | outcome.truncated)
        self._awaits_last_step = only_last and bool(self._running.any())
        info = {"is_success": solved, "metrics": {"diverged": diverged}}
        return observation, outcome.reward, terminated, outcome.truncated, info

    def close_extras(self, **kwargs: Any) -> None:
        if self._awaits_last_step:
            _logger.warning(
                "%s is judged at an episode's last step, so those that were cut short count as"
                " failures. Shorten them with the option params.max_steps_in_episode.",
                self._benchmark.env.name,
            )
        self._batch.close()

    def _observe(self, observations: Any) -> dict[str, Any]:
        """Only the running worlds are drawn, as pictures take most of a step's time."""
        states = jax.device_get(self._benchmark.env.unwrap(self._batch.states))
        with device_for(self.num_envs):
            running = jax.tree.map(itemgetter(self._running), (observations, states))
            for name, rows in self._benchmark.observe(*running).items():
                self._features[name][self._running] = rows
        return _with_pixels({name: x.copy() for name, x in self._features.items()})


def _box(name: str, shape: tuple[int, ...]) -> spaces.Box:
    if name == _ONLY_IMAGE or name.startswith(IMAGES):
        return spaces.Box(0, 255, shape, np.uint8)
    return spaces.Box(-np.inf, np.inf, shape, np.float32)


def _with_pixels(features: dict[str, Any]) -> dict[str, Any]:
    """LeRobot takes pictures from `pixels`, and everything else by its final name."""
    others = {name: x for name, x in features.items() if not name.startswith(IMAGES)}
    named = {name.removeprefix(IMAGES): x for name, x in features.items() if name not in others}
    pixels = others.pop(_ONLY_IMAGE, named)
    return others | {"pixels": pixels}


def _as_space(tree: Any) -> Any:
    is_dict = isinstance(tree, dict)
    return spaces.Dict({name: _as_space(x) for name, x in tree.items()}) if is_dict else tree
