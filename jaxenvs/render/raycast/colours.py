"""Colours as one whole number, 0xBBGGRR, so that a kernel has a single result for each pixel."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.render.raycast.algebra import clamp

SHIFTS = np.array([0, 8, 16], np.int32)


def pack_colour(rgba: Sequence[float]) -> int:
    """For a colour that is known before tracing, with channels from 0 to 1."""
    return sum(round(255 * min(max(float(x), 0), 1)) << 8 * i for i, x in enumerate(rgba[:3]))


def pack_channels(channels: Any) -> jax.Array:
    """For three arrays, with values from 0 to 255."""
    red, green, blue = ((clamp(x, 0, 255) + 0.5).astype(jnp.int32) for x in channels)
    return red | green << 8 | blue << 16


def unpack_channels(colours: jax.Array) -> list[jax.Array]:
    return [(colours >> at & 255).astype(jnp.float32) for at in SHIFTS]
