"""Spreading worlds over the devices of a mesh."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
from jax.sharding import Mesh, PartitionSpec

if TYPE_CHECKING:
    from jaxenvs.core.environment import Env


def world_spec(mesh: Mesh, axis: int = 0) -> PartitionSpec:
    """Split array axis `axis` over every device of the mesh."""
    return PartitionSpec(*[None] * axis, mesh.axis_names)


def shard(function: Callable[..., Any], mesh: Mesh, in_specs: Any, out_specs: Any) -> Any:
    # JAX's check refuses a loop that starts from a constant and then differs between devices,
    # which most loops in an environment do.
    return jax.shard_map(
        function, mesh=mesh, in_specs=in_specs, out_specs=out_specs, check_vma=False
    )


def check_worlds(env: Env, num_envs: int, devices: int) -> None:
    if env.on_host:
        if devices > 1:
            raise ValueError(f"{env.name} runs on the host, so it cannot be sharded over devices.")
        if num_envs != env.num_envs:
            raise ValueError(f"{env.name} was made with num_envs={env.num_envs}, not {num_envs}.")
    if num_envs % devices:
        raise ValueError(f"num_envs={num_envs} must be a multiple of the {devices} devices.")
