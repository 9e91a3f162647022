"""RL-THOR's names for the types of object."""

from typing import Any

from jaxenvs.compat.rl_thor.enums import enum_of
from jaxenvs.thor.objects import OBJECT_TYPES

SimObjId = str
SimObjMetadata = dict[str, Any]
SimObjectType = enum_of("SimObjectType", OBJECT_TYPES, __name__)
