"""Checks of users' input, whose errors say what is wrong and what would be right."""

import difflib
import importlib
import math
import numbers
import reprlib
from collections.abc import Collection
from types import ModuleType
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

T = TypeVar("T")
_MOST_LISTED, _MOST_BESIDE_A_GUESS = 200, 40
_BRIEF = reprlib.Repr()
_BRIEF.maxstring, _BRIEF.maxother, _BRIEF.maxlevel = 100, 100, 2


def unknown(what: str, value: object, valid: Collection[Any]) -> ValueError:
    """The error for a value outside `valid`, naming a near one if there is any, and valid ones."""
    shown = _BRIEF.repr(value)
    typed, names = shown.strip("'").lower(), {str(name).lower(): str(name) for name in valid}
    near = (
        difflib.get_close_matches(typed, names, n=1)
        or [name for name in names if typed == "".join(word[:1] for word in name.split("_"))]
        or [name for name in sorted(names, key=len) if len(typed) > 2 and typed in name]
        or [
            name for name in sorted(names, key=len, reverse=True) if len(name) > 2 and name in typed
        ]
    )
    message = f"Unknown {what} {shown}."
    if near:
        message += f" Did you mean {names[near[0]]!r}?"
    if not near or len(valid) <= _MOST_BESIDE_A_GUESS:
        unlisted = max(len(valid) - _MOST_LISTED, 0)
        message += f" Valid values: {', '.join(map(repr, list(valid)[:_MOST_LISTED]))}"
        message += f" and {unlisted} more." if unlisted else "."
    return ValueError(message)


def check_choice(what: str, value: object, valid: Collection[Any]) -> None:
    if value not in list(valid):
        raise unknown(what, value, valid)


def match_choice(what: str, value: object, valid: Collection[T]) -> T:
    """The one of `valid` that a user typed, in any letter case where only one fits."""
    fits = [name for name in valid if name == value]
    if not fits and isinstance(value, str):
        fits = [name for name in set(valid) if str(name).casefold() == value.casefold()]
        fits = [name for name in fits if isinstance(name, str) and len(fits) == 1]
    if not fits:
        raise unknown(what, value, valid)
    return fits[0]


def check_count(what: str, value: object, least: int = 1, most: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{what} must be a whole number, {least} or more, not {value!r}.")
    if int(value) > most:
        raise ValueError(f"{what} can be at most {most}, not {value}.")


def check_flag(what: str, value: object) -> None:
    check_choice(f"value of `{what}`", value, (True, False))


def check_seed(seed: object) -> None:
    """For NumPy's `RandomState`, which takes 32 bits."""
    check_count("seed", seed, least=0, most=2**32 - 1)


def key_from_seed(seed: Any) -> jax.Array:
    """A key from all 64 bits of `seed`. `jax.random.key` keeps only the lowest 32."""
    check_count("seed", seed, least=-(2**63), most=2**63 - 1)
    words = jnp.array(divmod(int(seed) % 2**64, 2**32), jnp.uint32)
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def check_text(what: str, value: object) -> None:
    if not isinstance(value, str):
        raise TypeError(f"{what} must be text, not {value!r}.")


def check_shape(what: str, value: Any, shape: tuple[int, ...]) -> None:
    found = jnp.asarray(value).shape
    if found != shape:
        hint = " Use jax.vmap for a batch." if len(found) > len(shape) else ""
        raise ValueError(f"The {what} must have shape {shape}, not {found}.{hint}")


def check_host_callbacks(user: str) -> None:
    """Raise if JAX's CPU backend is off. Callbacks need it, and would fail only when they run."""
    platforms = jax.config.values["jax_platforms"]
    if platforms and "cpu" not in platforms.split(","):
        raise RuntimeError(
            f"{user} runs through host callbacks, which need JAX's CPU backend, and"
            f" JAX_PLATFORMS={platforms} leaves it out. Set JAX_PLATFORMS={platforms},cpu:"
            " the first one named stays the default."
        )


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module!r}, from the {extra!r} extra. In a clone of jaxenvs, run"
            f' `pip install ".[{extra}]"` or `uv sync --extra {extra}`.'
        ) from error
