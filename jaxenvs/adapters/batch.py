"""Worlds that are reset and stepped together by jitted calls, with NumPy in and out.

The Gymnasium, gym3 and Stable-Baselines3 adapters each keep their worlds in a `Batch`. It resets
a world only when asked to, because those interfaces differ on when an ended episode restarts.
"""

import pickle
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Self

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from flax import serialization
from gymnasium.error import ClosedEnvironmentError, ResetNeeded

from jaxenvs.adapters import programs
from jaxenvs.adapters.rows import Outcome, Uploads, each_array, where, with_rows
from jaxenvs.adapters.source import Source
from jaxenvs.adapters.spaces import checked_action, checked_vector, to_gymnasium
from jaxenvs.core.checks import check_count
from jaxenvs.core.environment import Env
from jaxenvs.core.machine.devices import device_for
from jaxenvs.core.machine.forks import check_not_forked
from jaxenvs.core.machine.sharding import check_worlds
from jaxenvs.core.params import LARGEST_INT, check_params, completed, world_axes
from jaxenvs.storage import adapter_state
from jaxenvs.storage.checkpoint import with_new_fields
from jaxenvs.storage.files import decoding
from jaxenvs.storage.pickles import recipe

NO_LIMIT = -1  # as in `gymnasium.make`
_MOST_WORLDS = 1 << 20


class Batch:
    """`size` worlds of one environment, each with its own params and random generator.

    The worlds take a mix's tasks in turn. If they are too few, each reset moves on to later tasks.

    Attributes:
        members: The `GymnasiumEnv` of each world, which keeps its random generator and its window.
        states, params: The environment's states and params, with a row for each world.
        records: The other arrays that are saved with a world, such as its last observation and
            its two keys (for the reset, and for the steps).
        everyone: The mask that selects all worlds.
    """

    _step_program = staticmethod(programs.step)

    def __init__(self, source: Source, size: int, max_episode_steps: int | None = None) -> None:
        check_count("The number of worlds", size)
        if size > _MOST_WORLDS:
            raise ValueError(f"A batch can have {_MOST_WORLDS:,} worlds, not {size:,}.")
        source.check_can_step_without_reset()
        self.source, self.size = source, int(size)
        env, params = source.env, completed(source.env, source.params)
        if max_episode_steps == NO_LIMIT:
            max_episode_steps = LARGEST_INT
        if max_episode_steps is not None:
            check_count("max_episode_steps", max_episode_steps, most=LARGEST_INT)
            params = params.replace(max_steps_in_episode=max_episode_steps)

        def rows(leaf: Any, axis: int | None) -> np.ndarray:
            shape = (size, *np.shape(leaf)) if axis is None else np.shape(leaf)
            return np.full(shape, leaf, jnp.result_type(leaf))

        axes = world_axes(env, params, size)
        self.params = jax.tree.map(rows, params, axes)
        if self._is_mix and size >= (tasks := len(env.task_names)):
            self.params = self._with_tasks(np.arange(size) % tasks)
        first = jax.tree.map(lambda x, axis: x if axis is None else x[0], params, axes)
        self.observation_space = to_gymnasium(env.observation_space(first))
        self.action_space = to_gymnasium(env.action_space(first))
        self.records: dict[str, Any] = {"keys": np.zeros((size, 2, 2), np.uint32)}
        self.members: list[Any] = []
        self.everyone = np.ones(size, bool)
        self.states: Any = None
        self.closed = False
        self._uploads = Uploads()
        self._started, self._all_started = np.zeros(size, bool), False

    def __reduce__(self) -> tuple[Any, ...]:
        """States and params go in as plain arrays. The members come last, as they refer to it."""
        left_out = ("members", "_uploads", "_zeros_of_step")
        fields = {name: x for name, x in vars(self).items() if name not in left_out}
        trees = jax.device_get({"states": self.states, "params": self.params})
        fields |= serialization.to_state_dict(trees)
        return *recipe(f"{type(self).__name__}._restored", fields), {"members": self.members}

    @classmethod
    def _restored(cls, fields: dict[str, Any]) -> Self:
        batch = object.__new__(cls)
        vars(batch).update(fields, _uploads=Uploads())
        params = with_new_fields(fields["params"], serialization.to_state_dict(batch.source.params))
        batch.params = serialization.from_state_dict(batch.source.params, params)
        if batch.states is not None:
            reset = partial(programs.reset, batch.env)
            _, template = jax.eval_shape(reset, batch.records["keys"], batch.params)
            zeros = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), template)
            states = with_new_fields(batch.states, serialization.to_state_dict(zeros))
            batch.states = serialization.from_state_dict(template, states)
        return batch

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.keys() != {"members"}:
            raise pickle.UnpicklingError(
                "This pickle is from jaxenvs 0.1. Open it with jaxenvs.load_old_pickle(data)."
            )
        self.members = state["members"]

    @property
    def env(self) -> Env:
        return self.source.env

    def only(self, world: int) -> np.ndarray:
        """The mask that selects one world."""
        return np.arange(self.size) == world

    def observation(self) -> Any:
        """A copy of every world's latest observation."""
        return jax.tree.map(np.array, self.records["observation"])

    def start_outcome(self) -> Outcome:
        """For after a reset. Its `info` has a step's keys, with zeros for what is not yet known."""
        with device_for(self.size):
            _, params = self._uploads.of((self.records["keys"], self.params))
            known = programs.start_info(self.env, self.states, params)
            reward, terminated, truncated, zeros = self._zeros_of_step
        info = jax.tree.map(np.copy, zeros)
        info |= {k: np.array(x, zeros[k].dtype) for k, x in known.items() if k in zeros}
        return Outcome(self.records["observation"], reward, terminated, truncated, info)

    @cached_property
    def _zeros_of_step(self) -> Any:
        actions = gymnasium.vector.utils.create_empty_array(self.action_space, self.size)
        actions = checked_action(self.action_space, actions, (self.size,))
        inputs = self.records["keys"], self.states, actions, self.params
        shapes = jax.eval_shape(partial(self._step_program, self.env), *inputs)[2]
        return programs.unpack(jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes))

    def check_open(self) -> None:
        check_not_forked()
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
        """Start episodes in the worlds of `mask`, and return every world's observation."""
        self.check_open()
        variations = {}
        for index in np.flatnonzero(mask).tolist():
            if seeds is not None and seeds[index] is not None:
                self.members[index]._seed(seeds[index])
            variation = (options[index] or {}).get("variation") if options else None
            variation = self._prepare_episode(index, variation)
            if variation is not None:
                variations[index] = variation
        drawn, params = mask.copy(), self._params_to_reset(seeds)
        drawn[list(variations)] = False
        with device_for(self.size):
            if drawn.any():
                self._begin(drawn, *programs.reset(self.env, self.records["keys"], params))
            if variations:
                size = len(next(iter(variations.values())))
                table = np.zeros((self.size, size), np.float32)
                table[list(variations)] = list(variations.values())
                starts = programs.reset_to(self.env, self.records["keys"], table, params)
                self._begin(mask > drawn, *starts)
        return self.observation()

    def step(self, actions: Any, mask: np.ndarray | None = None) -> Outcome:
        """Step the worlds of `mask`, or all. The other rows of the outcome mean nothing."""
        return self.step_checked(checked_action(self.action_space, actions, (self.size,)), mask)

    def step_checked(self, actions: Any, mask: np.ndarray | None) -> Outcome:
        """As `step`, for actions that have been through `checked_action`."""
        everyone = mask is None or mask.all()
        mask = self.everyone if mask is None else mask
        self.check_started(mask)
        with device_for(self.size):
            keys, params = self._uploads.of((self.records["keys"], self.params))
            inputs = keys, self.states, actions, params
            states, obs, results = self._advance(mask, *inputs)
            self.states = (
                states if everyone else programs.merge(self.env, mask, states, self.states)
            )
        outcome = Outcome(each_array(np.array, obs), *programs.unpack(results))
        outcome = self._after_step(mask, actions, outcome)
        obs, before = outcome.observation, self.records["observation"]
        self.records["observation"] = (
            each_array(np.array, obs) if everyone else where(mask, obs, before)
        )
        return outcome

    def step_and_restart(self, actions: Any) -> tuple[Any, Outcome]:
        """Step all worlds and reset those that end. Returns the next observation and the step."""
        outcome = self.step(actions)
        done = outcome.done
        return self._restart(done) if done.any() else outcome.observation, outcome

    def set_params(self, world: int, params: Any) -> None:
        self._check_params(params)
        self.params = with_rows(self.params, [world], [completed(self.env, params)])

    def save(self, worlds: Sequence[int]) -> list[bytes]:
        """For each of `worlds`, all that `load` needs to continue it exactly, in MessagePack."""
        self._check_copyable(worlds)
        leaves = jax.device_get(jax.tree.leaves(self._contents()))
        return [
            adapter_state.pack(
                self.env,
                adapter_state.SavedWorld(
                    [np.asarray(leaf[world]) for leaf in leaves], self.members[world]._own_state()
                ),
            )
            for world in worlds
        ]

    def load(self, worlds: Sequence[int], saved: Sequence[bytes]) -> None:
        """Restore all of `worlds`, or raise and leave every one as it was."""
        self._check_copyable(worlds)
        leaves, structure = jax.tree.flatten(self._contents())
        records = [adapter_state.unpack(self.env, packed, self._contents()) for packed in saved]
        with decoding(*adapter_state.WORDS):
            for world, record in zip(worlds, records, strict=True):
                self.members[world]._check_own_state(record.own)
                self._check_params(jax.tree.unflatten(structure, record.arrays)[1])
            leaves = with_rows(leaves, worlds, [record.arrays for record in records])
        self.states, self.params, self.records = jax.tree.unflatten(structure, leaves)
        for world, record in zip(worlds, records, strict=True):
            self.members[world]._set_own_state(record.own)

    def close(self) -> None:
        self.closed = True
        for member in self.members:
            member._window.close()

    def _advance(self, mask: np.ndarray, *inputs: Any) -> Any:
        """Run the jitted step. It steps every world, and the caller keeps those of `mask`."""
        return self._step_program(self.env, *inputs)

    def _restart(self, done: np.ndarray) -> Any:
        return self.reset(done)

    def _params_to_reset(self, seeds: Sequence[int | None] | None) -> Any:
        """A world goes on from its place in a sequence or a mix of tasks, unless it has a seed."""
        is_seeded = np.array([seed is not None for seed in seeds or [None] * self.size])
        goes_on = self._started & ~is_seeded
        if self._is_mix and 1 < self.size < (tasks := len(self.env.task_names)):
            turns = np.arange(self.size)
            if self.states is not None:
                latest = np.asarray(self.env.unwrap(self.states).task_id)
                turns = np.where(goes_on, (latest + self.size) % tasks, turns)
            return self._with_tasks(turns)
        if self.states is None or not hasattr(self.env, "continued"):
            return self.params
        continued = jax.device_get(self.env.continued(self.states, self.params))
        return where(goes_on, continued, self.params)

    @property
    def _is_mix(self) -> bool:
        has_choice = hasattr(self.params, "task_id") and len(self.env.task_names) > 1
        return has_choice and not hasattr(self.env, "continued")

    def _with_tasks(self, tasks: np.ndarray) -> Any:
        """The params, with these tasks in the worlds whose task is left open."""
        own = self.params.task_id
        return self.params.replace(task_id=np.where(own < 0, tasks, own).astype(own.dtype))

    def _prepare_episode(self, index: int, variation: Any) -> Any:
        """Draw one world's keys, and return the variation to start at, or None for a random one."""
        self.records["keys"][index] = self.members[index].np_random.integers(1 << 32, size=(2, 2))
        return None if variation is None else self._checked_variation(variation)

    def _checked_variation(self, variation: Any) -> np.ndarray:
        if not self.env.variation_size:
            raise ValueError(f"{self.env.name} has no variations to start from.")
        return checked_vector("A variation", variation, self.env.variation_size)

    def _begin(self, mask: np.ndarray, obs: Any, states: Any) -> None:
        """Take the result of a reset into the worlds of `mask`."""
        whole = self.states is None or mask.all()
        self.states = states if whole else programs.merge(self.env, mask, states, self.states)
        obs = self._after_reset(mask, jax.tree.map(np.asarray, obs))
        self.records["observation"] = where(mask, obs, self.records.get("observation", obs))
        self._started |= mask
        self._all_started = bool(self._started.all())

    def _after_reset(self, mask: np.ndarray, observation: Any) -> Any:
        return observation

    def _after_step(self, mask: np.ndarray, actions: Any, outcome: Outcome) -> Outcome:
        return outcome

    def _contents(self) -> tuple[Any, Any, dict[str, Any]]:
        return self.states, self.params, self.records

    def _check_copyable(self, worlds: Sequence[int]) -> None:
        self.check_started(np.isin(np.arange(self.size), worlds))

    def _check_params(self, params: Any) -> None:
        if type(params) is not type(self.params):
            raise TypeError(f"params must be a {type(self.params).__name__}, not {params!r}.")
        check_params(self.env, params)  # now, as a jitted call cannot check values


class HostBatch(Batch):
    """Worlds in a simulator outside JAX. They move together, and restart within their step."""

    _step_program = staticmethod(programs.step_and_restart)

    def __init__(self, source: Source, size: int, max_episode_steps: int | None = None) -> None:
        super().__init__(source, size, max_episode_steps)
        check_worlds(self.env, size, devices=1)

    def reset(self, mask: np.ndarray, *args: Any, **kwargs: Any) -> Any:
        self._check_is_everyone(mask)
        return super().reset(mask, *args, **kwargs)

    def close(self) -> None:
        super().close()
        self.env.close()

    def _advance(self, mask: np.ndarray, *inputs: Any) -> Any:
        self._check_is_everyone(mask)
        *stepped, self._restarted_obs = self._step_program(self.env, *inputs)
        return stepped

    def _restart(self, done: np.ndarray) -> Any:
        self._begin(self.everyone, self._restarted_obs, self.states)
        return self.observation()

    def _check_copyable(self, worlds: Sequence[int]) -> None:
        super()._check_copyable(worlds)
        raise ValueError(f"{self.env.name} runs on the host, so its state cannot be copied.")

    def _check_is_everyone(self, mask: np.ndarray) -> None:
        if not mask.all():
            raise ValueError(f"{self.env.name} runs on the host, where all worlds move together.")
