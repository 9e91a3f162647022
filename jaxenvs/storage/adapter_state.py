"""The bytes that `get_state` gives: one MessagePack map, which ends with its own checksum."""

import json
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import serialization

from jaxenvs.core.environment import Env
from jaxenvs.storage.checksums import check_seal, seal
from jaxenvs.storage.files import decoding
from jaxenvs.storage.formats import ADAPTER_STATE
from jaxenvs.storage.sources import check_sources, sources_of

WORDS = ("The state", "bytes from get_state()")  # for `decoding`
# Version 1 has no checksum, and does not name the tasks.
# For a field of a robot's state or params, the first version that has it.
_FIRST_VERSION = dict.fromkeys(
    ("look_seed", "colour_jitter", "texture_jitter", "light_jitter", "camera_jitter"), 3
) | {"distance_threshold": 4, "goal_shift": 5}


class SavedWorld(NamedTuple):
    """One world's row of each of the batch's arrays, and its member's own state."""

    arrays: list[np.ndarray]
    own: dict[str, Any]


def pack(env: Env, world: SavedWorld) -> bytes:
    record = {
        "version": ADAPTER_STATE.version,
        "environment": env.name,
        "tasks": _tasks(env),
        "sources": json.dumps(sources_of(env)),
        "arrays": world.arrays,
        "own": json.dumps(world.own),
    }
    return seal(record)


def unpack(env: Env, packed: bytes, batch: Any) -> SavedWorld:
    """The world in `packed`, if it is whole, is of `env`, and fits a row of the tree `batch`."""
    with decoding(*WORDS):
        record = serialization.msgpack_restore(packed)
        version = record["version"]
    ADAPTER_STATE.check(WORDS[0], version)
    with decoding(*WORDS):
        check_seal(record, packed, version)
        world = SavedWorld(list(record["arrays"]), json.loads(record["own"]))
        if any(array.dtype.kind not in "biuf" for array in world.arrays):
            raise ValueError("An array does not hold numbers.")
        name, tasks = record["environment"], record.get("tasks", _tasks(env))
        sources = dict(json.loads(record.get("sources", "{}")))
    check_sources("The state", sources, env)
    leaves = jax.tree.leaves_with_path(batch)
    for place, (path, leaf) in enumerate(leaves):
        field = getattr(path[-1], "name", "")
        if env.backend and version < _FIRST_VERSION.get(field, 1):
            # What it was before it could be set: zero, or the constant of the same name.
            before = getattr(env.unwrapped, field, 0)
            world.arrays.insert(place, np.full(leaf.shape[1:], before, leaf.dtype))
    shapes = [leaf.shape[1:] for _, leaf in leaves]
    if (name, tasks, [array.shape for array in world.arrays]) != (env.name, _tasks(env), shapes):
        origin = name if tasks == _tasks(env) else f"{name} with the tasks {tasks}"
        raise ValueError(
            f"The state is from {origin}, and does not fit {env.name} with these options."
        )
    return world


def _tasks(env: Env) -> list[str]:
    """The tasks, unless there is one and it has the environment's name."""
    return [] if tuple(env.task_names) == (env.name,) else list(env.task_names)
