"""Our environment, run from the starts that were recorded in the original."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from jaxenvs.metaworld import MetaWorld
from jaxenvs.parity.original_script import as_stored, mistakes
from jaxenvs.parity.recording import POSITIONS, Recording

# Gives a batch of actions, from each world's task and observation.
Policies = Callable[[Sequence[str], np.ndarray], np.ndarray]


class Playback:
    """One world for each recorded episode. Results have the leading axes (tasks, episodes).

    The loops run in Python, so that replays and policies share one compiled step.

    Args:
        env: Has the recordings' tasks, in their order.
        recordings: One for each task, all with as many episodes.
    """

    def __init__(self, env: MetaWorld, recordings: Sequence[Recording]) -> None:
        if env.task_names != tuple(each.task for each in recordings):
            raise ValueError(f"Pass a recording of each of {env.task_names}, in that order.")
        params, key = env.default_params, jax.random.key(0)  # nothing here is random

        def reset(task_id: jax.Array, variation: jax.Array) -> Any:
            return env.reset_to(variation, params.replace(task_id=task_id))

        def step(state: Any, action: jax.Array) -> Any:
            obs, state, reward, _, info = env.step_env(key, state, action, params)
            return obs, state, reward, info["success"] > 0

        self._shape = (len(recordings), recordings[0].episodes)
        self._episodes = [(each.seed, n) for each in recordings for n in range(each.episodes)]
        self._time_limit = params.max_steps_in_episode
        self._task_ids = np.repeat(np.arange(len(recordings)), recordings[0].episodes)
        self._tasks = np.array(env.task_names)[self._task_ids]
        self._actions = np.concatenate([each.actions for each in recordings], dtype=np.float32)
        self._step, self._expert = jax.jit(jax.vmap(step)), jax.jit(jax.vmap(env.expert))
        variations = [
            np.pad(variation, (0, env.variation_size - len(variation)))
            for each in recordings
            for variation in each.variations
        ]
        self._start = jax.jit(jax.vmap(reset))(self._task_ids, np.array(variations))

    def first_observations(self) -> np.ndarray:
        return self._by_task(self._start[0])

    def replay(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions and rewards, as in a `Recording`, that the recorded actions give here."""
        state, positions, rewards = self._start[1], [], []
        for actions in self._actions.swapaxes(0, 1):
            obs, state, reward, _ = self._step(state, actions)
            positions.append(np.asarray(obs)[:, POSITIONS])
            rewards.append(reward)
        return self._by_task(np.stack(positions, 1)), self._by_task(np.stack(rewards, 1))

    def solved_by_expert(self) -> np.ndarray:
        return self._solved(lambda obs, unsolved: self._expert(obs, self._task_ids))

    def solved_by(self, policies: Policies) -> np.ndarray:
        def act(obs: jax.Array, unsolved: np.ndarray) -> np.ndarray:
            actions = np.zeros_like(self._actions[:, 0])
            actions[unsolved] = policies(self._tasks[unsolved].tolist(), np.asarray(obs)[unsolved])
            return actions

        return self._solved(act)

    def play_clumsily(self, policies: Policies) -> tuple[np.ndarray, np.ndarray]:
        """Each episode's success and return, with the mistakes made in the original."""
        misreadings, tremors = zip(*(mistakes(*each) for each in self._episodes), strict=True)
        (obs, state), rewards, successes = self._start, [], []
        for tremor in np.stack(tremors, 1):
            wanted = policies(self._tasks.tolist(), np.asarray(obs) + misreadings)
            obs, state, reward, success = self._step(state, as_stored(wanted + tremor))
            rewards.append(reward)
            successes.append(success)
        return self._by_task(np.any(successes, 0)), self._by_task(np.sum(rewards, 0))

    def _solved(self, act: Callable[[jax.Array, np.ndarray], Any]) -> np.ndarray:
        (obs, state), solved = self._start, np.zeros(len(self._tasks), bool)
        for _ in range(self._time_limit):
            obs, state, _, success = self._step(state, act(obs, ~solved))
            solved |= np.asarray(success)
            if solved.all():
                break
        return self._by_task(solved)

    def _by_task(self, worlds: Any) -> np.ndarray:
        return np.asarray(worlds).reshape(*self._shape, *worlds.shape[1:])
