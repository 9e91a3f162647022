"""What a wrapper changes, written once for the functional and the Gymnasium wrappers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces
from gymnax.environments.environment import Environment

from jaxenvs.core.checks import unknown

Entries = dict[str, Any]  # the arrays of an observation, or their spaces, by key


class Simulation(NamedTuple):
    """The environment behind an observation, for the transforms that look at its state."""

    env: Environment
    state: Any
    params: Any


class Transform:
    """Pure functions between a wrapper's observations and actions and the inner environment's.

    What a transform must remember during an episode is its *memory*: a tree of arrays that the
    wrapper stores. `simulation` is a `Simulation`, or None if the transform does not use one.
    `key` is None unless the transform `is_random`.
    """

    is_random: ClassVar[bool] = False

    def space(self, inner: Entries) -> Any:
        """The new observation space. Raises a `ValueError` if the inner one does not suit."""
        raise NotImplementedError

    def start(self, obs: Entries, simulation: Any) -> Any:
        """The memory at an episode's first observation."""
        return None

    def advance(self, memory: Any, obs: Entries) -> Any:
        """The memory after the step that gave `obs`."""
        return memory

    def redraw(self, memory: Any, key: Any) -> Any:
        """The memory with new random numbers, after each `start` and `advance`."""
        return memory

    def act(self, memory: Any, action: Any, key: Any) -> tuple[Any, Any]:
        """The memory before a step, and the action that the inner environment takes."""
        return memory, action

    def observe(self, memory: Any, obs: Entries, simulation: Any) -> Any:
        """The new observation."""
        raise NotImplementedError

    def score(
        self, new_obs: Any, reward: Any, info: Entries, steps_left: Callable[[], Any]
    ) -> tuple[Any, Entries]:
        """The step's reward, and entries to add to its `info`."""
        return reward, {}

    def undo(self, new_obs: Any, inner: Entries) -> Entries:
        """The entries of the inner observation that an expert reads, given the inner spaces."""
        return new_obs


@dataclass(frozen=True)
class SameForm(Transform):
    """Passes observations on as they came: a dict as a dict, and an array as an array."""

    is_dict: bool

    def space(self, inner: Entries) -> Any:
        return spaces.Dict(inner) if self.is_dict else inner["observation"]

    def observe(self, memory: Any, obs: Entries, simulation: Any) -> Any:
        return obs if self.is_dict else obs["observation"]

    def undo(self, new_obs: Any, inner: Entries) -> Entries:
        return by_key(new_obs)


def by_key(value: Any) -> Entries:
    """The entries of an observation or a space. One that is no dict has the key "observation"."""
    if isinstance(value, spaces.Dict):
        return dict(value.spaces)
    return value if isinstance(value, dict) else {"observation": value}


def checked_keys(argument: str, keys: str | Sequence[str]) -> tuple[str, ...]:
    keys = (keys,) if isinstance(keys, str) else tuple(keys)
    if not keys or len(set(keys)) < len(keys):
        raise ValueError(f"{argument} must name one or more keys, each once, not {keys!r}.")
    return keys


def box_at(inner: Entries, key: str) -> spaces.Box:
    """The space of an entry that a transform needs. A discrete one counts as a single number."""
    if key not in inner:
        raise ValueError(
            f"{unknown('observation key', key, inner)} A wrapper that needs a key must go outside"
            " the one that adds it, and inside any that drops it."
        )
    space = inner[key]
    if isinstance(space, spaces.Discrete):
        return spaces.Box(0, space.n - 1, (), space.dtype)
    if not isinstance(space, spaces.Box):
        raise ValueError(f"The observation's entry {key!r} must be one array, not {space}.")
    return space


def with_entries(inner: Entries, added: Entries) -> spaces.Dict:
    if taken := [key for key in added if key in inner]:
        raise ValueError(f"The observation has the keys {taken} already.")
    return spaces.Dict(inner | added)


def array_module(bounds: Iterable[Any]) -> Any:
    """NumPy, so that spaces stay concrete under `jit`, unless a bound is traced already."""
    return jnp if any(isinstance(bound, jax.core.Tracer) for bound in bounds) else np
