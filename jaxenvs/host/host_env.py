"""A gymnax environment whose `reset` and `step` are callbacks to simulators on the host."""

import itertools
import sys
import threading
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from gymnax.environments import environment, spaces
from jax.experimental import io_callback
from jax.extend.core import Primitive
from jax.interpreters import mlir

from jaxenvs.core.batching import per_world, select
from jaxenvs.core.checks import check_host_callbacks, check_shape
from jaxenvs.core.spaces import Layout
from jaxenvs.host.interrupts import InterruptWatch
from jaxenvs.host.spaces import to_gymnax
from jaxenvs.host.worlds import Worlds

_INT32_MAX = 2**31 - 1
# Numbers the resets and steps of all environments, so that none accepts another's state.
_serials = itertools.count()


class StaleStateError(RuntimeError):
    """A state was stepped that is not the one the simulators are in."""


@struct.dataclass
class HostState(environment.EnvState):
    """Stands for a simulator's state, which stays on the host. It can be stepped once.

    Attributes:
        world: The index of the simulator.
        serial: The number of the reset or step that gave this state.
    """

    world: jax.Array
    serial: jax.Array


@struct.dataclass
class HostParams(environment.EnvParams):
    max_steps_in_episode: int = _INT32_MAX


def _refuse(*_: Any, message: str) -> NoReturn:
    raise ValueError(message)


# A function is traced for one world before `vmap` gives it the batch, so a wrong batch size is
# only certain if it is still there when the program is lowered. This primitive raises then.
_wrong_batch = Primitive("wrong_batch_size")
_wrong_batch.def_abstract_eval(lambda x, message: x)
_wrong_batch.def_impl(_refuse)
mlir.register_lowering(_wrong_batch, _refuse)


class HostEnv(environment.Environment):
    """Drives `worlds` from JAX. Use it under `jax.vmap` over exactly `num_envs` worlds."""

    on_host = True

    def __init__(self, worlds: Worlds, name: str = "HostEnv") -> None:
        check_host_callbacks(name)
        self.worlds = worlds
        self.num_envs = worlds.num_envs
        self._name = name
        self._closer = weakref.finalize(self, worlds.close)
        self._observations = Layout.of_space(to_gymnax(worlds.observation_space))
        self._actions = Layout.of_space(to_gymnax(worlds.action_space))
        self._info = {key: np.asarray(jnp.asarray(value)) for key, value in worlds.info.items()}
        self._lock = threading.Lock()
        self._interrupts = InterruptWatch()
        self._serial = -1
        self._indices = np.arange(self.num_envs, dtype=np.int32)
        self._error: BaseException | None = None

    @property
    def name(self) -> str:
        return self._name

    @property
    def default_params(self) -> HostParams:
        return HostParams(self.worlds.max_episode_steps or _INT32_MAX)

    @property
    def num_actions(self) -> int:
        return sum(leaf.size for leaf in self._actions.leaves)

    def action_space(self, params: Any = None) -> spaces.Space:
        return to_gymnax(self.worlds.action_space)

    def observation_space(self, params: Any = None) -> spaces.Space:
        return to_gymnax(self.worlds.observation_space)

    def reset(self, key: jax.Array, params: Any = None) -> tuple[Any, HostState]:
        """Start an episode in every world. All earlier states become stale."""
        return self._with_host_errors(self._reset, key)

    def step(self, key: jax.Array, state: HostState, action: Any, params: Any = None) -> Any:
        """Advance one step, and start a new episode in the worlds where this one ended."""
        return self._with_host_errors(self._step, key, state, action, params, True)

    def reset_env(self, key: jax.Array, params: Any = None) -> tuple[Any, HostState]:
        return self.reset(key, params)

    def step_env(self, key: jax.Array, state: HostState, action: Any, params: Any = None) -> Any:
        """Advance one step and never reset. `info["truncated"]` says if the episode was cut off."""
        obs, state, reward, terminated, _, info = self._with_host_errors(
            self._step, key, state, action, params, False
        )
        return obs, state, reward, terminated, info

    def close(self) -> None:
        """Stop the simulators."""
        try:
            # Steps that are already dispatched may finish, unless an error is being raised.
            if self._closer.alive and self._error is None and sys.exception() is None:
                jax.effects_barrier()
        finally:
            self._closer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _with_host_errors(self, function: Callable[..., Any], *args: Any) -> Any:
        """Outside `jit`, raise the host's own exception instead of JAX's report of it."""
        self._error = None
        try:
            return function(*args)
        except (jax.errors.JaxRuntimeError, ValueError):
            if self._error is None:
                raise
        raise self._error

    @partial(jax.jit, static_argnums=0)
    def _reset(self, key: jax.Array) -> tuple[Any, HostState]:
        result = (self._observation_shapes(), jax.ShapeDtypeStruct((2,), jnp.int32))
        obs, (world, serial) = self._call_host(self._reset_on_host, result, _seed(key))
        return self._observations.join(obs), HostState(jnp.int32(0), world, serial)

    @partial(jax.jit, static_argnums=(0, 5))
    def _step(
        self, key: jax.Array, state: HostState, action: Any, params: Any, autoreset: bool
    ) -> Any:
        params = self.default_params if params is None else params
        check_shape("state's time", state.time, ())
        time = state.time + 1
        time_is_up = time >= params.max_steps_in_episode
        # One array, because JAX's cost for a callback grows with the number of arguments.
        control = jnp.array([_seed(key), state.world, state.serial, time_is_up], jnp.int32)
        frames = self._observation_shapes()
        flag = jax.ShapeDtypeStruct((), bool)
        result = (
            (frames, frames if autoreset else []),
            jax.ShapeDtypeStruct((2,), jnp.int32),
            (jax.ShapeDtypeStruct((), jnp.float32), flag, flag),
            self._info,
        )
        (obs, final), (world, serial), (reward, terminated, truncated), info = self._call_host(
            partial(self._step_on_host, autoreset), result, control, self._action_arrays(action)
        )
        info = {**info, "terminated": terminated, "truncated": truncated}
        if autoreset:
            done = terminated | truncated
            info["final_observation"] = self._observations.join(select(done, final, obs))
            time = jnp.where(done, 0, time)
        state = HostState(time, world, serial)
        return self._observations.join(obs), state, reward, terminated, truncated, info

    def _observation_shapes(self) -> list[jax.ShapeDtypeStruct]:
        return [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in self._observations.leaves]

    def _action_arrays(self, action: Any) -> list[jax.Array]:
        arrays = []
        for leaf, part in zip(self._actions.leaves, self._actions.split(action), strict=True):
            check_shape(f"action{leaf.place}", part, leaf.shape)
            array = jnp.asarray(part)
            if np.dtype(leaf.dtype).kind != "f" and jnp.issubdtype(array.dtype, jnp.floating):
                raise ValueError(f"The action{leaf.place} must be an integer, not {array.dtype}.")
            arrays.append(jax.lax.stop_gradient(array.astype(leaf.dtype)))
        return arrays

    def _call_host(self, function: Callable[..., Any], result: Any, *args: Any) -> Any:
        """Call `function` once for all worlds. `result` has the shapes of one world's results."""

        def guarded(*args: Any) -> Any:
            with self._lock:
                try:
                    return self._run_or_close(function, *args)
                except BaseException as error:
                    self._error = error
                    raise

        def batched(first: jax.Array, *rest: Any) -> Any:
            size = len(first)
            if size != self.num_envs:
                first = _wrong_batch.bind(
                    first,
                    message=f"This environment was made with num_envs={self.num_envs}, but was"
                    f" called for {size}. Use jax.vmap over exactly {self.num_envs} worlds.",
                )
            shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct((size, *x.shape), x.dtype), result)
            return io_callback(guarded, shapes, first, *rest, ordered=True)

        return per_world(batched)(*args)

    def _run_or_close(self, function: Callable[..., Any], *args: Any) -> Any:
        if not self._closer.alive:
            raise RuntimeError(f"{self.name} is closed, by close() or by an earlier error.")
        try:
            self._interrupts.check()
            return function(*args)
        except StaleStateError:
            raise
        except BaseException:
            # Some worlds have stepped and some have not, and JAX has lost the results.
            self._closer()
            raise

    def _reset_on_host(self, seeds: Any) -> Any:
        return self._observation_arrays(self.worlds.reset(np.asarray(seeds))), self._new_state_ids()

    def _step_on_host(self, autoreset: bool, control: Any, actions: list[Any]) -> Any:
        seeds, worlds, serials, time_is_up = np.asarray(control).T
        if (serials != self._serial).any():
            raise StaleStateError(
                f"This state of {self.name} is stale. A host simulator cannot be copied or rewound,"
                " so only the state from its latest reset or step can be stepped, and only once."
            )
        if (worlds != self._indices).any():
            raise StaleStateError(
                f"The states of {self.name} were reordered or repeated: expected worlds"
                f" {self._indices.tolist()}, got {worlds.tolist()}. Simulators cannot be copied."
            )
        action = self._actions.join(np.asarray(part) for part in actions)
        step = self.worlds.step(action, seeds, time_is_up.astype(bool), autoreset)
        final = self._observation_arrays(step.final_observation) if autoreset else []
        flags = np.asarray(step.terminated, bool), np.asarray(step.truncated, bool)
        return (
            (self._observation_arrays(step.observation), final),
            self._new_state_ids(),
            (np.asarray(step.reward, np.float32), *flags),
            {key: np.asarray(step.info[key], value.dtype) for key, value in self._info.items()},
        )

    def _observation_arrays(self, observation: Any) -> list[np.ndarray]:
        parts = zip(self._observations.split(observation), self._observations.leaves, strict=True)
        return [np.asarray(part, leaf.dtype) for part, leaf in parts]

    def _new_state_ids(self) -> np.ndarray:
        """Each world's `world` and `serial`. All earlier states become stale."""
        self._serial = next(_serials) % _INT32_MAX
        ids = np.full((self.num_envs, 2), self._serial, np.int32)
        ids[:, 0] = self._indices
        return ids


def _seed(key: jax.Array) -> jax.Array:
    return (jax.random.bits(key, dtype=jnp.uint32) >> 1).astype(jnp.int32)
