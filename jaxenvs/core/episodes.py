"""Playing whole episodes and scoring them, for evaluation, training, videos and demonstrations.

An episode's return is the sum of its rewards, and `judges_last_step` says what solves it. One that
diverged is not solved, and has the lowest return that any episode can have.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from flax import struct

from jaxenvs.core.params import LARGEST_INT
from jaxenvs.core.protocols import (
    HasLowestReturn,
    HasTasks,
    JudgesSuccess,
    RepeatsActions,
    Robot,
    Wrapping,
    offers,
)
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


@dataclass(frozen=True)
class WithState:
    """For `play_episode`: pairs each observation with its state, and reports `truncated`."""

    env: Any

    def reset(self, key: jax.Array, params: Any) -> tuple[Any, Any]:
        obs, state = self.env.reset(key, params)
        return (obs, state), state

    def step_env(self, key: jax.Array, state: Any, action: Any, params: Any) -> tuple[Any, ...]:
        obs, state, reward, terminated, info = self.env.step_env(key, state, action, params)
        info = {**info, "truncated": self.env.is_truncated(state, params)}
        return (obs, state), state, reward, terminated, info


def from_reset_on(steps: Trajectory) -> Any:
    """The observations of `play_episode`, of which there is one more than there are steps."""
    pairs = steps.obs, steps.info["final_observation"]
    return jax.tree.map(lambda before, after: jnp.concatenate([before[:1], after]), *pairs)


def innermost_state(env: Any, state: Any) -> Any:
    """The state of the environment that is inside all of `env`'s wrappers."""
    return env.unwrap(state) if offers(env, Wrapping) else state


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


def divergences(steps: Trajectory) -> Any:
    return jnp.asarray(steps.info.get("diverged", jnp.zeros(steps.reward.shape)), bool)


def judges_last_step(env: Any, info: dict[str, Any]) -> bool:
    """Whether only the last step's flag solves an episode. Otherwise that of any step does.

    In an environment that does not say, a lone `is_success` is judged as goal environments' is.
    """
    if offers(env, JudgesSuccess):
        return env.success_at == "last step"
    return "success" not in info


def steps_left(env: Any, state: Any, params: Any) -> jax.Array:
    """How many steps of the time limit remain, counting the one that gave `state`.

    A step that diverges pays the `lowest_return` of these, so that ending early gains nothing.
    """
    limit, usual = params.max_steps_in_episode, env.default_params.max_steps_in_episode
    limit = jnp.where(limit < LARGEST_INT, limit, usual)  # Gymnasium's wrapper keeps the limit
    return jnp.maximum(limit - state.time + 1, 1).astype(jnp.float32)


def judged(env: Any, params: Any, reward: Any, success: Any, diverged: Any) -> tuple[Any, Any]:
    """An episode's return and success, after what it forfeits if it diverged."""
    lowest = -jnp.inf
    if offers(env, HasLowestReturn):
        lowest = env.lowest_return(params.max_steps_in_episode)
    return jnp.where(diverged, jnp.minimum(reward, lowest), reward), success * ~diverged


def episode_numbers(ended: Any) -> Any:
    """For each step along the first axis, how many episodes ended before it."""
    return ended.cumsum(0) - ended


class FirstEpisode(NamedTuple):
    """Which steps belong to each world's first episode, and how it went."""

    includes: Any
    reward: Any
    success: Any
    diverged: Any


def first_episode(env: Any, params: Any, steps: Trajectory, ended: Any) -> FirstEpisode:
    """Score each world's steps up to and including the first that has `ended` or diverged."""
    chex.assert_equal_shape([steps.reward, ended])
    includes = episode_numbers(ended | divergences(steps)) == 0
    counted = includes
    if judges_last_step(env, steps.info):
        counted = includes & (includes[::-1].cumsum(0)[::-1] == 1)
    reward, success = (
        jnp.where(includes, steps.reward, 0).sum(0),
        (successes(steps) * counted).max(0),
    )
    diverged = (divergences(steps) & includes).any(0)
    return FirstEpisode(includes, *judged(env, params, reward, success, diverged), diverged)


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
    env: Any, params: Any, before: Episodes, steps: Trajectory, first: int = 0, limit: Any = jnp.inf
) -> tuple[Episodes, dict[str, jax.Array]]:
    """Follow episodes that may span rollouts, and sum those that end in `steps`, for each task.

    Of each world's episodes, only those numbered from `first` to before `limit` are summed.
    """
    ended = steps.terminated | steps.truncated
    chex.assert_shape([steps.reward, ended], (None, len(before.finished)))
    numbers = before.finished + episode_numbers(ended)
    is_counted = ended & (first <= numbers) & (numbers < limit)
    num_tasks, only_last = len(task_names(env)), judges_last_step(env, steps.info)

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
