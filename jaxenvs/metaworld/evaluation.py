"""Meta-World's protocol for meta-learning, as one compiled program."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from gymnax.environments.environment import Environment

from jaxenvs.core.checks import check_count
from jaxenvs.core.environment import Env
from jaxenvs.core.episodes import episode_length, first_episode
from jaxenvs.core.evaluation import Evaluation
from jaxenvs.core.foreign import as_env
from jaxenvs.core.params import check_params
from jaxenvs.core.rollout import Agent, Trajectory, advance, as_jit_argument, begin, with_memory
from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.evaluation.playing import evaluate as evaluate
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


def evaluate_meta(
    env: Environment,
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
    env = as_env(env)
    check_params(env, params)
    if isinstance(params.max_steps_in_episode, jax.core.Tracer):
        raise TypeError("Evaluation needs a known episode length: close over `params` under jit.")
    return _run(env, params, episode_length(env, params), learner, agent, key, *counts)


class _Learner(NamedTuple):
    policy: Any
    explore: Any
    observe: Any
    adapt: Any


def _as_step(step: Trajectory) -> Step:
    next_obs, success = step.info["final_observation"], step.info["success"]
    return Step(step.obs, step.action, step.reward, next_obs, success, last=step.truncated)


@owned_jit(2, 6, 7, 8, 9)
def _run(
    env: Env,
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

    def play(policy: Any, agents: Any, key: jax.Array) -> tuple[Any, Trajectory]:
        """One episode in each trial, which is a task and a goal."""
        actor = Agent(partial(with_memory, policy), remember=observe)
        worlds = begin(env, pinned, actor, jax.random.split(key, trials))._replace(memory=agents)
        worlds, steps = advance(env, pinned, actor, worlds, horizon, autoreset=False)
        return worlds.memory, steps

    def adaptation_round(agents: Any, key: jax.Array) -> tuple[Any, None]:
        keys = jax.random.split(key, adaptation_episodes)
        agents, steps = jax.lax.scan(partial(play, learner.explore), agents, keys)
        if learner.adapt is not None:
            agents = jax.vmap(learner.adapt, (0, 2))(agents, _as_step(steps))
        return agents, None

    def score(agents: Any, key: jax.Array) -> Any:
        return first_episode(env, pinned, play(learner.policy, agents, key)[1])

    trials = len(env.task_names) * num_goals
    task_id, goal_id = jnp.divmod(jnp.arange(trials, dtype=jnp.int32), num_goals)
    pinned = params.replace(task_id=task_id, goal_id=goal_id)
    agents = jax.tree.map(lambda x: jnp.broadcast_to(x, (trials, *jnp.shape(x))), agent)
    adapt_key, evaluate_key = jax.random.split(key)
    rounds = jax.random.split(adapt_key, adaptation_steps)
    agents, _ = jax.lax.scan(adaptation_round, agents, rounds)
    keys = jax.random.split(evaluate_key, evaluation_episodes)
    played = jax.vmap(score, (None, 0), 1)(agents, keys)
    shape = -1, num_goals, evaluation_episodes
    return Evaluation.of(env, jax.tree.map(lambda x: x.reshape(shape), played))
