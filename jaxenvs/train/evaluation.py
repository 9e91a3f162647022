"""A policy's return and success on fresh starts."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.core.checks import check_count
from jaxenvs.core.episodes import Episodes, distinct, innermost_state, tally, task_names
from jaxenvs.core.params import check_params
from jaxenvs.core.protocols import ChoosesTask, HasGoalSets, SpansEpisodes, offers
from jaxenvs.core.rollout import as_jit_argument, rollout
from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.train.environment import batch_size

MOST_EPISODES = 10**9
_EPISODES = 200
_EPISODES_PER_TASK = 50
_MOST_WORLDS = 4096
_STEPS_PER_CALL = 25


def evaluate(
    env: Any, params: Any, policy: Any, key: jax.Array, episodes: int | None = None
) -> dict[str, Any]:
    """Run `policy(key, obs)` for whole episodes: `success_rate`, `return`, `episodes`, `diverged`.

    `env.success_at` says which steps can solve an episode; with no success flag the rate is
    `None`. An episode that diverges is a failure with the lowest return that any can have. Where
    the environment mixes tasks, `tasks` has the same figures for each task, and every task weighs
    the same in the overall ones.

    Args:
        episodes: How many to run. By default 200, or 50 for each task if that is more.
    """
    check_params(env, params)
    names = task_names(env)
    if episodes is None:
        episodes = max(_EPISODES, _EPISODES_PER_TASK * len(names))
    check_count("episodes", episodes, most=MOST_EPISODES)
    num_envs = batch_size(env, min(episodes, _MOST_WORLDS))
    # Each world plays a set number of episodes. Taking the first to end would favour short ones.
    shares = episodes // num_envs + (np.arange(num_envs) < episodes % num_envs)
    policy = as_jit_argument(policy)

    key, reset_key = jax.random.split(key)
    worlds = _reset(env, params, jax.random.split(reset_key, num_envs))
    running, parts = Episodes.initial(num_envs), []
    while (np.asarray(running.finished) < shares).any():
        key, worlds, running, sums = _advance(env, params, policy, key, worlds, running, shares)
        parts.append(jax.device_get(sums))
    return summarise(parts, names)


@owned_jit()
def _reset(env: Any, params: Any, keys: jax.Array) -> Any:
    def reset(key: jax.Array, world: jax.Array) -> Any:
        if not offers(params, ChoosesTask):
            return env.reset(key, params)
        # The worlds take the tasks in turn, so that each task gets as many episodes.
        tasks = jnp.where(params.task_id < 0, len(task_names(env)), 1)
        own = params.replace(task_id=jnp.where(params.task_id < 0, world % tasks, params.task_id))
        if offers(env, HasGoalSets) and env.goals == "set":
            # And each task's goals in turn, which is Meta-World's protocol.
            goal_id = world // tasks % env.goal_sets.shape[1]
            own = own.replace(goal_id=jnp.where(own.goal_id < 0, goal_id, own.goal_id))
        return env.reset(key, own)

    return jax.vmap(reset)(keys, jnp.arange(len(keys)))


@owned_jit()
def _advance(
    env: Any, params: Any, policy: Any, key: jax.Array, worlds: Any, running: Episodes, shares: Any
) -> tuple[Any, ...]:
    key, rollout_key = jax.random.split(key)
    if offers(env, SpansEpisodes):  # whose worlds would all go back to the first task
        params = params.replace(task_id=innermost_state(env, worlds[1]).task_id)
    steps = rollout(env, params, policy, rollout_key, len(shares), _STEPS_PER_CALL, start=worlds)
    return key, steps.end, *tally(env, params, running, steps, limit=shares)


def summarise(parts: Sequence[Mapping[str, Any]], names: Sequence[str]) -> dict[str, Any]:
    """The means of several sums from `tally`, which must hold at least one episode."""
    counts, returns, wins, diverged = (
        np.sum([part[name] for part in parts], axis=0, dtype=float)
        for name in ("episodes", "return", "success", "diverged")
    )

    def figures(tasks: Any) -> dict[str, Any]:
        success_rate = float(np.mean(wins[tasks] / counts[tasks]))
        return {
            "success_rate": None if np.isnan(success_rate) else success_rate,
            "return": float(np.mean(returns[tasks] / counts[tasks])),
            "episodes": int(counts[tasks].sum()),
            "diverged": int(diverged[tasks].sum()),
        }

    seen = np.flatnonzero(counts).tolist()
    if len(names) == 1:
        return figures(seen)
    keys = distinct(names)
    return {**figures(seen), "tasks": {keys[task]: figures(task) for task in seen}}
