"""`evaluate`: which episodes are played, in batches of worlds that each play one to its end."""

from __future__ import annotations

from collections.abc import Callable
from os import PathLike
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.core.checks import check_count, check_flag
from jaxenvs.core.episodes import FirstEpisode, episode_length
from jaxenvs.core.evaluation import Evaluation
from jaxenvs.core.foreign import as_env
from jaxenvs.core.machine.sharding import check_worlds
from jaxenvs.core.params import check_params
from jaxenvs.core.rollout import Agent, Carry, begin
from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.evaluation.stretches import is_traced, play_out

if TYPE_CHECKING:
    from gymnax.environments.environment import Environment

    from jaxenvs.core.environment import Env

MOST_EPISODES = 10**7
_EPISODES, _EPISODES_PER_TASK = 200, 50
_MOST_WORLDS = 4096
_FEW_WORLDS = 50  # a batch that a large network can take, and one world for each task of MT50


def evaluate(
    env: Environment,
    params: Any,
    policy: Callable[..., Any] | Agent | None,
    key: jax.Array,
    episodes: int | None = None,
    *,
    memory: Any = None,
    host: bool = False,
    num_envs: int | None = None,
    films: str | PathLike[str] | None = None,
    films_per_task: int = 1,
    progress: bool | None = None,
) -> Evaluation:
    """Play whole episodes, in which the tasks of a mix take turns.

    It works under `jit` too, without `host`, `films` and `progress`.

    Args:
        policy: `policy(key, obs)` gives one world's action; `None` acts at random. Each new
            function compiles again, so bind changing weights with `jax.tree_util.Partial`.
        episodes: How many to play in all. By default 200, or 50 for each task if that is more.
            With `goals="set"`, each task's 50 goals take turns, and by default each is played
            once: that is Meta-World's protocol.
        memory: A recurrent policy's state at the start of every episode. With it, the policy is
            called as `policy(key, obs, memory)` and gives `(action, memory)`.
        host: Whether the policy is ordinary Python. `policy(obs)` then takes a batch of NumPy
            observations, and gives a batch of actions or of chunks, (worlds, steps, action). It
            is also given any of `instructions`, `task_ids`, `starts` and `running` that it has a
            parameter for. Its `reset()`, if any, is called before each batch of episodes.
        num_envs: How many episodes are played at once. By default up to 4,096, or with `host` or
            `films` up to 50. It does not change which episodes are played.
        films: A new or empty folder, for GIFs of failed episodes.
        films_per_task: How many of each task's failures are filmed.
        progress: Whether to show progress on standard error; by default, if `host` is set.
    """
    # Here, since these load gymnax, which `import jaxenvs` must not.
    from jaxenvs.core.progress import Bar
    from jaxenvs.evaluation.films import Films
    from jaxenvs.evaluation.host_policy import HostPolicy

    env, has_films = as_env(env), films is not None
    check_params(env, params)
    check_flag("host", host)
    check_flag("progress", progress := host if progress is None else progress)
    if host and memory is not None:
        raise ValueError("With host=True a policy keeps its own memory: give it a `reset` method.")
    if films_per_task != 1 and not has_films:
        raise ValueError("films_per_task needs a folder for the films.")
    if (host or has_films or progress) and is_traced((jnp.zeros(()), key, params)):
        raise ValueError("With host, films or progress, evaluate cannot run under jit or vmap.")
    tasks, episodes = _protocol(env, params, episodes)
    batches = _batches(env, episodes, num_envs, _FEW_WORLDS if host or has_films else _MOST_WORLDS)
    on_host = HostPolicy(policy, env, params) if host else None
    agent = Agent(None) if host else _agent_of(policy, memory)
    filming = None if films is None else Films(films, films_per_task, env, params, len(batches[0]))

    # Each world plays one episode to its end. To take the first that end would favour short ones.
    keys, parts, solved = jax.random.split(jax.random.split(key, 1)[0], batches.size), [], 0
    with Bar(episodes, quiet=not progress) as bar:
        for numbers in batches:
            own, worlds = _begin(env, params, agent, keys[numbers], numbers)
            done, kept = int(numbers[0]), []
            counted = min(len(numbers), episodes - done)
            if on_host is None:
                stretches = play_out(env, own, agent, worlds, has_films)
            else:
                stretches = on_host.play_out(own, worlds, counted, has_films)
            for stretch in stretches:
                kept.append(jax.device_get(stretch.states))
                if progress:
                    so_far = _first(counted, jax.device_get(stretch.played))
                    bar.show(*_status(so_far, episode_length(env, params), done, solved, episodes))
            parts.append(_first(counted, stretch.played))
            solved += int((parts[-1].success > 0).sum()) if progress else 0
            for path in filming.write(done, parts[-1], kept) if filming else ():
                bar.show(done + counted, f"drawing {path.name}")
    played = jax.tree.map(lambda *x: jnp.concatenate(x), *parts)
    rows = tasks if episodes % tasks == 0 else 1
    return Evaluation.of(env, jax.tree.map(lambda x: x.reshape(-1, rows).T[..., None], played))


def _protocol(env: Env, params: Any, episodes: int | None) -> tuple[int, int]:
    """How many tasks take turns, and how many episodes are played."""
    chosen = getattr(params, "task_id", 0)
    tasks = len(env.task_names) if not is_traced(chosen) and chosen < 0 else 1
    if episodes is None:
        shares = _EPISODES_PER_TASK * (len(env.task_names) if env.on_host else tasks)
        episodes = shares if env.goals == "set" else max(_EPISODES, shares)
    check_count("episodes", episodes, most=MOST_EPISODES)
    return tasks, episodes


def _batches(env: Env, episodes: int, num_envs: int | None, most: int) -> np.ndarray:
    """The episodes' numbers, in a row for each batch. Spare ones fill the last row."""
    if num_envs is None:
        num_envs = env.num_envs if env.on_host else -(-episodes // -(-episodes // most))
    check_count("num_envs", num_envs, most=_MOST_WORLDS)
    check_worlds(env, num_envs, devices=1)
    return np.arange(-(-episodes // num_envs) * num_envs, dtype=np.int32).reshape(-1, num_envs)


def _agent_of(policy: Any, memory: Any) -> Agent:
    if isinstance(policy, Agent):
        return policy
    agent = Agent.of(policy, memory)
    if agent.act is None:
        return agent
    return agent._replace(act=jax.tree_util.Partial(_with_advice, agent.act))


def _with_advice(act: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return act(*arguments)
    except (TypeError, RuntimeError, BufferError) as error:  # as tracers raise in other libraries
        error.add_note(
            "evaluate traces policy(key, obs) with JAX. For a policy in PyTorch, NumPy or plain"
            " Python, pass host=True, and write it as policy(obs) for a batch."
        )
        raise


@owned_jit()
def _begin(env: Env, params: Any, agent: Agent, keys: jax.Array, numbers: Any) -> tuple[Any, Carry]:
    """The params of the episodes with these numbers, and their worlds."""
    if hasattr(params, "task_id"):
        is_open = params.task_id < 0
        turn, task_id = jnp.divmod(numbers, jnp.where(is_open, len(env.task_names), 1))
        params = params.replace(task_id=jnp.where(is_open, task_id, params.task_id))
        if env.goals == "set":
            goal_id = turn % env.goal_sets.shape[1]
            params = params.replace(goal_id=jnp.where(params.goal_id < 0, goal_id, params.goal_id))
    return params, begin(env, params, agent, keys)


def _first(count: int, played: FirstEpisode) -> FirstEpisode:
    return jax.tree.map(lambda x: x[:count], played)


def _status(
    batch: FirstEpisode, time_limit: int, done: int, solved: int, episodes: int
) -> tuple[float, str]:
    """How many episodes' worth has been played, and a line that says so."""
    parts = np.where(batch.ended, 1, batch.length / time_limit).sum()
    status = (
        f"{done + batch.ended.sum():,} of {episodes:,} episodes, at step {batch.length.max():,}"
    )
    if done and not np.isnan(batch.success).any():
        status += f"; {solved / done:.0%} of the first {done:,} were solved"
    return done + parts, status
