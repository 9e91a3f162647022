"""Sawyer tasks one after another, as in Continual World."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct

from jaxenvs.core.environment import Info
from jaxenvs.core.params import Rule
from jaxenvs.metaworld.ids import SEQUENCE_TIME_LIMIT
from jaxenvs.metaworld.sawyer_env import MetaWorld, MetaWorldParams, MetaWorldState
from jaxenvs.metaworld.task import Task

_MOST_STEPS = 2**30  # half of what the counter holds


@struct.dataclass
class ContinualWorldParams(MetaWorldParams):
    """A `task_id` other than -1 holds a world in that task, and its steps are then not counted.

    Attributes:
        steps_per_task: How many steps each world spends in each task.
        first_step: The step of the sequence at which a reset starts.
    """

    max_steps_in_episode: int = SEQUENCE_TIME_LIMIT
    steps_per_task: int = 1_000_000
    first_step: int = 0


@struct.dataclass(kw_only=True)
class ContinualWorldState(MetaWorldState):
    """The state of one world in a sequence.

    Attributes:
        sequence_step: The world's steps in all its episodes.
    """

    sequence_step: jax.Array


def _whole(least: int, most: int) -> Rule:
    words = f"a whole number from {least} to {most}"
    return Rule(lambda x: (least <= x) & (x <= most) & (x % 1 == 0), words)


class ContinualWorld(MetaWorld):
    """`MetaWorld`, in which each world goes through `tasks` in their order.

    A task's last step truncates the episode. Once the sequence is over, `info["sequence_ended"]`
    is set and the world stays in the last task.
    """

    def __init__(
        self, tasks: Sequence[type[Task]], name: str = "ContinualWorld", **options: Any
    ) -> None:
        options.setdefault("use_one_hot", True)
        super().__init__(tasks, name, **options)
        self.param_rules["steps_per_task"] = _whole(1, _MOST_STEPS // len(tasks))
        self.param_rules["first_step"] = _whole(0, _MOST_STEPS)

    @property
    def default_params(self) -> ContinualWorldParams:
        return ContinualWorldParams(randomise=self._ranges)

    def continued(self, state: ContinualWorldState, params: Any) -> ContinualWorldParams:
        """`params` for a reset that takes up the sequence where `state` is."""
        return params.replace(first_step=state.sequence_step)

    def step_env(
        self, key: jax.Array, state: Any, action: Any, params: Any
    ) -> tuple[Any, Any, jax.Array, jax.Array, Info]:
        params = self.checked_params(params)
        obs, state, reward, terminated, info = super().step_env(key, state, action, params)
        step = state.sequence_step + _is_counted(state, params)
        info = info | {"sequence_ended": _turn(step, params) >= len(self._stages)}
        return obs, state.replace(sequence_step=step), reward, terminated, info

    def is_truncated(self, state: Any, params: Any) -> jax.Array:
        step, steps_per_task = state.sequence_step, _steps(params.steps_per_task)
        is_task_over = self._task_id(_turn(step, params)) != state.task_id
        is_over = is_task_over | (step == len(self._stages) * steps_per_task)
        return super().is_truncated(state, params) | (_is_counted(state, params) & is_over)

    def _in_one_task(self, params: Any) -> Any:
        in_turn = self._task_id(_turn(params.first_step, params))
        return params.replace(task_id=jnp.where(params.task_id < 0, in_turn, params.task_id))

    def draw_episode(self, key: jax.Array, params: Any) -> Any:
        return super().draw_episode(key, self._in_one_task(params))

    def episode_at(self, variation: jax.Array, params: Any, key: Any) -> Any:
        return super().episode_at(variation, self._in_one_task(params), key)

    def _start(
        self, episode: Any, look_seed: Any, params: Any, pinned: Any, needed: Any = True
    ) -> tuple[Any, Any]:
        obs, state = super()._start(episode, look_seed, params, pinned, needed)
        return obs, ContinualWorldState(**vars(state), sequence_step=_steps(params.first_step))

    def _restart(self, key: jax.Array, state: Any, params: Any, ended: Any) -> tuple[Any, Any]:
        return super()._restart(key, state, self.continued(state, params), ended)


def _steps(count: Any) -> jax.Array:
    return jnp.asarray(count).astype(jnp.int32)


def _turn(step: Any, params: Any) -> jax.Array:
    """How many tasks are over after `step` steps."""
    return _steps(step) // _steps(params.steps_per_task)


def _is_counted(state: Any, params: Any) -> jax.Array:
    return ~state.pinned & (params.task_id < 0)
