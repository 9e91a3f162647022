"""Playing the episodes that are asked for, and handing them over one at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces

from jaxenvs.core.checks import check_count, check_flag, key_from_seed
from jaxenvs.core.episodes import (
    WithState,
    episode_length,
    first_episode,
    from_reset_on,
    innermost_state,
    judges_last_step,
    play_episode,
    seconds_per_action,
    steps_per_action,
    success_flag,
)
from jaxenvs.core.machine.limits import bytes_of, check_memory
from jaxenvs.core.protocols import (
    ChoosesTask,
    DescribesTasks,
    HasFrameRate,
    HasTasks,
    Robot,
    offers,
)
from jaxenvs.demonstrations.cameras import checked_cameras, describe_cameras
from jaxenvs.demonstrations.episode import Episode
from jaxenvs.demonstrations.replay import SIDE, check_camera, draw, named_arrays
from jaxenvs.demonstrations.starts import DistinctStarts, with_own_starts
from jaxenvs.storage.sources import sources_of
from jaxenvs.wrappers.base import innermost

PATIENCE = 200
_MOST_EPISODES = 10**7
_MOST_WORLDS = 256
_MOST_WORLDS_WITH_CAMERAS = 64  # Pictures then take most of the time, so more would gain nothing.
_BYTES_PER_BATCH = 64 << 20
_LEAST_WORLDS_FOR_RETRIES = 16


@dataclass(frozen=True)
class Request:
    """The arguments of `collect`, which says what they mean."""

    env_id: str
    episodes: int
    seed: int = 0
    noise: float = 0.0
    options: dict[str, Any] | None = None
    policy: Any = "expert"
    sample: bool = False
    only_successes: bool = False
    patience: int | None = None
    cameras: str | Sequence[str] | Mapping[str, Any] = field(default_factory=tuple)
    width: int | None = None
    height: int | None = None
    states: bool = False

    def __post_init__(self) -> None:
        check_count("episodes", self.episodes, most=_MOST_EPISODES)
        key_from_seed(self.seed)
        if not 0 <= self.noise < np.inf:
            raise ValueError(f"noise must be zero or more, not {self.noise}.")
        for name in ("sample", "only_successes", "states"):
            check_flag(name, getattr(self, name))
        if self.patience is not None:
            check_count("patience", self.patience)
            if not self.only_successes:
                raise ValueError("patience has a meaning only when only successes are kept.")
        if not self.cameras and (self.width, self.height) != (None, None):
            raise ValueError("width and height are those of pictures: name a camera too.")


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
        env, self.params, self._act = player.env, player.params, player.act
        self.env, self._inner = env, innermost(env)
        self._cameras = checked_cameras(request.cameras)
        self._size = tuple(SIDE if x is None else x for x in (request.width, request.height))
        for camera in self._cameras.values():
            check_camera(self._inner, camera, *self._size)
        self.action_space = env.action_space(self.params)
        if not isinstance(self.action_space, spaces.Box | spaces.Discrete):
            raise ValueError(f"The actions of {request.env_id} must be one array to be recorded.")
        if request.noise and not isinstance(self.action_space, spaces.Box):
            raise ValueError(f"The actions of {request.env_id} are discrete, and take no noise.")

        names = list(env.task_names) if offers(env, HasTasks) else [request.env_id]
        takes_turns = offers(self.params, ChoosesTask) and self.params.task_id < 0
        self._turns = len(names) if takes_turns else 1
        self._play = jax.jit(jax.vmap(self._play_one))
        self._measure()
        self.successes = 0
        self.metadata: dict[str, Any] = {
            "env_id": request.env_id,
            "options": player.options,
            "sources": sources_of(env),
            "seed": int(request.seed),
            "noise": float(request.noise),
            "backend": env.backend if offers(env, Robot) else None,
            "task_names": names,
            "task_descriptions": list(env.task_descriptions)
            if offers(env, DescribesTasks)
            else names,
            "policy": player.name,
            "only_successes": bool(request.only_successes),
            "success_at": "last step" if self._judges_last_step else "any step",
            "fps": _steps_per_second(env),
            "cameras": describe_cameras(self._cameras),
            "attempts": [0] * len(names),
            "diverged": 0,
        }

    def __iter__(self) -> Iterator[Episode]:
        request, tasks = self.request, self._turns
        wanted = request.episodes // tasks + (np.arange(tasks) < request.episodes % tasks)
        failures = np.zeros(tasks, int)
        starts = DistinctStarts(self._start_of, tasks)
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

    def _measure(self) -> None:
        """Find the shapes, and how many worlds to play at once."""
        request = self.request
        steps = jax.eval_shape(self._play_one, np.int32(0))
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

    def _params_and_key(self, number: jax.Array) -> tuple[Any, jax.Array]:
        params = self.params
        if offers(params, ChoosesTask):
            params = params.replace(task_id=number % self._turns + max(int(params.task_id), 0))
        return params, jax.random.fold_in(key_from_seed(self.request.seed), number)

    def _start_of(self, number: jax.Array) -> Any:
        """The first state of an episode, from the key that `play_episode` resets with."""
        params, key = self._params_and_key(number)
        return self._inner.reset(jax.random.split(key)[0], params)[1]

    def _play_one(self, number: jax.Array) -> dict[str, Any]:
        env, space, noise = self.env, self.action_space, self.request.noise
        params, key = self._params_and_key(number)

        def act(key: jax.Array, seen: Any, _: None) -> tuple[jax.Array, None]:
            obs, state = seen
            action = self._act(jax.random.fold_in(key, 1), obs, innermost_state(env, state), params)
            action = jnp.asarray(action, space.dtype)
            if isinstance(space, spaces.Box):
                action += noise * jax.random.normal(key, action.shape, action.dtype)
                action = action.clip(space.low, space.high)
            return action, None

        length = episode_length(env, self.params)
        _, steps = play_episode(WithState(env), params, length, act, None, key)
        observations, states = from_reset_on(steps)
        states, success = innermost_state(env, states), success_flag(steps.info)
        truncated = steps.truncated | steps.info["truncated"]
        self._judges_last_step = judges_last_step(env, steps.info)
        task_id = params.task_id if offers(params, ChoosesTask) else 0
        return {
            "task_id": steps.info["task_id"][0] if "task_id" in steps.info else task_id,
            "is_solved": first_episode(env, params, steps, steps.terminated | truncated).success
            > 0,
            "observations": observations,
            "states": states if self.request.states or self._cameras else None,
            "proprioception": jax.vmap(self._inner._proprioception_in)(states)
            if offers(env, Robot)
            else None,
            "actions": steps.action,
            "rewards": steps.reward,
            "success": None if success is None else success > 0,
            "terminated": steps.terminated,
            "truncated": truncated,
            "diverged": steps.info.get("diverged", jnp.zeros(length, bool)),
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


def _steps_per_second(env: Any) -> float | None:
    if offers(env, HasFrameRate):
        return env.steps_per_second / steps_per_action(env)
    if not offers(env, Robot):
        return None
    rate = round(1 / seconds_per_action(env), 9)
    return int(rate) if rate.is_integer() else rate
