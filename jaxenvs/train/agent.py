"""The networks, and the policy that a trained one makes."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax.tree_util import Partial

from jaxenvs.core.checks import check_shape
from jaxenvs.core.rollout import Trajectory
from jaxenvs.core.spaces import FlatSpace, Leaf
from jaxenvs.core.transforms.batching import select
from jaxenvs.train.distributions import Categorical, Gaussian, to_action
from jaxenvs.train.layout import Layout
from jaxenvs.train.memory import GRU, Memory
from jaxenvs.train.moments import Moments
from jaxenvs.train.object_slots import Slots
from jaxenvs.train.pictures import encode

_CLIP_STDS = 5.0
_NEEDS_MEMORY = (
    "This policy has memory. Call it as `action, memory = policy(key, obs, memory)`, starting"
    " from `policy.first_memory`, or pass the policy itself to `rollout` or `evaluate`."
)


class Output(NamedTuple):
    """A distribution for each action leaf, any normalised value, and any recurrent state."""

    distributions: list[Any]
    value: Any = None
    hidden: Any = None


def _dense(size: int, gain: float) -> nn.Dense:
    return nn.Dense(size, kernel_init=nn.initializers.orthogonal(gain))


class Network(nn.Module):
    """Takes a batch of observations. A subclass gives an `Output`."""

    observations: tuple[Leaf, ...]
    actions: tuple[Leaf, ...]
    hidden_sizes: tuple[int, ...]

    @property
    def first_memory(self) -> Memory | None:
        return None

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
        weights = self.init(key, self.blank(), moments, _batch_of_one(self.first_memory))
        return Policy(weights, moments, self)


class Actor(Network):
    """An MLP. The standard deviation of its actions does not depend on the observation."""

    initial_std: float

    @nn.compact
    def __call__(self, obs: Any, moments: Moments, memory: None) -> Output:
        x = self.features(obs, moments)
        for size in self.hidden_sizes:
            x = nn.relu(_dense(size, 2**0.5)(x))
        return Output(self.distributions(x))

    @nn.nowrap
    def distributions(self, hidden: jax.Array, task: jax.Array | None = None) -> list[Any]:
        """With `task`, a one-hot for each row, each task has a standard deviation of its own."""
        distributions: list[Any] = []
        for index, leaf in enumerate(self.actions):
            out = _dense(leaf.size, 0.01)(hidden)
            if leaf.categories:
                distributions.append(Categorical(out))
                continue
            tasks = 1 if task is None else task.shape[1]
            shift = self.param(f"log_std_{index}", nn.initializers.zeros, (tasks * leaf.size,))
            shift = shift if task is None else task @ shift.reshape(tasks, -1)
            distributions.append(Gaussian(out, shift + float(np.log(self.initial_std))))
        return distributions


class ActorCritic(Actor):
    """Two MLPs, which share the image encoders and any memory, and nothing else."""

    activation: str = "tanh"
    layer_norm: bool = False
    memory_size: int = 0
    trial_episodes: int = 0
    layout: Layout = Layout()

    @property
    def first_memory(self) -> Memory | None:
        return Memory.blank(self.memory_size, self.actions) if self.memory_size else None

    @nn.nowrap
    def vector(self, obs: Any) -> jax.Array:
        if self.layout.items:
            return jnp.hstack([obs["agent"], Slots.of(obs, self.layout.items).vector()])
        return self.layout.with_differences(super().vector(obs))

    @nn.compact
    def __call__(self, obs: Any, moments: Moments, memory: Memory | None) -> Output:
        """`obs` may be several steps of each world, as `GRU` describes."""
        features, hidden = self.features(obs, moments), None
        if self.layout.items:
            features = jnp.hstack([features, Slots.of(obs, self.layout.items).embedded_types()])
        if memory is not None:
            features = jnp.concatenate([features, memory.inputs()], 1)
            hidden = GRU(self.memory_size)(features, memory)
            features = jnp.concatenate([features, hidden], 1)
        activate = getattr(nn, self.activation)
        gain = 1.0 if self.activation == "tanh" else 2**0.5
        actor = critic = features
        for size in self.hidden_sizes:
            actor, critic = activate(_dense(size, gain)(actor)), _dense(size, gain)(critic)
            critic = activate(nn.RMSNorm(use_scale=False)(critic) if self.layer_norm else critic)
        distributions = self.distributions(actor, self.layout.task_in(obs))
        # Normalised layers would give large first values, which drown a task's small rewards.
        value = _dense(1, 0.01 if self.layer_norm else 1.0)(critic)[:, 0]
        return Output(distributions, value, hidden)


class Policy(struct.PyTreeNode):
    """`policy(key, obs)` gives one world's action. As a pytree, it can be passed to `rollout`.

    A deterministic policy takes the likeliest action and ignores its key. One with memory is
    called as `policy(key, obs, memory)` and gives `(action, memory)`. `rollout`, `evaluate` and
    `evaluate_meta` then use its `first_memory` and `remember` by themselves.

    Attributes:
        tasks: To play in another Meta-World id than the mix that it trained on, that id's
            `task_names`. Several of them need `use_one_hot`.
    """

    weights: Any
    obs_moments: Moments
    network: Network = struct.field(pytree_node=False)
    deterministic: bool = struct.field(pytree_node=False, default=False)
    tasks: tuple[str, ...] = struct.field(pytree_node=False, default=())

    def __call__(self, key: jax.Array, obs: Any, memory: Memory | None = None) -> Any:
        if (memory is None) != (self.first_memory is None):
            raise TypeError(_NEEDS_MEMORY if memory is None else "This policy has no memory.")
        if self.tasks:
            obs = self.network.layout.as_trained(obs, self.tasks, self.network.observations[0].size)
        output = forward_one(self, obs, memory)
        draws = choose(self, key, output)
        action = decode(self.network.actions, draws)
        if memory is None:
            return action
        return action, memory.after_acting(output.hidden, self.network.actions, draws)

    @property
    def first_memory(self) -> Memory | None:
        """One world's memory before its first step, or None if the policy has none."""
        return self.network.first_memory

    @property
    def sampling(self) -> "Policy":
        """The same policy, drawing its actions."""
        return self.replace(deterministic=False)

    @property
    def adapts(self) -> bool:
        """Whether it learns from one episode for the next, so that `evaluate_meta` scores it."""
        return getattr(self.network, "trial_episodes", 0) > 1

    @property
    def remember(self) -> Callable[[Memory, Trajectory], Memory]:
        """`remember(memory, step)` gives the memory after a step."""
        return Partial(_remember, self)  # a pytree, so that new weights do not compile again


def _remember(policy: Policy, memory: Memory, step: Trajectory) -> Any:
    """RL² keeps its memory through episodes, and other policies start again."""
    ended = step.terminated | step.truncated
    if getattr(policy.network, "trial_episodes", 0):
        memory = memory.after_reward(step.reward, ended)
    return memory if policy.adapts else select(ended, policy.first_memory, memory)


def forward(policy: Policy, obs: Any, memory: Memory | None = None) -> Output:
    return policy.network.apply(policy.weights, obs, policy.obs_moments, memory)  # type: ignore[return-value]


def forward_one(policy: Policy, obs: Any, memory: Memory | None = None) -> Output:
    """`forward` for one world. The output still has a first axis, of length one."""
    for leaf in policy.network.observations:
        check_shape(" ".join(["observation", *leaf.path]), leaf.pick(obs), leaf.shape)
    return forward(policy, *_batch_of_one((obs, memory)))


def _batch_of_one(tree: Any) -> Any:
    return jax.tree.map(lambda x: jnp.asarray(x)[None], tree)


def choose(policy: Policy, key: jax.Array, output: Output) -> list[jax.Array]:
    """One world's raw action: a sample for each action leaf, not yet scaled or clipped."""
    if policy.deterministic:
        return [each.mode()[0] for each in output.distributions]
    return [x.draw(jax.random.fold_in(key, i))[0] for i, x in enumerate(output.distributions)]


def draw(policy: Policy, key: jax.Array, obs: Any) -> list[jax.Array]:
    return choose(policy, key, forward_one(policy, obs))


def decode(leaves: Sequence[Leaf], draws: Sequence[jax.Array]) -> Any:
    """The action that the environment takes, from one draw for each leaf of its action space."""
    return FlatSpace.of_leaves(leaves).join(map(to_action, leaves, draws))


def log_prob(distributions: Sequence[Any], draws: Sequence[jax.Array]) -> Any:
    return sum(each.log_prob(x) for each, x in zip(distributions, draws, strict=True))
