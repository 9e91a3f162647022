"""The last steps of every world, kept on the device, and drawing from them with hindsight."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from flax import struct

from jaxenvs.core.episodes import episode_numbers
from jaxenvs.core.transforms.batching import select

Score = Callable[[Any, Any], tuple[Any, Any]]  # a reward and a termination, from two goals
_EVENTFUL_SHARE, _CANDIDATES = 0.6, 16


class Transition(NamedTuple):
    """One step. `next_obs` is from before any reset, and `ended` includes truncation."""

    obs: Any
    draw: jax.Array
    reward: jax.Array
    next_obs: Any
    terminated: jax.Array
    ended: jax.Array
    task: jax.Array


@struct.dataclass
class Replay:
    """A ring for each world, so it is sharded as the worlds are.

    Attributes:
        head: The place in each ring that the next step takes.
        filled: How many of the places before that hold steps.
        episode: For each step, its episode's number, modulo the ring's length.
        newest: For each such number, the place of that episode's newest step.
    """

    steps: Transition
    head: jax.Array
    filled: jax.Array
    episode: jax.Array
    newest: jax.Array

    @classmethod
    def empty(cls, example: Transition, worlds: int, length: int) -> Self:
        steps = jax.tree.map(lambda x: jnp.zeros((worlds, length, *x.shape), x.dtype), example)
        shapes = worlds, worlds, (worlds, length), (worlds, length)
        return cls(steps, *(jnp.zeros(shape, jnp.int32) for shape in shapes))

    def add(self, new: Transition) -> "Replay":
        """Write steps whose arrays start with (steps, worlds) over as many of the oldest."""
        (worlds, length), count = self.episode.shape, len(new.reward)
        rows, order = jnp.arange(worlds), jnp.arange(count, dtype=jnp.int32)[:, None]
        places, latest = (self.head + order) % length, (self.head - 1) % length
        current = self.episode[rows, latest] + self.steps.ended[rows, latest]
        numbers = (current + episode_numbers(new.ended)) % length
        ends = jax.lax.cummin(jnp.where(new.ended, order, count - 1), reverse=True)

        def write(ring: jax.Array, values: jax.Array) -> jax.Array:
            return ring.at[rows, places].set(values.astype(ring.dtype), unique_indices=True)

        return Replay(
            steps=jax.tree.map(write, self.steps, new),
            head=(self.head + count) % length,
            filled=jnp.minimum(self.filled + count, length),
            episode=write(self.episode, numbers),
            newest=self.newest.at[rows, numbers].set((self.head + ends) % length),
        )

    def draw(self, key: jax.Array, hindsight: float, score: Score | None) -> Transition:
        """One step. With the chance `hindsight`, its goal is one that its episode went on to reach.

        `score(achieved_goal, desired_goal)` then gives the reward, and whether that terminates. A
        step that terminated keeps its own goal, since another might not have ended there.
        """
        if not hindsight or score is None:
            return self._at(*self._any(*jax.random.uniform(key, (2,))))
        numbers = jax.random.uniform(key, (3 + 2 * _CANDIDATES,))
        in_future, chance, for_event = numbers[:3]
        worlds, places = self._any(*numbers[3:].reshape(2, -1))
        # At first hardly any episode moves the object, and the others teach nothing about it.
        is_eventful = jax.vmap(partial(self._is_before_change, score))(worlds, places)
        chosen = jnp.argmax(is_eventful & (for_event < _EVENTFUL_SHARE))
        world, place = worlds[chosen], places[chosen]
        step = self._at(world, place)
        length = self.episode.shape[1]
        ahead = _below((self._last(world, place) - place) % length + 1, in_future)
        later = (place + ahead) % length
        goal = {"desired_goal": self.steps.next_obs["achieved_goal"][world, later]}
        reward, terminated = score(step.next_obs["achieved_goal"], goal["desired_goal"])
        relabelled = step._replace(
            obs=step.obs | goal,
            next_obs=step.next_obs | goal,
            reward=reward.astype(jnp.float32),
            terminated=terminated,
        )
        return select((chance < hindsight) & ~step.terminated, relabelled, step)

    def _any(self, in_worlds: jax.Array, in_past: jax.Array) -> tuple[jax.Array, jax.Array]:
        """A world and a filled place in its row, from two uniform numbers."""
        worlds, length = self.episode.shape
        world = _below(worlds, in_worlds)
        return world, (self.head[world] - 1 - _below(self.filled[world], in_past)) % length

    def _last(self, world: jax.Array, place: jax.Array) -> jax.Array:
        """The place of the newest step in the same episode."""
        return self.newest[world, self.episode[world, place]]

    def _at(self, world: jax.Array, place: jax.Array) -> Transition:
        return jax.tree.map(lambda x: x[world, place], self.steps)

    def _is_before_change(self, score: Score, world: jax.Array, place: jax.Array) -> jax.Array:
        """Whether what the episode achieves in the end is not yet achieved at this step."""
        now = self.steps.obs["achieved_goal"][world, place]
        end = self.steps.next_obs["achieved_goal"][world, self._last(world, place)]
        return score(now, end)[0] < score(end, end)[0]


def _below(count: Any, fraction: jax.Array) -> jax.Array:
    return jnp.minimum((fraction * count).astype(jnp.int32), count - 1)
