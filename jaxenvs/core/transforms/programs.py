"""Compiled programs that are freed with the environment that they were compiled for."""

import copy
import functools
import weakref
from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
# A program holds a few hundred memory maps, and Linux allows a process 65,530.
_KEPT_PER_OWNER = 64


def owned_jit(*static: int) -> Callable[[F], F]:
    """`jax.jit` for a function whose first argument is static, and keeps the compiled programs.

    JAX would keep every static argument, and every function in a tree of arguments, for ever.
    `static` has the positions of any other static arguments.
    """

    def decorate(function: F) -> F:
        @functools.wraps(function)
        def run(owner: Any, *args: Any, **kwargs: Any) -> Any:
            fixed = tuple((place, args[place - 1]) for place in static)
            traced = [None if place in static else x for place, x in enumerate(args, 1)]
            leaves, tree = jax.tree.flatten((traced, kwargs))
            # Held until the call ends, as another thread may put its own in the cache.
            program = _Programs.of(owner).get(function, owner, fixed, tree)
            return program.compiled(*leaves)

        return cast(F, run)

    return decorate


def without_programs(owner: T) -> T:
    """A shallow copy, for a function that JAX's caches keep and may trace after `owner` is gone.

    If that function referred to `owner`, the caches and its programs would keep each other alive.
    """
    twin = copy.copy(owner)
    vars(twin).pop("_programs", None)
    return twin


class _Program:
    """JAX's caches see only arrays and a weak reference, so they keep no owner alive."""

    def __init__(self, function: Callable[..., Any], owner: Any, fixed: Any, tree: Any) -> None:
        def call(*leaves: Any) -> Any:
            args, kwargs = jax.tree.unflatten(tree, leaves)
            for place, value in fixed:
                args[place - 1] = value
            return function(owner, *args, **kwargs)

        self._call, weak_call = call, weakref.proxy(call)

        def through_weak_call(*leaves: Any) -> Any:
            return weak_call(*leaves)

        through_weak_call.__name__ = function.__name__  # for profiles and error messages
        self.compiled = jax.jit(through_weak_call)


class _Programs:
    """An owner's most recently used programs. A pickle or a deep copy leaves them behind."""

    def __init__(self) -> None:
        self.get = functools.lru_cache(_KEPT_PER_OWNER)(_Program)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, ()

    @classmethod
    def of(cls, owner: Any) -> "_Programs":
        attributes = getattr(owner, "__dict__", _without_attributes)
        if not attributes.get("_programs"):
            attributes["_programs"] = cls()
        return attributes["_programs"]


_without_attributes: dict[str, _Programs] = {}  # shared by owners such as named tuples
