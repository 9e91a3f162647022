"""What `get_checkpoint` gives in Meta-World's own API: values that JSON can hold."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from jaxenvs.core.checks import check_choice
from jaxenvs.storage.files import decoding
from jaxenvs.storage.formats import GOAL_CHECKPOINT

WORDS = ("The goal checkpoint", "a list of what get_checkpoint() gives")  # for `decoding`


def pack(goals: Mapping[str, Any]) -> dict[str, Any]:
    record = {"version": GOAL_CHECKPOINT.version, **goals}
    return record | {"checksum": _checksum(record)}


def unpack(checkpoints: Sequence[tuple[str, dict[str, Any]]], name: str) -> dict[str, Any]:
    """The record of the world `name`, if it is whole."""
    with decoding(*WORDS):
        by_name = dict(checkpoints)
    check_choice("goal checkpoint name", name, by_name)
    record = by_name[name]
    with decoding(*WORDS):
        version = record["version"]
    GOAL_CHECKPOINT.check(WORDS[0], version)
    with decoding(*WORDS):
        has_checksum = version > 1 or "checksum" in record
        if has_checksum and record["checksum"] != _checksum(record):
            raise ValueError("The checksum is wrong.")
    return record


def _checksum(record: Mapping[str, Any]) -> str:
    """Of the values alone, since the user chooses how a checkpoint is stored."""
    text = json.dumps({key: record[key] for key in record if key != "checksum"}, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()
