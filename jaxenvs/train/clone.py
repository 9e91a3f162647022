"""Cloning the scripted expert, which sees the state, into a policy that sees the observation.

As in DAgger (Ross et al., 2011), the policy soon drives and the expert only says what it would
have done, so the policy learns to mend its own mistakes. Steps are cheap, so none are kept.
"""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax.tree_util import Partial

from jaxenvs.core.environment import Env
from jaxenvs.core.spaces import FlatSpace
from jaxenvs.core.transforms.batching import select
from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.train.agent import Actor, Policy, draw, forward, log_prob
from jaxenvs.train.algorithm import (
    Algorithm,
    Report,
    Schedule,
    TakesDraws,
    Worlds,
    as_rows,
    run_epochs,
)
from jaxenvs.train.config import CloneConfig
from jaxenvs.train.distributions import to_draw
from jaxenvs.wrappers.base import expert_in_state


class Learner(struct.PyTreeNode):
    policy: Policy
    optimizer: optax.OptState


class _LabelledByExpert(TakesDraws):
    """Steps by the policy's draws or the expert's, and reports the expert's as `info["label"]`."""

    def step(self, key: jax.Array, state: Any, choice: Any, params: Any) -> Any:
        draws, is_experts_turn = choice
        parts = FlatSpace.of_leaves(self._actions).split(expert_in_state(self._env, state, params))
        label = list(map(to_draw, self._actions, parts))
        *results, info = super().step(key, state, select(is_experts_turn, label, draws), params)
        return *results, {**info, "label": label}


class Clone(Algorithm[CloneConfig]):
    network_type = Actor

    def __init__(self, env: Env, *rest: Any) -> None:
        if not hasattr(env.unwrapped, "expert"):
            raise ValueError(f"{env.name} has no scripted expert to clone.")
        super().__init__(env, *rest)

    @owned_jit()
    def initial_learner(self, key: jax.Array) -> Learner:
        policy = self.network.initial(key)
        return Learner(policy, self.optimizer.init(policy.weights))

    def learn(
        self, learner: Learner, worlds: Worlds, key: jax.Array, schedule: Schedule
    ) -> tuple[Learner, Worlds, Report]:
        rollout_key, shuffle_key = jax.random.split(key)
        expert_share = jnp.maximum(1 - schedule.progress / self.config.handover, 0)
        act = Partial(_choose, learner.policy, expert_share)
        steps, worlds, report = self.collect(act, worlds, rollout_key, _LabelledByExpert)
        obs, labels = as_rows((steps.obs, steps.info["label"]))
        learner = learner.replace(policy=self.update_moments(learner.policy, obs))
        rate = schedule.learning_rate
        learner, loss = run_epochs(self, _loss, learner, (obs, labels), shuffle_key, rate)
        return learner, worlds, report | {"loss": loss}


def _choose(policy: Policy, expert_share: jax.Array, key: jax.Array, obs: Any) -> Any:
    draw_key, turn_key = jax.random.split(key)
    return draw(policy, draw_key, obs), jax.random.uniform(turn_key) < expert_share


def _loss(policy: Policy, samples: Any) -> jax.Array:
    obs, labels = samples
    return -log_prob(forward(policy, obs).distributions, labels).mean()
