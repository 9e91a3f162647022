"""The policies that can act in the viewer's world."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxenvs.core.environment import Env
from jaxenvs.core.rollout import Agent, Carry, Trajectory
from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.evaluation.host_policy import HostPolicy
from jaxenvs.train.checkpoint import CHECKPOINT, Run, load_seeds
from jaxenvs.viewer.world import World, as_batch


class Actor:
    """Whoever chooses the actions.

    Attributes:
        wants_step: Whether it has the world move even while that is paused.
    """

    wants_step = False

    def begin(self, world: World) -> None:
        """An episode has begun."""

    def step(self, world: World) -> None:
        """Take one step in it."""
        raise NotImplementedError


class Compiled(Actor):
    """An agent that JAX can trace. Another with arrays of the same shapes shares its program."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent

    def begin(self, world: World) -> None:
        self._memory = self.agent.first_memory

    def step(self, world: World) -> None:
        action, memory = _act(world.env, self.agent, world.now._replace(memory=self._memory))
        step = world.step(action)
        self._memory = None if memory is None else _after(world.env, self.agent, memory, step)


@owned_jit()
def _act(env: Env, agent: Agent, now: Carry) -> tuple[Any, Any]:
    _, key, _ = jax.random.split(now.key, 3)  # the one that `advance` gives an agent
    return agent.act(key, now.obs, now.state, now.memory)


@owned_jit()
def _after(env: Env, agent: Agent, memory: Any, step: Trajectory) -> Any:
    return agent.after(memory, step)


class OnHost(Actor):
    """A policy in ordinary Python, which sees a batch of one world."""

    def __init__(self, policy: Any, world: World) -> None:
        self._policy = HostPolicy(policy, world.env, world.params)
        self._chunk: deque[Any] = deque()

    def begin(self, world: World) -> None:
        self._chunk.clear()

    def step(self, world: World) -> None:
        if not self._chunk:
            if starts := not world.plot:
                self._policy.reset()
            worlds = as_batch(jax.tree.map(np.asarray, world.now._replace(key=0)))
            flags = np.array([starts]), np.array([True])
            self._chunk.extend(self._policy.actions(world.params, worlds, *flags))
        world.step(jax.tree.map(lambda x: x[0], self._chunk.popleft()))


class Following(Compiled):
    """The newest policy in a run's folder. It only reads the checkpoint, and takes no lock.

    Attributes:
        seeds: Each seed's run and policy, as last read.
        tasks: As for `Policy`, if it plays in another id than its own.
        error: Why the newest checkpoint is not the one that acts, if it is not.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tasks: tuple[str, ...] = ()
        self._stamp, self.seeds = self._stamp_now(), load_seeds(folder)
        self.error: Exception | None = None
        self._reading: Future[Any] | None = None
        self._thread = ThreadPoolExecutor(1)  # A replay buffer takes seconds to read.
        self.choose(0)

    @property
    def run(self) -> Run:
        return self.seeds[self._index][0]

    def choose(self, index: int) -> None:
        self._index, self.agent = index, Agent.of(self.seeds[index][1].replace(tasks=self.tasks))

    def refresh(self) -> None:
        """Take up a newer checkpoint, without waiting for it to be read."""
        if self._reading is None:
            if (stamp := self._stamp_now()) != self._stamp:
                self._stamp, self._reading = stamp, self._thread.submit(load_seeds, self.folder)
        elif self._reading.done():
            reading, self._reading = self._reading, None
            try:
                if _identity(seeds := reading.result()) != _identity(self.seeds):
                    raise ValueError(f"{self.folder} now holds another run. View it afresh.")
                self.seeds, self.error = seeds, None
                self.choose(self._index)
            except (OSError, ValueError) as error:
                self.error = error

    def _stamp_now(self) -> Any:
        try:
            file = (self.folder / CHECKPOINT).stat()
        except OSError:
            return None
        return file.st_ino, file.st_mtime_ns


def _identity(seeds: list[tuple[Run, Any]]) -> list[Any]:
    return [(run.env_id, run.env_options, run.config.seed, run.network) for run, _ in seeds]
