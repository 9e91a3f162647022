"""The environment of a run, and all that training does differently for a host simulator."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from typing import Any

import jax
from flax.traverse_util import unflatten_dict

from jaxenvs.core.protocols import OnHost, offers
from jaxenvs.core.registry import make

THOR = "THOR"


def make_env(env_id: str, options: Mapping[str, Any], num_envs: int) -> tuple[Any, Any]:
    """`jaxenvs.make`, or the bridge for `THOR`, whose options are dotted keys of its config."""
    if env_id != THOR:
        return make(env_id, **options)
    import envs_thor_bridge

    override = dict(options)
    config_path = override.pop("config_path", None)
    observation = override.pop("observation", "frame")
    override = unflatten_dict(override, sep=".")
    return envs_thor_bridge.make(config_path, override, num_envs, observation=observation)


@contextmanager
def open_env(env_id: str, options: Mapping[str, Any], num_envs: int) -> Iterator[tuple[Any, Any]]:
    """`make_env`, closing any simulators afterwards."""
    env, params = make_env(env_id, options, num_envs)
    with closing(env) if offers(env, OnHost) else nullcontext():
        yield env, params


def device_count(env: Any) -> int:
    """How many devices share the worlds. A host simulator uses one in each process."""
    return jax.process_count() if offers(env, OnHost) else jax.device_count()


def batch_size(env: Any, wanted: int) -> int:
    """`wanted` worlds, or as many as a host simulator was made with."""
    return env.num_envs if offers(env, OnHost) else wanted


def storable(env: Any, worlds: Any) -> Any:
    """What a checkpoint keeps of `worlds`: nothing of a host simulator's, which stay inside it."""
    return None if offers(env, OnHost) else worlds
