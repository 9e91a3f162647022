"""Episodes of the scripted experts, and the file that holds them."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util

from jaxenvs.core.archive import ArchiveFormat
from jaxenvs.core.batching import select
from jaxenvs.core.checks import check_count, check_key_seed
from jaxenvs.core.episodes import episode_numbers, play_episode
from jaxenvs.core.files import check_writable
from jaxenvs.core.limits import bytes_of, check_memory
from jaxenvs.core.protocols import ChoosesTask, HasExpert, HasTasks, offers
from jaxenvs.core.registry import make

__all__ = ["Demonstrations", "collect", "load"]

_FORMAT = ArchiveFormat("jaxenvs-demonstrations", version=1)
_MOST_BYTES = 16 << 30
_BATCH = 256


@dataclass(frozen=True)
class Demonstrations:
    """Whole episodes. Arrays start with (episodes, steps), but for `lengths` and `task_ids`.

    Attributes:
        metadata: `env_id`, `options`, `seed`, `noise`, `backend` and `task_names`.
        observations: An array or a dict of them, with one step more than `actions`.
        lengths: How many steps of each episode are real; the rest are zeros.
        task_ids: Each episode's index into `metadata["task_names"]`.
    """

    metadata: dict[str, Any]
    observations: Any
    actions: np.ndarray
    rewards: np.ndarray
    success: np.ndarray
    terminated: np.ndarray
    lengths: np.ndarray
    task_ids: np.ndarray

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        check_writable(Path(path), overwrite)
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        metadata = arrays.pop("metadata")
        _FORMAT.save(Path(path), metadata, traverse_util.flatten_dict(arrays, sep="/"))


def load(path: str | PathLike[str]) -> Demonstrations:
    """Read a file that `Demonstrations.save` or `jaxenvs collect` wrote."""

    def build(metadata: dict[str, Any], arrays: dict[str, Any]) -> Demonstrations:
        return Demonstrations(metadata, **traverse_util.unflatten_dict(arrays, sep="/"))

    return _FORMAT.load(Path(path), build)


def collect(
    env_id: str,
    episodes: int,
    *,
    seed: int = 0,
    noise: float = 0.0,
    options: dict[str, Any] | None = None,
    on_progress: Callable[[int], Any] = lambda done: None,
) -> Demonstrations:
    """Run an environment's scripted expert. The tasks of a mix take turns.

    Args:
        noise: The standard deviation of Gaussian noise added to the actions.
        options: Passed to `jaxenvs.make`.
        on_progress: Called with the number of episodes done so far.
    """
    check_count("episodes", episodes)
    check_key_seed(seed)
    if not 0 <= noise < np.inf:
        raise ValueError(f"noise must be zero or more, not {noise}.")
    env, params = make(env_id, **options or {})
    has_expert = offers(env, HasExpert)
    if not has_expert:
        raise ValueError(f"{env_id} has no scripted expert; the robot environments do.")
    task_names = list(env.task_names) if offers(env, HasTasks) else [env_id]
    root = jax.random.key(seed)

    @jax.jit
    @jax.vmap
    def run(index: jax.Array) -> dict[str, Any]:
        task_id = index % len(task_names)
        episode = _episode(env, params, task_id, noise, jax.random.fold_in(root, index))
        return episode | {"task_ids": task_id}

    width = min(episodes, _BATCH)
    shapes = jax.eval_shape(run, jnp.arange(width))
    size = bytes_of(shapes) // width
    if episodes * size > _MOST_BYTES:
        raise ValueError(
            f"One file holds {_MOST_BYTES >> 30} GiB, or {_MOST_BYTES // size:,} episodes of"
            f" {env_id}. Collect several, each with its own seed."
        )
    check_memory(f"Collecting {episodes:,} episodes", episodes * size, on_host=True)
    arrays = jax.tree.map(lambda x: np.empty((episodes, *x.shape[1:]), x.dtype), shapes)
    for start in range(0, episodes, width):
        count, batch = min(width, episodes - start), run(start + jnp.arange(width))
        for whole, part in zip(jax.tree.leaves(arrays), jax.tree.leaves(batch), strict=True):
            whole[start : start + count] = np.asarray(part)[:count]
        on_progress(start + count)
    metadata = {"env_id": env_id, "options": options or {}, "seed": int(seed), "noise": noise}
    return Demonstrations(metadata | {"backend": env.backend, "task_names": task_names}, **arrays)


def _episode(
    env: Any, params: Any, task_id: jax.Array, noise: float, key: jax.Array
) -> dict[str, Any]:
    task = {"task_id": task_id} if offers(params, ChoosesTask) else {}

    def noisy_expert(key: jax.Array, obs: Any, _: None) -> tuple[jax.Array, None]:
        action = env.expert(obs, **task)
        action += noise * jax.random.normal(key, action.shape, action.dtype)
        return action.clip(-1, 1), None

    params = params.replace(**task)
    _, steps = play_episode(env, params, params.max_steps_in_episode, noisy_expert, None, key)
    diverged = steps.info["diverged"]
    is_real = (episode_numbers(steps.terminated | diverged) == 0) & ~diverged
    arrays = {
        "observations": steps.info["final_observation"],
        "actions": steps.action,
        "rewards": steps.reward,
        "success": steps.info["success"] > 0,
        "terminated": steps.terminated,
    }
    arrays = jax.vmap(select)(is_real, arrays, jax.tree.map(jnp.zeros_like, arrays))
    observations = jax.tree.map(
        lambda before, after: jnp.concatenate([before[:1], after]),
        steps.obs,
        arrays["observations"],
    )
    return arrays | {"observations": observations, "lengths": is_real.sum()}
