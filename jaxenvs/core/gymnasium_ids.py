"""Offering ids to `gymnasium.make`. Entry points are named, so that no adapter is imported."""

import warnings
from contextlib import suppress
from typing import Any

import gymnasium

from jaxenvs.core.machine import forks

# Projects that pin an old Gymnasium put it over ours, and would fail far from the cause.
if tuple(map(int, gymnasium.__version__.split(".")[:2])) < (1, 1):
    raise ImportError(
        f"Gymnasium {gymnasium.__version__} is too old: jaxenvs needs 1.1 or later. Run"
        ' `pip install "gymnasium>=1.1"`.'
    )

_ENTRY_POINTS = "jaxenvs.adapters.gymnasium.entry_points"
_reported_packages: set[str] = set()
forks.watch()


def register_entry_points(name: str, original: str | None, module: str, **spec: Any) -> None:
    """Register `module`'s `make_env` and `make_vector_env` as `jaxenvs/<name>` and `original`.

    An id that is already taken, by the original's own package for one, is left as it is, with
    a warning. Gymnasium warns of a package that takes one later.
    """
    for env_id in filter(None, (f"jaxenvs/{name}", original)):
        _register_if_free(env_id, module, **spec)
    if original is not None:
        _report_if_taken(original, name)


def _register_if_free(env_id: str, module: str, **spec: Any) -> None:
    if env_id not in gymnasium.registry:
        gymnasium.register(
            env_id, f"{module}:make_env", vector_entry_point=f"{module}:make_vector_env", **spec
        )


def _report_if_taken(env_id: str, name: str) -> None:
    """Warn, once for each other package, that `env_id` builds that package's environment."""
    spec = gymnasium.registry[env_id]
    entry = spec.entry_point or spec.vector_entry_point
    module = entry if isinstance(entry, str) else entry.__module__
    package = module.partition(":")[0].partition(".")[0]
    if package != "jaxenvs" and package not in _reported_packages:
        _reported_packages.add(package)
        warnings.warn(
            f"In Gymnasium, {env_id!r} builds the environment of {package!r}, not that of jaxenvs,"
            f" as does any other id that {package!r} registers. For those of jaxenvs, write"
            f" 'jaxenvs/{name}' and so on.",
            stacklevel=2,
        )


def register_in_gymnasium(env_id: str, time_limit: int | None) -> None:
    """Offer an id of `jaxenvs.make` under `jaxenvs/`, and as it is if it has no slash.

    One whose name another family has taken is `jaxenvs/<family>-<name>`, and is offered as it is.
    """
    family, _, name = env_id.rpartition("/")  # A Gymnasium id has room for one slash.
    earlier = gymnasium.registry.get(f"jaxenvs/{name}")
    is_taken = earlier is not None and earlier.kwargs.get("jaxenvs_id", env_id) != env_id
    register_entry_points(
        env_id.replace("/", "-") if is_taken else name,
        env_id if is_taken or not family else None,
        _ENTRY_POINTS,
        kwargs={"jaxenvs_id": env_id} | ({} if time_limit else {"has_time_limit": False}),
        max_episode_steps=time_limit,
    )


def register_users_id(env_id: str, time_limit: int | None = None) -> None:
    """Offer a user's id as it is and under `jaxenvs/`, where Gymnasium has room for that name.

    Without a `time_limit`, the environment ends its episodes itself.
    """
    for name in (env_id, f"jaxenvs/{env_id.rpartition('/')[2]}"):
        kwargs = {"jaxenvs_id": env_id, "has_time_limit": time_limit is not None}
        with suppress(gymnasium.error.Error):  # Its ids follow stricter rules than ours.
            _register_if_free(name, _ENTRY_POINTS, kwargs=kwargs, max_episode_steps=time_limit)
