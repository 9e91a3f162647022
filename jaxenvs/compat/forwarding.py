"""Up to Gymnasium 0.29, a wrapper gave the public attributes of the environment inside."""

from collections.abc import Callable
from typing import Any

import gymnasium

_conditions: set[Callable[[Any], bool]] = set()
_set_wrapper_attr = gymnasium.Wrapper.set_wrapper_attr


def forward_attributes(is_wanted: Callable[[Any], bool]) -> None:
    """From now on wrappers do so again, round an environment of which `is_wanted` is true."""
    _conditions.add(is_wanted)
    gymnasium.Wrapper.__getattr__ = _read  # type: ignore[attr-defined]
    gymnasium.Wrapper.set_wrapper_attr = _set  # type: ignore[method-assign]


def _is_forwarded(wrapper: gymnasium.Wrapper, name: str) -> bool:
    if name.startswith("_") or name in vars(wrapper) or hasattr(type(wrapper), name):
        return False
    inner = getattr(vars(wrapper).get("env"), "unwrapped", None)
    return any(is_wanted(inner) for is_wanted in _conditions)


def _read(self: gymnasium.Wrapper, name: str) -> Any:
    if _is_forwarded(self, name):
        return getattr(self.env, name)
    return object.__getattribute__(self, name)  # which raises as it would have


def _set(self: gymnasium.Wrapper, name: str, value: Any, *, force: bool = True) -> bool:
    """Forwarding makes a wrapper seem to own the attribute, and it would keep the value."""
    is_set = _is_forwarded(self, name) and self.env.set_wrapper_attr(name, value, force=False)
    return is_set or _set_wrapper_attr(self, name, value, force=force)
