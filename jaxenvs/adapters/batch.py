"""Worlds that are reset and stepped together by jitted calls, with NumPy in and out.

Every stateful adapter is a face on a `Batch`. Nothing here resets by itself, so each of them can
end episodes in its own ecosystem's way.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import serialization
from gymnasium.error import ClosedEnvironmentError, ResetNeeded

from jaxenvs.adapters import programs
from jaxenvs.adapters.source import Source
from jaxenvs.adapters.spaces import checked_action, to_gymnasium
from jaxenvs.core.checks import check_count
from jaxenvs.core.sharding import on_host

NO_LIMIT = -1  # as in `gymnasium.make`
_MOST_WORLDS = 1 << 20
_STATE_VERSION = 1


class Outcome(NamedTuple):
    """One step of every world. `info["episode"]`, if there, counts only where one has ended."""

    observation: Any
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    info: dict[str, Any]

    @property
    def done(self) -> np.ndarray:
        return self.terminated | self.truncated

    def info_of(self, world: int) -> dict[str, Any]:
        info = {name: _entry(value, world) for name, value in self.info.items()}
        if not (self.terminated[world] or self.truncated[world]):
            info.pop("episode", None)
        return info

    def old_style_infos(self) -> list[dict[str, Any]]:
        """Each world's info, with what an interface that has one `done` flag would lose."""
        infos = [
            self.info_of(world) | {"TimeLimit.truncated": cut_short}
            for world, cut_short in enumerate((self.truncated > self.terminated).tolist())
        ]
        for world in np.flatnonzero(self.done).tolist():
            infos[world]["terminal_observation"] = row(self.observation, world)
        return infos


def _entry(value: Any, world: int) -> Any:
    if isinstance(value, dict):
        return {name: _entry(part, world) for name, part in value.items()}
    return value.item(world) if value.ndim == 1 else value[world].copy()


def each_array(function: Callable[[Any], Any], tree: Any) -> Any:
    """`jax.tree.map`, without its cost where there is one array, as in most steps."""
    return function(tree) if hasattr(tree, "shape") else jax.tree.map(function, tree)


def row(tree: Any, world: int) -> Any:
    """A copy of one world's part of batched arrays."""
    return each_array(lambda x: np.asarray(x)[world].copy(), tree)


def where(mask: np.ndarray, chosen: Any, others: Any) -> Any:
    """New arrays, with the rows of `chosen` where `mask` is set."""
    if mask.all():
        return jax.tree.map(np.array, chosen)
    return jax.tree.map(lambda a, b: np.where(mask, np.asarray(a).T, b.T).T.copy(), chosen, others)


class Batch:
    """`size` worlds of one environment, each with its own params and random generator.

    Attributes:
        worlds: A Gymnasium environment for each world, which holds what is the world's alone.
        ledger: Arrays on the host, a row for each world, that are part of its saved state.
    """

    def __init__(self, source: Source, size: int, max_episode_steps: int | None = None) -> None:
        check_count("The number of worlds", size)
        if size > _MOST_WORLDS:
            raise ValueError(f"A batch can have {_MOST_WORLDS:,} worlds, not {size:,}.")
        source.check_can_step_without_reset()
        self.source, self.size = source, int(size)
        env, params = source.env, source.params
        if on_host(env) and size != env.num_envs:
            raise ValueError(f"{env.name} was made with num_envs={env.num_envs}, not {size}.")
        if max_episode_steps == NO_LIMIT:
            max_episode_steps = np.iinfo(np.int32).max
        if max_episode_steps is not None:
            check_count("max_episode_steps", max_episode_steps)
            params = params.replace(max_steps_in_episode=max_episode_steps)
        self.observation_space = to_gymnasium(env.observation_space(params))
        self.action_space = to_gymnasium(env.action_space(params))
        self.params = jax.tree.map(
            lambda x: np.full((size, *np.shape(x)), x, jnp.result_type(x)), params
        )
        self.ledger: dict[str, Any] = {"keys": np.zeros((size, 2, 2), np.uint32)}
        self.worlds: list[Any] = []
        self.everyone = np.ones(size, bool)
        self.states: Any = None
        self.closed = False
        self._started, self._all_started = np.zeros(size, bool), False
        # A host simulator restarts within its step, which then gives the next observation too.
        self._following: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"states": jax.device_get(self.states)}

    @property
    def env(self) -> Any:
        return self.source.env

    def only(self, world: int) -> np.ndarray:
        return np.arange(self.size) == world

    def observation(self) -> Any:
        """A copy of every world's latest observation."""
        return jax.tree.map(np.array, self.ledger["observation"])

    def check_open(self) -> None:
        if self.closed:
            raise ClosedEnvironmentError(f"{self.env.name} was used after close().")

    def check_started(self, mask: np.ndarray) -> None:
        self.check_open()
        if not self._all_started and (mask > self._started).any():
            raise ResetNeeded(f"Call reset() before anything else is asked of {self.env.name}.")

    def reset(
        self,
        mask: np.ndarray,
        seeds: Sequence[int | None] | None = None,
        options: Sequence[Mapping[str, Any] | None] | None = None,
    ) -> Any:
        """Start episodes in the worlds of `mask`, and return everyone's observation."""
        self.check_open()
        self._check_divisible(mask)
        variations = {}
        for index in np.flatnonzero(mask).tolist():
            world = self.worlds[index]
            if seeds is not None and seeds[index] is not None:
                world._seed(seeds[index])
            variation = (options[index] or {}).get("variation") if options else None
            variation = self._plan(index, variation)
            if variation is not None:
                variations[index] = variation
        drawn = mask.copy()
        drawn[list(variations)] = False
        if drawn.any():
            self._begin(drawn, *programs.reset(self.env, self.ledger["keys"], self.params))
        if variations:
            table = np.zeros((self.size, self.env.variation_size), np.float32)
            table[list(variations)] = list(variations.values())
            self._begin(mask > drawn, *programs.reset_to(self.env, table, self.params))
        return self.observation()

    def step(self, actions: Any, mask: np.ndarray | None = None) -> Outcome:
        """Step the worlds of `mask`, or all. The other rows of the outcome mean nothing."""
        return self.step_checked(checked_action(self.action_space, actions, (self.size,)), mask)

    def step_checked(self, actions: Any, mask: np.ndarray | None) -> Outcome:
        everyone = mask is None or mask.all()
        mask = self.everyone if mask is None else mask
        self.check_started(mask)
        if not everyone:
            self._check_divisible(mask)
        states, obs, self._following, results = programs.step(
            self.env, self.ledger["keys"], self.states, actions, self.params
        )
        self.states = states if everyone else programs.merge(mask, states, self.states)
        outcome = Outcome(each_array(np.array, obs), *programs.unpack(results))
        outcome = self._after_step(mask, actions, outcome)
        obs, before = outcome.observation, self.ledger["observation"]
        self.ledger["observation"] = (
            each_array(np.array, obs) if everyone else where(mask, obs, before)
        )
        return outcome

    def step_and_restart(self, actions: Any) -> tuple[Any, Outcome]:
        """Step all worlds and reset those that end. Returns the next observation and the step."""
        outcome = self.step(actions)
        done = outcome.done
        if not done.any():
            return outcome.observation, outcome
        if self._following is None:
            return self.reset(done), outcome
        self._begin(self.everyone, self._following, self.states)
        return self.observation(), outcome

    def set_params(self, world: int, params: Any) -> None:
        if type(params) is not type(self.params):
            raise TypeError(f"params must be a {type(self.params).__name__}, not {params!r}.")
        if check := getattr(getattr(self.env, "unwrapped", self.env), "checked_params", None):
            check(params)  # once traced, they are beyond the environment's own checks
        self.params = _with_rows(self.params, [world], [params])

    def save(self, worlds: Sequence[int]) -> list[bytes]:
        """All that decides these worlds' futures, in MessagePack."""
        self._check_copyable(worlds)
        leaves = jax.device_get(jax.tree.leaves(self._contents()))
        return [
            serialization.msgpack_serialize(
                {
                    "version": _STATE_VERSION,
                    "environment": self.env.name,
                    "arrays": [np.asarray(leaf[world]) for leaf in leaves],
                    "own": json.dumps(self.worlds[world]._own_state()),
                },
                in_place=True,
            )
            for world in worlds
        ]

    def load(self, worlds: Sequence[int], saved: Sequence[bytes]) -> None:
        self._check_copyable(worlds)
        leaves, structure = jax.tree.flatten(self._contents())
        records = [self._parsed(blob, leaves) for blob in saved]
        leaves = _with_rows(leaves, worlds, [record["arrays"] for record in records])
        self.states, self.params, self.ledger = jax.tree.unflatten(structure, leaves)
        for world, record in zip(worlds, records, strict=True):
            self.worlds[world]._set_own_state(json.loads(record["own"]))

    def close(self) -> None:
        self.closed = True
        for world in self.worlds:
            world._window.close()
        if on_host(self.env):
            self.env.close()

    def _plan(self, index: int, variation: Any) -> Any:
        """Prepare one world's next episode, and return its variation if it has a chosen one."""
        self.ledger["keys"][index] = self.worlds[index].np_random.integers(1 << 32, size=(2, 2))
        return None if variation is None else self._checked_variation(variation)

    def _checked_variation(self, variation: Any) -> np.ndarray:
        size = getattr(self.env, "variation_size", None)
        if size is None:
            raise ValueError(f"{self.env.name} has no variations to start from.")
        array = np.asarray(variation, np.float32)
        if array.shape != (size,) or not np.isfinite(array).all():
            raise ValueError(f"A variation must be {size} finite numbers, not {variation!r}.")
        return array

    def _begin(self, mask: np.ndarray, obs: Any, states: Any) -> None:
        whole = self.states is None or mask.all()
        self.states = states if whole else programs.merge(mask, states, self.states)
        obs = self._after_reset(mask, jax.tree.map(np.asarray, obs))
        self.ledger["observation"] = where(mask, obs, self.ledger.get("observation", obs))
        self._started |= mask
        self._all_started = bool(self._started.all())

    def _after_reset(self, mask: np.ndarray, observation: Any) -> Any:
        return observation

    def _after_step(self, mask: np.ndarray, actions: Any, outcome: Outcome) -> Outcome:
        return outcome

    def _contents(self) -> tuple[Any, Any, dict[str, Any]]:
        return self.states, self.params, self.ledger

    def _check_divisible(self, mask: np.ndarray) -> None:
        if on_host(self.env) and not mask.all():
            raise ValueError(f"{self.env.name} runs on the host, where all worlds move together.")

    def _check_copyable(self, worlds: Sequence[int]) -> None:
        self.check_started(np.isin(np.arange(self.size), worlds))
        if on_host(self.env):
            raise ValueError(f"{self.env.name} runs on the host, so its state cannot be copied.")

    def _parsed(self, blob: bytes, leaves: list[Any]) -> dict[str, Any]:
        try:
            record = serialization.msgpack_restore(blob)
            version, name = record["version"], record["environment"]
            shapes = [array.shape for array in record["arrays"]]
        except (ValueError, TypeError, KeyError, IndexError, AttributeError):
            raise ValueError("A state must be bytes from get_state().") from None
        if version != _STATE_VERSION:
            raise ValueError(f"This state has format {version}; only {_STATE_VERSION} can be read.")
        if name != self.env.name or shapes != [leaf.shape[1:] for leaf in leaves]:
            raise ValueError(
                f"This state is from {name}, and does not fit {self.env.name} with these options."
            )
        return record


def _with_rows(tree: Any, worlds: Sequence[int], rows: Sequence[Any]) -> Any:
    def replaced(leaf: Any, *values: Any) -> np.ndarray:
        leaf = np.array(leaf)
        leaf[list(worlds)] = values
        return leaf

    return jax.tree.map(replaced, tree, *rows)
