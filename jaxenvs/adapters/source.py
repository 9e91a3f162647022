"""Finding the JAX environment that an adapter is asked to run."""

import pkgutil
from collections import deque
from collections.abc import Hashable, Mapping
from functools import cache, partial
from typing import Any, Self
from weakref import WeakKeyDictionary

from gymnax.environments import spaces
from gymnax.environments.environment import Environment
from gymnax.wrappers.purerl import GymnaxWrapper

from jaxenvs.core.machine.forks import check_will_not_fork
from jaxenvs.core.params import check_params
from jaxenvs.core.registry import ids, import_users_module, make, without_module
from jaxenvs.storage.sources import check_sources, sources_of
from jaxenvs.wrappers import FlattenObservation
from jaxenvs.wrappers.base import gymnax_wrapper_in, innermost

_in_use: WeakKeyDictionary[Any, tuple[Any, Any]] = WeakKeyDictionary()  # with request and params
_recent: deque[Any] = deque(maxlen=32)  # kept alive for the next request


class Source:
    """An environment and its params. It is pickled as the request that built it.

    Args:
        request: An id, a `"module:id"` or `"module:callable"` path, an environment, or
            `(env, params)`.
        options: For `jaxenvs.make` or for the callable.
        worlds: How many will be stepped at once, if known. A field of the params may have that
            many values.
    """

    def __init__(self, request: Any, options: Mapping[str, Any], worlds: int | None = None) -> None:
        check_will_not_fork()
        self._arguments = request, dict(options), worlds
        built = _build(request, options)
        is_pair = isinstance(built, tuple) and len(built) == 2
        self.env: Any = built[0] if is_pair else built
        if not isinstance(self.env, Environment | GymnaxWrapper):
            raise TypeError(
                "Expected an id from jaxenvs.ids(), a 'module:callable' path or an environment"
                f" from jaxenvs.make, not a {type(self.env).__name__}."
            )
        self.params: Any = built[1] if is_pair else self.env.default_params
        check_params(self.env, self.params, worlds)

    def with_options(self, **changes: Any) -> "Source":
        request, options, worlds = self._arguments
        return Source(request, options | changes, worlds)

    def check_can_step_without_reset(self) -> None:
        if inside := gymnax_wrapper_in(self.env):
            raise TypeError(
                f"This adapter calls step_env, which {type(inside).__name__} does not wrap. Use"
                " one of jaxenvs.wrappers, or put a wrapper around the adapter."
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return Source, self._arguments, {"sources": sources_of(self.env)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_sources("The pickled environment", state["sources"], self.env)

    def __deepcopy__(self, memo: Any) -> Self:
        return self


def _build(request: Any, options: Mapping[str, Any]) -> Any:
    if not isinstance(request, str):
        if options:
            raise ValueError(f"An environment that is already built takes no {sorted(options)}.")
        return request
    if _names_a_callable(request):
        return pkgutil.resolve_name(request)(**options)
    if all(isinstance(value, Hashable) for value in options.values()):
        return _make_once(request, options)
    return make(request, **options)


def _names_a_callable(request: str) -> bool:
    """Whether `request` is `module:callable`, and not an id or `module:id`."""
    module, colon, name = request.partition(":")
    if not colon or request in ids():
        return False
    return hasattr(import_users_module(module), name.partition(".")[0]) or (
        name not in ids() and name.replace(".", "").isidentifier()
    )


def _make_once(env_id: str, options: Mapping[str, Any]) -> Any:
    """An environment keeps its compiled programs, so equal requests share one object.

    Not so if its task, or a file that it came from, may have been edited since.
    """
    request = env_id, [(name, options[name], type(options[name])) for name in sorted(options)]
    fresh = cache(partial(make, env_id, **options))

    def is_up_to_date(env: Any) -> bool:
        is_reusable, sources = getattr(innermost(env), "_is_reusable", True), sources_of(env)
        return is_reusable and (not sources or sources == sources_of(fresh()[0]))

    earlier = [env for env, (its, _) in list(_in_use.items()) if its == request]
    if (env := next(filter(is_up_to_date, earlier), None)) is None:
        env, params = fresh()
        _in_use[env] = request, params
    if env in _recent:
        _recent.remove(env)
    _recent.append(env)
    return env, _in_use[env][1]


def with_goal_seed(request: Any, seed: int | None, options: dict[str, Any]) -> dict[str, Any]:
    """Pass an adapter's `seed` on to a Meta-World id whose own `seed` option picks its goals."""
    has_goal_sets = isinstance(request, str) and without_module(request).startswith("MetaWorld/")
    uses_them = has_goal_sets and (
        not without_module(request).endswith("-v3") or "goals" in options
    )
    return options | {"seed": seed} if uses_them and seed is not None else options


def flattened(env: Any, params: Any) -> Any:
    """`env`, with the entries of a dict observation joined in the order of their names."""
    space = env.observation_space(params)
    return FlattenObservation(env, sorted(space.spaces)) if isinstance(space, spaces.Dict) else env
