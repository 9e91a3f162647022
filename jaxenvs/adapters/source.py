"""Finding the JAX environment that an adapter is asked to run."""

import pkgutil
from collections import OrderedDict
from collections.abc import Hashable, Mapping
from typing import Any, Self, TypeAlias

from gymnax.environments import spaces
from gymnax.environments.environment import Environment
from gymnax.wrappers.purerl import GymnaxWrapper

from jaxenvs.core.environment import Env
from jaxenvs.core.foreign import as_env, as_given
from jaxenvs.core.machine.forks import check_not_forked
from jaxenvs.core.params import check_params
from jaxenvs.core.registry import ids, import_users_module, make, without_module
from jaxenvs.storage.pickles import recipe
from jaxenvs.storage.sources import check_sources, sources_of
from jaxenvs.wrappers import FlattenObservation
from jaxenvs.wrappers.base import gymnax_wrapper_in

# An id, a "module:callable" path, an environment, or an environment with its params.
Request: TypeAlias = str | Environment | tuple[Environment, Any]
_MOST_KEPT = 64  # Scripts make and drop each of Meta-World's 50 tasks in turn.
# An environment keeps its compiled programs, so equal requests share one. The latest is last.
_kept: OrderedDict[Hashable, tuple[Environment, Any]] = OrderedDict()


class Source:
    """An environment and its params. It is pickled as the request that built it.

    Args:
        request: An id, a `"module:id"` or `"module:callable"` path, an environment, or
            `(env, params)`.
        options: For `jaxenvs.make` or for the callable.
        worlds: How many will be stepped at once, if known. A field of the params may have that
            many values.
    """

    def __init__(
        self, request: Request, options: Mapping[str, Any], worlds: int | None = None
    ) -> None:
        self._arguments = request, dict(options), worlds
        built = _build(request, options)
        is_pair = isinstance(built, tuple) and len(built) == 2
        env = built[0] if is_pair else built
        if not isinstance(env, Environment | GymnaxWrapper):
            raise TypeError(
                "Expected an id from jaxenvs.ids(), a 'module:callable' path or an environment"
                f" from jaxenvs.make, not a {type(env).__name__}."
            )
        self.env = as_env(env)
        if not isinstance(self.env, Env):
            check_not_forked()  # Ours describe their spaces without JAX, and raise at a reset.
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
        return recipe("Source._restored", sources_of(self.env), *self._arguments)

    @classmethod
    def _restored(cls, sources: Mapping[str, Any], *arguments: Any) -> Self:
        source = cls(*arguments)
        check_sources("The pickled environment", sources, source.env)
        return source

    def __deepcopy__(self, memo: Any) -> Self:
        return self


def _build(request: Request, options: Mapping[str, Any]) -> Any:
    if not isinstance(request, str):
        if options:
            raise ValueError(f"An environment that is already built takes no {sorted(options)}.")
        return request
    if _names_a_callable(request):
        check_not_forked()
        return pkgutil.resolve_name(request)(**options)
    key = request, *((name, options[name], type(options[name])) for name in sorted(options))
    if not _is_hashable(key):
        return _make(request, options)
    kept = _kept.pop(key, None)
    # A user's task, or a file that it came from, may have been edited since.
    if kept is None or not as_env(kept[0])._is_reusable:
        kept = _make(request, options)
    elif sources := sources_of(kept[0]):
        fresh = _make(request, options)
        kept = kept if sources == sources_of(fresh[0]) else fresh
    _kept[key] = kept
    if len(_kept) > _MOST_KEPT:
        _kept.popitem(last=False)
    return kept


def _make(env_id: str, options: Mapping[str, Any]) -> tuple[Environment, Any]:
    check_not_forked()
    return make(env_id, **options)


def _names_a_callable(request: str) -> bool:
    """Whether `request` is `module:callable`, and not an id or `module:id`."""
    module, colon, name = request.partition(":")
    if not colon or request in ids():
        return False
    return hasattr(import_users_module(module), name.partition(".")[0]) or (
        name not in ids() and name.replace(".", "").isidentifier()
    )


def _is_hashable(value: Any) -> bool:
    parts = value if isinstance(value, tuple) else ()
    return isinstance(value, Hashable) and all(map(_is_hashable, parts))


def with_goal_seed(request: Request, seed: int | None, options: dict[str, Any]) -> dict[str, Any]:
    """Pass an adapter's `seed` on to a Meta-World id whose own `seed` option picks its goals."""
    name = without_module(request) if isinstance(request, str) else ""
    uses_them = name.startswith("MetaWorld/") and (not name.endswith("-v3") or "goals" in options)
    return options | {"seed": seed} if uses_them and seed is not None else options


def flattened(env: Env, params: Any) -> Environment:
    """`env`, with the entries of a dict observation joined in the order of their names."""
    space = env.observation_space(params)
    is_dict = isinstance(space, spaces.Dict)
    return FlattenObservation(env, sorted(space.spaces)) if is_dict else as_given(env)
