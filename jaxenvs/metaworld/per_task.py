"""What `MetaWorld` does for one world of one task. In a mix, each is a branch of a switch.

Their first arguments are static, and end with the task's stage. Arrays are padded for the mix.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxenvs.metaworld import layout
from jaxenvs.metaworld.motions import Observation
from jaxenvs.metaworld.stage import Stage, frame
from jaxenvs.metaworld.task import Details, Gripper, Outcome
from jaxenvs.physics import Frames, PhysicsState
from jaxenvs.physics.padding import pad_to
from jaxenvs.robot.control import PositionControl

_ROUNDING = 1e-6


class Seen(NamedTuple):
    """What a step's observation and reward are made from."""

    positions: tuple[Any, ...]
    gripper: Gripper
    earlier_frame: jax.Array
    memory: jax.Array
    action: jax.Array
    touching: jax.Array


def start(
    sizes: tuple[int, int, int],
    mocaps: int,
    objects: int,
    stage: Stage,
    variation: Any,
    details: Details,
) -> Any:
    physics, mocap_pos = stage.initial_state(variation, details.factors)
    arrays = physics.qpos, physics.qvel, physics.qacc_warmstart
    physics = PhysicsState(*map(pad_to, arrays, sizes))
    first = stage.first_observation(variation, objects, details).astype(jnp.float32)
    return physics, pad_to(mocap_pos, mocaps), first


def observation(objects: int, stage: Stage, positions: Any, earlier_frame: jax.Array) -> jax.Array:
    moment, (variation, qpos, mocap_pos, details) = stage.moment(*positions), positions
    later = layout.assemble(frame(moment, objects), earlier_frame, moment.observed_goal)
    # The original makes an episode's first observation in another way than the later ones.
    sizes = len(qpos), len(details.qvel), len(details.qvel)
    initial, first_mocap_pos, first = start(
        sizes, len(mocap_pos), objects, stage, variation, details
    )
    moved = jnp.append(qpos - initial.qpos, mocap_pos - first_mocap_pos)
    is_first = (jnp.abs(moved) <= _ROUNDING).all() & (details.qvel == initial.qvel).all()
    later = later.astype(jnp.float32)
    return jnp.where(is_first, jax.lax.stop_gradient(first - later) + later, later)


def put(name: str, stage: Stage, physics: PhysicsState, mocap_pos: Any, value: jax.Array) -> Any:
    stage.places.check("`place`", name, value)
    return stage.places.put(physics, mocap_pos, name, value)


def get(name: str, stage: Stage, qpos: jax.Array, mocap_pos: jax.Array) -> jax.Array:
    return stage.places.get(qpos, mocap_pos, name)


def act(
    objects: int, control: PositionControl, stage: Stage, obs: jax.Array, readings: dict[str, Any]
) -> jax.Array:
    seen, own = Observation.of(obs, objects), slice(stage.num_objects)
    seen = seen._replace(
        positions=seen.positions[own],
        quats=seen.quats[own],
        previous_positions=seen.previous_positions[own],
        **readings,
    )
    return control.translated(stage.task.expert(seen).clip(-1, 1), readings).astype(jnp.float32)


def gripper(stage: Stage, qpos: jax.Array, mocap_pos: jax.Array) -> Gripper:
    return Gripper.of(Frames(stage.model, qpos, mocap_pos))


def evaluate(
    version: str, objects: int, stage: Stage, seen: Seen
) -> tuple[jax.Array, jax.Array, Outcome]:
    variation, qpos, mocap_pos, details = seen.positions
    moment = stage.moment(variation, qpos, mocap_pos, details, seen.gripper)
    own = stage.task.memory_size
    moment.action, moment.memory = seen.action, seen.memory[:own]
    moment.touching = stage.own_touches(seen.touching)
    outcome = stage.outcome(moment, version)
    later = layout.assemble(frame(moment, objects), seen.earlier_frame, moment.observed_goal)
    memory = moment.memory if own == len(seen.memory) else pad_to(moment.memory, len(seen.memory))
    return later.astype(jnp.float32), memory, outcome
