"""Proximal policy optimisation (Schulman et al., 2017)."""

from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax.tree_util import Partial

from jaxenvs.core.episodes import task_ids
from jaxenvs.core.rollout import Trajectory
from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.train.agent import ActorCritic, Policy, draw, forward, log_prob
from jaxenvs.train.algorithm import Algorithm, Report, Schedule, Worlds, as_rows, run_epochs
from jaxenvs.train.config import PPOConfig
from jaxenvs.train.moments import Moments


class Learner(struct.PyTreeNode):
    """What is learned. `return_moments` has an entry per task."""

    policy: Policy
    return_moments: Moments
    optimizer: optax.OptState


class _Samples(NamedTuple):
    obs: Any
    draws: list[jax.Array]
    log_prob: jax.Array
    advantage: jax.Array
    target: jax.Array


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

    @owned_jit()
    def initial_learner(self, key: jax.Array) -> Learner:
        policy = self.network.initial(key)
        moments = Moments.initial(len(self.env.task_names))
        return Learner(policy, moments, self.optimizer.init(policy.weights))

    def learn(
        self, learner: Learner, worlds: Worlds, key: jax.Array, schedule: Schedule
    ) -> tuple[Learner, Worlds, Report]:
        rollout_key, shuffle_key = jax.random.split(key)
        steps, worlds, report = self.collect(Partial(draw, learner.policy), worlds, rollout_key)
        learner, samples = self._prepare(learner, steps)
        rate = schedule.learning_rate
        learner, loss = run_epochs(self, self._loss, learner, samples, shuffle_key, rate)
        return learner, worlds, report | {"loss": loss}

    def _prepare(self, learner: Learner, steps: Trajectory) -> tuple[Learner, _Samples]:
        """Score a rollout under the policy that made it, then refresh the normalisation."""
        config, policy, moments = self.config, learner.policy, learner.return_moments

        def score(step: Any) -> tuple[jax.Array, ...]:
            obs, final_obs, draws = step
            distributions, value = forward(policy, obs)
            return log_prob(distributions, draws), value, forward(policy, final_obs)[1]

        # One step at a time, because a whole rollout of pictures as floats may not fit in memory.
        log_probs, *scores = jax.lax.map(
            score, (steps.obs, steps.info["final_observation"], steps.action)
        )
        task = task_ids(steps)
        values, next_values = (x * moments.std[task] + moments.mean[task] for x in scores)
        advantage = advantages(steps, values, next_values, config.discount, config.gae_lambda)
        task, samples = as_rows(
            (task, _Samples(steps.obs, steps.action, log_probs, advantage, values + advantage))
        )

        in_task = jax.nn.one_hot(task, len(moments.mean))
        moments = moments.update(samples.target[:, None], in_task, self.sum_devices)
        # Scaled by task, so that the tasks that pay most do not drown out the rest.
        advantage = samples.advantage / moments.std[task]
        advantage -= self.mean_devices(advantage.mean())
        advantage /= jnp.sqrt(self.mean_devices((advantage**2).mean())) + 1e-8
        target = (samples.target - moments.mean[task]) / moments.std[task]
        learner = learner.replace(
            policy=self.update_moments(policy, samples.obs), return_moments=moments
        )
        return learner, samples._replace(advantage=advantage, target=target)

    def _loss(self, policy: Policy, samples: _Samples) -> jax.Array:
        distributions, value = forward(policy, samples.obs)
        ratio = jnp.exp(log_prob(distributions, samples.draws) - samples.log_prob)
        clipped = jnp.clip(ratio, 1 - self.config.clip_range, 1 + self.config.clip_range)
        gain = jnp.minimum(ratio * samples.advantage, clipped * samples.advantage)
        entropy = sum(each.entropy() for each in distributions)
        value_loss = 0.5 * (value - samples.target) ** 2
        return (value_loss - gain - self.config.entropy_weight * entropy).mean()
