"""Playing whole episodes and scoring them, for evaluation, training, videos and demonstrations.

An episode's return is the sum of its rewards, and it succeeds if its flag is set at any step.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from flax import struct

from jaxenvs.core.protocols import HasTasks, RepeatsActions, Robot, offers
from jaxenvs.core.rollout import Trajectory


def play_episode(
    env: Any,
    params: Any,
    length: int,
    policy: Callable[[jax.Array, Any, Any], tuple[Any, Any]],
    memory: Any,
    key: jax.Array,
    observe: Callable[[Any, Trajectory], Any] = lambda memory, step: memory,
) -> tuple[Any, Trajectory]:
    """Reset one world and step it `length` times. Gives the last memory, and the steps.

    `rollout` cannot serve here, as it restarts a world that ends or diverges. This never resets
    again, and marks only its last step as truncated.

    Args:
        policy: `policy(key, obs, memory)` gives the action and the next memory.
        observe: `observe(memory, step)` gives the memory after each step.
    """

    def advance(carry: Any, inputs: tuple[jax.Array, jax.Array]) -> tuple[Any, Trajectory]:
        (obs, state, memory), (key, is_last) = carry, inputs
        action_key, step_key = jax.random.split(key)
        action, memory = policy(action_key, obs, memory)
        next_obs, state, reward, terminated, info = env.step_env(step_key, state, action, params)
        info = {**info, "final_observation": next_obs}
        step = Trajectory(obs, action, reward, terminated, is_last, info, None, None)
        return (next_obs, state, observe(memory, step)), step

    reset_key, key = jax.random.split(key)
    inputs = jax.random.split(key, length), jnp.arange(length) == length - 1
    (_, _, memory), steps = jax.lax.scan(advance, (*env.reset(reset_key, params), memory), inputs)
    return memory, steps


def steps_per_action(env: Any) -> int:
    return env.steps_per_action if offers(env, RepeatsActions) else 1


def seconds_per_action(env: Robot) -> float:
    scene = env.scenes[0]
    return scene.model.opt.timestep * scene.substeps * steps_per_action(env)


def episode_length(env: Any, params: Any) -> int:
    """How many actions an episode takes to reach its time limit."""
    return -(-int(params.max_steps_in_episode) // steps_per_action(env))


def task_names(env: Any) -> tuple[str, ...]:
    return tuple(env.task_names) if offers(env, HasTasks) else (env.name,)


def distinct(names: Sequence[str]) -> list[str]:
    """`names` as keys: where one comes again, as in CW20, it is numbered, as in "push-v3 (2)"."""
    counts = (names[: index + 1].count(name) for index, name in enumerate(names))
    return [name if n == 1 else f"{name} ({n})" for name, n in zip(names, counts, strict=True)]


def task_ids(steps: Trajectory) -> Any:
    return steps.info.get("task_id", jnp.zeros(steps.reward.shape, jnp.int32))


def successes(steps: Trajectory) -> Any:
    """The success flags as floats, which are NaN in an environment that has none."""
    flags = success_flag(steps.info)
    return jnp.full(steps.reward.shape, jnp.nan) if flags is None else flags.astype(jnp.float32)


def success_flag(info: dict[str, Any]) -> Any:
    """`success`, or `is_success` as goal environments spell it, or None."""
    return info.get("success", info.get("is_success"))


def episode_numbers(ended: Any) -> Any:
    """For each step along the first axis, how many episodes ended before it."""
    return ended.cumsum(0) - ended


class FirstEpisode(NamedTuple):
    """Which steps belong to each world's first episode, its return, and its success flag."""

    includes: Any
    reward: Any
    success: Any


def first_episode(steps: Trajectory, ended: Any) -> FirstEpisode:
    """Score each world's steps up to and including the first that `ended` marks."""
    chex.assert_equal_shape([steps.reward, ended])
    includes = episode_numbers(ended) == 0
    success = (successes(steps) * includes).max(0)
    return FirstEpisode(includes, (steps.reward * includes).sum(0), success)


@struct.dataclass
class Episodes:
    """Each world's return and success so far in its episode, and how many it has finished."""

    reward: jax.Array
    success: jax.Array
    finished: jax.Array

    @classmethod
    def initial(cls, num_envs: int) -> "Episodes":
        return cls(jnp.zeros(num_envs), jnp.zeros(num_envs), jnp.zeros(num_envs, jnp.int32))


def tally(
    before: Episodes, steps: Trajectory, num_tasks: int, first: int = 0, limit: Any = jnp.inf
) -> tuple[Episodes, dict[str, jax.Array]]:
    """Follow episodes that may span rollouts, and sum those that end in `steps`, for each task.

    Of each world's episodes, only those numbered from `first` to before `limit` are summed.
    """
    ended = steps.terminated | steps.truncated
    chex.assert_shape([steps.reward, ended], (None, len(before.finished)))
    numbers = before.finished + episode_numbers(ended)
    is_counted = ended & (first <= numbers) & (numbers < limit)

    def follow(so_far: Any, step: Any) -> tuple[Any, dict[str, jax.Array]]:
        reward, success, ended, is_counted, task = step
        reward, success = so_far[0] + reward, jnp.maximum(so_far[1], success)
        sums = {
            name: sum_by_task(jnp.where(is_counted, x, 0), task, num_tasks)
            for name, x in {"episodes": 1.0, "return": reward, "success": success}.items()
        }
        return (jnp.where(ended, 0, reward), jnp.where(ended, 0, success)), sums

    inputs = steps.reward, successes(steps), ended, is_counted, task_ids(steps)
    (reward, success), sums = jax.lax.scan(follow, (before.reward, before.success), inputs)
    after = Episodes(reward, success, before.finished + ended.sum(0, dtype=jnp.int32))
    return after, {name: x.sum(0) for name, x in sums.items()}


def sum_by_task(values: jax.Array, task: jax.Array, num_tasks: int) -> jax.Array:
    """`jax.ops.segment_sum`, without the scatter whose order differs between runs on a GPU."""
    return jnp.where(task == jnp.arange(num_tasks)[:, None], values, 0).sum(1)
