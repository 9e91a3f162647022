"""Environment ids, and `make`."""

from __future__ import annotations

import importlib
import inspect
import pkgutil
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

from jaxenvs.core.checks import check_text, match_choice, unknown

if TYPE_CHECKING:  # Importing gymnax takes seconds, and starts JAX's backend.
    from jaxenvs.core.environment import Env

_Factory = Callable[..., Any]
_entries: dict[str, tuple[_Factory | str, dict[str, Any]]] = {}
built_in_ids: set[str] = set()  # those that every process has

# The options that every id takes. They are the arguments of the function that `_WRAP` names.
WRAPPER_OPTIONS = (
    "instructions",
    "sparse_reward",
    "terminate_on_success",
    "action_repeat",
    "action_noise",
    "action_delay",
    "cameras",
    "image_size",
    "grayscale",
    "depth",
    "segmentation",
    "proprioception",
    "goal_image",
    "keep_observation",
    "observation_noise",
    "frame_stack",
)
PARAMS_PREFIX = "params."
_WRAP = "jaxenvs.wrappers.options:wrap"
_RECIPE = "jaxenvs.storage.pickles:recipe"


def register(env_id: str, factory: _Factory | str, **presets: Any) -> None:
    """Add an id to `make`, but not to Gymnasium. `factory` may be a `"module:callable"` path."""
    if env_id in _entries:
        raise ValueError(f"The id {env_id!r} is already registered.")
    _entries[env_id] = (factory, presets)


def ids() -> list[str]:
    """Every id that `make` accepts."""
    return list(_entries)


def make(env_id: str, **options: Any) -> tuple[Env, Any]:
    """Build an environment, and return it with its default params.

    Args:
        env_id: One of `ids()`, or `"module:id"` to import first the module that registers it.
        options: Those of the environment, those that add wrappers, such as `action_repeat`,
            `instructions`, which replaces `task_descriptions`, and `"params.NAME"`, which sets a
            default of the params.
    """
    check_text("The environment id", env_id)
    if module := module_of(env_id):
        import_users_module(module)
    env_id = match_choice("environment id", without_module(env_id), _entries)
    entry, presets = _entries[env_id]
    factory = pkgutil.resolve_name(entry) if isinstance(entry, str) else entry
    env, wrapping = _build(env_id, factory, presets | options)
    if wrapping:
        env = pkgutil.resolve_name(_WRAP)(env, **wrapping)
    if env_id in built_in_ids and env._is_reusable and not env.sources:
        env._recipe = pkgutil.resolve_name(_RECIPE)("made_again", env_id, options)
    return env, env.default_params


def made_again(env_id: str, options: dict[str, Any]) -> Env:
    """The environment that a pickle describes."""
    return make(env_id, **options)[0]


def without_module(env_id: str) -> str:
    """The id in `"module:id"`, in the letter case that it was registered in."""
    name = env_id.split(":", 1)[-1] if module_of(env_id) else env_id
    try:
        return match_choice("environment id", name, _entries)
    except ValueError:
        return name


def module_of(env_id: str) -> str | None:
    """The module in `"module:id"`."""
    return env_id.partition(":")[0] if ":" in env_id and env_id not in _entries else None


def import_users_module(name: str, then: str = "ID") -> ModuleType:
    """Import the module of a `"module:id"`, which registers its ids as it runs, or the like."""
    parts = name.split(".")
    if not all(map(str.isidentifier, parts)) or parts[-1] == "py" or "__main__" in parts[1:]:
        raise ValueError(
            f"{name!r} is not the name of a module. For the file tasks/stack.py, write"
            f" tasks.stack:{then}."
        )
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            error.msg += ". Run from the folder that holds it, or add that folder to PYTHONPATH."
        raise


def _build(env_id: str, factory: _Factory, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The environment, and the options left for wrappers: those its factory does not take."""
    parameters = inspect.signature(factory).parameters
    wrapping = {
        name: value
        for name, value in options.items()
        if name.startswith(PARAMS_PREFIX) or (name in WRAPPER_OPTIONS and name not in parameters)
    }
    own = {name: value for name, value in options.items() if name not in wrapping}
    if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        for option in own.keys() - parameters.keys():
            raise unknown(f"{env_id} option", option, [*parameters, *WRAPPER_OPTIONS])
    return factory(**own), wrapping
