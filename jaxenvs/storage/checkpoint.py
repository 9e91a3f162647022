"""A training run's checkpoint: a MessagePack map of its settings, its arrays and a checksum."""

from pathlib import Path
from typing import Any

import numpy as np
from flax import serialization

from jaxenvs.storage.checksums import check_seal, seal
from jaxenvs.storage.files import atomic_writer, decoding
from jaxenvs.storage.formats import CHECKPOINT

KIND = "a jaxenvs checkpoint"  # for `decoding`


def write(path: Path, run_json: str, arrays: dict[str, Any]) -> None:
    content = {"format_version": CHECKPOINT.version, "run": run_json, "arrays": arrays}
    with atomic_writer(path) as file:
        file.write(seal(serialization.to_state_dict(content)))


def read(path: Path) -> tuple[str, dict[str, Any]]:
    """The run's JSON, and its arrays as nested dicts in the newest version's form."""
    with decoding(path, KIND):
        packed = path.read_bytes()
        content = serialization.msgpack_restore(packed)
        version = content["format_version"]
    CHECKPOINT.check(path, version)
    with decoding(path, KIND):
        check_seal(content, packed, version)
        arrays = {name: content["arrays"][name] for name in ("learner", "worlds")}
        if version < 5 and "replay" in (arrays["worlds"] or {}):
            arrays["worlds"]["replay"] = _as_ring(arrays["worlds"]["replay"])
        return content["run"], arrays


def with_new_fields(saved: Any, fresh: Any) -> Any:
    """Saved arrays, with any field that their tree has gained since taken from fresh ones."""
    if not (isinstance(saved, dict) and isinstance(fresh, dict)):
        return saved
    return fresh | {name: with_new_fields(x, fresh.get(name)) for name, x in saved.items()}


def _as_ring(replay: dict[str, Any]) -> dict[str, Any]:
    """Up to version 4 the newest step was last, and each step knew its episode's newest one."""
    ended, last = replay["steps"]["ended"], replay.pop("last")
    episode, newest = (ended.cumsum(-1) - ended).astype(np.int32), np.zeros_like(last)
    np.put_along_axis(newest, episode, last, -1)
    return replay | {"head": np.zeros_like(replay["filled"]), "episode": episode, "newest": newest}
