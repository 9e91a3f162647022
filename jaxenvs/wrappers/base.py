"""Puts a `Transform` around a gymnax environment, and passes everything else on to it."""

import inspect
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment, spaces
from gymnax.environments.environment import Environment
from gymnax.wrappers.purerl import GymnaxWrapper

from jaxenvs.core.environment import Env, Info
from jaxenvs.core.episodes import steps_left
from jaxenvs.core.foreign import as_env, as_given
from jaxenvs.core.transforms.batching import replace_where, select
from jaxenvs.core.transforms.programs import owned_jit, without_programs
from jaxenvs.render.video import can_film
from jaxenvs.wrappers.transform import SameForm, Simulation, Transform, by_key

# Far above the numbers that `jax.random.split` folds in, so no inner key is the same.
_FIRST_SALT = 0x7A000000


@struct.dataclass
class WrapperState(environment.EnvState):
    """The state of a wrapped world.

    Attributes:
        env_state: The wrapped environment's state.
        memory: What the wrapper keeps through an episode, such as earlier frames.
    """

    env_state: Any
    memory: Any


def expert_in_state(env: Env, state: Any, params: Any) -> Any:
    """The scripted action for a state of `env`, whatever its wrappers hide or blur."""
    inner, state = env.unwrapped, env.unwrap(state)
    obs = inner.last_obs(state) if hasattr(inner, "last_obs") else inner.get_obs(state, params)
    return call_expert(inner, obs, state)


def call_expert(env: Environment, obs: Any, state: Any) -> Any:
    """The expert of a user's own environment may take the observation alone."""
    takes_state = len(inspect.signature(env.expert).parameters) > 1
    return env.expert(obs, state) if takes_state else env.expert(obs)


def gymnax_wrapper_in(env: Environment) -> GymnaxWrapper | None:
    """The outermost one. It wraps `reset` and `step` alone, so other calls would skip it."""
    env = as_given(env)
    while isinstance(env, Wrapper):
        env = env.env
    return env if isinstance(env, GymnaxWrapper) else None


class OptionalMethod:
    """Decorates a method that a wrapper has only if `condition(wrapper)` holds."""

    def __init__(self, condition: Callable[[Any], bool]) -> None:
        self._condition = condition

    def __call__(self, method: Callable[..., Any]) -> Any:
        self._method = method
        return self

    def __get__(self, wrapper: Any, owner: type | None = None) -> Any:
        if wrapper is None or self._condition(wrapper):
            return self._method.__get__(wrapper, owner)
        raise AttributeError(self._method.__name__)


def _of_unwrapped(name: str) -> Any:
    """A method `(state, params, ...)` that the innermost environment answers, if it has one."""

    def method(self: Any, state: Any, params: Any = None, *args: Any, **kwargs: Any) -> Any:
        inner_method = getattr(self.unwrapped, name)
        return inner_method(self.unwrap(state), self._or_default(params), *args, **kwargs)

    method.__name__ = name
    return OptionalMethod(lambda self: hasattr(self.env, name))(method)


def _of_wrapped(name: str) -> Any:
    """An attribute that is the wrapped environment's, unless the wrapper sets its own."""
    return cached_property(lambda self: getattr(as_env(self.env), name))


class Wrapper(Env):
    """Changes an environment's observations and actions by `_transform`.

    The inner environment gets the keys that it would get without the wrapper.
    """

    _draws_pictures = False

    task_names = _of_wrapped("task_names")
    task_descriptions = _of_wrapped("task_descriptions")
    success_at = _of_wrapped("success_at")
    param_rules = _of_wrapped("param_rules")
    steps_per_action = _of_wrapped("steps_per_action")
    seconds_per_step = _of_wrapped("seconds_per_step")
    steps_per_second = _of_wrapped("steps_per_second")
    sources = _of_wrapped("sources")
    cameras = _of_wrapped("cameras")
    picture_kinds = _of_wrapped("picture_kinds")
    backend = _of_wrapped("backend")
    variation_size = _of_wrapped("variation_size")
    goals = _of_wrapped("goals")
    on_host = _of_wrapped("on_host")

    def __init__(self, env: Environment) -> None:
        env = as_given(env)
        if not isinstance(env, Environment | GymnaxWrapper):
            raise TypeError(
                f"{type(self).__name__} wraps a gymnax environment, such as one from jaxenvs.make"
                f" (the first of its two results), not a {type(env).__name__}."
            )
        self.env = env

    @property
    def _transform(self) -> Transform:
        return SameForm(self._has_dict)

    @property
    def _has_dict(self) -> bool:
        return isinstance(self._inner_space(), spaces.Dict)

    def __getattr__(self, name: str) -> Any:
        if name == "render" and hasattr(self.env, "render"):
            return self._render_figure
        # Python also comes here for an optional method that this wrapper does not have.
        if name == "env" or name.startswith("_") or hasattr(type(self), name):
            raise AttributeError(f"This {type(self).__name__} has no attribute {name!r}.")
        return getattr(self.env, name)

    @property
    def unwrapped(self) -> Environment:
        return as_env(self.env).unwrapped

    @property
    def _is_reusable(self) -> bool:
        return as_env(self.unwrapped)._is_reusable

    def lowest_return(self, steps: Any) -> Any:
        return as_env(self.env).lowest_return(steps)

    def start_info(self, state: WrapperState, params: Any = None) -> Info:
        return as_env(self.unwrapped).start_info(self.unwrap(state), self._or_default(params))

    def unwrap(self, state: Any) -> Any:
        """The state of `unwrapped`."""
        while isinstance(state, WrapperState) or not hasattr(state, "time"):
            state = _inner_state(state) if isinstance(state, WrapperState) else state.env_state
        return state

    @property
    def name(self) -> str:
        return self.env.name

    @property
    def default_params(self) -> Any:
        return self.env.default_params

    @property
    def num_actions(self) -> int:
        return self.env.num_actions

    def action_space(self, params: Any = None) -> Any:
        return self.env.action_space(self._or_default(params))

    def observation_space(self, params: Any = None) -> Any:
        return self._transform.space(by_key(self._inner_space(params)))

    def reset_env(self, key: jax.Array, params: Any) -> tuple[Any, WrapperState]:
        params = self._or_default(params)
        return self._begin(self.env.reset(key, params), params, key)

    @owned_jit()
    def _compiled_step(self, key: jax.Array, state: WrapperState, action: Any, params: Any) -> Any:
        """The wrapped environment starts a new episode if this one ended."""
        transform, own_key = self._transform, self._own_key(key)
        memory, action = transform.act(state.memory, action, own_key)
        obs, inner, reward, terminated, truncated, info = self.env.step(
            key, _inner_state(state), action, self._or_default(params)
        )
        obs, last = by_key(obs), by_key(info["final_observation"])
        last = transform.observe(self._advance(memory, last, own_key), last, None)
        restarted = transform.redraw(transform.start(obs, None), self._own_key(own_key))
        memory = select(terminated | truncated, restarted, self._advance(memory, obs, own_key))
        state = WrapperState(self.unwrap(inner).time, inner, memory)
        info = {**info, "final_observation": last}
        return transform.observe(memory, obs, None), state, reward, terminated, truncated, info

    def step_env(
        self, key: jax.Array, state: WrapperState, action: Any, params: Any
    ) -> tuple[Any, WrapperState, jax.Array, jax.Array, dict[str, Any]]:
        self._check_no_gymnax_wrapper("step_env")
        params, own_key = self._or_default(params), self._own_key(key)
        memory, action = self._transform.act(state.memory, action, own_key)
        obs, inner, reward, terminated, info = self._step_inside(
            key, _inner_state(state), action, params
        )
        state = WrapperState(inner.time, inner, self._advance(memory, by_key(obs), own_key))
        obs = self._observe(obs, state, params)
        left = partial(steps_left, self, state, params)
        reward, added = self._transform.score(obs, reward, info, left)
        return obs, state, reward, terminated, {**info, **added}

    def _step_inside(self, key: jax.Array, inner: Any, action: Any, params: Any) -> Any:
        return self.env.step_env(key, inner, action, params)

    def _advance(self, memory: Any, obs: Any, own_key: Any) -> Any:
        return self._transform.redraw(self._transform.advance(memory, obs), own_key)

    def observe(self, key: Any, state: WrapperState, action: Any, params: Any) -> Any:
        self._check_no_gymnax_wrapper("observe")
        params = self._or_default(params)
        obs = self.env.observe(key, state.env_state, action, params)
        if self._draws_pictures:  # Its memory is a picture of the goal, which may have been edited.
            simulation = Simulation(self.unwrapped, self.unwrap(state), params)
            state = state.replace(memory=self._transform.start(by_key(obs), simulation))
        return self._observe(obs, state, params)

    def get_obs(self, state: WrapperState, params: Any = None, key: Any = None) -> Any:
        return self.observe(key, state, None, params)

    def is_terminated(self, state: WrapperState, params: Any) -> jax.Array:
        if isinstance(self.env, Wrapper):
            return self.env.is_terminated(_inner_state(state), self._or_default(params))
        return self.unwrapped.is_terminated(self.unwrap(state), self._or_default(params))

    def is_truncated(self, state: WrapperState, params: Any) -> jax.Array:
        return self.unwrapped.is_truncated(self.unwrap(state), self._or_default(params))

    @OptionalMethod(lambda self: hasattr(self.env, "reset_to") and not gymnax_wrapper_in(self))
    def reset_to(
        self, variation: Any, params: Any = None, **options: Any
    ) -> tuple[Any, WrapperState]:
        params = self._or_default(params)
        start, key = self.env.reset_to(variation, params, **options), options.get("key")
        if key is None and self._transform.is_random:
            key = _key_of(start[0])
        return self._begin(start, params, key)

    @OptionalMethod(lambda self: hasattr(self.env, "at_goal") and not gymnax_wrapper_in(self))
    def at_goal(self, state: Any) -> Any:
        if not isinstance(state, WrapperState):
            return self.env.at_goal(state)
        return state.replace(env_state=self.env.at_goal(state.env_state))

    @OptionalMethod(lambda self: hasattr(self.env, "place") and not gymnax_wrapper_in(self))
    def place(self, state: WrapperState, poses: Mapping[str, Any], params: Any = None) -> Any:
        """As the robot's. `params` are for drawing a goal's picture again."""
        own = {"params": params} if isinstance(self.env, Wrapper) else {}
        inner = self.env.place(state.env_state, poses, **own)
        state = state.replace(env_state=inner)
        if not self._draws_pictures:
            return state
        params = self._or_default(params)
        simulation = Simulation(self.unwrapped, self.unwrap(state), params)
        obs = by_key(self.env.get_obs(inner, params))
        return state.replace(memory=self._transform.start(obs, simulation))

    @OptionalMethod(lambda self: hasattr(self.env, "locate"))
    def locate(self, state: WrapperState, name: str) -> jax.Array:
        return self.unwrapped.locate(self.unwrap(state), name)

    @OptionalMethod(lambda self: hasattr(self.env, "action_towards"))
    def action_towards(self, state: WrapperState, *args: Any, **kwargs: Any) -> jax.Array:
        return self.unwrapped.action_towards(self.unwrap(state), *args, **kwargs)

    @OptionalMethod(lambda self: hasattr(self.env, "expert"))
    def expert(self, obs: Any, state: Any = None, **options: Any) -> jax.Array:
        """The wrapped environment's scripted action, for one of this wrapper's observations."""
        space = self._inner_space()
        obs = self._transform.undo(obs, by_key(space))
        obs = obs if isinstance(space, spaces.Dict) else obs["observation"]
        if state is None:
            return self.env.expert(obs, **options)
        state = self.unwrap(state) if isinstance(state, WrapperState) else state
        return call_expert(self.env, obs, state)

    @OptionalMethod(lambda self: can_film(self.env))
    def render(
        self, state: WrapperState, params: Any = None, camera: Any = None, **options: Any
    ) -> jax.Array:
        params = self._or_default(params)
        return self.unwrapped.render(self.unwrap(state), params, camera=camera, **options)

    @OptionalMethod(lambda self: hasattr(self.env, "sample_variation"))
    def sample_variation(self, key: jax.Array, params: Any = None) -> jax.Array:
        return self.env.sample_variation(key, self._or_default(params))

    @OptionalMethod(lambda self: hasattr(self.env, "checked_params"))
    def checked_params(self, params: Any) -> Any:
        return self.env.checked_params(self._or_default(params))

    @OptionalMethod(lambda self: hasattr(self.env, "last_obs"))
    def last_obs(self, state: WrapperState) -> Any:
        """The observation of `unwrapped` that the last reset or step gave."""
        return self.unwrapped.last_obs(self.unwrap(state))

    continued = _of_unwrapped("continued")
    render_depth = _of_unwrapped("render_depth")
    render_segmentation = _of_unwrapped("render_segmentation")
    render_points = _of_unwrapped("render_points")
    render_all = _of_unwrapped("render_all")
    meshes = _of_unwrapped("meshes")
    solids = _of_unwrapped("solids")
    intrinsics = _of_unwrapped("intrinsics")
    extrinsics = _of_unwrapped("extrinsics")

    @OptionalMethod(lambda self: hasattr(self.env, "proprioception"))
    def proprioception(self, state: WrapperState) -> jax.Array:
        return self.unwrapped.proprioception(self.unwrap(state))

    @OptionalMethod(lambda self: hasattr(self.env, "render_text"))
    def render_text(self, state: WrapperState) -> str:
        return self.unwrapped.render_text(self.unwrap(state))

    def _render_figure(self, state: WrapperState, params: Any) -> Any:
        """`render` over gymnax's own environments, which take no camera and use Matplotlib."""
        return self.unwrapped.render(self.unwrap(state), params)

    def _inner_space(self, params: Any = None) -> Any:
        return self.env.observation_space(self._or_default(params))

    def _or_default(self, params: Any) -> Any:
        return self.default_params if params is None else params

    def _stack(self) -> list["Wrapper"]:
        """This wrapper and those of ours inside it, outermost first."""
        env, found = self, []
        while isinstance(env, Wrapper | GymnaxWrapper):
            found += [env] if isinstance(env, Wrapper) else []
            env = env.env if isinstance(env, Wrapper) else env._env
        return found

    def _own_key(self, key: Any) -> Any:
        """A key that neither the environment nor another wrapper uses, if this one needs any."""
        if self._transform.is_random:
            return jax.random.fold_in(key, _FIRST_SALT + len(self._stack()))
        return None

    def _check_no_gymnax_wrapper(self, method: str) -> None:
        if inside := gymnax_wrapper_in(self):
            raise TypeError(
                f"{type(self).__name__} needs {method}, which {type(inside).__name__} does not"
                " wrap. Put gymnax's wrappers outside these."
            )

    def _observe(self, obs: Any, state: WrapperState, params: Any) -> Any:
        simulation = Simulation(self.unwrapped, self.unwrap(state), params)
        return self._transform.observe(state.memory, by_key(obs), simulation)

    def _begin(self, start: tuple[Any, Any], params: Any, key: Any) -> tuple[Any, WrapperState]:
        obs, inner = start
        simulation = Simulation(self.unwrapped, self.unwrap(inner), params)
        memory = self._transform.start(by_key(obs), simulation)
        memory = self._transform.redraw(memory, self._own_key(key))
        state = WrapperState(simulation.state.time, inner, memory)
        return self._observe(obs, state, params), state

    def _restart(
        self, key: jax.Array, state: WrapperState, params: Any, ended: Any
    ) -> tuple[Any, WrapperState]:
        if not isinstance(self.env, Env):
            return self.reset_env(key, params)
        return self._begin(self.env._restart(key, state.env_state, params, ended), params, key)


class StateWrapper(Wrapper):
    """A wrapper whose transform looks at the state, or that changes rewards or endings.

    An episode's last state is gone once the wrapped environment's `step` returns, so this
    wrapper calls `step_env` and starts the next episode itself.
    """

    _compiled_step = Env._compiled_step

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._check_no_gymnax_wrapper("step_env")
        if self.on_host:
            raise ValueError(
                f"{type(self).__name__} restarts episodes itself, and {env.name} runs on the host."
                " Wrap the Gymnasium environment before it is given to jaxenvs."
            )

    @property
    def _reset_is_costly(self) -> bool:  # type: ignore[override]
        return isinstance(self.unwrapped, Env) and self.unwrapped._reset_is_costly

    def _restart_if(
        self, done: jax.Array, key: jax.Array, obs: Any, state: Any, params: Any
    ) -> tuple[Any, Any]:
        if not any(wrapper._draws_pictures for wrapper in self._stack()):
            return super()._restart_if(done, key, obs, state, params)
        restart = without_programs(self)._restart
        # A restart draws pictures, and in a large batch some world ends at every step.
        return replace_where(done, (obs, state), restart, key, state, params, done)


def _key_of(obs: Any) -> jax.Array:
    """A key for a start that was given none, which differs between starts."""
    numbers = jnp.concatenate([jnp.ravel(x) for x in jax.tree.leaves(obs)], dtype=jnp.float32)
    bits = jax.lax.bitcast_convert_type(numbers, jnp.uint32)
    return jax.random.fold_in(jax.random.key(0), bits.sum(dtype=jnp.uint32))


def with_unwrapped(state: Any, change: Callable[[Any], Any]) -> Any:
    """`state`, with `change` applied to the state of the innermost environment."""
    if hasattr(state, "env_state"):
        return state.replace(env_state=with_unwrapped(state.env_state, change))
    return change(state)


def _inner_state(state: WrapperState) -> Any:
    """The wrapped state at the outer clock's time, which callers set to stagger episodes."""

    def set_clock(inner: Any) -> Any:
        if hasattr(inner, "time"):
            return inner.replace(time=state.time)
        return inner.replace(env_state=set_clock(inner.env_state))  # a gymnax wrapper's state

    return set_clock(state.env_state)
