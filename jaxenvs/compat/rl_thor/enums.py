"""RL-THOR's enumerations, from our lists of names."""

import re
from collections.abc import Iterable
from enum import StrEnum
from typing import Any

_BETWEEN_WORDS = re.compile(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[A-Z0-9])(?=[A-Z][a-z])")


def enum_of(name: str, values: Iterable[str], module: str) -> Any:
    """Its member for `"TVStand"` is `TV_STAND`."""
    members = {_BETWEEN_WORDS.sub("_", value).upper(): value for value in values}
    return StrEnum(name, members, module=module)  # type: ignore[call-overload]
