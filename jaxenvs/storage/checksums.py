"""A MessagePack map whose last value is the SHA-256 of every byte before it."""

import hashlib
from typing import Any

from flax import serialization

_CHECKSUM_BYTES = 32


def seal(record: dict[str, Any]) -> bytes:
    blank = record | {"checksum": bytes(_CHECKSUM_BYTES)}
    packed = serialization.msgpack_serialize(blank, in_place=True)  # which keeps the keys' order
    return packed[:-_CHECKSUM_BYTES] + _checksum(packed)


def check_seal(record: dict[str, Any], packed: bytes, version: int) -> None:
    """Version 1 of a format has no checksum, unless the damage is to the version itself."""
    if (version > 1 or "checksum" in record) and record["checksum"] != _checksum(packed):
        raise ValueError("The checksum is wrong.")


def _checksum(packed: bytes) -> bytes:
    return hashlib.sha256(memoryview(packed)[:-_CHECKSUM_BYTES]).digest()
