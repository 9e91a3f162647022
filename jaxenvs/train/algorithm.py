"""What every learner shares: its worlds, collecting steps in them, and sharding an update."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import optax
from flax import struct
from gymnax.wrappers.purerl import GymnaxWrapper
from jax.sharding import Mesh, PartitionSpec

from jaxenvs.core.environment import Env
from jaxenvs.core.episodes import Episodes, tally
from jaxenvs.core.machine.sharding import shard, world_spec
from jaxenvs.core.rollout import Trajectory, can_stagger, rollout, staggered_reset
from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.train.agent import Network, Policy, decode
from jaxenvs.train.config import Config, PassesConfig

C = TypeVar("C", bound=Config)
Report = dict[str, jax.Array]


@struct.dataclass
class Worlds:
    """The batch of worlds between updates. Each device has its share of every first axis."""

    obs: Any
    state: Any
    episodes: Episodes
    memory: Any = struct.field(default=None, kw_only=True)


class Schedule(NamedTuple):
    """The numbers that change between updates. `progress` goes from 0 to 1 over the run."""

    learning_rate: Any
    progress: Any


class TakesDraws(GymnaxWrapper):
    """Lets a rollout record the network's draws, before they are scaled and clipped."""

    def __init__(self, env: Env, network: Network) -> None:
        super().__init__(env)
        self._actions = network.actions

    def step(self, key: jax.Array, state: Any, draws: Any, params: Any) -> Any:
        return self._env.step(key, state, decode(self._actions, draws), params)


@dataclass(frozen=True, eq=False)
class Algorithm(Generic[C]):
    """A subclass writes `initial_learner` and `learn`, as if for one device.

    A *learner* is a tree of all that is learned, with the `Policy` in its field `policy`. Every
    device has a copy.
    """

    network_type: ClassVar[type[Network]]
    updates_worlds_in_place: ClassVar[bool] = False  # so that a large buffer is not copied

    env: Env
    params: Any
    config: C
    network: Network
    mesh: Mesh | None

    def initial_learner(self, key: jax.Array) -> Any:
        raise NotImplementedError

    def learn(
        self, learner: Any, worlds: Any, key: jax.Array, schedule: Schedule
    ) -> tuple[Any, Any, Report]:
        """Collect steps and learn from them. The report is that of `collect`, with a `loss`."""
        raise NotImplementedError

    @property
    def training_params(self) -> Any:
        """`params`, with episodes truncated at `episode_limit`. Evaluation runs whole ones."""
        limit = self.config.episode_limit
        if limit is None or limit >= self.params.max_steps_in_episode:
            return self.params
        return self.params.replace(max_steps_in_episode=limit)

    @owned_jit()
    def initial_worlds(self, key: jax.Array) -> Any:
        # If all the worlds began together, each batch would show only one stage of the episode.
        obs, state = staggered_reset(self.env, self.training_params, key, self.config.num_envs)
        return Worlds(obs, state, Episodes.initial(self.config.num_envs))

    def update(self, learner: Any, worlds: Any, key: jax.Array, schedule: Schedule) -> Any:
        """`learn`, on every device of the mesh."""
        if (mesh := self.mesh) is None:
            return self.learn(learner, worlds, key, schedule)

        def on_device(learner: Any, worlds: Any, key: jax.Array, schedule: Schedule) -> Any:
            key = jax.random.fold_in(key, jax.lax.axis_index(mesh.axis_names))
            return self.learn(learner, worlds, key, schedule)

        whole, split = PartitionSpec(), world_spec(mesh)
        sharded = shard(on_device, mesh, (whole, split, whole, whole), (whole, split, whole))
        return sharded(learner, worlds, key, schedule)

    def collect(
        self,
        act: Any,
        worlds: Any,
        key: jax.Array,
        wrapper: type[TakesDraws] = TakesDraws,
        params: Any = None,
        **memory: Any,
    ) -> tuple[Trajectory, Any, Report]:
        """Run `act(key, obs)`, which gives draws. Also gives sums over the episodes that ended.

        Args:
            params: In place of `training_params`.
            memory: The `memory` and `remember` of `rollout`, for worlds that have a memory.
        """
        steps = rollout(
            wrapper(self.env, self.network),
            self.training_params if params is None else params,
            act,
            key,
            len(worlds.episodes.finished),
            self.config.num_steps,
            start=(worlds.obs, worlds.state, *([worlds.memory] if memory else [])),
            **memory,
        )
        # Staggering cuts each world's first episode short, so that one is left out.
        first = 1 if can_stagger(self.env, worlds.state) else 0
        episodes, sums = tally(self.env, self.training_params, worlds.episodes, steps, first)
        worlds = worlds.replace(obs=steps.end[0], state=steps.end[1], episodes=episodes)
        worlds = worlds.replace(memory=steps.end[2]) if memory else worlds
        return steps, worlds, self.sum_devices(sums)

    def update_moments(self, policy: Policy, obs: Any) -> Policy:
        """`policy`, with a batch of observations added to its running mean and variance."""
        vectors = self.network.vector(obs)
        weights = jnp.ones((len(vectors), 1))
        return policy.replace(
            obs_moments=policy.obs_moments.update(vectors, weights, self.sum_devices)
        )

    @property
    def optimizer(self) -> optax.GradientTransformation:
        clip = optax.clip_by_global_norm(self.config.max_grad_norm)
        if self.config.optimizer == "adam":
            return optax.chain(clip, optax.scale_by_adam(eps=1e-5))
        # A rate of -1 leaves the rate and the sign to `apply_grads`. Its steps have Adam's size.
        return optax.chain(clip, optax.contrib.muon(-1, beta=0.9, adam_b2=0.99, consistent_rms=0.2))

    def apply_grads(self, weights: Any, grads: Any, optimizer: Any, rate: Any) -> tuple[Any, Any]:
        """The weights and the optimiser's state after one step, averaged over the devices."""
        directions, optimizer = self.optimizer.update(self.mean_devices(grads), optimizer, weights)
        return jax.tree.map(lambda w, d: w - rate * d, weights, directions), optimizer

    def sum_devices(self, tree: Any) -> Any:
        return tree if self.mesh is None else jax.lax.psum(tree, self.mesh.axis_names)

    def mean_devices(self, tree: Any) -> Any:
        return tree if self.mesh is None else jax.lax.pmean(tree, self.mesh.axis_names)


def run_epochs(
    algorithm: Algorithm[Any],
    loss: Callable[[Policy, Any], jax.Array],
    learner: Any,
    samples: Any,
    key: jax.Array,
    rate: Any,
) -> tuple[Any, jax.Array]:
    """Minimise `loss(policy, minibatch)` over shuffled epochs. Also gives the mean loss."""
    config: PassesConfig = algorithm.config

    def gradient_step(learner: Any, rows: jax.Array) -> tuple[Any, jax.Array]:
        policy, minibatch = learner.policy, jax.tree.map(lambda x: x[rows], samples)
        value, grads = jax.value_and_grad(
            lambda weights: loss(policy.replace(weights=weights), minibatch)
        )(policy.weights)
        weights, optimizer = algorithm.apply_grads(policy.weights, grads, learner.optimizer, rate)
        return learner.replace(policy=policy.replace(weights=weights), optimizer=optimizer), value

    count, parts = len(jax.tree.leaves(samples)[0]), config.num_minibatches
    keys = jax.random.split(key, config.epochs)
    minibatches = as_rows(jax.vmap(lambda key: deal(key, count, parts))(keys))
    learner, losses = jax.lax.scan(gradient_step, learner, minibatches)
    return learner, algorithm.mean_devices(losses.mean())


def deal(key: jax.Array, count: int, parts: int) -> jax.Array:
    """The rows of each minibatch. Neighbouring rows are dealt out in rounds, from a random seat.

    A full shuffle is a sort, which took a seventh of an update on a CPU.
    """
    cut_key, seat_key = jax.random.split(key)
    rounds = jnp.arange(count // parts)
    seats = (
        jnp.arange(parts)[:, None] + jax.random.randint(seat_key, rounds.shape, 0, parts)
    ) % parts
    # The cut decides which rows are left over. Taking `count` off keeps the sum within 32 bits.
    return (rounds * parts + seats + jax.random.randint(cut_key, (), 0, count) - count) % count


def as_rows(tree: Any) -> Any:
    """Join the axes of steps and of worlds."""
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), tree)
