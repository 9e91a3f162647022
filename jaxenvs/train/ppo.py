"""Proximal policy optimisation: one update to jit, on one device or sharded over many."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import optax
from flax import struct
from gymnax.wrappers.purerl import GymnaxWrapper
from jax.sharding import Mesh, PartitionSpec
from jax.tree_util import Partial

from jaxenvs.core.episodes import Episodes, tally, task_ids, task_names
from jaxenvs.core.programs import owned_jit
from jaxenvs.core.rollout import Trajectory, can_stagger, rollout, staggered_reset
from jaxenvs.core.sharding import shard, world_spec
from jaxenvs.train.agent import ActorCritic, Policy, decode, draw, forward, log_prob
from jaxenvs.train.config import PPOConfig
from jaxenvs.train.moments import Moments


class Learner(struct.PyTreeNode):
    """What is learned. Every device has a copy, and `return_moments` has an entry per task."""

    policy: Policy
    return_moments: Moments
    optimizer: optax.OptState


@struct.dataclass
class Worlds:
    """The batch of worlds between updates. Each device has its share of them."""

    obs: Any
    state: Any
    episodes: Episodes


class _Samples(NamedTuple):
    obs: Any
    draws: list[jax.Array]
    log_prob: jax.Array
    advantage: jax.Array
    target: jax.Array


class _TakesDraws(GymnaxWrapper):
    """Lets a rollout record the unclipped draws, whose probabilities PPO needs."""

    def __init__(self, env: Any, network: ActorCritic) -> None:
        super().__init__(env)
        self._actions = network.actions

    def step(self, key: jax.Array, state: Any, draws: Any, params: Any) -> Any:
        return self._env.step(key, state, decode(self._actions, draws), params)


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


@dataclass(frozen=True, eq=False)
class PPO:
    env: Any
    params: Any
    config: PPOConfig
    network: ActorCritic
    mesh: Mesh | None

    @owned_jit()
    def initial_learner(self, key: jax.Array) -> Learner:
        policy = self.network.initial(key)
        moments = Moments.initial(len(task_names(self.env)))
        return Learner(policy, moments, self._optimizer.init(policy.weights))

    @owned_jit()
    def initial_worlds(self, key: jax.Array) -> Worlds:
        # If all the worlds began together, each batch would show only one stage of the episode.
        obs, state = staggered_reset(self.env, self.params, key, self.config.num_envs)
        return Worlds(obs, state, Episodes.initial(self.config.num_envs))

    def update(
        self, learner: Learner, worlds: Worlds, key: jax.Array, learning_rate: float
    ) -> tuple[Learner, Worlds, dict[str, jax.Array]]:
        """Collect a batch and learn from it. Also gives the loss, and sums over ended episodes."""
        update = self._update
        if self.mesh is not None:
            whole, split = PartitionSpec(), world_spec(self.mesh)
            update = shard(update, self.mesh, (whole, split, whole, whole), (whole, split, whole))
        return update(learner, worlds, key, learning_rate)

    def _update(
        self, learner: Learner, worlds: Worlds, key: jax.Array, learning_rate: float
    ) -> tuple[Learner, Worlds, dict[str, jax.Array]]:
        if self.mesh is not None:
            key = jax.random.fold_in(key, jax.lax.axis_index(self.mesh.axis_names))
        rollout_key, shuffle_key = jax.random.split(key)
        steps = rollout(
            _TakesDraws(self.env, self.network),
            self.params,
            Partial(draw, learner.policy),
            rollout_key,
            len(worlds.episodes.finished),
            self.config.num_steps,
            start=(worlds.obs, worlds.state),
        )
        learner, samples = self._prepare(learner, steps)
        learner, loss = self._optimise(learner, samples, shuffle_key, learning_rate)
        # Staggering cuts each world's first episode short, so that one is left out.
        first = 1 if can_stagger(self.env, worlds.state) else 0
        episodes, sums = tally(worlds.episodes, steps, len(task_names(self.env)), first)
        report = {**self._sum_devices(sums), "loss": self._mean_devices(loss)}
        return learner, Worlds(steps.end[0], steps.end[1], episodes), report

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
        task, samples = jax.tree.map(
            lambda x: x.reshape(-1, *x.shape[2:]),
            (task, _Samples(steps.obs, steps.action, log_probs, advantage, values + advantage)),
        )

        in_task = jax.nn.one_hot(task, len(moments.mean))
        moments = moments.update(samples.target[:, None], in_task, self._sum_devices)
        obs_moments = policy.obs_moments.update(
            self.network.vector(samples.obs), jnp.ones((len(task), 1)), self._sum_devices
        )
        # Scaled by task, so that the tasks that pay most do not drown out the rest.
        advantage = samples.advantage / moments.std[task]
        advantage -= self._mean_devices(advantage.mean())
        advantage /= jnp.sqrt(self._mean_devices((advantage**2).mean())) + 1e-8
        target = (samples.target - moments.mean[task]) / moments.std[task]
        learner = learner.replace(
            policy=policy.replace(obs_moments=obs_moments), return_moments=moments
        )
        return learner, samples._replace(advantage=advantage, target=target)

    def _optimise(
        self, learner: Learner, samples: _Samples, key: jax.Array, learning_rate: float
    ) -> tuple[Learner, jax.Array]:
        def descend(learner: Learner, rows: jax.Array) -> tuple[Learner, jax.Array]:
            policy = learner.policy
            minibatch = jax.tree.map(lambda x: x[rows], samples)
            loss, grads = jax.value_and_grad(self._loss)(policy.weights, policy, minibatch)
            directions, optimizer = self._optimizer.update(
                self._mean_devices(grads), learner.optimizer
            )
            weights = jax.tree.map(lambda w, d: w - learning_rate * d, policy.weights, directions)
            return learner.replace(
                policy=policy.replace(weights=weights), optimizer=optimizer
            ), loss

        count, parts = len(samples.target), self.config.num_minibatches
        shuffles = jax.vmap(lambda key: jax.random.permutation(key, count))(
            jax.random.split(key, self.config.epochs)
        )
        minibatches = shuffles[:, : count - count % parts].reshape(-1, count // parts)
        learner, losses = jax.lax.scan(descend, learner, minibatches)
        return learner, losses.mean()

    def _loss(self, weights: Any, policy: Policy, samples: _Samples) -> jax.Array:
        distributions, value = forward(policy.replace(weights=weights), samples.obs)
        ratio = jnp.exp(log_prob(distributions, samples.draws) - samples.log_prob)
        clipped = jnp.clip(ratio, 1 - self.config.clip_range, 1 + self.config.clip_range)
        gain = jnp.minimum(ratio * samples.advantage, clipped * samples.advantage)
        entropy = sum(each.entropy() for each in distributions)
        value_loss = 0.5 * (value - samples.target) ** 2
        return (value_loss - gain - self.config.entropy_weight * entropy).mean()

    @property
    def _optimizer(self) -> optax.GradientTransformation:
        clip = optax.clip_by_global_norm(self.config.max_grad_norm)
        return optax.chain(clip, optax.scale_by_adam(eps=1e-5))

    def _sum_devices(self, tree: Any) -> Any:
        return tree if self.mesh is None else jax.lax.psum(tree, self.mesh.axis_names)

    def _mean_devices(self, tree: Any) -> Any:
        return tree if self.mesh is None else jax.lax.pmean(tree, self.mesh.axis_names)
