"""Environment ids, and `make`."""

import inspect
import pkgutil
from collections.abc import Callable
from typing import Any

from jaxenvs.core.checks import check_choice, unknown

# gymnax is not imported here: that takes seconds and starts JAX's backend.
_Factory = Callable[..., Any]
_entries: dict[str, tuple[_Factory | str, dict[str, Any]]] = {}


def register(env_id: str, factory: _Factory | str, **presets: Any) -> None:
    """Make `factory(**presets, **options)` available as `make(env_id, **options)`.

    `factory` may be a `"module:callable"` path, which is imported on first use.
    """
    if env_id in _entries:
        raise ValueError(f"The id {env_id!r} is already registered.")
    _entries[env_id] = (factory, presets)


def ids() -> list[str]:
    """Every id that `make` accepts."""
    return list(_entries)


def make(env_id: str, **options: Any) -> tuple[Any, Any]:
    """Build an environment, and return it with its default params."""
    check_choice("environment id", env_id, _entries)
    entry, presets = _entries[env_id]
    factory = pkgutil.resolve_name(entry) if isinstance(entry, str) else entry
    parameters = inspect.signature(factory).parameters
    if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        for option in options.keys() - parameters.keys():
            raise unknown(f"{env_id} option", option, parameters)
    env = factory(**presets | options)
    return env, env.default_params
