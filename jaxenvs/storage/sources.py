"""Making again the environment that a stored file describes: the same task, and no import."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from flax.traverse_util import flatten_dict
from gymnax.environments.environment import Environment

from jaxenvs.core.foreign import as_env
from jaxenvs.core.registry import module_of, without_module

_TASK_OPTIONS = ("tasks", "env_name")  # whose values may be "module:name"
_SOURCE_OPTIONS = {*_TASK_OPTIONS, "config_path", "scenes"}


def named_modules(env_id: str, options: Mapping[str, Any]) -> list[str]:
    """The modules that `make` would import for this id and these options."""
    tasks = [task for key in _TASK_OPTIONS for task in _as_list(options.get(key))]
    modules = [module_of(name) for name in (env_id, *tasks) if isinstance(name, str)]
    return sorted(set(filter(None, modules)))


def without_modules(env_id: str, options: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """A stored id and its options, in a form for which `make` imports nothing."""

    def bare(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [bare(each) for each in value]
        return value.rpartition(":")[2] if isinstance(value, str) else value

    while module_of(env_id):
        env_id = without_module(env_id)
    return env_id, {key: bare(x) if key in _TASK_OPTIONS else x for key, x in options.items()}


@contextmanager
def advising_import(env_id: str, options: Mapping[str, Any]) -> Iterator[None]:
    """Around a `make` that is `without_modules`: if a name is unknown, say what to import."""
    try:
        yield
    except ValueError as error:
        modules = named_modules(env_id, options)
        if not (modules and str(error).startswith(("Unknown environment id", "Unknown task"))):
            raise
        flags = " ".join(f"--import {module}" for module in modules)
        raise ValueError(
            f"This needs tasks from {', '.join(map(repr, modules))}, and opening a file imports"
            f" nothing. If you trust that code, import it first, or give the command {flags}."
            f" ({str(error).partition('. ')[0]}.)"
        ) from None


def sources_of(env: Environment) -> dict[str, Any]:
    """What `env` read from the user's files, by their names, as JSON would give it back."""
    return json.loads(json.dumps(dict(as_env(env).sources)))


def check_sources(
    what: str, stored: Mapping[str, Any], env: Environment, given: Mapping[str, Any] | None = None
) -> None:
    """Refuse `env` if its files are not as they were, unless the options `given` chose others."""
    if not stored or _SOURCE_OPTIONS & set(given or ()):
        return
    then, now = (flatten_dict(_as_dicts(x)) for x in (stored, sources_of(env)))
    for path in {**then, **now}:
        if then.get(path) != now.get(path):
            name, *keys = path
            change = f": {'.'.join(keys)} was {then.get(path)!r}, and is {now.get(path)!r}"
            raise ValueError(
                f"{what} was made with another {name}{change if keys else ''}. Put that file back"
                " as it was, or this would be another task."
            )


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _as_dicts(value: Any) -> Any:
    """With each list as a dict from its indices, so that a change can be named by its path."""
    items = dict(enumerate(value)) if isinstance(value, list) else value
    if isinstance(items, Mapping) and items:
        return {str(key): _as_dicts(x) for key, x in items.items()}
    return value
