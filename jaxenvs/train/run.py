"""A training run from its first update to its results, in a folder of its own."""

import signal
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import serialization
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxenvs.core.checks import check_count, check_flag, import_extra, match_choice
from jaxenvs.core.environment import Env
from jaxenvs.core.machine.limits import check_memory
from jaxenvs.core.machine.sharding import check_worlds, world_spec
from jaxenvs.core.machine.signals import handling
from jaxenvs.core.versions import versions
from jaxenvs.evaluation.playing import MOST_EPISODES
from jaxenvs.storage.checkpoint import with_new_fields
from jaxenvs.storage.sources import sources_of
from jaxenvs.train import checkpoint
from jaxenvs.train.algorithm import Algorithm, Schedule
from jaxenvs.train.checkpoint import PathLike, Run, spaces_of
from jaxenvs.train.config import CONFIGS, configure, fit_to_machine
from jaxenvs.train.environment import PROGRAM, closing_simulators, make_env
from jaxenvs.train.folder import check_seed_is_copy, check_unused, claim, on_any_process
from jaxenvs.train.layout import Layout, unfit_settings
from jaxenvs.train.progress import Monitor
from jaxenvs.train.results import TENSORBOARD, write_results, write_spread

_SAVE_SECONDS = 30
_SHARE_SPENT_SAVING = 0.03  # at most, as a replay buffer takes seconds to write
_MOST_SEEDS = 1000


def train(
    env_id: str,
    out: PathLike,
    *,
    algorithm: str = "ppo",
    seeds: int = 1,
    env_options: Mapping[str, Any] | None = None,
    tensorboard: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Train on every device, into the new folder `out`, and give its metrics.json.

    Args:
        algorithm: "ppo", "sac", or "clone" to imitate the scripted expert.
        seeds: How many seeds to train in one program, from `seed` on. With several, each ends
            as a run of its own in `out/seed-N`, and `out` has their median and spread.
        env_options: Options for `jaxenvs.make`. The checkpoint stores them as JSON.
        tensorboard: Whether to log the curve to `out/tensorboard` as well.
        settings: Any fields of `PPOConfig`, `SACConfig` or `CloneConfig`.
    """
    folder, options = Path(out).expanduser(), dict(env_options or {})
    algorithm = match_choice("algorithm", algorithm, CONFIGS)
    config = fit_to_machine(env_id, options, settings, algorithm)
    check_count("seeds", seeds, most=min(_MOST_SEEDS, 2**32 - config.seed))
    check_flag("tensorboard", tensorboard)
    check_unused(folder)
    env, params = make_env(env_id, options, config.num_envs)
    with closing_simulators(env):
        # A family's default gives way to a wrapper that changes the observation.
        unfit = [name for name in unfit_settings(env, params, config) if name not in settings]
        config = config.model_copy(update=dict.fromkeys(unfit, False))
        run = Run(
            env_id=env_id,
            env_options=options,
            algorithm=algorithm,
            config=config,
            layout=Layout.of(env, params, config),
            seeds=seeds,
            tensorboard=tensorboard,
            sources=sources_of(env),
            is_copy=False,
            **spaces_of(env, params),
        )
        session = _Session(folder, run, _build(run, env, params), saved=None)
        with claim(folder, new=True):
            return session.finish(quiet)


def resume(
    folder: PathLike,
    *,
    total_steps: int | None = None,
    quiet: bool = False,
    env_options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Continue the run in `folder`, to its own `total_steps` or to a new total.

    Args:
        env_options: Any of those that the run began with, to name again a module or a program
            that they name. A run imports and starts nothing by itself.
    """
    folder, options = Path(folder).expanduser(), dict(env_options or {})
    if checkpoint.run_folder(folder).resolve().parent == checkpoint.SHIPPED.resolve():
        raise ValueError(f"{folder} is a shipped policy, without the rest of its run to resume.")
    began, _ = checkpoint.load(folder)  # Raises before a lock file is left where there is no run.
    check_same_options(folder, began.env_options, options)
    env, params = began.make_env(options)
    with closing_simulators(env), claim(folder, new=False):
        checkpoint.check_fits(began, env, params)
        run, saved = checkpoint.load(folder)  # again, now that no other process can write it
        for index in range(run.seeds if run.seeds > 1 else 0):
            check_seed_is_copy(folder, run.of_seed(index))
        if total_steps is not None:
            settings = {**dict(run.config), "total_steps": total_steps}
            run.config = configure(run.env_id, settings, run.algorithm)
            if total_steps <= run.steps - run.config.batch_size:
                raise ValueError(f"The run is at {run.steps:,} steps, past {total_steps:,}.")
        return _Session(folder, run, _build(run, env, params), saved).finish(quiet)


def check_same_options(folder: Path, began: Mapping[str, Any], asked: Mapping[str, Any]) -> None:
    for name, value in asked.items():
        if value != began.get(name) and name != PROGRAM:
            raise ValueError(
                f"The run in {folder} began with {name}={began.get(name, 'its default')}, not"
                f" {value}. Only --steps can change on --resume."
            )


class _Session:
    """One process's part in a run. Every key comes from the seed and the update's number."""

    def __init__(
        self, folder: Path, run: Run, algorithm: Algorithm[Any], saved: dict[str, Any] | None
    ) -> None:
        self.folder, self.run, self.algorithm = folder, run, algorithm
        self.started, self.versions = time.monotonic() - run.seconds, versions()
        seeds = range(run.config.seed, run.config.seed + run.seeds)
        keys = jnp.stack([jax.random.split(jax.random.key(seed), 4) for seed in seeds], axis=1)
        self.eval_keys = keys[3]
        learner_key, worlds_key, self.update_key = keys[:3] if run.seeds > 1 else keys[:3, 0]

        # In turn: under `vmap`, XLA's batched QR decompositions wait for each other's threads.
        first = algorithm.initial_learner
        first = partial(jax.lax.map, first) if run.seeds > 1 else first
        starts = {
            "learner": partial(first, learner_key),
            "worlds": partial(
                self._for_each_seed(algorithm.initial_worlds, 0), self._folded(worlds_key)
            ),
        }
        self.update = self._compile(*(jax.eval_shape(start) for start in starts.values()))

        def load_or_make(name: str) -> Any:
            fresh = starts[name]()
            if saved is None or saved[name] is None:
                return fresh
            kept = with_new_fields(saved[name], serialization.to_state_dict(fresh))
            return checkpoint.restore(fresh, kept, folder)

        self.learner, self.worlds = map(_place, map(load_or_make, starts), self._shardings)

    @property
    def _shardings(self) -> tuple[Any, Any]:
        """Every device has the whole learner, and a share of the worlds."""
        if (mesh := self.algorithm.mesh) is None:
            return None, None
        shares = world_spec(mesh, axis=int(self.run.seeds > 1))
        return NamedSharding(mesh, PartitionSpec()), NamedSharding(mesh, shares)

    def _compile(self, learner: Any, worlds: Any) -> jax.stages.Compiled:
        """The update, from shapes alone, so that a run that cannot fit allocates nothing."""
        update = self._for_each_seed(self.algorithm.update, (0, 0, 0, None))
        donated = (1,) if self.algorithm.updates_worlds_in_place else ()
        placed: dict[str, Any] = {}
        if self.algorithm.mesh is not None:
            whole, shares = self._shardings
            placed["in_shardings"] = whole, shares, whole, whole
            # Left to XLA, an empty array comes back whole, and the next update refuses it.
            placed["out_shardings"] = whole, shares, None
        program = jax.jit(update, donate_argnums=donated, **placed)
        compiled = program.lower(learner, worlds, self.update_key, Schedule(0.0, 0.0)).compile()
        if sizes := compiled.memory_analysis():
            needed = sizes.argument_size_in_bytes + sizes.output_size_in_bytes
            needed += sizes.temp_size_in_bytes - sizes.alias_size_in_bytes
            check_memory(f"Training with {self.run.config.sizes()}", needed)
        return compiled

    def _for_each_seed(self, function: Any, in_axes: Any) -> Any:
        return function if self.run.seeds == 1 else jax.vmap(function, in_axes)

    def _folded(self, key: jax.Array) -> jax.Array:
        return self._for_each_seed(jax.random.fold_in, (0, None))(key, self.run.updates)

    def finish(self, quiet: bool) -> dict[str, Any]:
        run, is_first = self.run, jax.process_index() == 0
        logs = self.folder / TENSORBOARD if run.tensorboard and is_first else None
        monitor = Monitor(run, self.algorithm.env.task_names, quiet or not is_first, logs)
        self._save()
        with _deferred_stop() as stop_asked, monitor.showing():
            while run.steps < run.config.total_steps:
                try:
                    monitor.record(self._update())
                except BaseException:
                    # Saving takes every process, and only this one may have failed.
                    # If it failed while it updated the worlds in place, the last checkpoint stands.
                    is_gone = any(x.is_deleted() for x in jax.tree.leaves(self.worlds))
                    if jax.process_count() == 1 and not is_gone:
                        self._save()
                    raise
                stop, due = on_any_process(stop_asked.is_set(), time.monotonic() > self.save_at)
                if stop or due or run.steps >= run.config.total_steps:
                    self._save()
                if stop:
                    raise KeyboardInterrupt
        return self._write_results()

    def _update(self) -> dict[str, Any]:
        run = self.run
        progress = run.steps / run.config.total_steps
        schedule = Schedule(run.config.learning_rate * (1 - progress), progress)
        arguments = self.learner, self.worlds, self._folded(self.update_key), schedule
        learner, worlds, report = self.update(*arguments)
        report = jax.device_get(report)
        if not np.isfinite(report["loss"]).all():
            raise FloatingPointError(
                f"The loss stopped being finite after {run.steps:,} steps. Look for rewards or"
                " observations that are not finite, or lower the learning_rate."
            )
        self.learner, self.worlds, run.updates = learner, worlds, run.updates + 1
        run.seconds, run.is_copy = time.monotonic() - self.started, False
        if run.versions[-1:] != [self.versions]:
            run.versions = [*run.versions, self.versions]
        return report

    def _arrays(self) -> dict[str, Any]:
        worlds = None if self.algorithm.env.on_host else self.worlds  # which stay in the simulator
        if jax.process_count() > 1:
            worlds = multihost_utils.process_allgather(worlds, tiled=True)
        return jax.device_get({"learner": self.learner, "worlds": worlds})

    def _save(self) -> None:
        began, arrays = time.monotonic(), self._arrays()
        if jax.process_index() == 0:
            checkpoint.save(self.folder, self.run, arrays)
        now = time.monotonic()
        self.save_at = now + max(_SAVE_SECONDS, (now - began) / _SHARE_SPENT_SAVING)

    def _write_results(self) -> dict[str, Any]:
        run, env, params = self.run, self.algorithm.env, self.algorithm.params
        if run.seeds == 1:
            policy = jax.device_get(self.learner.policy)
            return write_results(self.folder, run, env, params, policy, self.eval_keys[0])
        arrays, each = self._arrays(), []
        for index in range(run.seeds):
            single, own = run.of_seed(index), jax.tree.map(itemgetter(index), arrays)
            folder = checkpoint.seed_folder(self.folder, single.config.seed)
            with claim(folder, new=False):
                check_seed_is_copy(self.folder, single)
                if jax.process_index() == 0:
                    checkpoint.save(folder, single, own)
                policy, key = own["learner"].policy, self.eval_keys[index]
                each.append(write_results(folder, single, env, params, policy, key))
        return write_spread(self.folder, each)


def _build(run: Run, env: Env, params: Any) -> Algorithm[Any]:
    config = run.config
    # A host simulator uses one device in each process.
    devices = jax.process_count() if env.on_host else jax.device_count()
    check_worlds(env, config.num_envs, devices)
    config.check_devices(devices)
    check_count("eval_episodes", config.eval_episodes or 1, most=MOST_EPISODES)
    if run.seeds > 1 and env.on_host:
        raise ValueError(f"{env.name} runs on the host, so a run can have only one seed.")
    if hasattr(env, "continued") and params.task_id < 0:
        _check_leaves_first_task(run, env, params)
    if run.tensorboard:
        import_extra("tensorboardX", "tensorboard")
    check_count("num_envs * num_steps on each device", config.batch_size // devices, most=2**31 - 1)
    mesh = Mesh(jax.devices(), ("worlds",)) if devices > 1 else None
    return checkpoint.ALGORITHMS[run.algorithm](env, params, config, run.network, mesh)


def _check_leaves_first_task(run: Run, env: Env, params: Any) -> None:
    """A sequence counts each world's steps, so with many worlds its default is far too long."""
    tasks, each = len(env.task_names), -(-run.config.total_steps // run.config.num_envs)
    if tasks > 1 and each + params.first_step % params.steps_per_task <= params.steps_per_task:
        raise ValueError(
            f"Each world would take {each:,} steps, and never leave the first task of {env.name}."
            f" To go through all, use --option params.steps_per_task={max(each // tasks, 1)}."
        )


def _place(tree: Any, sharding: NamedSharding | None) -> Any:
    """Put `tree` on the devices. Every process must pass the same, whole tree."""
    if sharding is None:
        return jax.device_put(tree)
    return jax.tree.map(
        lambda x: jax.make_array_from_callback(x.shape, sharding, x.__getitem__),
        jax.device_get(tree),
    )


@contextmanager
def _deferred_stop() -> Iterator[threading.Event]:
    """Turn a first Ctrl-C or SIGTERM into a flag, so that the update under way can finish."""
    asked = threading.Event()

    def handle() -> None:
        if asked.is_set():
            raise KeyboardInterrupt
        asked.set()

    with handling((signal.SIGINT, signal.SIGTERM), handle):
        yield asked
