"""Playing the episodes that are asked for, and handing them over one at a time."""

from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces

from jaxenvs.core.checks import key_from_seed
from jaxenvs.core.environment import Env
from jaxenvs.core.episodes import (
    divergences,
    episode_length,
    first_episode,
    judges_last_step,
    seconds_per_action,
    success_flag,
)
from jaxenvs.core.foreign import as_env
from jaxenvs.core.machine.limits import bytes_of, check_memory
from jaxenvs.core.rollout import Agent, Trajectory, advance, begin, with_last
from jaxenvs.demonstrations.cameras import checked_cameras, describe_cameras
from jaxenvs.demonstrations.episode import Episode
from jaxenvs.demonstrations.replay import SIDE, check_camera, draw, named_arrays
from jaxenvs.demonstrations.request import Request
from jaxenvs.demonstrations.starts import DistinctStarts, with_own_starts
from jaxenvs.storage.sources import sources_of

PATIENCE = 200
_MOST_WORLDS = 256
_MOST_WORLDS_WITH_CAMERAS = 64  # Pictures then take most of the time, so more would gain nothing.
_BYTES_PER_BATCH = 64 << 20
_LEAST_WORLDS_FOR_RETRIES = 16


class Recorder:
    """Iterating gives the episodes of a request. Making it checks the request, and plays nothing.

    Episode `i` of a seed is always the same, and is of task `i` modulo the number of tasks. An `i`
    is skipped if it repeats a start, or fails where only successes are kept.

    Attributes:
        metadata: What the dataset says of itself. `attempts` and `diverged` grow as it plays.
        shapes: An `Episode` of the shapes and types of the longest possible one.
        has_success: Whether the environment has a success flag.
        successes: How many of the episodes given so far are solved.
    """

    def __init__(self, request: Request) -> None:
        self.request = request
        player = with_own_starts(request)
        env, self.params, self._agent = player.env, player.params, player.agent
        self.env, self._inner = env, as_env(env.unwrapped)
        self._cameras = checked_cameras(request.cameras)
        self._size = tuple(SIDE if x is None else x for x in (request.width, request.height))
        for camera in self._cameras.values():
            check_camera(self._inner, camera, *self._size)
        self.action_space = env.action_space(self.params)
        if not isinstance(self.action_space, spaces.Box | spaces.Discrete):
            raise ValueError(f"The actions of {request.env_id} must be one array to be recorded.")
        if request.noise and not isinstance(self.action_space, spaces.Box):
            raise ValueError(f"The actions of {request.env_id} are discrete, and take no noise.")

        names = list(env.task_names)
        if names == [env.name] and not env.task_descriptions:
            names = [request.env_id]
        takes_turns = hasattr(self.params, "task_id") and self.params.task_id < 0
        self._turns = len(names) if takes_turns else 1
        self._play, self._arrange = jax.jit(self._play_all), jax.jit(self._by_world)
        self._measure()
        self.successes = 0
        self.metadata: dict[str, Any] = {
            "env_id": request.env_id,
            "options": player.options,
            "sources": sources_of(env),
            "seed": int(request.seed),
            "noise": float(request.noise),
            "backend": env.backend,
            "task_names": names,
            "task_descriptions": list(env.task_descriptions or names),
            "policy": player.name,
            "only_successes": bool(request.only_successes),
            "success_at": "last step" if self._judges_last_step else "any step",
            "fps": steps_per_second(env),
            "cameras": describe_cameras(self._cameras),
            "attempts": [0] * len(names),
            "diverged": 0,
        }

    def __iter__(self) -> Iterator[Episode]:
        request, tasks = self.request, self._turns
        wanted = request.episodes // tasks + (np.arange(tasks) < request.episodes % tasks)
        failures = np.zeros(tasks, int)
        starts = DistinctStarts(self._starts_of, tasks)
        numbers = (number for number in starts if wanted[number % tasks])
        while wanted.any():
            batch = np.fromiter(numbers, np.int32, self._worlds)
            played = jax.device_get(self._play(batch))
            for world, turn in enumerate(batch % tasks):
                if not wanted[turn]:
                    continue
                steps = jax.tree.map(lambda x, world=world: x[world].copy(), played)
                task_id = int(steps.pop("task_id"))
                length = self._count(task_id, steps)
                is_solved = bool(steps.pop("is_solved"))
                if request.only_successes and not is_solved:
                    failures[turn] += 1
                    self._check_patience(task_id, failures[turn], request.episodes - wanted.sum())
                    continue
                failures[turn] = 0
                wanted[turn] -= 1
                self.successes += is_solved
                starts.warn_if_repeated(batch[world], self.metadata["task_names"][task_id])
                yield self._episode(task_id, steps, length)
            del played  # or two batches would be in memory at once

    def episode_from(
        self, params: Any, steps: Sequence[Trajectory], obs: Any, state: Any
    ) -> Episode:
        """Count and give an episode that was played elsewhere. If it has not ended, it is cut.

        Args:
            params: The recorder's, in the episode's task.
            steps: Each of one world, with its state and with no leading axes.
            obs, state: Those after the last step.
        """
        *early, last = steps
        last = last.replace(truncated=last.truncated | ~last.terminated)
        # Padded to the time limit, so that episodes of every length share a program.
        spare = episode_length(self.env, self.params) - len(steps)
        padded = [*early, last, *[last.replace(obs=obs, state=state)] * spare]
        run = jax.tree.map(lambda *x: np.stack(x)[:, None], *padded)
        end = jax.tree.map(lambda x: np.asarray(x)[None], (obs, state))
        played = jax.tree.map(lambda x: np.array(x)[0, ...], self._arrange(params, run, *end))
        task_id = int(played.pop("task_id"))
        length = self._count(task_id, played)
        self.successes += bool(played.pop("is_solved"))
        return self._episode(task_id, played, length)

    def _measure(self) -> None:
        """Find the shapes, and how many worlds to play at once."""
        request = self.request
        steps = jax.eval_shape(
            lambda: jax.tree.map(itemgetter(0), self._play_all(jnp.zeros(1, jnp.int32)))
        )
        self.has_success = steps["success"] is not None
        if request.only_successes and not self.has_success:
            raise ValueError(f"{request.env_id} has no success flag, so nothing can be kept by it.")
        width, height = self._size
        picture = jax.ShapeDtypeStruct((len(steps["rewards"]) + 1, height, width, 3), np.uint8)
        self.shapes = self._assemble(0, steps, dict.fromkeys(self._cameras, picture))
        needed = bytes_of(steps) + bytes_of(self.shapes.pictures)
        check_memory(f"One episode of {request.env_id}", needed, on_host=True)
        useful = max(request.episodes, _LEAST_WORLDS_FOR_RETRIES * request.only_successes)
        most = _MOST_WORLDS_WITH_CAMERAS if self._cameras else _MOST_WORLDS
        self._worlds = max(min(useful, most, _BYTES_PER_BATCH // bytes_of(steps)), 1)

    def _params_and_keys(self, numbers: jax.Array) -> tuple[Any, jax.Array]:
        params, key = self.params, key_from_seed(self.request.seed)
        if hasattr(params, "task_id"):
            params = params.replace(task_id=numbers % self._turns + max(int(params.task_id), 0))
        return params, jax.vmap(jax.random.fold_in, (None, 0))(key, numbers)

    def _starts_of(self, numbers: jax.Array) -> Any:
        params, keys = self._params_and_keys(numbers)
        return begin(self._inner, params, Agent(None), keys).state

    def _play_all(self, numbers: jax.Array) -> dict[str, Any]:
        """The episodes with these numbers, as arrays with a row for each."""
        env, space, noise = self.env, self.action_space, self.request.noise
        params, keys = self._params_and_keys(numbers)

        def act(key: jax.Array, obs: Any, state: Any, memory: Any) -> tuple[jax.Array, Any]:
            action, memory = self._agent.act(jax.random.fold_in(key, 1), obs, state, memory)
            action = jnp.asarray(action, space.dtype)
            if isinstance(space, spaces.Box):
                action += noise * jax.random.normal(key, action.shape, action.dtype)
                action = action.clip(space.low, space.high)
            return action, memory

        agent, length = self._agent._replace(act=act), episode_length(env, self.params)
        first = begin(env, params, agent, keys)
        last, steps = advance(env, params, agent, first, length, autoreset=False, keep_states=True)
        return self._by_world(params, steps, last.obs, last.state)

    def _by_world(self, params: Any, steps: Trajectory, obs: Any, state: Any) -> dict[str, Any]:
        """What is stored of these steps, which led to `obs` and `state`."""
        env = self.env
        states, success = env.unwrap(with_last(steps.state, state)), success_flag(steps.info)
        self._judges_last_step = judges_last_step(env, steps.info)
        own_state = getattr(self._inner, "last_proprioception", None)
        by_step = {
            "observations": with_last(steps.obs, obs),
            "states": states if self.request.states or self._cameras else None,
            "proprioception": own_state and jax.vmap(jax.vmap(own_state))(states),
            "actions": steps.action,
            "rewards": steps.reward,
            "success": None if success is None else success > 0,
            "terminated": steps.terminated,
            "truncated": steps.truncated.at[-1].set(True),
            "diverged": divergences(steps),
        }
        task_id = jnp.broadcast_to(getattr(params, "task_id", 0), steps.reward.shape[1:]).clip(0)
        return jax.tree.map(lambda x: x.swapaxes(0, 1), by_step) | {
            "task_id": steps.info["task_id"][0] if "task_id" in steps.info else task_id,
            "is_solved": first_episode(env, params, steps).success > 0,
        }

    def _count(self, task_id: int, steps: dict[str, Any]) -> int:
        """Count an attempt, and give its length. A divergence truncates it one step earlier."""
        last = int((steps["terminated"] | steps["truncated"] | steps["diverged"]).argmax())
        self.metadata["attempts"][task_id] += 1
        if not steps["diverged"][last]:
            return last + 1
        if last == 0:
            raise FloatingPointError(
                f"An episode of {self.metadata['task_names'][task_id]} diverged at its first step."
                " Are the policy's actions finite?"
            )
        self.metadata["diverged"] += 1
        steps["truncated"][last - 1] = True
        return last

    def _check_patience(self, task_id: int, failures: int, kept: int) -> None:
        if failures >= (self.request.patience or PATIENCE):
            raise RuntimeError(
                f"The policy failed at {self.metadata['task_names'][task_id]} {failures} times in a"
                f" row, with {kept} of {self.request.episodes} episodes found. Nothing was written."
                " Keep failures too, or raise the patience."
            )

    def _episode(self, task_id: int, steps: dict[str, Any], length: int) -> Episode:
        spare = len(steps["rewards"]) - length
        steps = jax.tree.map(lambda x: x[: len(x) - spare], steps)
        pictures = {
            name: draw(self._inner, self.params, steps["states"], camera, *self._size)
            for name, camera in self._cameras.items()
        }
        return self._assemble(task_id, steps, pictures)

    def _assemble(self, task_id: int, steps: dict[str, Any], pictures: dict[str, Any]) -> Episode:
        states = named_arrays(steps["states"]) if self.request.states else {}
        if steps["success"] is None:
            steps = steps | {"success": np.zeros(steps["rewards"].shape, bool)}
        return Episode(
            task_id,
            steps["observations"],
            states,
            pictures,
            *(steps[x] for x in Episode._fields[4:]),
        )


def steps_per_second(env: Env) -> float | None:
    if (seconds := seconds_per_action(env)) is None:
        return env.steps_per_second and env.steps_per_second / env.steps_per_action
    rate = round(1 / seconds, 9)
    return int(rate) if rate.is_integer() else rate
