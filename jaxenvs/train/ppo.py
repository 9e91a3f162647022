"""Proximal policy optimisation (Schulman et al., 2017), with or without memory.

With `trial_episodes` it is RL² (Duan et al., 2016): a world repeats its task and goal for so many
episodes, and both the memory and the return run on through them.
"""

from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax.tree_util import Partial

from jaxenvs.core.episodes import success_flag, task_ids
from jaxenvs.core.rollout import Trajectory, with_last
from jaxenvs.core.transforms.batching import select
from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.train.agent import ActorCritic, Policy, choose, forward, forward_one, log_prob
from jaxenvs.train.algorithm import (
    Algorithm,
    Report,
    Schedule,
    TakesDraws,
    Worlds,
    as_rows,
    run_epochs,
)
from jaxenvs.train.config import PPOConfig
from jaxenvs.train.distributions import Gaussian
from jaxenvs.train.memory import Memory
from jaxenvs.train.moments import Moments
from jaxenvs.wrappers.base import with_unwrapped

_RETURNS_KEPT = 0.9  # at each update of a mix, whose tasks must stay in balance as they improve
_EPISODES_PER_RATE = 50


class Learner(struct.PyTreeNode):
    """What is learned. `return_moments` and `success_rates` have an entry per task."""

    policy: Policy
    return_moments: Moments
    optimizer: optax.OptState
    success_rates: jax.Array


class _Explorer(NamedTuple):
    """What a world carries between steps. A part is None where its setting is off.

    Attributes:
        noise: The last step's, for each continuous part of the action.
        episode: How many of the trial's episodes are over.
    """

    memory: Memory | None
    noise: list[jax.Array] | None
    episode: jax.Array | None


class _Choice(NamedTuple):
    """A step's draws, and what the network made of that step.

    Attributes:
        memory, next_memory: From before the choice, and after it.
        repeats: Whether the trial goes on if this episode ends.
    """

    draws: list[jax.Array]
    log_prob: jax.Array
    value: jax.Array
    memory: Memory | None
    next_memory: Memory | None
    repeats: jax.Array | None


class _Samples(NamedTuple):
    obs: Any
    memory: Memory | None
    draws: list[jax.Array]
    log_prob: jax.Array
    advantage: jax.Array
    target: jax.Array
    entropy_weight: jax.Array


class _TakesChoices(TakesDraws):
    def step(self, key: jax.Array, state: Any, choice: _Choice, params: Any) -> Any:
        if choice.repeats is not None:
            state = with_unwrapped(state, lambda inner: inner.replace(pinned=choice.repeats))
        return super().step(key, state, choice.draws, params)


def advantages(
    steps: Trajectory, values: jax.Array, next_values: jax.Array, discount: float, decay: float
) -> jax.Array:
    """Generalised advantage estimates, given the value of each step's final observation.

    A truncated episode keeps that value, and a terminated one does not. Neither takes anything
    from the episode that follows it.
    """
    chex.assert_equal_shape([steps.reward, values, next_values])
    errors = steps.reward + discount * jnp.where(steps.terminated, 0, next_values) - values
    carries = jnp.where(steps.terminated | steps.truncated, 0, discount * decay)

    def step_back(later: jax.Array, step: Any) -> tuple[jax.Array, jax.Array]:
        error, carry = step
        return (error + carry * later,) * 2

    return jax.lax.scan(step_back, jnp.zeros_like(errors[0]), (errors, carries), reverse=True)[1]


class PPO(Algorithm[PPOConfig]):
    network_type = ActorCritic

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        config, env = self.config, self.env
        is_sequence = hasattr(env, "continued")
        if config.trial_episodes and not config.memory_size:
            raise ValueError("trial_episodes needs a memory: set memory_size too.")
        if config.trial_episodes > 1 and (is_sequence or not hasattr(self.params, "goal_id")):
            raise ValueError(f"{env.name} cannot repeat a goal, so trial_episodes must be 0 or 1.")
        if config.trial_episodes > 1 and config.eval_episodes:
            raise ValueError("RL² is scored by the meta-learning protocol, not on eval_episodes.")
        for name in ("noise_correlation", "bound_weight"):
            if getattr(config, name) and all(leaf.categories for leaf in self.network.actions):
                raise ValueError(f"{name} needs continuous actions, which {env.name} lacks.")
        if config.task_focus and (is_sequence or not hasattr(self.params, "task_id")):
            raise ValueError(f"task_focus needs a mix whose tasks can be chosen, not {env.name}.")

    @owned_jit()
    def initial_learner(self, key: jax.Array) -> Learner:
        policy, tasks = self.network.initial(key), len(self.env.task_names)
        optimizer = self.optimizer.init(policy.weights)
        return Learner(policy, Moments.initial(tasks), optimizer, jnp.zeros(tasks))

    @owned_jit()
    def initial_worlds(self, key: jax.Array) -> Worlds:
        count, trial = self.config.num_envs, self.config.trial_episodes
        explorers = jax.tree.map(lambda x: jnp.repeat(x[None], count, 0), self._first_explorer)
        if trial > 1:  # Trials are staggered, as episodes are.
            explorers = explorers._replace(episode=jnp.arange(count, dtype=jnp.int32) % trial)
        return super().initial_worlds(key).replace(memory=explorers)

    @property
    def _first_explorer(self) -> _Explorer:
        noise = [jnp.zeros(leaf.size) for leaf in self.network.actions]
        return _Explorer(
            jax.tree.map(jnp.asarray, self.network.first_memory),
            noise if self.config.noise_correlation else None,
            jnp.int32(0) if self.config.trial_episodes > 1 else None,
        )

    def learn(
        self, learner: Learner, worlds: Worlds, key: jax.Array, schedule: Schedule
    ) -> tuple[Learner, Worlds, Report]:
        config, policy = self.config, learner.policy
        rollout_key, shuffle_key = jax.random.split(key)
        steps, worlds, report = self.collect(
            Partial(self._act, policy),
            worlds,
            rollout_key,
            _TakesChoices,
            self._focused_params(learner, jax.random.fold_in(key, 2), len(worlds.episodes.reward)),
            memory=self._first_explorer,
            remember=Partial(self._remember, policy),
        )
        if config.task_focus and success_flag(steps.info) is None:
            raise ValueError(f"task_focus needs a success flag, which {self.env.name} lacks.")
        rates, ended = learner.success_rates, report["episodes"]
        gained = jnp.nan_to_num(report["success"]) - ended * rates
        rates += gained / jnp.maximum(ended, _EPISODES_PER_RATE)
        learner = learner.replace(success_rates=rates)
        learner, samples = self._prepare(learner, steps, schedule.progress)
        rate = schedule.learning_rate
        learner, loss = run_epochs(self, self._loss, learner, samples, shuffle_key, rate)
        return learner, worlds, report | {"loss": loss}

    def _focused_params(self, learner: Learner, key: jax.Array, worlds: int) -> Any:
        """Params that give more of the next episodes to the tasks that fail most."""
        params, focus = self.training_params, self.config.task_focus
        if not focus or params.task_id >= 0:
            return params
        failures = 1 - learner.success_rates + 1e-3
        shares = focus * failures / failures.sum() + (1 - focus) / len(failures)
        return params.replace(task_id=jax.random.choice(key, len(shares), (worlds,), p=shares))

    def _act(
        self, policy: Policy, key: jax.Array, obs: Any, explorer: _Explorer
    ) -> tuple[_Choice, _Explorer]:
        memory, noise, episode = explorer
        output = forward_one(policy, obs, memory)
        draws = choose(policy, key, output)
        if noise is not None:
            draws, noise = _correlated(output.distributions, draws, noise, self.config)
        after = memory and memory.after_acting(output.hidden, self.network.actions, draws)
        repeats = None if episode is None else episode + 1 < self.config.trial_episodes
        score = log_prob(output.distributions, [x[None] for x in draws])[0]
        choice = _Choice(draws, score, output.value[0], memory, after, repeats)
        return choice, _Explorer(after, noise, episode)

    def _remember(self, policy: Policy, explorer: _Explorer, step: Trajectory) -> _Explorer:
        memory, noise, episode = explorer
        memory = memory and policy.remember(memory, step)
        if episode is not None:
            episode = episode + (step.terminated | step.truncated)
            is_over = episode == self.config.trial_episodes
            memory, episode = select(is_over, policy.first_memory, memory), episode * ~is_over
        return _Explorer(memory, noise, episode)

    def _prepare(
        self, learner: Learner, steps: Trajectory, progress: Any
    ) -> tuple[Learner, _Samples]:
        """Estimate a rollout's advantages and targets, then refresh the normalisation."""
        config, policy, moments = self.config, learner.policy, learner.return_moments
        choices, task = steps.action, task_ids(steps)
        steps, next_scores = self._next_values(policy, steps)
        values, next_values = (
            x * moments.std[task] + moments.mean[task] for x in (choices.value, next_scores)
        )
        advantage = advantages(steps, values, next_values, config.discount, config.gae_lambda)
        target = values + advantage

        in_task = jax.nn.one_hot(task.ravel(), len(moments.mean))
        if len(moments.mean) > 1:
            moments = moments.replace(count=_RETURNS_KEPT * moments.count)
        moments = moments.update(target.reshape(-1, 1), in_task, self.sum_devices)
        # Both are normalised by task, so that the tasks that pay most do not drown out the rest.
        spread = Moments.initial(len(moments.mean))
        spread = spread.update(advantage.reshape(-1, 1), in_task, self.sum_devices)
        advantage = (advantage - spread.mean[task]) / (jnp.sqrt(spread.variance[task]) + 1e-8)
        target = (target - moments.mean[task]) / moments.std[task]

        weight = self._entropy_weights(learner, progress)[task]
        policy = self.update_moments(policy, as_rows(steps.obs))
        samples = _Samples(
            steps.obs, choices.memory, choices.draws, choices.log_prob, advantage, target, weight
        )
        # A sample is a step, or with memory all the steps of a world.
        samples = _swap_axes(samples) if config.memory_size else as_rows(samples)
        return learner.replace(policy=policy, return_moments=moments), samples

    def _entropy_weights(self, learner: Learner, progress: Any) -> jax.Array:
        """One for each task. With `task_focus`, a task explores less as it is solved more."""
        config = self.config
        first, last = config.entropy_weight, config.final_entropy_weight
        weight = first if last is None else first + (last - first) * progress
        failures = 1 - learner.success_rates
        return weight * (failures**2 if config.task_focus else jnp.ones_like(failures))

    def _next_values(self, policy: Policy, steps: Trajectory) -> tuple[Trajectory, jax.Array]:
        """The normalised value after each step, and `steps` with a trial as one episode."""
        choices, ended = steps.action, steps.terminated | steps.truncated
        final_obs, memory = steps.info["final_observation"], choices.next_memory
        if self.config.trial_episodes:
            goes_on = ended & (False if choices.repeats is None else choices.repeats)
            next_obs = jax.tree.map(lambda x: x[1:], with_last(steps.obs, steps.end[0]))
            final_obs = jax.vmap(jax.vmap(select))(goes_on, next_obs, final_obs)
            memory = memory.after_reward(steps.reward, goes_on)
            steps = steps.replace(
                terminated=steps.terminated & ~goes_on, truncated=steps.truncated & ~goes_on
            )
        # One step at a time, because a whole rollout of pictures as floats may not fit in memory.
        return steps, jax.lax.map(lambda x: forward(policy, *x).value, (final_obs, memory))

    def _loss(self, policy: Policy, samples: _Samples) -> jax.Array:
        if samples.memory is not None:
            first_hidden, samples = samples.memory.hidden[:, 0], as_rows(_swap_axes(samples))
            samples = samples._replace(memory=samples.memory._replace(hidden=first_hidden))
        distributions, value, _ = forward(policy, samples.obs, samples.memory)
        ratio = jnp.exp(log_prob(distributions, samples.draws) - samples.log_prob)
        clipped = jnp.clip(ratio, 1 - self.config.clip_range, 1 + self.config.clip_range)
        gain = jnp.minimum(ratio * samples.advantage, clipped * samples.advantage)
        entropy = sum(each.entropy() for each in distributions)
        value_loss = 0.5 * (value - samples.target) ** 2
        loss = value_loss - gain - samples.entropy_weight * entropy
        # Far past the bounds, clipping hides a mean's noise, and entropy grows at no cost.
        for each in distributions:
            if self.config.bound_weight and isinstance(each, Gaussian):
                for size in (abs(each.mean), jnp.exp(each.log_std)):
                    loss += self.config.bound_weight * (jax.nn.relu(size - 1) ** 2).sum(-1)
        return loss.mean()


def _correlated(
    distributions: list[Any], draws: list[jax.Array], last: list[jax.Array], config: PPOConfig
) -> tuple[list[jax.Array], list[jax.Array]]:
    """`draws`, with part of the last step's noise in place of their own; and their new noise.

    Each draw keeps its distribution, but a hand now wanders where it would only have trembled.
    """
    kept, draws, noise = config.noise_correlation, list(draws), list(last)
    for index, each in enumerate(distributions):
        if isinstance(each, Gaussian):
            mean, std = each.mean[0], jnp.exp(each.log_std).ravel()
            noise[index] = kept * last[index] + (1 - kept**2) ** 0.5 * (draws[index] - mean) / std
            draws[index] = mean + std * noise[index]
    return draws, noise


def _swap_axes(tree: Any) -> Any:
    """Those of steps and of worlds."""
    return jax.tree.map(lambda x: x.swapaxes(0, 1), tree)
