"""The small convolutional network that turns a picture into features."""

import itertools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxenvs.core.spaces import Leaf

_SMALLEST_FEATURE_MAP = 6


class _ImageEncoder(nn.Module):  # Checkpoints store its weights under this name.
    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        # Stacked frames become channels.
        x = images.reshape(len(images), -1, *images.shape[-3:]).transpose(0, 2, 3, 1, 4)
        x = nn.relu(_convolution(16, side=4, stride=4)(x.reshape(*x.shape[:3], -1)))
        while max(x.shape[1:3]) > _SMALLEST_FEATURE_MAP:
            x = nn.relu(_convolution(32, side=3, stride=2)(x))
        return nn.LayerNorm()(nn.Dense(128)(x.reshape(len(x), -1)))


def encode(leaf: Leaf, pixels: jax.Array) -> jax.Array:
    """Features for a batch of pictures. Call it inside a module, which gains the weights."""
    if leaf.picture == "depth":
        centred = 1 / (1 + pixels) - 0.5  # which tells near things apart best
    elif leaf.picture == "segmentation":
        # Ids have no order, so neighbouring ones get unlike codes.
        centred = jnp.concatenate([jnp.sin(pixels * rate) / 2 for rate in (1.0, 2.3, 4.1)], -1)
    else:
        centred = pixels / 255.0 - 0.5
    return _ImageEncoder()(centred)


def _convolution(channels: int, side: int, stride: int) -> nn.Conv:
    # Inside a loop, XLA's own convolution trains many times slower on a CPU.
    function = convolve_by_product if jax.default_backend() == "cpu" else None
    return nn.Conv(channels, (side, side), strides=stride, conv_general_dilated=function)


def convolve_by_product(
    images: jax.Array, kernel: jax.Array, strides: Any, padding: str, **unused: Any
) -> jax.Array:
    """A convolution with a square kernel and channels last, as one product of matrices."""
    side, stride = len(kernel), strides[0]
    pads = jax.lax.padtype_to_pads(images.shape[1:3], (side, side), strides, padding)
    x = jnp.pad(images, ((0, 0), *pads, (0, 0)))
    count, height, width, channels = x.shape
    rows, columns = (height - side) // stride + 1, (width - side) // stride + 1
    if side == stride:
        patches = x.reshape(count, rows, side, columns, side * channels).swapaxes(2, 3)
    else:
        shifted = [
            jax.lax.slice(
                x,
                (0, down, right, 0),
                (count, height - side + 1 + down, width - side + 1 + right, channels),
                (1, stride, stride, 1),
            )
            for down, right in itertools.product(range(side), repeat=2)
        ]
        patches = jnp.concatenate(shifted, axis=-1)
    flat = patches.reshape(count * rows * columns, -1) @ kernel.reshape(-1, kernel.shape[-1])
    return flat.reshape(count, rows, columns, -1)
