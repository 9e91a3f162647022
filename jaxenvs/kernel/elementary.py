"""Primitives that are written in terms of simpler ones, so that a kernel needs no maths library.

The series are Taylor's, on ranges so short that each is exact to about an ulp of float32.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Array = jax.Array

# Constants in parts, the first so short that multiples of them are exact (Cody and Waite).
_HALF_PI = (1.5703125, 4.837512969970703125e-4, math.pi / 2 - 1.5703125 - 4.837512969970703125e-4)
_LOG_TWO = (0.693359375, math.log(2) - 0.693359375)
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127


def _series(x: Array, coefficients: Sequence[float]) -> Array:
    """The polynomial with these coefficients, the constant first."""
    total = jnp.full_like(x, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def _sine(x: Array, quarter_turns: int) -> Array:
    """The sine of `x` plus some right angles. Past 10,000, the error grows like the ulp of `x`."""
    turns = jnp.rint(x * (2 / math.pi))
    for part in _HALF_PI:
        x -= turns * part
    x = x.clip(-1, 1)
    square = x * x
    terms = [(-1) ** (n // 2) / math.factorial(n) for n in range(11)]
    sine, cosine = x + x * square * _series(square, terms[3::2]), _series(square, terms[::2])
    quadrant = turns - 4 * jnp.floor(turns / 4 + quarter_turns / 4) + quarter_turns
    value = jnp.where((quadrant == 1) | (quadrant == 3), cosine, sine)
    return jnp.where(quadrant >= 2, -value, value)


def _power_of_two(exponent: Array) -> Array:
    return lax.bitcast_convert_type((exponent + _EXPONENT_BIAS) << _MANTISSA_BITS, np.float32)


def _near_zero_expm1(x: Array) -> Array:
    return x + x * x * _series(x, [1 / math.factorial(n) for n in range(2, 9)])


def _exp(x: Array) -> Array:
    x = x.clip(-104, 89)  # beyond which it is zero or infinite
    doublings = jnp.rint(x / math.log(2))
    for part in _LOG_TWO:
        x -= doublings * part
    exponent = doublings.astype(np.int32)
    half = exponent >> 1
    return (1 + _near_zero_expm1(x)) * _power_of_two(half) * _power_of_two(exponent - half)


def _expm1(x: Array) -> Array:
    return jnp.where(jnp.abs(x) < 0.35, _near_zero_expm1(x), _exp(x) - 1)


def _log(x: Array) -> Array:
    """From the exponent, and the series of artanh for a mantissa from 0.71 to 1.41."""
    bits = lax.bitcast_convert_type(x, np.int32)
    exponent = (bits - np.float32(0.5**0.5).view(np.int32)) >> _MANTISSA_BITS
    mantissa = lax.bitcast_convert_type(bits - (exponent << _MANTISSA_BITS), np.float32)
    ratio, doublings = (mantissa - 1) / (mantissa + 1), exponent.astype(np.float32)
    value = ratio * _series(ratio * ratio, [2 / n for n in range(1, 11, 2)])
    value = value + doublings * _LOG_TWO[1] + doublings * _LOG_TWO[0]
    at_edge = jnp.where(x == 0, -np.inf, jnp.where(x > 0, x, np.nan))
    return jnp.where((x > 0) & (x < np.inf), value, at_edge)


def _log1p(x: Array) -> Array:
    rounded = 1 + x
    return jnp.where((rounded == 1) | (x == np.inf), x, _log(rounded) * (x / (rounded - 1)))


def _tanh(x: Array) -> Array:
    growth = _expm1(2 * x.clip(-10, 10))
    return growth / (growth + 2)


def _is_negative(x: Array) -> Array:
    """True of -0.0 too."""
    return lax.bitcast_convert_type(x, np.int32) < 0


def _atan2(y: Array, x: Array) -> Array:
    low, high = jnp.minimum(jnp.abs(x), jnp.abs(y)), jnp.maximum(jnp.abs(x), jnp.abs(y))
    slope = jnp.where(high == 0, 0, jnp.where(low == high, 1, low / high))
    is_steep = slope > math.tan(math.pi / 8)
    slope = jnp.where(is_steep, (slope - 1) / (slope + 1), slope)
    angle = slope * _series(slope * slope, [(-1) ** n / (2 * n + 1) for n in range(9)])
    angle = jnp.where(is_steep, angle + math.pi / 4, angle)
    angle = jnp.where(jnp.abs(y) > jnp.abs(x), math.pi / 2 - angle, angle)
    angle = jnp.where(_is_negative(x), math.pi - angle, angle)
    return jnp.where(_is_negative(y), -angle, angle)


def _pow(x: Array, y: Array) -> Array:
    """Its relative error is about `y * log(x)` ulps."""
    y = y.astype(np.float32)
    is_whole = jnp.floor(y) == y
    value = jnp.where((y == 0) | (jnp.abs(x) == 1), 1, _exp(y * _log(jnp.abs(x))))
    value = jnp.where(_is_negative(x) & is_whole & (jnp.floor(y / 2) != y / 2), -value, value)
    value = jnp.where((x < 0) & (x > -np.inf) & ~is_whole, np.nan, value)
    return jnp.where((y == 0.5) & (x > 0), jnp.sqrt(x), jnp.where(y == 2, x * x, value))


def _sign(x: Array) -> Array:
    return jnp.where(x > 0, 1, jnp.where(x < 0, -1, x))


def _cathetus(x: Array) -> Array:
    return jnp.sqrt((1 - x) * (1 + x))


ELEMENTARY: dict[str, Callable[..., Any]] = {
    "acos": lambda x: _atan2(_cathetus(x), x),
    "asin": lambda x: _atan2(x, _cathetus(x)),
    "atan": lambda x: _atan2(x, jnp.ones_like(x)),
    "atan2": _atan2,
    "ceil": lambda x: -jnp.floor(-x),
    "clamp": lambda low, x, high: jnp.minimum(jnp.maximum(x, low), high),
    "cos": lambda x: _sine(x, 1),
    "exp": _exp,
    "expm1": _expm1,
    "is_finite": lambda x: jnp.abs(x) < np.inf,
    "log": _log,
    "log1p": _log1p,
    "logistic": lambda x: 1 / (1 + _exp(-x)),
    "one_minus_square": lambda x: (1 - x) * (1 + x),
    "pow": _pow,
    "rsqrt": lambda x: 1 / jnp.sqrt(x),
    "sign": _sign,
    "sin": lambda x: _sine(x, 0),
    "square": lambda x: x * x,
    "tan": lambda x: _sine(x, 0) / _sine(x, 1),
    "tanh": _tanh,
}
