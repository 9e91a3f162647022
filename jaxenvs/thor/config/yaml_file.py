"""Reads a YAML file within limits of size, and without YAML 1.1's surprising numbers."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from jaxenvs.thor.errors import ConfigError

_MOST_BYTES = 1 << 20
_MOST_EXPANDED = 1 << 21
_MOST_LEVELS = 32
_MOST_DIGITS = 100
_TOO_DEEP = f"is nested more than {_MOST_LEVELS} levels deep."
_TAG = "tag:yaml.org,2002:"
# The whole numbers that can run to thousands, where 1.000 is no way to write 1.
_LARGE_COUNTS = ("seed", "max_episode_steps", "frame_width", "frame_height")


def read_yaml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _MOST_BYTES:
        raise ConfigError(f"{path} is over the limit of 1 MiB for a configuration.")
    try:
        with path.open("rb") as file:
            data = yaml.load(file, _Loader)
    except yaml.YAMLError as error:
        raise ConfigError(
            f"{path} is not valid YAML in UTF-8 or UTF-16: {error}\n"
            "Tabs and no-break spaces, here or on the line above, are a common cause."
        ) from None
    except RecursionError:
        raise ConfigError(f"{path} {_TOO_DEEP}") from None
    if not isinstance(data, dict | None):
        raise ConfigError(f"{path} must hold a mapping of keys to values.")
    return data or {}


def check_size(data: Any, source: str) -> None:
    """Refuse data, or YAML nodes, whose shared parts would be vast or endless if written out."""
    size, pending = 0, [(data, 0)]
    while pending:
        value, level = pending.pop()
        if isinstance(value, yaml.MappingNode):
            value = [node for pair in value.value for node in pair]
        elif isinstance(value, yaml.Node):
            value = value.value
        elif isinstance(value, Mapping):
            value = [*value, *value.values()]
        if isinstance(value, list | tuple):
            pending += [(part, level + 1) for part in value]
        size += len(value) if isinstance(value, list | tuple | str) else 0
        if level > _MOST_LEVELS:
            raise ConfigError(f"{source} {_TOO_DEEP}")
        if size > _MOST_EXPANDED:
            raise ConfigError(f"{source} is over the limit of 2 MiB with its aliases written out.")


def _refusal(problem: str, node: yaml.Node) -> ConfigError:
    return ConfigError(f"{problem} {str(node.start_mark).strip()}.")


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """Refuse a repeated key, of which PyYAML would silently keep the last."""
        node, seen = super().compose_mapping_node(anchor), set()
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode):
                is_text = key.tag.removeprefix(_TAG) not in ("bool", "int", "float")
                name = key.value if is_text else self.construct_object(key)
                if name in seen:
                    raise _refusal(f"{key.value!r} is repeated", key)
                seen.add(name)
                is_count = str(name).lower() in _LARGE_COUNTS and isinstance(value, yaml.ScalarNode)
                if is_count and re.fullmatch(r"[1-9]\d{0,2}\.000", value.value):
                    raise _refusal(
                        f"Write {name} with no dot, as {value.value} is ambiguous", value
                    )
        return node

    def construct_document(self, node: yaml.Node) -> Any:
        check_size(node, self.name)
        return super().construct_document(node)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        kind, text = node.tag.removeprefix(_TAG), node.value
        if isinstance(text, str) and kind in ("int", "float", "timestamp"):
            # No setting is a date, or a number in base 60 or base 8.
            if kind == "timestamp" or ":" in text or len(text) > _MOST_DIGITS:
                return text
            if kind == "int" and re.fullmatch(r"[-+]?0[\d_]+", text):
                return int(text.replace("_", ""))
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, TypeError):  # From an explicit tag, as in `!!bool maybe`.
            raise _refusal(f"The value is no {kind}", node) from None


# PyYAML takes 1e3 and 5e-1 for text.
_Loader.add_implicit_resolver(
    f"{_TAG}float", re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), list("-+0123456789")
)
