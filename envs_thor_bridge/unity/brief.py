"""Decodes only the parts of a reply that the client, the tasks and the actions read.

Decoding a whole reply is most of Python's work in a step, and it holds the GIL while other worlds
wait. So the objects are decoded here, with only those fields, and the client decodes the rest.
"""

from typing import Any

from msgspec import Struct, defstruct, msgpack

from jaxenvs.thor.objects import Object

# In Unity's order, as the decoder looks for each key from the previous one on.
_OBJECT_FIELDS = """
position visible isInteractable receptacle toggleable isToggled breakable isBroken canFillWithLiquid
isFilledWithLiquid dirtyable isDirty canBeUsedUp isUsedUp cookable isCooked temperature isHeatSource
isColdSource sliceable isSliced openable isOpen openness pickupable isPickedUp moveable
receptacleObjectIds distance objectType objectId parentReceptacles
"""
_AGENT_FIELDS = """
sceneName lastAction lastActionSuccess errorMessage errorCode actionReturn inventoryObjects
screenWidth screenHeight thirdPartyCameras objects
"""


def _record(name: str, fields: str, **types: Any) -> Any:
    """A struct whose fields are read as `record["name"]`. It decodes faster than a dict."""
    return defstruct(
        name,
        [(field, types.get(field, Any), None) for field in fields.split()],
        namespace={"__getitem__": object.__getattribute__},
        gc=False,
    )


_Object: Any = _record("_Object", _OBJECT_FIELDS, position=_record("_Position", "x z"))
_Agent: Any = _record("_Agent", _AGENT_FIELDS, objects=list[_Object])


class _Message(Struct, rename="camel"):
    agents: tuple[_Agent]
    sequence_id: int
    third_party_cameras: Any = None


_DECODER = msgpack.Decoder(_Message)


def take_objects(metadata: bytes | bytearray) -> tuple[list[Object], bytes]:
    """The objects of a message, and the message without them."""
    message = _DECODER.decode(metadata)
    (agent,) = message.agents
    objects, agent.objects = agent.objects, []
    return objects, msgpack.encode(message)
