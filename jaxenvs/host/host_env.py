"""A gymnax environment whose `reset` and `step` are callbacks to simulators on the host."""

from functools import partial
from types import MappingProxyType
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from gymnax.environments import environment, spaces

from jaxenvs.core.checks import check_host_callbacks, check_shape
from jaxenvs.core.environment import Env, Params
from jaxenvs.core.params import AT_LEAST_ONE, LARGEST_INT, check_params
from jaxenvs.core.spaces import FlatSpace
from jaxenvs.core.transforms.batching import select
from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.host.driver import Driver
from jaxenvs.host.spaces import to_gymnax
from jaxenvs.host.worlds import Worlds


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
class HostParams(Params):
    """A time limit, beside any that the simulators keep themselves."""

    max_steps_in_episode: int = LARGEST_INT


class HostEnv(Env):
    """Drives `worlds` from JAX. Use it under `jax.vmap` over exactly `num_envs` worlds."""

    on_host = True
    param_rules = MappingProxyType({"max_steps_in_episode": AT_LEAST_ONE})

    def __init__(self, worlds: Worlds, name: str = "HostEnv") -> None:
        check_host_callbacks(name)
        self.worlds = worlds
        self.num_envs = worlds.num_envs
        self._name = name
        self._observations = FlatSpace.of_space(to_gymnax(worlds.observation_space))
        self._actions = FlatSpace.of_space(to_gymnax(worlds.action_space))
        self._info = {key: np.asarray(jnp.asarray(value)) for key, value in worlds.info.items()}
        self._driver = Driver(worlds, name, self._observations, self._actions, self._info)

    @property
    def name(self) -> str:
        return self._name

    @property
    def default_params(self) -> HostParams:
        return HostParams(self.worlds.max_episode_steps or LARGEST_INT)

    @property
    def num_actions(self) -> int:
        return sum(leaf.size for leaf in self._actions.leaves)

    def action_space(self, params: Any = None) -> spaces.Space:
        return to_gymnax(self.worlds.action_space)

    def observation_space(self, params: Any = None) -> spaces.Space:
        return to_gymnax(self.worlds.observation_space)

    def reset(self, key: jax.Array, params: Any = None) -> tuple[Any, HostState]:
        """Start an episode in every world. All earlier states become stale."""
        check_params(self, params)
        return self._driver.with_host_errors(self._reset, key)

    def step(self, key: jax.Array, state: HostState, action: Any, params: Any = None) -> Any:
        """Advance one step, and start a new episode in the worlds where this one ended."""
        check_params(self, params)
        return self._driver.with_host_errors(self._step, key, state, action, params, True)

    def reset_env(self, key: jax.Array, params: Any = None) -> tuple[Any, HostState]:
        return self.reset(key, params)

    def step_env(self, key: jax.Array, state: HostState, action: Any, params: Any = None) -> Any:
        """Advance one step and never reset. `info["truncated"]` says if the episode was cut off."""
        check_params(self, params)
        obs, state, reward, terminated, _, info = self._driver.with_host_errors(
            self._step, key, state, action, params, False
        )
        return obs, state, reward, terminated, info

    def start_info(self, state: HostState, params: Any = None) -> dict[str, Any]:
        """The values that `info` has where the simulator gives none."""
        return dict(self._info)

    def close(self) -> None:
        """Stop the simulators."""
        self._driver.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @owned_jit()
    def _reset(self, key: jax.Array) -> tuple[Any, HostState]:
        result = (self._observation_shapes(), jax.ShapeDtypeStruct((2,), jnp.int32))
        obs, (world, serial) = self._driver.call(self._driver.reset, result, _seed(key))
        return self._observations.join(obs), HostState(jnp.int32(0), world, serial)

    @owned_jit(5)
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
        (obs, final), (world, serial), (reward, terminated, truncated), info = self._driver.call(
            partial(self._driver.step, autoreset), result, control, self._action_arrays(action)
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


def _seed(key: jax.Array) -> jax.Array:
    return (jax.random.bits(key, dtype=jnp.uint32) >> 1).astype(jnp.int32)
