"""Meta-World's protocol for meta-learning, as one compiled program."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from gymnax.environments.environment import Environment
from jax.tree_util import Partial

from jaxenvs.core.checks import check_count
from jaxenvs.core.environment import Env
from jaxenvs.core.episodes import episode_length, first_episode
from jaxenvs.core.evaluation import Evaluation
from jaxenvs.core.foreign import as_env
from jaxenvs.core.params import check_params
from jaxenvs.core.rollout import Agent, Trajectory, advance, as_jit_argument, begin
from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.evaluation.playing import evaluate as evaluate
from jaxenvs.metaworld.variations import GOALS_PER_TASK


class Step(NamedTuple):
    """One transition. For `adapt`, many: each array then starts with (episodes, steps)."""

    obs: Any
    action: jax.Array
    reward: jax.Array
    next_obs: Any
    success: jax.Array
    last: jax.Array


class MetaEvaluation(Evaluation):
    """An `Evaluation` of the episodes after adaptation, that knows how those before it went.

    Attributes:
        adaptation_success: Whether each of them was solved, as (tasks, goals, episodes).
    """

    adaptation_success: jax.Array

    @property
    def success_by_episode(self) -> jax.Array:
        """The success rate of each episode in turn: those of adaptation, then of evaluation."""
        return jnp.concatenate([self.adaptation_success, self.success], -1).mean((0, 1))

    def as_dict(self) -> dict[str, Any]:
        return super().as_dict() | {"success_by_episode": self.success_by_episode.tolist()}


def evaluate_meta(
    env: Environment,
    params: Any,
    policy: Callable[..., Any] | None,
    key: jax.Array,
    agent: Any = None,
    *,
    memory: Any = None,
    remember: Callable[[Any, Trajectory], Any] | None = None,
    explore: Callable[..., Any] | None = None,
    observe: Callable[[Any, Step], Any] | None = None,
    adapt: Callable[[Any, Step], Any] | None = None,
    num_goals: int = GOALS_PER_TASK,
    adaptation_steps: int = 1,
    adaptation_episodes: int = 10,
    evaluation_episodes: int = 3,
) -> MetaEvaluation:
    """Let a separate copy of a policy adapt to each goal of each task, then evaluate that copy.

    Args:
        policy: As for `rollout`, with its `memory` and `remember`, which a trained one brings.
        agent: In place of `memory`, one that is kept when an episode ends: a tree of all that
            adapts, such as weights or a task embedding.
        explore: Takes the place of `policy` during adaptation. By default a trained policy
            then draws its actions, as in the original's protocol.
        observe: In place of `remember`: `observe(agent, step)` takes a `Step`.
        adapt: `adapt(agent, steps)` gives the next agent, after each of the `adaptation_steps`
            rounds of `adaptation_episodes` episodes. With none of either, nothing adapts.
        num_goals: How many of each task's 50 goals to take.
        evaluation_episodes: Each starts from the agent as adaptation left it.
    """
    check_count("num_goals", num_goals)
    check_count("adaptation_steps", adaptation_steps, least=0)
    check_count("adaptation_episodes", adaptation_episodes, least=0)
    check_count("evaluation_episodes", evaluation_episodes)
    if num_goals > GOALS_PER_TASK:
        raise ValueError(
            f"Each task has {GOALS_PER_TASK} goals, so num_goals cannot be {num_goals}."
        )
    if (agent is not None and memory is not None) or (observe and remember):
        raise ValueError("Give `agent` or `memory`, and `observe` or `remember`, but not both.")
    if observe is not None:
        remember = Partial(_observing, as_jit_argument(observe))
    actor = Agent.of(policy, memory if agent is None else agent, remember)
    if actor.first_memory is None and (remember or adapt):
        raise ValueError("`remember`, `observe` and `adapt` need a first `memory` or an `agent`.")
    if agent is not None and actor.remember is None:
        actor = actor._replace(remember=Partial(_keep))
    explore = explore or getattr(policy, "sampling", policy)
    explorer = actor._replace(act=Agent.of(explore, actor.first_memory).act)
    env = as_env(env)
    check_params(env, params)
    if not hasattr(params, "goal_id"):
        raise TypeError(f"evaluate_meta needs Meta-World's seeded goals, which {env.name} lacks.")
    if isinstance(params.max_steps_in_episode, jax.core.Tracer):
        raise TypeError("Evaluation needs a known episode length: close over `params` under jit.")
    learner = _Learner(actor, explorer, as_jit_argument(adapt))
    counts = num_goals, adaptation_steps, adaptation_episodes, evaluation_episodes
    return _run(env, params, episode_length(env, params), learner, key, *counts)


class _Learner(NamedTuple):
    actor: Agent
    explorer: Agent
    adapt: Any


def _as_step(step: Trajectory) -> Step:
    next_obs, success = step.info["final_observation"], step.info["success"]
    return Step(step.obs, step.action, step.reward, next_obs, success, last=step.truncated)


def _observing(observe: Any, agent: Any, step: Trajectory) -> Any:
    return observe(agent, _as_step(step))


def _keep(agent: Any, step: Trajectory) -> Any:
    return agent


@owned_jit(2, 5, 6, 7, 8)
def _run(
    env: Env,
    params: Any,
    horizon: int,
    learner: _Learner,
    key: jax.Array,
    num_goals: int,
    adaptation_steps: int,
    adaptation_episodes: int,
    evaluation_episodes: int,
) -> MetaEvaluation:
    def play(actor: Agent, agents: Any, key: jax.Array) -> tuple[Any, Any]:
        """One episode in each trial, which is a task and a goal."""
        worlds = begin(env, pinned, actor, jax.random.split(key, trials))._replace(memory=agents)
        worlds, steps = advance(env, pinned, actor, worlds, horizon, autoreset=False)
        return worlds.memory, (steps, first_episode(env, pinned, steps))

    def adaptation_round(agents: Any, key: jax.Array) -> tuple[Any, jax.Array]:
        keys = jax.random.split(key, adaptation_episodes)
        agents, (steps, played) = jax.lax.scan(partial(play, learner.explorer), agents, keys)
        if learner.adapt is not None:
            agents = jax.vmap(learner.adapt, (0, 2))(agents, _as_step(steps))
        return agents, played.success > 0

    tasks = len(env.task_names)
    trials, earlier = tasks * num_goals, adaptation_steps * adaptation_episodes
    task_id, goal_id = jnp.divmod(jnp.arange(trials, dtype=jnp.int32), num_goals)
    pinned = params.replace(task_id=task_id, goal_id=goal_id)
    first = learner.actor.first_memory
    agents = jax.tree.map(lambda x: jnp.broadcast_to(x, (trials, *jnp.shape(x))), first)
    adapt_key, evaluate_key = jax.random.split(key)
    solved = jnp.zeros(0, bool)
    if earlier:
        rounds = jax.random.split(adapt_key, adaptation_steps)
        agents, solved = jax.lax.scan(adaptation_round, agents, rounds)
    keys = jax.random.split(evaluate_key, evaluation_episodes)
    played = jax.vmap(lambda key: play(learner.actor, agents, key)[1][1], out_axes=1)(keys)
    after = Evaluation.of(env, jax.tree.map(lambda x: x.reshape(tasks, num_goals, -1), played))
    solved = solved.reshape(earlier, tasks, num_goals).transpose(1, 2, 0)
    return MetaEvaluation(**vars(after), adaptation_success=solved)
