"""Checking params, and finding those that differ between worlds.

A value that is known is refused at once. A traced one cannot be, so it sets `diverged`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

if TYPE_CHECKING:
    from jaxenvs.core.environment import Env

LARGEST_INT = 2**31 - 1


class Rule(NamedTuple):
    """The values that one number may have, as a test for NumPy and JAX, and in words."""

    holds: Callable[[Any], Any]
    words: str


AT_LEAST_ONE = Rule(lambda x: x >= 1, "1 or more")
POSITIVE = Rule(lambda x: (x > 0) & (x < np.inf), "finite and above 0")
FRACTION = Rule(lambda x: (x >= 0) & (x <= 1), "from 0 to 1")


def index_rule(count: int, allows_minus_one: bool = True) -> Rule:
    """One of `count` choices, or -1 to leave the choice open."""
    least, words = (-1, "-1 or from 0") if allows_minus_one else (0, "from 0")
    return Rule(lambda x: (least <= x) & (x < count) & (x % 1 == 0), f"{words} to {count - 1}")


def check_params(env: Env, params: Any, num_envs: int | None = None) -> None:
    """Raise for params that break `env.param_rules`. None means the defaults.

    With `num_envs`, a field may also hold one value for each world.
    """
    if params is None:
        return
    for name, rule in env.param_rules.items():
        if not hasattr(params, name):
            raise TypeError(
                f"A {type(params).__name__} cannot be this environment's params, as it has no"
                f" {name!r}. Start from those that `make` gave, and use `params.replace`."
            )
        if not _is_left_to_env(params, name):
            check_value(f"params.{name}", getattr(params, name), rule, num_envs)


def _is_left_to_env(params: Any, name: str) -> bool:
    """A field whose default differs between environments is None until `completed` fills it."""
    return getattr(params, name) is None and getattr(type(params), name, False) is None


def completed(env: Env, params: Any) -> Any:
    """`params`, with the environment's own value in each field that is left to it."""
    names = [name for name in env.param_rules if _is_left_to_env(params, name)]
    left = {name: getattr(env.default_params, name) for name in names}
    return params.replace(**left) if left else params


def checked_params(env: Env, params: Any) -> Any:
    """`params` after `check_params`, or the defaults for None."""
    check_params(env, params)
    return env.default_params if params is None else params


def check_value(what: str, value: Any, rule: Rule, num_envs: int | None = None) -> None:
    if isinstance(value, bool) or not (isinstance(value, int | float) or hasattr(value, "shape")):
        raise TypeError(f"{what} must be a number or an array, not {value!r}.")
    if (shape := np.shape(value)) not in ((), (num_envs,)):
        wanted = "()" if num_envs is None else f"(), or ({num_envs},) for one in each world"
        hint = " Use jax.vmap or jaxenvs.rollout for a batch." if num_envs is None else ""
        raise ValueError(f"{what} must have shape {wanted}, not {shape}.{hint}")
    if not isinstance(value, jax.core.Tracer):
        values = np.asarray(value)
        if (wrong := values[~rule.holds(values)]).size:
            raise ValueError(f"{what} must be {rule.words}, not {wrong[0]}.")


def breaks_rules(env: Env, params: Any) -> jax.Array:
    """Whether one world's params, which have been through `check_params`, hold a bad value."""
    values = [(rule, getattr(params, name)) for name, rule in env.param_rules.items()]
    return ~jnp.array([rule.holds(x) for rule, x in values if isinstance(x, jax.core.Tracer)]).all()


def world_axes(env: Env, params: Any, num_envs: int) -> Any:
    """`in_axes` for params: 0 for each leaf with a first axis of worlds that its default lacks."""
    defaults = getattr(env, "default_params", None)
    shapes = {path: (num_envs, *np.shape(x)) for path, x in jax.tree.leaves_with_path(defaults)}
    return jax.tree.map_with_path(
        lambda path, x: 0 if np.shape(x) == shapes.get(path) else None, params
    )
