"""GoRight as text and as a picture."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxenvs.goright.rules import TOP_STATUS, GoRightState

_BACKGROUND = (250, 250, 250)
_EMPTY = (214, 217, 222)
AGENT = (33, 102, 172)
STATUS = (77, 175, 74)
LIGHT = (255, 176, 0)
PREDICTED = (215, 48, 39)


class Shown(NamedTuple):
    """What is drawn of a state."""

    position: Any
    status: Any
    lights: Any


def text(state: GoRightState | Shown, length: int) -> str:
    cells = "".join("A" if cell == state.position else "." for cell in range(length))
    lights = "".join("*" if on else "o" for on in state.lights.tolist())
    return f"|{cells}| status {int(state.status):2} lights {lights}"


def picture(
    state: GoRightState | Shown, length: int, width: int, height: int, plan: Any = None
) -> jax.Array:
    """`plan` is a planner's lowest, highest and predicted position, to mark above the corridor."""
    x = (jnp.arange(width) + 0.5) / width
    y = (jnp.arange(height)[:, None] + 0.5) / height

    def draw_row(
        image: jax.Array, lit: jax.Array, colour: tuple[int, ...], box: tuple[float, ...]
    ) -> jax.Array:
        left, right, top, bottom = box
        cell, within = jnp.divmod((x - left) / (right - left) * len(lit), 1)
        inside = (left < x) & (x < right) & (top < y) & (y < bottom) & (abs(within - 0.5) < 0.45)
        colours = jnp.where(lit[:, None], jnp.uint8(colour), jnp.uint8(_EMPTY))
        return jnp.where(inside[..., None], colours.at[cell.astype(int)].get(mode="clip"), image)

    image = jnp.uint8(_BACKGROUND)
    bars = state.status >= jnp.array([TOP_STATUS // 2, TOP_STATUS])
    image = draw_row(image, bars, STATUS, (0.02, 0.3, 0.12, 0.34))
    lights_left = 0.98 - min(0.6, 0.07 * len(state.lights))
    image = draw_row(image, state.lights, LIGHT, (lights_left, 0.98, 0.12, 0.34))
    cells = jnp.arange(length)
    if plan is not None:
        low, high, predicted = plan
        image = draw_row(image, cells == predicted, PREDICTED, (0.02, 0.98, 0.38, 0.44))
        image = draw_row(image, (low <= cells) & (cells <= high), LIGHT, (0.02, 0.98, 0.46, 0.52))
    return draw_row(image, cells == state.position, AGENT, (0.02, 0.98, 0.55, 0.88))
