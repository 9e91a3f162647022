"""The networks, and the policy that a trained one makes."""

from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxenvs.core.checks import check_shape
from jaxenvs.core.spaces import FlatSpace, Leaf
from jaxenvs.train.distributions import Categorical, Gaussian, to_action
from jaxenvs.train.moments import Moments
from jaxenvs.train.pictures import encode

_CLIP_STDS = 5.0


def _dense(size: int, gain: float) -> nn.Dense:
    return nn.Dense(size, kernel_init=nn.initializers.orthogonal(gain))


class Network(nn.Module):
    """Takes a batch of observations. A subclass gives a distribution for each action leaf."""

    observations: tuple[Leaf, ...]
    actions: tuple[Leaf, ...]
    hidden_sizes: tuple[int, ...]

    @nn.nowrap
    def vector(self, obs: Any) -> jax.Array:
        """All entries but images and categories, as one row for each world, to be normalised."""
        rows = len(self.observations[0].pick(obs))
        parts = [
            leaf.pick(obs).reshape(rows, -1)
            for leaf in self.observations
            if not (leaf.is_image or leaf.categories)
        ]
        return jnp.concatenate([jnp.zeros((rows, 0)), *parts], axis=1, dtype=jnp.float32)

    @nn.nowrap
    def features(self, obs: Any, moments: Moments) -> jax.Array:
        """The normalised vector, each picture's encoding and each category's one-hot."""
        scores = (self.vector(obs) - moments.mean) / moments.std
        features = [jnp.clip(scores, -_CLIP_STDS, _CLIP_STDS)]
        for leaf in self.observations:
            if leaf.is_image:
                features.append(encode(leaf, leaf.pick(obs)))
            elif leaf.categories:
                features.append(jax.nn.one_hot(leaf.pick(obs), leaf.categories))
        return jnp.concatenate(features, axis=1)

    @nn.nowrap
    def blank(self) -> Any:
        """A batch of one observation."""
        parts = [jnp.zeros((1, *leaf.shape), leaf.dtype) for leaf in self.observations]
        return FlatSpace.of_leaves(self.observations).join(parts)

    @nn.nowrap
    def initial(self, key: jax.Array) -> "Policy":
        moments = Moments.initial(self.vector(self.blank()).shape[1])
        return Policy(self.init(key, self.blank(), moments), moments, self)


class Actor(Network):
    """An MLP. The standard deviation of its actions does not depend on the observation."""

    initial_std: float

    @nn.compact
    def __call__(self, obs: Any, moments: Moments) -> tuple[list[Any], Any]:
        x = self.features(obs, moments)
        for size in self.hidden_sizes:
            x = nn.relu(_dense(size, 2**0.5)(x))
        return self.distributions(x), None

    @nn.nowrap
    def distributions(self, hidden: jax.Array) -> list[Any]:
        distributions: list[Any] = []
        for index, leaf in enumerate(self.actions):
            out = _dense(leaf.size, 0.01)(hidden)
            if leaf.categories:
                distributions.append(Categorical(out))
            else:
                shift = self.param(f"log_std_{index}", nn.initializers.zeros, (leaf.size,))
                distributions.append(Gaussian(out, shift + float(np.log(self.initial_std))))
        return distributions


class ActorCritic(Actor):
    """Two MLPs, which share the image encoders and nothing else."""

    @nn.compact
    def __call__(self, obs: Any, moments: Moments) -> tuple[list[Any], jax.Array]:
        """A distribution for each action leaf, and the normalised value."""
        actor = critic = self.features(obs, moments)
        for size in self.hidden_sizes:
            actor = nn.tanh(_dense(size, 1.0)(actor))
            critic = nn.tanh(_dense(size, 1.0)(critic))
        return self.distributions(actor), _dense(1, 1.0)(critic)[:, 0]


class Policy(struct.PyTreeNode):
    """`policy(key, obs)` gives one world's action. As a pytree, it can be passed to `rollout`.

    A deterministic policy takes the likeliest action and ignores its key.
    """

    weights: Any
    obs_moments: Moments
    network: Network = struct.field(pytree_node=False)
    deterministic: bool = struct.field(pytree_node=False, default=False)

    def __call__(self, key: jax.Array, obs: Any) -> Any:
        return decode(self.network.actions, draw(self, key, obs))


def forward(policy: Policy, obs: Any) -> tuple[list[Any], jax.Array]:
    return policy.network.apply(policy.weights, obs, policy.obs_moments)  # type: ignore[return-value]


def draw(policy: Policy, key: jax.Array, obs: Any) -> list[jax.Array]:
    """One world's raw action: a sample for each action leaf, not yet scaled or clipped."""
    for leaf in policy.network.observations:
        check_shape(" ".join(["observation", *leaf.path]), leaf.pick(obs), leaf.shape)
    distributions, _ = forward(policy, jax.tree.map(lambda x: jnp.asarray(x)[None], obs))
    if policy.deterministic:
        return [each.mode()[0] for each in distributions]
    return [each.draw(jax.random.fold_in(key, i))[0] for i, each in enumerate(distributions)]


def decode(leaves: Sequence[Leaf], draws: Sequence[jax.Array]) -> Any:
    """The action that the environment takes, from one draw for each leaf of its action space."""
    return FlatSpace.of_leaves(leaves).join(map(to_action, leaves, draws))


def log_prob(distributions: Sequence[Any], draws: Sequence[jax.Array]) -> Any:
    return sum(each.log_prob(x) for each, x in zip(distributions, draws, strict=True))
