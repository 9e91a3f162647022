"""Mappings whose keys users type."""

from collections.abc import Collection, Mapping
from typing import Any

from jaxenvs.core.checks import match_choice


def match_keys(what: str, typed: Mapping[Any, Any], valid: Collection[Any]) -> dict[Any, Any]:
    """`typed`, with each key spelled as in `valid`."""
    keys: dict[Any, Any] = {}
    for key in typed:
        if (earlier := keys.setdefault(match_choice(what, key, valid), key)) != key:
            raise ValueError(f"{earlier!r} and {key!r} are the same {what}. Give it once.")
    return {name: typed[key] for name, key in keys.items()}
