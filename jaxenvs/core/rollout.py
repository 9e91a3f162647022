"""Running a policy in many worlds for many steps, as one compiled scan.

`begin` and `advance` are the library's one episode loop. `rollout`, evaluation, videos, datasets
and the comparison with the original all run on it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from jax.sharding import AxisType, Mesh, PartitionSpec
from jax.tree_util import Partial

from jaxenvs.core.checks import check_count
from jaxenvs.core.foreign import as_env
from jaxenvs.core.machine.sharding import check_worlds, shard, world_spec
from jaxenvs.core.params import check_params, world_axes
from jaxenvs.core.transforms.batching import select
from jaxenvs.core.transforms.programs import owned_jit

if TYPE_CHECKING:
    from gymnax.environments.environment import Environment

    from jaxenvs.core.environment import Env

_Policy = Callable[..., Any]


class Trajectory(struct.PyTreeNode):
    """The steps of a `rollout`. Every array outside `end` starts with `(num_steps, num_envs)`.

    Attributes:
        obs: The observation that each action was chosen from. The one that it led to is
            `info["final_observation"]`.
        state: The state that gave `obs` with `keep_states=True`, else `None`.
        end: The worlds' `(obs, state)` after the last step, to pass on as `start`. For a policy
            with memory it is `(obs, state, memory)`.
    """

    obs: Any
    action: Any
    reward: jax.Array
    terminated: jax.Array
    truncated: jax.Array
    info: dict[str, Any]
    state: Any
    end: Any


class Carry(NamedTuple):
    """A batch of worlds between two steps, each with its own key and its agent's memory."""

    key: jax.Array
    obs: Any
    state: Any
    memory: Any


class Agent(NamedTuple):
    """What acts in one world. As a tree of arrays, it can be an argument of `jit`.

    Attributes:
        act: `act(key, obs, state, memory)` gives the action and the next memory. None is random.
        first_memory: The memory at the start of an episode.
        remember: `remember(memory, step)` gives the memory after each step, in place of that rule.
    """

    act: Any
    first_memory: Any = None
    remember: Any = None

    @classmethod
    def of(cls, policy: _Policy | None, memory: Any = None, remember: Any = None) -> Agent:
        """From the arguments of `rollout`. A trained policy brings its own memory, if any."""
        if (own := getattr(policy, "first_memory", None)) is not None:
            memory = own if memory is None else memory
            remember = remember or getattr(policy, "remember", None)
        if policy is not None and not callable(policy):
            raise TypeError(f"The policy must be a function (key, obs) -> action, not {policy!r}.")
        if memory is not None and policy is None:
            raise ValueError("A `memory` needs a policy (key, obs, memory) -> (action, memory).")
        call = _without_memory if memory is None else _with_memory
        act = None if policy is None else Partial(call, as_jit_argument(policy))
        return cls(act, memory, as_jit_argument(remember))

    @classmethod
    def reading_state(cls, act: _Policy) -> Agent:
        """From `act(key, obs, state)`, as an expert needs."""
        return cls(Partial(lambda key, obs, state, _: (act(key, obs, state), None)))

    def after(self, memory: Any, step: Trajectory) -> Any:
        if self.remember is not None:
            return self.remember(memory, step)
        if self.first_memory is None:
            return memory
        return select(step.terminated | step.truncated, self.first_memory, memory)


def _without_memory(policy: _Policy, key: jax.Array, obs: Any, state: Any, memory: None) -> Any:
    return policy(key, obs), None


def _with_memory(policy: _Policy, key: jax.Array, obs: Any, state: Any, memory: Any) -> Any:
    result = policy(key, obs, memory)
    if not (isinstance(result, tuple) and len(result) == 2):
        raise TypeError("A policy with memory must return the pair (action, memory).")
    return result


def rollout(
    env: Environment,
    params: Any,
    policy: _Policy | None,
    key: jax.Array,
    num_envs: int,
    num_steps: int,
    *,
    start: tuple[Any, ...] | None = None,
    keep_states: bool = False,
    mesh: Mesh | None = None,
    memory: Any = None,
    remember: Callable[[Any, Trajectory], Any] | None = None,
) -> Trajectory:
    """Run `num_envs` worlds for `num_steps` steps, starting new episodes as old ones end.

    Args:
        params: A field with a first axis of `num_envs` gives each world its own value.
        policy: `policy(key, obs)` gives one world's action; `None` acts at random. Each new
            function compiles again, so bind changing weights with `jax.tree_util.Partial`.
        start: A batch of `(obs, state)` to start from, in place of a reset, or an `end`.
        keep_states: Whether to record the states too, for rendering.
        mesh: Devices to spread the worlds over. The result does not depend on it.
        memory: One world's first memory, as a tree of arrays. With it, the policy is called as
            `policy(key, obs, memory)` and gives `(action, memory)`. A world's memory goes back
            to this value when its episode ends.
        remember: `remember(memory, step)` gives the memory after each step, in place of that
            rule. `step` is a `Trajectory` of one world's one step, with its reward and flags.
    """
    env = as_env(env)
    check_count("num_envs", num_envs)
    check_count("num_steps", num_steps)
    check_params(env, params, num_envs)
    check_worlds(env, num_envs, 1 if mesh is None else mesh.size)
    if any(leaf.shape[:1] != (num_envs,) for leaf in jax.tree.leaves(start)):
        raise ValueError(f"Every array in `start` must have a first axis of num_envs={num_envs}.")
    agent = Agent.of(policy, memory, remember)
    if agent.first_memory is None and (remember is not None or len(start or ()) > 2):
        raise ValueError("`remember`, or a `start` with a memory, needs the first `memory` too.")
    if mesh is not None:
        # Explicit axes would make the caller's own indexing of the result an error.
        automatic = (AxisType.Auto,) * len(mesh.axis_names)
        mesh = None if env.on_host else Mesh(mesh.devices, mesh.axis_names, automatic)
    return _rollout(env, params, agent, key, start, num_envs, num_steps, keep_states, mesh)


def as_jit_argument(function: Any) -> Any:
    """`function` in a form that `jit` takes. None and callable trees of arrays are already one."""
    return Partial(function) if any(map(callable, jax.tree.leaves(function))) else function


def can_stagger(env: Env, state: Any) -> bool:
    """Whether `staggered_reset` sets the clock in `state`. A host simulator keeps its own."""
    return hasattr(state, "time") and not env.on_host


def staggered_reset(
    env: Environment, params: Any, key: jax.Array, num_envs: int
) -> tuple[Any, Any]:
    """Reset a batch with its clocks at random times, so that episodes do not all end together."""
    reset_key, time_key = jax.random.split(key)
    obs, state = jax.vmap(env.reset, (0, None))(jax.random.split(reset_key, num_envs), params)
    if not can_stagger(as_env(env), state):
        return obs, state
    limit = params.max_steps_in_episode
    return obs, state.replace(time=jax.random.randint(time_key, (num_envs,), 0, limit, "int32"))


@owned_jit(5, 6, 7, 8)
def _rollout(
    env: Env,
    params: Any,
    agent: Agent,
    key: jax.Array,
    start: Any,
    num_envs: int,
    num_steps: int,
    keep_states: bool,
    mesh: Mesh | None,
) -> Trajectory:
    def run(params: Any, agent: Agent, keys: jax.Array, start: Any) -> tuple[Trajectory, Any]:
        first = begin(env, params, agent, keys, start)
        (_, *end), steps = advance(env, params, agent, first, num_steps, keep_states=keep_states)
        return steps, tuple(end[:2] if agent.first_memory is None else end)

    if mesh is not None:
        whole, worlds, axes = PartitionSpec(), world_spec(mesh), world_axes(env, params, num_envs)
        specs = jax.tree.map(lambda _, axis: whole if axis is None else worlds, params, axes)
        run = shard(run, mesh, (specs, whole, worlds, worlds), (world_spec(mesh, axis=1), worlds))
    # Each world has its own key, so its random numbers do not depend on the devices.
    steps, end = run(params, agent, jax.random.split(key, num_envs), start)
    return steps.replace(end=end)


def begin(env: Env, params: Any, agent: Agent, keys: jax.Array, start: Any = None) -> Carry:
    """Reset a world for each key, or take a batch of `(obs, state)` or `(obs, state, memory)`."""

    def reset(key: jax.Array, given: Any, params: Any) -> Carry:
        key, reset_key = jax.random.split(key)
        obs, state, *memory = env.reset(reset_key, params) if given is None else given
        return Carry(key, obs, state, memory[0] if memory else agent.first_memory)

    return jax.vmap(reset, (0, 0, world_axes(env, params, len(keys))))(keys, start, params)


def advance(
    env: Env,
    params: Any,
    agent: Agent,
    worlds: Carry,
    num_steps: int,
    *,
    autoreset: bool = True,
    keep_states: bool = False,
) -> tuple[Carry, Trajectory]:
    """Step every world `num_steps` times. Without `autoreset`, a world runs on past its end."""

    def step(world: Carry, params: Any) -> tuple[Carry, Trajectory]:
        key, action_key, step_key = jax.random.split(world.key, 3)
        if agent.act is None:
            action, memory = env.action_space(params).sample(action_key), world.memory
        else:
            action, memory = agent.act(action_key, world.obs, world.state, world.memory)
        take_step = env.step if autoreset else env.step_without_reset
        obs, state, reward, terminated, truncated, info = take_step(
            step_key, world.state, action, params
        )
        info = info if autoreset else {**info, "final_observation": obs}
        kept = world.state if keep_states else None
        record = Trajectory(world.obs, action, reward, terminated, truncated, info, kept, None)
        return Carry(key, obs, state, agent.after(memory, record)), record

    step_all = jax.vmap(step, (0, world_axes(env, params, len(worlds.key))))
    return jax.lax.scan(lambda worlds, _: step_all(worlds, params), worlds, length=num_steps)


def with_last(before: Any, last: Any) -> Any:
    """The observations or states from before each step, and then those after the last one."""
    return jax.tree.map(lambda rows, row: jnp.concatenate([rows, row[None]]), before, last)
