"""Running a policy in many worlds for many steps, as one compiled scan."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
from flax import struct
from jax.sharding import AxisType, Mesh, PartitionSpec
from jax.tree_util import Partial

from jaxenvs.core.checks import check_count
from jaxenvs.core.machine.sharding import check_worlds, shard, world_spec
from jaxenvs.core.params import check_params, world_axes
from jaxenvs.core.protocols import HasClock, OnHost, offers
from jaxenvs.core.transforms.batching import select
from jaxenvs.core.transforms.programs import owned_jit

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


class _Agent(NamedTuple):
    """A policy with its first memory, which is None if it has none."""

    policy: Any
    first_memory: Any
    remember: Any

    def act(self, key: jax.Array, obs: Any, memory: Any) -> tuple[Any, Any]:
        if self.first_memory is None:
            return self.policy(key, obs), None
        result = self.policy(key, obs, memory)
        if not (isinstance(result, tuple) and len(result) == 2):
            raise TypeError("A policy with memory must return the pair (action, memory).")
        return result

    def after(self, memory: Any, step: Trajectory) -> Any:
        if self.remember is not None:
            return self.remember(memory, step)
        if self.first_memory is None:
            return None
        return select(step.terminated | step.truncated, self.first_memory, memory)


def rollout(
    env: Any,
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
    check_count("num_envs", num_envs)
    check_count("num_steps", num_steps)
    check_params(env, params, num_envs)
    check_worlds(env, num_envs, 1 if mesh is None else mesh.size)
    if policy is not None and not callable(policy):
        raise TypeError(f"The policy must be a function (key, obs) -> action, not {policy!r}.")
    if any(leaf.shape[:1] != (num_envs,) for leaf in jax.tree.leaves(start)):
        raise ValueError(f"Every array in `start` must have a first axis of num_envs={num_envs}.")
    if memory is None and (remember is not None or (start is not None and len(start) > 2)):
        raise ValueError("`remember`, or a `start` with a memory, needs the first `memory` too.")
    if memory is not None and policy is None:
        raise ValueError("A `memory` needs a policy (key, obs, memory) -> (action, memory).")
    agent = _Agent(as_jit_argument(policy), memory, as_jit_argument(remember))
    if mesh is not None:
        # Explicit axes would make the caller's own indexing of the result an error.
        automatic = (AxisType.Auto,) * len(mesh.axis_names)
        mesh = None if offers(env, OnHost) else Mesh(mesh.devices, mesh.axis_names, automatic)
    return _rollout(env, params, agent, key, start, num_envs, num_steps, keep_states, mesh)


def as_jit_argument(function: Any) -> Any:
    """`function` in a form that `jit` takes. None and callable trees of arrays are already one."""
    return Partial(function) if any(map(callable, jax.tree.leaves(function))) else function


def can_stagger(env: Any, state: Any) -> bool:
    """Whether `staggered_reset` sets the clock in `state`. A host simulator keeps its own."""
    return offers(state, HasClock) and not offers(env, OnHost)


def staggered_reset(env: Any, params: Any, key: jax.Array, num_envs: int) -> tuple[Any, Any]:
    """Reset a batch with its clocks at random times, so that episodes do not all end together."""
    reset_key, time_key = jax.random.split(key)
    obs, state = jax.vmap(env.reset, (0, None))(jax.random.split(reset_key, num_envs), params)
    if not can_stagger(env, state):
        return obs, state
    limit = params.max_steps_in_episode
    return obs, state.replace(time=jax.random.randint(time_key, (num_envs,), 0, limit, "int32"))


@owned_jit(5, 6, 7, 8)
def _rollout(
    env: Any,
    params: Any,
    agent: _Agent,
    key: jax.Array,
    start: Any,
    num_envs: int,
    num_steps: int,
    keep_states: bool,
    mesh: Mesh | None,
) -> Trajectory:
    axes = world_axes(env, params, num_envs)
    run = partial(_scan_worlds, env, num_steps, keep_states, axes)
    if mesh is not None:
        whole, worlds = PartitionSpec(), world_spec(mesh)
        specs = jax.tree.map(lambda _, axis: whole if axis is None else worlds, params, axes)
        run = shard(run, mesh, (specs, whole, worlds, worlds), (world_spec(mesh, axis=1), worlds))
    # Each world has its own key, so its random numbers do not depend on the devices.
    steps, end = run(params, agent, jax.random.split(key, num_envs), start)
    return steps.replace(end=end[:2] if agent.first_memory is None else end)


def _scan_worlds(
    env: Any,
    num_steps: int,
    keep_states: bool,
    param_axes: Any,
    params: Any,
    agent: _Agent,
    keys: jax.Array,
    start: Any,
) -> tuple[Trajectory, Any]:
    def reset(key: jax.Array, given: Any, params: Any) -> tuple[jax.Array, Any]:
        key, reset_key = jax.random.split(key)
        obs, state, *memory = env.reset(reset_key, params) if given is None else given
        return key, (obs, state, memory[0] if memory else agent.first_memory)

    def step(key: jax.Array, world: Any, params: Any) -> tuple[Any, Trajectory]:
        obs, state, memory = world
        key, action_key, step_key = jax.random.split(key, 3)
        if agent.policy is None:
            action = env.action_space(params).sample(action_key)
        else:
            action, memory = agent.act(action_key, obs, memory)
        next_obs, next_state, reward, terminated, truncated, info = env.step(
            step_key, state, action, params
        )
        kept = state if keep_states else None
        record = Trajectory(obs, action, reward, terminated, truncated, info, kept, None)
        return (key, (next_obs, next_state, agent.after(memory, record))), record

    reset_all, step_all = jax.vmap(reset, (0, 0, param_axes)), jax.vmap(step, (0, 0, param_axes))
    (_, end), steps = jax.lax.scan(
        lambda carry, _: step_all(*carry, params), reset_all(keys, start, params), length=num_steps
    )
    return steps, end
