"""Decodes only the fields of objects that tasks and actions read.

Decoding all of a reply is most of the host's work in a step, and it holds Python's lock while other
worlds wait. So the client is given each list of objects as opaque bytes, which it only copies.
"""

from typing import Any

from msgspec import Raw, defstruct, msgpack

from envs_thor_bridge._objects import Object
from envs_thor_bridge._properties import PROPERTY_NAMES

_FIELDS = (
    *PROPERTY_NAMES,
    *("objectId", "position", "distance", "parentReceptacles", "receptacleObjectIds"),
)
# It is read as a dict is, and is built in half the time.
_Brief: Any = defstruct(
    "_Brief",
    [(name, Any, None) for name in _FIELDS],
    namespace={"__getitem__": object.__getattribute__},
    gc=False,
)
_OBJECTS = msgpack.Decoder(list[_Brief])
_MESSAGE = msgpack.Decoder(dict[str, Raw])
_AGENTS = msgpack.Decoder(list[dict[str, Raw]])


def seal_objects(metadata: bytes | bytearray) -> bytes:
    """The same message, with bytes in the place of each agent's objects."""
    message = _MESSAGE.decode(metadata)
    agents = [
        {**agent, "objects": memoryview(agent["objects"])}
        for agent in _AGENTS.decode(message["agents"])
    ]
    return msgpack.encode({**message, "agents": agents})


def open_objects(sealed: bytes) -> list[Object]:
    return _OBJECTS.decode(sealed)
