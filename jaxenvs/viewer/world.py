"""One world, stepped a step at a time."""

from operator import itemgetter
from typing import Any

import jax
import numpy as np

from jaxenvs.core.checks import key_from_seed
from jaxenvs.core.environment import Env
from jaxenvs.core.episodes import (
    FirstEpisode,
    episode_length,
    first_episode,
    seconds_per_action,
    successes,
)
from jaxenvs.core.foreign import as_env
from jaxenvs.core.rollout import Agent, Carry, Trajectory, advance, begin
from jaxenvs.core.spaces import FlatSpace
from jaxenvs.evaluation.host_policy import GIVEN

_UNTIMED_STEP_SECONDS = 0.2


class World:
    """An episode at a time, with no autoreset. Call `reset` first.

    Attributes:
        inner: The environment without its wrappers.
        tasks: The names of the tasks that `reset` can choose among.
        episode: How many episodes have begun.
        played: How this one has gone, in NumPy's numbers.
        plot: The reward and the success flag of each of its steps.
        steps: Those steps, with their states, if `keeps_steps`.
    """

    def __init__(self, env: Env, params: Any, seed: int, keeps_steps: bool = False) -> None:
        self.env, self.params, self.inner = env, params, as_env(env.unwrapped)
        self.actions = FlatSpace.of_space(env.action_space(params), bounds=True)
        self.seconds_per_step = seconds_per_action(env) or _UNTIMED_STEP_SECONDS
        self.time_limit = episode_length(env, params)
        has_choice = len(env.task_names) > 1 and hasattr(params, "task_id")
        self.tasks = list(env.task_names) if has_choice else []
        self.episode, self._key, self._keeps_steps = 0, key_from_seed(seed), keeps_steps
        self._begin, self._advance = jax.jit(self._first), jax.jit(self._next)

    @property
    def inner_state(self) -> Any:
        return self.env.unwrap(self.now.state)

    def reset(self, task: int) -> None:
        self.task, self.episode = task, self.episode + 1
        self.now, played = self._begin(self.episode, task)
        self.played: FirstEpisode = jax.device_get(played)
        self.plot: list[tuple[float, float]] = []
        self.steps: list[Trajectory] = []

    def step(self, action: Any) -> Trajectory:
        # In one type whoever chose it, so that the physics is compiled once.
        parts = zip(self.actions.split(action), self.actions.leaves, strict=True)
        action = self.actions.join(np.asarray(part, leaf.dtype) for part, leaf in parts)
        self.now, step, figures = self._advance(self.now, self.played, action, self.task)
        self.played, reward, success = jax.tree.map(np.asarray, figures)
        self.plot.append((float(reward), float(success)))
        if self._keeps_steps:
            self.steps.append(jax.tree.map(np.array, step))
        return step

    def params_in(self, task: Any) -> Any:
        return self.params.replace(task_id=task) if self.tasks else self.params

    def _first(self, episode: Any, task: Any) -> tuple[Carry, FirstEpisode]:
        keys = jax.random.fold_in(self._key, episode)[None]
        worlds = begin(self.env, self.params_in(task), Agent(None), keys)
        return _only((worlds, FirstEpisode.initial(1)))

    def _next(self, now: Carry, played: FirstEpisode, action: Any, task: Any) -> Any:
        env, params = self.env, self.params_in(task)
        worlds, played = as_batch((now._replace(memory=action), played))
        worlds, steps = advance(
            env, params, GIVEN, worlds, 1, autoreset=False, keep_states=self._keeps_steps
        )
        figures = first_episode(env, params, steps, played), steps.reward[0], successes(steps)[0]
        return _only((worlds._replace(memory=None), _only(steps), figures))


def as_batch(world: Any) -> Any:
    return jax.tree.map(itemgetter(None), world)


def _only(batch: Any) -> Any:
    return jax.tree.map(itemgetter(0), batch)
