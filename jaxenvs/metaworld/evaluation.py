"""Meta-World's two evaluation protocols, each as one compiled program."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from jax.tree_util import Partial

from jaxenvs.core.checks import check_count
from jaxenvs.core.episodes import distinct, episode_length, first_episode, play_episode
from jaxenvs.core.params import check_params
from jaxenvs.core.rollout import Trajectory, as_jit_argument
from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.metaworld.variations import GOALS_PER_TASK

_StatefulPolicy = Callable[[jax.Array, Any, Any], tuple[Any, Any]]


class Step(NamedTuple):
    """One transition. For `adapt`, many: each array then starts with (episodes, steps)."""

    obs: Any
    action: jax.Array
    reward: jax.Array
    next_obs: Any
    success: jax.Array
    last: jax.Array


@struct.dataclass
class Evaluation:
    """Results of shape (tasks, goals, episodes).

    Attributes:
        success: Whether the success flag was set at any step.
        returns: The reward up to and including the first success, which is what the original
            reports, since it ends an evaluation episode there.
        full_returns: The reward of the whole episode.
        diverged: Whether the simulation diverged. Such an episode has no success, and the lowest
            return that any can have.
    """

    task_names: tuple[str, ...] = struct.field(pytree_node=False)
    success: jax.Array
    returns: jax.Array
    full_returns: jax.Array
    diverged: Any = None

    @property
    def success_rate(self) -> jax.Array:
        return self.success.mean()

    @property
    def mean_return(self) -> jax.Array:
        return self.returns.mean()

    @property
    def success_per_task(self) -> dict[str, jax.Array]:
        return dict(zip(distinct(self.task_names), self.success.mean((1, 2)), strict=True))

    @property
    def return_per_task(self) -> dict[str, jax.Array]:
        return dict(zip(distinct(self.task_names), self.returns.mean((1, 2)), strict=True))


def evaluate(
    env: Any, params: Any, policy: Callable[..., Any], key: jax.Array, memory: Any = None
) -> Evaluation:
    """Run one episode on each of the 50 goals of each task.

    Args:
        policy: `policy(key, obs)` gives one world's action. If `memory` is given,
            `policy(key, obs, memory)` gives the action and the next memory. Each new function
            compiles again, so bind changing weights with `jax.tree_util.Partial`.
        memory: A recurrent policy's state at the start of every episode.
    """
    policy = as_jit_argument(policy)
    if memory is None:
        policy = Partial(_without_memory, policy)
    learner = _Learner(policy, explore=None, observe=None, adapt=None)
    return _run(env, params, _horizon(env, params), learner, memory, key, GOALS_PER_TASK, 0, 0, 1)


def evaluate_meta(
    env: Any,
    params: Any,
    policy: _StatefulPolicy,
    key: jax.Array,
    agent: Any,
    *,
    explore: _StatefulPolicy | None = None,
    observe: Callable[[Any, Step], Any] | None = None,
    adapt: Callable[[Any, Step], Any] | None = None,
    num_goals: int = GOALS_PER_TASK,
    adaptation_steps: int = 1,
    adaptation_episodes: int = 10,
    evaluation_episodes: int = 3,
) -> Evaluation:
    """Adapt a separate copy of `agent` to each goal of each task, then evaluate that copy.

    Args:
        policy: `policy(key, obs, agent)` gives the action and the next agent, in evaluation.
        agent: A tree of all that adapts: weights, a recurrent state, a task embedding.
        explore: Takes the place of `policy` during adaptation.
        observe: `observe(agent, step)` gives the next agent, after every step.
        adapt: `adapt(agent, steps)` gives the next agent, after each of the `adaptation_steps`
            rounds of `adaptation_episodes` episodes.
        num_goals: How many of each task's 50 goals to take.
        evaluation_episodes: Each starts from the agent as adaptation left it.
    """
    counts = (num_goals, adaptation_steps, adaptation_episodes, evaluation_episodes)
    names = ("num_goals", "adaptation_steps", "adaptation_episodes", "evaluation_episodes")
    for name, count in zip(names, counts, strict=True):
        check_count(name, count)
    if num_goals > GOALS_PER_TASK:
        raise ValueError(
            f"Each task has {GOALS_PER_TASK} goals, so num_goals cannot be {num_goals}."
        )
    learner = _Learner(*map(as_jit_argument, (policy, explore or policy, observe, adapt)))
    return _run(env, params, _horizon(env, params), learner, agent, key, *counts)


class _Learner(NamedTuple):
    policy: Any
    explore: Any
    observe: Any
    adapt: Any


def _as_step(step: Trajectory) -> Step:
    next_obs, success = step.info["final_observation"], step.info["success"]
    return Step(step.obs, step.action, step.reward, next_obs, success, last=step.truncated)


def _without_memory(policy: Any, key: jax.Array, obs: Any, memory: None) -> tuple[Any, None]:
    return policy(key, obs), None


def _horizon(env: Any, params: Any) -> int:
    check_params(env, params)
    if isinstance(params.max_steps_in_episode, jax.core.Tracer):
        raise TypeError("Evaluation needs a known episode length: close over `params` under jit.")
    return episode_length(env, params)


@owned_jit(2, 6, 7, 8, 9)
def _run(
    env: Any,
    params: Any,
    horizon: int,
    learner: _Learner,
    agent: Any,
    key: jax.Array,
    num_goals: int,
    adaptation_steps: int,
    adaptation_episodes: int,
    evaluation_episodes: int,
) -> Evaluation:
    def observe(agent: Any, step: Trajectory) -> Any:
        return agent if learner.observe is None else learner.observe(agent, _as_step(step))

    def trial(task_id: jax.Array, goal_id: jax.Array, key: jax.Array) -> Any:
        pinned = params.replace(task_id=task_id, goal_id=goal_id)
        play = partial(play_episode, env, pinned, horizon, observe=observe)

        def adaptation_round(agent: Any, key: jax.Array) -> tuple[Any, None]:
            keys = jax.random.split(key, adaptation_episodes)
            agent, steps = jax.lax.scan(partial(play, learner.explore), agent, keys)
            return agent if learner.adapt is None else learner.adapt(agent, _as_step(steps)), None

        def score(agent: Any, key: jax.Array) -> tuple[jax.Array, ...]:
            _, steps = play(learner.policy, agent, key)
            whole = first_episode(env, pinned, steps, ended=steps.truncated)
            until_solved = first_episode(env, pinned, steps, ended=steps.info["success"] > 0)
            returns = jnp.where(whole.success > 0, until_solved.reward, whole.reward)
            return whole.success > 0, returns, whole.reward, whole.diverged

        adapt_key, evaluate_key = jax.random.split(key)
        adapted = agent
        if adaptation_steps:
            rounds = jax.random.split(adapt_key, adaptation_steps)
            adapted, _ = jax.lax.scan(adaptation_round, agent, rounds)
        keys = jax.random.split(evaluate_key, evaluation_episodes)
        return jax.vmap(partial(score, adapted))(keys)

    tasks = len(env.task_names)
    over_goals = jax.vmap(trial, (None, 0, 0))
    keys = jax.random.split(key, (tasks, num_goals))
    results = jax.vmap(over_goals, (0, None, 0))(jnp.arange(tasks), jnp.arange(num_goals), keys)
    return Evaluation(env.task_names, *results)
