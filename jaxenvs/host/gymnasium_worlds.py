"""Gymnasium environments as a batch of host worlds."""

from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial
from typing import Any

import gymnasium
import numpy as np

from jaxenvs.core.checks import check_flag, check_host_callbacks
from jaxenvs.core.spaces import FlatSpace
from jaxenvs.host.host_env import HostEnv, HostParams
from jaxenvs.host.spaces import to_gymnax
from jaxenvs.host.worlds import HostStep, Worlds

_MOST_WORLDS = 4096


class GymnasiumWorlds(Worlds):
    """`num_envs` environments from `factory`, each living in a thread of its own if `threads`."""

    def __init__(
        self,
        factory: Callable[[], gymnasium.Env],
        num_envs: int,
        info: Mapping[str, Any],
        threads: bool,
    ) -> None:
        if not isinstance(num_envs, int | np.integer) or not 1 <= num_envs <= _MOST_WORLDS:
            raise ValueError(f"num_envs must be from 1 to {_MOST_WORLDS}, not {num_envs!r}.")
        self.num_envs = int(num_envs)
        self.info = {key: np.asarray(value) for key, value in info.items()}
        self._envs: dict[int, gymnasium.Env] = {}
        self._closed = False
        self._threads = [ThreadPoolExecutor(1, "jaxenvs-world") for _ in range(num_envs * threads)]
        try:
            self.for_each(partial(self._build, factory))
            self._describe()
        except BaseException:
            self.close()
            raise
        # Each world writes its own row, so that frames are copied once and in parallel.
        self._observations, self._final_observations = (
            [np.zeros((num_envs, *x.shape), x.dtype) for x in self._observation_layout.leaves]
            for _ in range(2)
        )
        self._results = HostStep(
            self._observation_layout.join(self._observations),
            self._observation_layout.join(self._final_observations),
            np.zeros(num_envs, np.float32),
            np.zeros(num_envs, bool),
            np.zeros(num_envs, bool),
            {key: np.stack([value] * num_envs) for key, value in self.info.items()},
        )

    @property
    def envs(self) -> list[gymnasium.Env]:
        """The environments, in the order of their worlds."""
        return [self._envs[world] for world in range(self.num_envs)]

    def for_each(self, work: Callable[[int], None]) -> None:
        """Run `work(world)` for all worlds at once, and raise as soon as one of them does."""
        if not self._threads:
            for world in range(self.num_envs):
                work(world)
            return
        futures = [thread.submit(work, world) for world, thread in enumerate(self._threads)]
        for future in wait(futures, return_when=FIRST_EXCEPTION).done:
            future.result()

    def reset(self, seeds: np.ndarray) -> Any:
        self.for_each(lambda world: self._reset_world(world, seeds[world]))
        return self._results.observation

    def step(
        self, actions: Any, seeds: np.ndarray, time_is_up: np.ndarray, autoreset: bool
    ) -> HostStep:
        layout, results = self._action_layout, self._results
        parts = [
            part.astype(dtype)
            for part, dtype in zip(layout.split(actions), self._action_dtypes, strict=True)
        ]

        def step_world(world: int) -> None:
            action = layout.join(part[world] for part in parts)
            obs, reward, terminated, truncated, info = self._envs[world].step(action)
            truncated = truncated or time_is_up[world]
            results.reward[world] = reward
            results.terminated[world] = terminated
            results.truncated[world] = truncated
            for key, default in self.info.items():
                value = info.get(key)
                results.info[key][world] = default if value is None else value
            if autoreset and (terminated or truncated):
                self._store(self._final_observations, world, obs)
                self._reset_world(world, seeds[world])
            else:
                self._store(self._observations, world, obs)

        self.for_each(step_world)
        return results

    def close(self) -> None:
        self._closed = True
        # Environments close first, which frees any thread that is waiting on a simulator.
        with ExitStack() as stack:
            for thread in self._threads:
                stack.callback(thread.shutdown, cancel_futures=True)
            while self._envs:
                stack.callback(self._envs.popitem()[1].close)

    def _build(self, factory: Callable[[], gymnasium.Env], world: int) -> None:
        env = factory()
        if not isinstance(env, gymnasium.Env):
            raise TypeError(f"The factory must return a gymnasium.Env, not {type(env).__name__}.")
        self._envs[world] = env
        if self._closed:  # Another world failed while this one was being built.
            self._envs.pop(world, env).close()

    def _describe(self) -> None:
        first, *others = envs = self.envs
        if len({id(env.unwrapped) for env in envs}) < len(envs):
            raise ValueError("The factory must return a new environment each time it is called.")
        self.observation_space, self.action_space = first.observation_space, first.action_space
        spaces = self.observation_space, self.action_space
        if any((env.observation_space, env.action_space) != spaces for env in others):
            raise ValueError("All the environments must have the same spaces.")
        self._observation_layout = FlatSpace.of_space(to_gymnax(self.observation_space))
        self._action_layout = FlatSpace.of_space(to_gymnax(self.action_space))
        # The environments get their own dtypes back, where JAX's are narrower.
        self._action_dtypes = [x.pick(self.action_space).dtype for x in self._action_layout.leaves]
        self.max_episode_steps = first.spec.max_episode_steps if first.spec else None

    def _reset_world(self, world: int, seed: np.integer) -> None:
        self._store(self._observations, world, self._envs[world].reset(seed=int(seed))[0])

    def _store(self, buffers: list[np.ndarray], world: int, observation: Any) -> None:
        layout = self._observation_layout
        for buffer, part, leaf in zip(
            buffers, layout.split(observation), layout.leaves, strict=True
        ):
            if np.shape(part) != leaf.shape:
                raise ValueError(
                    f"The observation{leaf.place} has shape {np.shape(part)},"
                    f" but its space says {leaf.shape}."
                )
            buffer[world] = part


def from_gymnasium(
    env: str | Callable[..., gymnasium.Env] | gymnasium.Env,
    num_envs: int = 1,
    *,
    info: Mapping[str, Any] | None = None,
    threads: bool = True,
    **options: Any,
) -> tuple[HostEnv, HostParams]:
    """Drive Gymnasium environments from JAX, and return `(env, params)` as `jaxenvs.make` does.

    Args:
        env: A Gymnasium id, a function that builds an environment or, for one world, an instance.
        num_envs: The number of environments, which is the size that `jax.vmap` must have.
        info: The `info` entries to pass on, each with the value for steps that lack it.
        threads: Step the environments at once. Turn it off for ones that take microseconds.
        **options: Passed to `gymnasium.make` or to the function.
    """
    check_host_callbacks("from_gymnasium")  # before any simulator starts
    check_flag("threads", threads)
    limit = None
    factory: Callable[[], gymnasium.Env]
    if isinstance(env, gymnasium.Env):
        if num_envs != 1 or options:
            raise ValueError(
                "An environment that is already built is one world and takes no options."
                " Pass its id, or a function that builds it."
            )
        factory = lambda: env  # noqa: E731
    elif isinstance(env, str):
        # The time limit moves into the params, where it can be raised as well as lowered.
        limit = options.pop("max_episode_steps", None)
        factory = partial(gymnasium.make, env, max_episode_steps=-1, **options)
    else:
        factory = partial(env, **options)
    worlds = GymnasiumWorlds(factory, num_envs, info or {}, threads)
    first = worlds.envs[0]
    name = first.spec.id if first.spec else type(first.unwrapped).__name__
    if isinstance(env, str):
        worlds.max_episode_steps = limit or gymnasium.spec(name).max_episode_steps
    host_env = HostEnv(worlds, name)
    return host_env, host_env.default_params
