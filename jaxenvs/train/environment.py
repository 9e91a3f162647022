"""Opening the environment of a run, and reading what its family reports."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import jax
import jax.numpy as jnp
from flax.traverse_util import unflatten_dict

from jaxenvs.core.registry import make
from jaxenvs.core.sharding import on_host
from jaxenvs.physics.backends.choice import SMALL_BATCH, for_small_batch

THOR = "THOR"


def make_env(env_id: str, options: Mapping[str, Any], num_envs: int) -> tuple[Any, Any]:
    """`jaxenvs.make`, or the bridge for `THOR`, whose options are dotted keys of its config."""
    if env_id != THOR:
        with for_small_batch(num_envs < SMALL_BATCH):
            return make(env_id, **options)
    import envs_thor_bridge

    override = dict(options)
    config_path = override.pop("config_path", None)
    return envs_thor_bridge.make(config_path, unflatten_dict(override, sep="."), num_envs)


@contextmanager
def open_env(env_id: str, options: Mapping[str, Any], num_envs: int) -> Iterator[tuple[Any, Any]]:
    """`make_env`, closing any simulators afterwards."""
    env, params = make_env(env_id, options, num_envs)
    if on_host(env):
        with closing(env):
            yield env, params
    else:
        yield env, params


def task_names(env: Any) -> tuple[str, ...]:
    return tuple(getattr(env, "task_names", [env.name]))


def task_ids(info: Mapping[str, Any]) -> jax.Array:
    return info.get("task_id", jnp.zeros(info["truncated"].shape, jnp.int32))


def successes(info: Mapping[str, Any]) -> jax.Array:
    """The success flags as floats, which are NaN in an environment that has none."""
    missing = jnp.full(info["truncated"].shape, jnp.nan)
    return info.get("success", info.get("is_success", missing)).astype(jnp.float32)
