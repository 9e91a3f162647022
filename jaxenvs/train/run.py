"""A training run from its first update to its results, in a folder of its own."""

import signal
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxenvs.core.checks import check_count
from jaxenvs.core.episodes import task_names
from jaxenvs.core.files import PARTIAL
from jaxenvs.core.sharding import check_worlds, world_spec
from jaxenvs.core.signals import handling
from jaxenvs.train import checkpoint
from jaxenvs.train.checkpoint import PathLike, Run, spaces_of
from jaxenvs.train.config import configure, fit_to_machine
from jaxenvs.train.environment import device_count, open_env, storable
from jaxenvs.train.evaluation import MOST_EPISODES
from jaxenvs.train.memory import check_training_fits, check_update_fits
from jaxenvs.train.ppo import PPO, Learner, Worlds
from jaxenvs.train.progress import Monitor
from jaxenvs.train.results import write_results

_SAVE_SECONDS = 30
_LOCK = ".lock"
_PARTIAL_CHECKPOINTS = f"*{checkpoint.CHECKPOINT}*{PARTIAL}"  # what SIGKILL can leave


def train(
    env_id: str,
    out: PathLike,
    *,
    env_options: Mapping[str, Any] | None = None,
    quiet: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Train with PPO on every device, into the new folder `out`, and give its metrics.json.

    Args:
        env_options: Options for `jaxenvs.make`. The checkpoint stores them as JSON.
        settings: Any fields of `PPOConfig`.
    """
    folder, options = Path(out), dict(env_options or {})
    config = fit_to_machine(env_id, options, settings)
    _check_unused(folder)
    with open_env(env_id, options, config.num_envs) as (env, params):
        run = Run(env_id=env_id, env_options=options, config=config, **spaces_of(env, params))
        ppo = _build(run, env, params)
        with _claim(folder, new=True):
            return _Session(folder, run, ppo, saved=None).finish(quiet)


def resume(
    folder: PathLike, *, total_steps: int | None = None, quiet: bool = False
) -> dict[str, Any]:
    """Continue the run in `folder`, to its own `total_steps` or to a new total."""
    folder = Path(folder)
    checkpoint.load(folder)  # Raises before a lock file is left in a folder that holds no run.
    with _claim(folder, new=False), checkpoint.open_run(folder, {}) as (run, env, params):
        if total_steps is not None:
            run.config = configure(run.env_id, {**dict(run.config), "total_steps": total_steps})
            if total_steps <= run.steps - run.config.batch_size:
                raise ValueError(f"The run is at {run.steps:,} steps, past {total_steps:,}.")
        _, saved = checkpoint.load(folder)
        return _Session(folder, run, _build(run, env, params), saved).finish(quiet)


class _Session:
    """One process's part in a run. Every key comes from the seed and the update's number."""

    def __init__(self, folder: Path, run: Run, ppo: PPO, saved: dict[str, Any] | None) -> None:
        self.folder, self.run, self.ppo = folder, run, ppo
        self.update, self.is_compiled = jax.jit(ppo.update), False
        self.started = time.monotonic() - run.seconds
        seed_key = jax.random.key(run.config.seed)
        learner_key, worlds_key, self.update_key, self.eval_key = jax.random.split(seed_key, 4)

        def load_or_make(name: str, initial: Any, key: jax.Array) -> Any:
            if saved is None or saved[name] is None:
                return initial(key)
            return checkpoint.restore(jax.eval_shape(initial, key), saved[name], folder)

        worlds_key = jax.random.fold_in(worlds_key, run.updates)
        self.learner: Learner = load_or_make("learner", ppo.initial_learner, learner_key)
        self.worlds: Worlds = load_or_make("worlds", ppo.initial_worlds, worlds_key)
        if ppo.mesh is not None:
            self.learner = _place(self.learner, ppo.mesh, PartitionSpec())
            self.worlds = _place(self.worlds, ppo.mesh, world_spec(ppo.mesh))

    def finish(self, quiet: bool) -> dict[str, Any]:
        run, env = self.run, self.ppo.env
        monitor = Monitor(run, task_names(env), quiet or jax.process_index() > 0)
        self._save()
        with _deferred_stop() as stop_asked, monitor.bar:
            while run.steps < run.config.total_steps:
                try:
                    monitor.record(self._update())
                except BaseException:
                    # Saving takes every process, and only this one may have failed.
                    if jax.process_count() == 1:
                        self._save()
                    raise
                due = time.monotonic() - self.saved_at > _SAVE_SECONDS
                stop, due = _on_any_process(stop_asked.is_set(), due)
                if stop or due or run.steps >= run.config.total_steps:
                    self._save()
                if stop:
                    raise KeyboardInterrupt
        policy = jax.device_get(self.learner.policy)
        return write_results(self.folder, run, env, self.ppo.params, policy, self.eval_key)

    def _update(self) -> dict[str, Any]:
        run = self.run
        key = jax.random.fold_in(self.update_key, run.updates)
        rate = run.config.learning_rate * (1 - run.steps / run.config.total_steps)
        arguments = self.learner, self.worlds, key, rate
        if not self.is_compiled:
            check_update_fits(run.config, self.update.lower(*arguments).compile())
            self.is_compiled = True
        learner, worlds, report = self.update(*arguments)
        report = jax.device_get(report)
        if not np.isfinite(report["loss"]):
            raise FloatingPointError(
                f"The loss stopped being finite after {run.steps:,} steps. Look for rewards or"
                " observations that are not finite, or lower the learning_rate."
            )
        self.learner, self.worlds, run.updates = learner, worlds, run.updates + 1
        run.seconds = time.monotonic() - self.started
        return report

    def _save(self) -> None:
        worlds = storable(self.ppo.env, self.worlds)
        if jax.process_count() > 1:
            worlds = multihost_utils.process_allgather(worlds, tiled=True)
        if jax.process_index() == 0:
            checkpoint.save(self.folder, self.run, {"learner": self.learner, "worlds": worlds})
        self.saved_at = time.monotonic()


def _build(run: Run, env: Any, params: Any) -> PPO:
    config = run.config
    devices = device_count(env)
    check_worlds(env, config.num_envs, devices)
    if config.batch_size < config.num_minibatches * devices:
        raise ValueError(
            f"num_envs * num_steps gives each device {config.batch_size // devices} samples, too"
            f" few for num_minibatches={config.num_minibatches}."
        )
    check_count("eval_episodes", config.eval_episodes or 1, most=MOST_EPISODES)
    check_training_fits(run, env, params, devices)
    mesh = Mesh(jax.devices(), ("worlds",)) if devices > 1 else None
    return PPO(env, params, config, run.network, mesh)


def _place(tree: Any, mesh: Mesh, spec: PartitionSpec) -> Any:
    """Put `tree` on the mesh's devices. Every process must pass the same, whole tree."""
    sharding = NamedSharding(mesh, spec)
    return jax.tree.map(
        lambda x: jax.make_array_from_callback(x.shape, sharding, x.__getitem__),
        jax.device_get(tree),
    )


def _on_any_process(*flags: bool) -> Any:
    if jax.process_count() == 1:
        return flags
    return multihost_utils.process_allgather(np.array(flags)).any(axis=0)


def _check_unused(folder: Path) -> None:
    """Refuse a folder with anything in it but the remains of a run that saved no update."""
    remains = (_LOCK, checkpoint.CHECKPOINT, _PARTIAL_CHECKPOINTS)
    paths = folder.iterdir() if folder.exists() else ()
    has_others = not all(any(map(path.match, remains)) for path in paths)
    has_run = checkpoint.holds_progress(folder)
    if _on_any_process(has_others or has_run)[0]:
        advice = "Resume its run, or choose" if has_run else "Choose"
        raise FileExistsError(f"{folder} is not empty. {advice} another folder.")


@contextmanager
def _claim(folder: Path, new: bool) -> Iterator[None]:
    """Lock the folder, so that no other run writes to it."""
    lock, existed = filelock.FileLock(folder / _LOCK, blocking=False), folder.exists()
    try:
        if jax.process_index() == 0:
            folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
    except filelock.Timeout:
        raise FileExistsError(f"Another run is writing to {folder}.") from None
    try:
        if new:
            _check_unused(folder)
        if lock.is_locked:
            for path in folder.glob(_PARTIAL_CHECKPOINTS):
                path.unlink()
        yield
    finally:
        is_bare = lock.is_locked and [path.name for path in folder.iterdir()] == [_LOCK]
        lock.release()
        if is_bare and not existed:
            (folder / _LOCK).unlink(missing_ok=True)
            folder.rmdir()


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
