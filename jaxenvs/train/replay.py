"""The last steps of every world, kept on the device, and drawing from them with hindsight."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from flax import struct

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
    """A row for each world, with its newest step last. So it is sharded as the worlds are.

    Attributes:
        filled: How many of each row's last places hold steps.
        last: For each step, the place of the newest one of its episode.
    """

    steps: Transition
    filled: jax.Array
    last: jax.Array

    @classmethod
    def empty(cls, example: Transition, worlds: int, length: int) -> Self:
        steps = jax.tree.map(lambda x: jnp.zeros((worlds, length, *x.shape), x.dtype), example)
        return cls(steps, jnp.zeros(worlds, jnp.int32), jnp.zeros((worlds, length), jnp.int32))

    def add(self, new: Transition) -> "Replay":
        """Append steps whose arrays start with (steps, worlds), and drop as many of the oldest."""
        length, count = self.last.shape[1], len(new.reward)

        def append(old: jax.Array, added: jax.Array) -> jax.Array:
            return jnp.concatenate([old[:, count:], added.swapaxes(0, 1).astype(old.dtype)], 1)

        steps = jax.tree.map(append, self.steps, new)
        ends = jnp.where(steps.ended, jnp.arange(length, dtype=jnp.int32), length - 1)
        last = jax.lax.associative_scan(jnp.minimum, ends, reverse=True, axis=1)
        return Replay(steps, jnp.minimum(self.filled + count, length), last)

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
        later = place + _below(self.last[world, place] - place + 1, in_future)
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
        worlds, length = self.last.shape
        world = _below(worlds, in_worlds)
        return world, length - 1 - _below(self.filled[world], in_past)

    def _at(self, world: jax.Array, place: jax.Array) -> Transition:
        return jax.tree.map(lambda x: x[world, place], self.steps)

    def _is_before_change(self, score: Score, world: jax.Array, place: jax.Array) -> jax.Array:
        """Whether what the episode achieves in the end is not yet achieved at this step."""
        now = self.steps.obs["achieved_goal"][world, place]
        end = self.steps.next_obs["achieved_goal"][world, self.last[world, place]]
        return score(now, end)[0] < score(end, end)[0]


def _below(count: Any, fraction: jax.Array) -> jax.Array:
    return jnp.minimum((fraction * count).astype(jnp.int32), count - 1)
