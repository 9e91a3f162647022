"""Random numbers as a hash of whole numbers, cheap enough to draw for every pixel."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

_GOLDEN = np.uint32(0x9E3779B1)
_MULTIPLIERS = np.uint32(0x85EBCA6B), np.uint32(0xC2B2AE35)  # from MurmurHash3's last step


def mix(seed: Any, number: Any) -> jax.Array:
    """A new uint32 seed for each number."""
    seed, number = (jnp.asarray(x).astype(jnp.uint32) for x in (seed, number))
    bits = seed + (number + 1) * _GOLDEN
    bits = (bits ^ bits >> 16) * _MULTIPLIERS[0]
    bits = (bits ^ bits >> 13) * _MULTIPLIERS[1]
    return bits ^ bits >> 16


def digest(numbers: jax.Array) -> jax.Array:
    """One seed for a vector of 32-bit numbers."""
    places = mix(0, np.arange(len(numbers)))
    return mix(places, jax.lax.bitcast_convert_type(numbers, jnp.uint32)).sum(dtype=jnp.uint32)


def signed(bits: jax.Array) -> jax.Array:
    """A seed as a number from -1 to 1."""
    return jax.lax.bitcast_convert_type(bits, jnp.int32).astype(jnp.float32) * 2.0**-31


def draws(seed: jax.Array, count: int) -> jax.Array:
    """`count` numbers from -1 to 1 for each seed, along a new first axis."""
    return signed(mix(seed, np.arange(count).reshape(count, *[1] * seed.ndim)))


def at_corner(column: jax.Array, row: jax.Array) -> jax.Array:
    """A number from -1 to 1 for each point of a grid, at a third of the cost of `mix`."""
    column, row = (jax.lax.bitcast_convert_type(x, jnp.uint32) for x in (column, row))
    bits = column * _GOLDEN + row * _MULTIPLIERS[0]
    return signed((bits ^ bits >> 15) * _MULTIPLIERS[1])
