"""The actor and the critic, and the policy that a trained actor makes."""

from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxenvs.core.checks import check_shape
from jaxenvs.train.distributions import Categorical, Gaussian, to_action
from jaxenvs.train.moments import Moments
from jaxenvs.train.spaces import Leaf, assemble

_CLIP_STDS = 5.0
_SMALLEST_FEATURE_MAP = 6


def _dense(size: int, gain: float) -> nn.Dense:
    return nn.Dense(size, kernel_init=nn.initializers.orthogonal(gain))


class _ImageEncoder(nn.Module):
    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        # Stacked frames become channels.
        x = images.reshape(len(images), -1, *images.shape[-3:]).transpose(0, 2, 3, 1, 4)
        x = x.reshape(*x.shape[:3], -1) / 255.0 - 0.5
        x = nn.relu(nn.Conv(16, (4, 4), strides=4)(x))
        while max(x.shape[1:3]) > _SMALLEST_FEATURE_MAP:
            x = nn.relu(nn.Conv(32, (3, 3), strides=2)(x))
        return nn.LayerNorm()(nn.Dense(128)(x.reshape(len(x), -1)))


class ActorCritic(nn.Module):
    """Two MLPs over a batch of observations, which share the image encoders and nothing else."""

    observations: tuple[Leaf, ...]
    actions: tuple[Leaf, ...]
    hidden_sizes: tuple[int, ...]
    initial_std: float

    @nn.nowrap
    def vector(self, obs: Any) -> jax.Array:
        """The entries that get normalised, side by side: all but images and categories."""
        rows = len(self.observations[0].pick(obs))
        parts = [
            leaf.pick(obs).reshape(rows, -1)
            for leaf in self.observations
            if not (leaf.is_image or leaf.categories)
        ]
        return jnp.concatenate([jnp.zeros((rows, 0)), *parts], axis=1, dtype=jnp.float32)

    @nn.compact
    def __call__(self, obs: Any, moments: Moments) -> tuple[list[Any], jax.Array]:
        """A distribution for each action leaf, and the normalised value."""
        scores = (self.vector(obs) - moments.mean) / moments.std
        features = [jnp.clip(scores, -_CLIP_STDS, _CLIP_STDS)]
        for leaf in self.observations:
            if leaf.is_image:
                features.append(_ImageEncoder()(leaf.pick(obs)))
            elif leaf.categories:
                features.append(jax.nn.one_hot(leaf.pick(obs), leaf.categories))
        actor = critic = jnp.concatenate(features, axis=1)
        for size in self.hidden_sizes:
            actor = nn.tanh(_dense(size, 1.0)(actor))
            critic = nn.tanh(_dense(size, 1.0)(critic))

        factors: list[Any] = []
        for index, leaf in enumerate(self.actions):
            out = _dense(leaf.size, 0.01)(actor)
            if leaf.categories:
                factors.append(Categorical(out))
            else:
                shift = self.param(f"log_std_{index}", nn.initializers.zeros, (leaf.size,))
                factors.append(Gaussian(out, shift + float(np.log(self.initial_std))))
        return factors, _dense(1, 1.0)(critic)[:, 0]

    @nn.nowrap
    def initial(self, key: jax.Array) -> "Policy":
        blank = [jnp.zeros((1, *leaf.shape), leaf.dtype) for leaf in self.observations]
        obs = assemble(self.observations, blank)
        moments = Moments.initial(self.vector(obs).shape[1])
        return Policy(self.init(key, obs, moments), moments, self)


class Policy(struct.PyTreeNode):
    """`policy(key, obs)` gives one world's action. It is a pytree, and suits `rollout` as it is.

    A deterministic policy takes the likeliest action and ignores its key.
    """

    weights: Any
    obs_moments: Moments
    network: ActorCritic = struct.field(pytree_node=False)
    deterministic: bool = struct.field(pytree_node=False, default=False)

    def __call__(self, key: jax.Array, obs: Any) -> Any:
        return decode(self.network.actions, draw(self, key, obs))


def forward(policy: Policy, obs: Any) -> tuple[list[Any], jax.Array]:
    return policy.network.apply(policy.weights, obs, policy.obs_moments)  # type: ignore[return-value]


def draw(policy: Policy, key: jax.Array, obs: Any) -> list[jax.Array]:
    """One world's draw from each factor, before any scaling or clipping."""
    for leaf in policy.network.observations:
        check_shape(" ".join(["observation", *leaf.path]), leaf.pick(obs), leaf.shape)
    factors, _ = forward(policy, jax.tree.map(lambda x: jnp.asarray(x)[None], obs))
    if policy.deterministic:
        return [factor.mode()[0] for factor in factors]
    return [factor.draw(jax.random.fold_in(key, i))[0] for i, factor in enumerate(factors)]


def decode(space: Sequence[Leaf], draws: Sequence[jax.Array]) -> Any:
    return assemble(space, [to_action(*pair) for pair in zip(space, draws, strict=True)])


def log_prob(factors: Sequence[Any], draws: Sequence[jax.Array]) -> Any:
    return sum(factor.log_prob(x) for factor, x in zip(factors, draws, strict=True))
