"""Our environment, run from the starts that were recorded in the original."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxenvs.core.rollout import Agent, advance, begin
from jaxenvs.metaworld import MetaWorld
from jaxenvs.parity.original_script import as_stored, mistakes
from jaxenvs.parity.recording import POSITIONS, Recording

# Gives a batch of actions, from each world's task and observation.
Policies = Callable[[Sequence[str], np.ndarray], np.ndarray]
_Act = Callable[[int, np.ndarray, np.ndarray], Any]  # of the step, observations and unsolved worlds


class _Played(NamedTuple):
    solved: np.ndarray
    positions: np.ndarray
    rewards: np.ndarray


class Playback:
    """One world for each recorded episode. Results have the leading axes (tasks, episodes).

    The loop runs in Python, so that replays and policies share one compiled step.

    Args:
        env: Has the recordings' tasks, in their order.
        recordings: One for each task, all with as many episodes.
    """

    def __init__(self, env: MetaWorld, recordings: Sequence[Recording]) -> None:
        if env.task_names != tuple(each.task for each in recordings):
            raise ValueError(f"Pass a recording of each of {env.task_names}, in that order.")
        params, agent = env.default_params, Agent(lambda key, obs, state, action: (action, action))

        def reset(task_id: jax.Array, variation: jax.Array) -> Any:
            return env.reset_to(variation, params.replace(task_id=task_id))

        def start(task_ids: jax.Array, variations: jax.Array) -> Any:
            keys = jax.random.split(jax.random.key(0), len(task_ids))  # nothing here is random
            return begin(env, params, agent, keys, jax.vmap(reset)(task_ids, variations))

        def step(worlds: Any, actions: jax.Array) -> Any:
            given = worlds._replace(memory=actions)
            worlds, steps = advance(env, params, agent, given, 1, autoreset=False)
            return worlds._replace(memory=None), steps.reward[0], steps.info["success"][0] > 0

        self._shape = (len(recordings), recordings[0].episodes)
        self._episodes = [(each.seed, n) for each in recordings for n in range(each.episodes)]
        self._time_limit = params.max_steps_in_episode
        self._task_ids = np.repeat(np.arange(len(recordings)), recordings[0].episodes)
        self._tasks = np.array(env.task_names)[self._task_ids]
        self._actions = np.concatenate([each.actions for each in recordings], dtype=np.float32)
        self._step, self._expert = jax.jit(step), jax.jit(jax.vmap(env.expert))
        variations = [
            np.pad(variation, (0, env.variation_size - len(variation)))
            for each in recordings
            for variation in each.variations
        ]
        self._start = jax.jit(start)(self._task_ids, np.array(variations))

    def first_observations(self) -> np.ndarray:
        return self._by_task(self._start.obs)

    def replay(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions and rewards, as in a `Recording`, that the recorded actions give here."""
        played = self._play(lambda step, obs, _: self._actions[:, step], self._actions.shape[1])
        return played.positions, played.rewards

    def solved_by_expert(self) -> np.ndarray:
        return self._solved(lambda step, obs, unsolved: self._expert(obs, self._task_ids))

    def solved_by(self, policies: Policies) -> np.ndarray:
        def act(step: int, obs: np.ndarray, unsolved: np.ndarray) -> np.ndarray:
            actions = np.zeros_like(self._actions[:, 0])
            actions[unsolved] = policies(self._tasks[unsolved].tolist(), obs[unsolved])
            return actions

        return self._solved(act)

    def play_clumsily(self, policies: Policies) -> tuple[np.ndarray, np.ndarray]:
        """Each episode's success and return, with the mistakes made in the original."""
        errors, noises = map(np.array, zip(*(mistakes(*x) for x in self._episodes), strict=True))

        def act(step: int, obs: np.ndarray, unsolved: np.ndarray) -> np.ndarray:
            return as_stored(policies(self._tasks.tolist(), obs + errors) + noises[:, step])

        played = self._play(act, noises.shape[1])
        return played.solved, played.rewards.sum(-1)

    def _solved(self, act: _Act) -> np.ndarray:
        return self._play(act, self._time_limit, until_solved=True).solved

    def _play(self, act: _Act, steps: int, until_solved: bool = False) -> _Played:
        worlds, solved, positions, rewards = self._start, np.zeros(len(self._tasks), bool), [], []
        for step in range(steps):
            actions = np.asarray(act(step, np.asarray(worlds.obs), ~solved), np.float32)
            worlds, reward, success = self._step(worlds, actions)
            solved |= np.asarray(success)
            positions.append(np.asarray(worlds.obs)[:, POSITIONS])
            rewards.append(reward)
            if until_solved and solved.all():
                break
        return _Played(*map(self._by_task, (solved, np.stack(positions, 1), np.stack(rewards, 1))))

    def _by_task(self, worlds: Any) -> np.ndarray:
        return np.asarray(worlds).reshape(*self._shape, *worlds.shape[1:])
