"""Scoring episodes, for evaluation, training, videos and demonstrations.

An episode's return is the sum of its rewards, and `judges_last_step` says what solves it. One that
diverged is not solved, and has the lowest return that any episode can have.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from flax import struct

from jaxenvs.core.params import LARGEST_INT
from jaxenvs.core.rollout import Trajectory

if TYPE_CHECKING:
    from jaxenvs.core.environment import Env


def seconds_per_action(env: Env) -> float | None:
    return env.seconds_per_step and env.seconds_per_step * env.steps_per_action


def episode_length(env: Env, params: Any) -> int:
    """How many actions an episode takes to reach its time limit."""
    return -(-int(params.max_steps_in_episode) // env.steps_per_action)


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


def divergences(steps: Trajectory) -> Any:
    return jnp.asarray(steps.info.get("diverged", jnp.zeros(steps.reward.shape)), bool)


def judges_last_step(env: Env, info: dict[str, Any]) -> bool:
    """Whether only the last step's flag solves an episode. Otherwise that of any step does.

    In an environment that does not say, a lone `is_success` is judged as goal environments' is.
    """
    if env.success_at is not None:
        return env.success_at == "last step"
    return "success" not in info


def steps_left(env: Env, state: Any, params: Any) -> jax.Array:
    """How many steps of the time limit remain, counting the one that gave `state`.

    A step that diverges pays the `lowest_return` of these, so that ending early gains nothing.
    """
    limit, usual = params.max_steps_in_episode, env.default_params.max_steps_in_episode
    limit = jnp.where(limit < LARGEST_INT, limit, usual)  # Gymnasium's wrapper keeps the limit
    return jnp.maximum(limit - state.time + 1, 1).astype(jnp.float32)


def judged(env: Env, params: Any, reward: Any, success: Any, diverged: Any) -> tuple[Any, Any]:
    """An episode's return and success. If it diverged, it fails and has the lowest return."""
    lowest = env.lowest_return(params.max_steps_in_episode)
    return jnp.where(diverged, jnp.minimum(reward, lowest), reward), success * ~diverged


def episode_numbers(ended: Any) -> Any:
    """For each step along the first axis, how many episodes ended before it."""
    return ended.cumsum(0) - ended


class FirstEpisode(NamedTuple):
    """How each world's first episode has gone so far.

    Attributes:
        success: 1 if it is solved and 0 if not, or NaN in an environment with no success flag.
        flagged: Whether that flag has been set at any step.
        reward_until_flagged: The return up to and including the first such step.
    """

    task_id: Any = 0
    length: Any = 0
    reward: Any = 0.0
    success: Any = 0.0
    flagged: Any = False
    reward_until_flagged: Any = 0.0
    diverged: Any = False
    ended: Any = False

    @classmethod
    def initial(cls, num_envs: int) -> FirstEpisode:
        return cls(*(jnp.full(num_envs, x, jnp.result_type(x)) for x in cls()))


def first_episode(
    env: Env, params: Any, steps: Trajectory, before: FirstEpisode | None = None
) -> FirstEpisode:
    """Score each world's steps up to the first that ends or diverges, going on from `before`."""
    before = before or FirstEpisode.initial(steps.reward.shape[1])
    ends, flags = steps.terminated | steps.truncated | divergences(steps), successes(steps)
    includes = (episode_numbers(ends) == 0) & ~before.ended
    rewards = jnp.where(includes, steps.reward, 0).astype(before.reward.dtype)
    is_early = (episode_numbers(flags > 0) == 0) & ~before.flagged
    if judges_last_step(env, steps.info):
        is_last = includes & (includes[::-1].cumsum(0)[::-1] == 1)
        success = jnp.where(before.ended, before.success, (flags * is_last).max(0))
    else:
        success = jnp.maximum(before.success, (flags * includes).max(0))
    diverged = before.diverged | (divergences(steps) & includes).any(0)
    reward, success = judged(env, params, before.reward + rewards.sum(0), success, diverged)
    after = FirstEpisode(
        task_id=jnp.where(before.length > 0, before.task_id, task_ids(steps)[0]),
        length=before.length + includes.sum(0),
        reward=reward,
        success=success,
        flagged=before.flagged | ((flags > 0) & includes).any(0),
        reward_until_flagged=before.reward_until_flagged + jnp.where(is_early, rewards, 0).sum(0),
        diverged=diverged,
        ended=before.ended | ends.any(0),
    )
    return jax.tree.map(lambda new, old: new.astype(old.dtype), after, before)


@struct.dataclass
class Episodes:
    """Each world's return and success so far in its episode, and how many it has finished."""

    reward: jax.Array
    success: jax.Array
    finished: jax.Array

    @classmethod
    def initial(cls, num_envs: int) -> Episodes:
        return cls(jnp.zeros(num_envs), jnp.zeros(num_envs), jnp.zeros(num_envs, jnp.int32))


def tally(
    env: Env, params: Any, before: Episodes, steps: Trajectory, first: int = 0
) -> tuple[Episodes, dict[str, jax.Array]]:
    """Follow episodes that may span rollouts, and sum those that end in `steps`, for each task.

    Of each world's episodes, only those numbered `first` or higher are summed.
    """
    ended = steps.terminated | steps.truncated
    chex.assert_shape([steps.reward, ended], (None, len(before.finished)))
    is_counted = ended & (first <= before.finished + episode_numbers(ended))
    num_tasks, only_last = len(env.task_names), judges_last_step(env, steps.info)

    def follow(so_far: Any, step: Any) -> tuple[Any, dict[str, jax.Array]]:
        reward, success, diverged, ended, is_counted, task = step
        reward += so_far[0]
        success = success if only_last else jnp.maximum(so_far[1], success)
        reward, success = judged(env, params, reward, success, diverged)
        figures = {"episodes": 1.0, "return": reward, "success": success, "diverged": diverged}
        sums = {
            name: sum_by_task(jnp.where(is_counted, x, 0), task, num_tasks)
            for name, x in figures.items()
        }
        return (jnp.where(ended, 0, reward), jnp.where(ended, 0, success)), sums

    inputs = steps.reward, successes(steps), divergences(steps), ended, is_counted, task_ids(steps)
    (reward, success), sums = jax.lax.scan(follow, (before.reward, before.success), inputs)
    after = Episodes(reward, success, before.finished + ended.sum(0, dtype=jnp.int32))
    return after, {name: x.sum(0) for name, x in sums.items()}


def sum_by_task(values: jax.Array, task: jax.Array, num_tasks: int) -> jax.Array:
    """`jax.ops.segment_sum`, without the scatter whose order differs between runs on a GPU."""
    return jnp.where(task == jnp.arange(num_tasks)[:, None], values, 0).sum(1)
