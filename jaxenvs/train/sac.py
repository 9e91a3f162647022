"""Soft actor-critic (Haarnoja et al., 2018), with a temperature for each task.

Discrete actions follow Christodoulou (2019), and goal tasks are relabelled with hindsight as in
Andrychowicz et al. (2017).
"""

import warnings
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jax.tree_util import Partial

from jaxenvs.core.episodes import sum_by_task, task_ids
from jaxenvs.core.goals import with_settings
from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.train.agent import Network, Output, Policy, draw, forward
from jaxenvs.train.algorithm import Algorithm, Report, Schedule, Worlds, as_rows
from jaxenvs.train.config import SACConfig
from jaxenvs.train.distributions import Categorical, Squashed
from jaxenvs.train.moments import Moments
from jaxenvs.train.replay import Replay, Score, Transition

_HINDSIGHT = 0.8
_LOG_STD_RANGE = (-5.0, 1.0)
_GOAL_PATHS = {("achieved_goal",), ("desired_goal",)}


class _SoftNetwork(Network):
    @nn.nowrap
    def vector(self, obs: Any) -> jax.Array:
        """For a goal task, this ends with the desired goal minus the achieved one."""
        vector = super().vector(obs)
        if {leaf.path for leaf in self.observations if not leaf.is_image} >= _GOAL_PATHS:
            offset = obs["desired_goal"] - obs["achieved_goal"]
            return jnp.concatenate([vector, offset.reshape(len(offset), -1)], 1, jnp.float32)
        return vector


class SoftActor(_SoftNetwork):
    @nn.compact
    def __call__(self, obs: Any, moments: Moments, memory: None) -> Output:
        x, (leaf,) = self.features(obs, moments), self.actions
        for size in self.hidden_sizes:
            x = nn.relu(nn.Dense(size)(x))
        small = nn.initializers.orthogonal(0.01)
        out = nn.Dense(leaf.size, kernel_init=small)(x)
        if leaf.categories:
            return Output([Categorical(out)])
        low, high = _LOG_STD_RANGE
        share = nn.sigmoid(nn.Dense(leaf.size, kernel_init=small)(x) + 1)
        return Output([Squashed(out, low + (high - low) * share)])


class Critics(_SoftNetwork):
    """Two estimates of the value of a continuous action, or of every discrete one."""

    @nn.compact
    def __call__(self, obs: Any, moments: Moments, action: jax.Array | None) -> jax.Array:
        inputs, (leaf,) = self.features(obs, moments), self.actions
        if action is not None:
            inputs = jnp.concatenate([inputs, action], 1)
        values = []
        for _ in range(2):
            x = inputs
            for size in self.hidden_sizes:
                x = nn.relu(nn.LayerNorm()(nn.Dense(size)(x)))
            values.append(nn.Dense(leaf.categories or 1)(x))
        return jnp.stack(values)


class Learner(struct.PyTreeNode):
    """`optimizers` has those of the actor, the critics and the temperatures."""

    policy: Policy
    critics: Any
    targets: Any
    log_temperature: jax.Array
    optimizers: tuple[optax.OptState, ...]


@struct.dataclass
class ReplayWorlds(Worlds):
    replay: Replay


class SAC(Algorithm[SACConfig]):
    network_type = SoftActor
    updates_worlds_in_place = True

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        leaf, *others = self.network.actions
        if others or not np.isfinite([leaf.low, leaf.high]).all():
            raise ValueError("SAC takes one Discrete or one bounded Box as the action. Use PPO.")
        lacks = (
            f"hindsight needs achieved_goal, desired_goal and compute_reward, and this"
            f" {self.env.name} lacks some."
        )
        if self.config.hindsight and self._score is None:
            raise ValueError(lacks)
        is_goal_task = hasattr(self.env.unwrapped, "compute_reward")
        if self.config.hindsight is None and self._score is None and is_goal_task:
            warnings.warn(f"SAC will not relabel goals: {lacks}", stacklevel=2)

    @owned_jit()
    def initial_learner(self, key: jax.Array) -> Learner:
        actor_key, critic_key = jax.random.split(key)
        policy, (leaf,) = self.network.initial(actor_key), self.network.actions
        action = None if leaf.categories else jnp.zeros((1, leaf.size))
        critics = self._critics.init(critic_key, self.network.blank(), policy.obs_moments, action)
        start = np.log(self.config.initial_temperature)
        log_temperature = jnp.full(len(self.env.task_names), start, jnp.float32)
        optimizers = map(self.optimizer.init, (policy.weights, critics, log_temperature))
        return Learner(policy, critics, critics, log_temperature, tuple(optimizers))

    @owned_jit()
    def initial_worlds(self, key: jax.Array) -> ReplayWorlds:
        worlds, (leaf,) = super().initial_worlds(key), self.network.actions
        obs, no = jax.tree.map(lambda x: x[0], worlds.obs), jnp.zeros((), bool)
        action = jnp.int32(0) if leaf.categories else jnp.zeros(leaf.size, jnp.float32)
        example = Transition(obs, action, jnp.float32(0), obs, no, no, jnp.int32(0))
        replay = Replay.empty(example, self.config.num_envs, self.config.replay_length)
        return ReplayWorlds(worlds.obs, worlds.state, worlds.episodes, replay)

    def learn(
        self, learner: Learner, worlds: ReplayWorlds, key: jax.Array, schedule: Schedule
    ) -> tuple[Learner, ReplayWorlds, Report]:
        config, (rollout_key, learn_key) = self.config, jax.random.split(key)
        is_warming_up = schedule.progress * config.total_steps < config.random_steps
        act = Partial(_explore, learner.policy, jnp.where(is_warming_up, 1, config.exploration))
        steps, worlds, report = self.collect(act, worlds, rollout_key)
        replay = worlds.replay.add(
            Transition(
                obs=steps.obs,
                draw=steps.action[0],
                reward=steps.reward,
                next_obs=steps.info["final_observation"],
                terminated=steps.terminated,
                ended=steps.terminated | steps.truncated,
                task=task_ids(steps),
            )
        )
        learner = learner.replace(policy=self.update_moments(learner.policy, as_rows(steps.obs)))
        hindsight = _HINDSIGHT if config.hindsight is None else config.hindsight
        rows = config.minibatch_size // (1 if self.mesh is None else self.mesh.size)

        def improve(learner: Learner, key: jax.Array) -> tuple[Learner, jax.Array]:
            draw_key, key = jax.random.split(key)
            keys = jax.random.split(draw_key, rows)
            batch = jax.vmap(lambda key: replay.draw(key, hindsight, self._score))(keys)
            return self._gradient_step(learner, batch, key, schedule.learning_rate)

        keys = jax.random.split(learn_key, config.gradient_steps)
        learner, losses = jax.lax.scan(improve, learner, keys)
        report |= {"loss": self.mean_devices(losses.mean())}
        return learner, worlds.replace(replay=replay), report  # type: ignore[attr-defined]

    def _gradient_step(
        self, learner: Learner, batch: Transition, key: jax.Array, rate: Any
    ) -> tuple[Learner, jax.Array]:
        """One gradient step of the critics, the actor and the temperatures."""
        config, policy, (leaf,) = self.config, learner.policy, self.network.actions
        target_key, actor_key = jax.random.split(key)
        temperature = jnp.exp(learner.log_temperature)[batch.task]

        value, entropy = self._value_and_entropy(
            policy, learner.targets, batch.next_obs, target_key
        )
        future = jnp.where(batch.terminated, 0, value + temperature * entropy)
        target = config.reward_scale * batch.reward + config.discount * future

        def critic_loss(critics: Any) -> jax.Array:
            action = None if leaf.categories else batch.draw
            values: Any = self._critics.apply(critics, batch.obs, policy.obs_moments, action)
            taken = jax.nn.one_hot(batch.draw, leaf.categories) if leaf.categories else 1
            return (((values * taken).sum(-1) - target) ** 2).mean()

        def actor_loss(weights: Any) -> tuple[jax.Array, jax.Array]:
            actor = policy.replace(weights=weights)
            value, entropy = self._value_and_entropy(actor, learner.critics, batch.obs, actor_key)
            return -(value + temperature * entropy).mean(), entropy

        loss, critic_grads = jax.value_and_grad(critic_loss)(learner.critics)
        actor_grads, entropy = jax.grad(actor_loss, has_aux=True)(policy.weights)
        excess = (entropy - self._target_entropy) / len(entropy)
        temperature_grads = sum_by_task(excess, batch.task, len(learner.log_temperature))

        olds = policy.weights, learner.critics, learner.log_temperature
        grads = actor_grads, critic_grads, temperature_grads
        stepped = map(self.apply_grads, olds, grads, learner.optimizers, [rate] * 3)
        (weights, critics, log_temperature), optimizers = zip(*stepped, strict=True)
        targets = optax.incremental_update(critics, learner.targets, config.target_rate)
        policy = policy.replace(weights=weights)
        return Learner(policy, critics, targets, log_temperature, optimizers), loss

    def _value_and_entropy(
        self, policy: Policy, critics: Any, obs: Any, key: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """The value of the policy's action in each row, and the policy's entropy there."""
        (distribution,) = forward(policy, obs).distributions
        if isinstance(distribution, Categorical):
            action, entropy = None, distribution.entropy()
            probabilities = jax.nn.softmax(distribution.logits)
        else:
            action, log_prob = distribution.draw_with_log_prob(key)
            entropy, probabilities = -log_prob, jnp.ones(1)
        both: Any = self._critics.apply(critics, obs, policy.obs_moments, action)
        caution = self.config.caution
        values = caution * both.min(0) + (1 - caution) * both.mean(0)
        return (probabilities * values).sum(-1), entropy

    @property
    def _critics(self) -> Critics:
        network = self.network
        return Critics(network.observations, network.actions, network.hidden_sizes)

    @property
    def _target_entropy(self) -> float:
        (leaf,) = self.network.actions
        if self.config.target_entropy is not None:
            return self.config.target_entropy
        return 0.5 * np.log(leaf.categories) if leaf.categories else -leaf.size

    @property
    def _score(self) -> Score | None:
        has_goals = {leaf.path for leaf in self.network.observations} >= _GOAL_PATHS
        return self._score_goals if has_goals and hasattr(self.env, "compute_reward") else None

    def _score_goals(self, achieved: Any, desired: Any) -> tuple[Any, Any]:
        env, goals = self.env, (achieved, desired, with_settings(self.env, None, self.params))
        ends = (
            env.compute_terminated(*goals)
            if hasattr(env, "compute_terminated")
            else jnp.zeros((), bool)
        )
        return env.compute_reward(*goals), ends


def _explore(policy: Policy, chance: jax.Array, key: jax.Array, obs: Any) -> list[jax.Array]:
    """The policy's draw, or with the given chance a uniform one."""
    (leaf,), (draw_key, uniform_key, chance_key) = policy.network.actions, jax.random.split(key, 3)
    if leaf.categories:
        uniform = jax.random.randint(uniform_key, (), 0, leaf.categories)
    else:
        uniform = jax.random.uniform(uniform_key, (leaf.size,), minval=-1)
    (drawn,) = draw(policy, draw_key, obs)
    return [jnp.where(jax.random.uniform(chance_key) < chance, uniform, drawn)]
