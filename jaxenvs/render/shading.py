"""The colour of each pixel, once visibility has said which shape it shows.

Textures and shadows work through (shape, tile) pairs as visibility does. Looking up a shape's
numbers for each pixel would keep XLA from vectorising on a CPU.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.render import words
from jaxenvs.render.algebra import dot, larger
from jaxenvs.render.colours import SHIFTS, pack_channels, unpack_channels
from jaxenvs.render.pairs import over_sets, rows, sets_of_flags, sets_of_members
from jaxenvs.render.rays import normal_at
from jaxenvs.render.shadows import sunlight
from jaxenvs.render.textures import Finish, on_surface, pattern
from jaxenvs.render.tiles import Canvas, Sight, Targets

_DARKEST, _BRIGHTEST = 77, 295  # the plain light's gains, in 256ths
# Red, green and blue of the light from the sun, from the sky, and from beside the camera.
_SUNLIGHT, _SKYLIGHT, _FILL = (0.80, 0.76, 0.68), (0.27, 0.30, 0.35), (0.26, 0.26, 0.26)
_GROUND = 0.4  # how much of the skylight reaches a face that looks down
_HAZE_METRES = 9.0  # where half of a colour is the sky's


class Surfaces(NamedTuple):
    """What shading needs beside `Targets`, for each world and with the shapes last.

    Attributes:
        sky: One packed colour.
        up: The global z axis, in the shape's frame.
        centre: The shape's place on its body, along its own axes, so that patterns join up.
    """

    colour: jax.Array
    sky: jax.Array
    finish: Finish
    up: jax.Array
    centre: jax.Array


class _Pairs(NamedTuple):
    """A chunk of (shape, tile) pairs, with what each pixel shows in the shape's frame.

    Attributes:
        is_own: Whether the pixel shows this shape, and not another.
        extras: The shape's numbers that the pass asked for.
    """

    tile: jax.Array
    sight: Sight
    ray: list[jax.Array]
    depth: jax.Array
    point: list[jax.Array]
    is_own: jax.Array
    extras: list[jax.Array]

    @property
    def normal(self) -> list[jax.Array]:
        return normal_at(self.sight.kind, self.sight.size, self.point, self.ray)


class Shader(NamedTuple):
    """The passes over a block of worlds. Results are by world, tile and pixel, as `seen` is.

    Attributes:
        is_common: For each shape, whether it was drawn once for all the worlds.
        common: The words of that drawing.
    """

    targets: Targets
    surfaces: Surfaces
    seen: jax.Array
    is_common: jax.Array
    common: jax.Array
    canvas: Canvas
    chunk: int

    def plain(self, patterns: jax.Array | None = None) -> jax.Array:
        """Packed colours in the plain light."""
        colours = words.look_up(self.surfaces.colour, self.surfaces.sky, self.seen)
        return plain_light(colours, self.seen, patterns)

    def patterns(self) -> jax.Array:
        """What the textures multiply the colours by."""
        finish = self.surfaces.finish
        turn = [jnp.cos(finish.angle), jnp.sin(finish.angle)]
        extras = [*self.surfaces.centre.swapaxes(0, 1), *turn, *finish]

        def gain(pairs: _Pairs) -> jax.Array:
            sight, extras = pairs.sight, pairs.extras
            point = [x + centre for x, centre in zip(pairs.point, extras[:3], strict=True)]
            steps = [[pairs.depth * x for x in step] for step in (sight.by_column, sight.by_row)]
            place = on_surface(sight.size, pairs.normal, point, pairs.ray, steps)
            return jnp.where(pairs.is_own, pattern(Finish(*extras[5:]), extras[3:5], *place), 1)

        # The table fills most of a picture. If all worlds see it alike, one more world has it.
        table = self._table(extras)
        is_once = self.is_common & (table == table[0]).all((0, 2))
        wanted = jnp.vstack([finish.has_pattern & ~is_once, finish.has_pattern[0] & is_once])
        wider = self._replace(seen=jnp.vstack([self.seen, self.common[None]]))
        sets = wider._shown() & sets_of_flags(wanted[..., None])
        gains = wider._over(sets, jnp.vstack([table, table[:1]]), gain, wider._ones())
        return gains[:-1] * jnp.where(self.seen == self.common, gains[-1], 1)

    def sunlight(self, casters: jax.Array) -> jax.Array:
        """The share of the sun that each pixel gets, given `may_shade` for each world."""

        def share(pairs: _Pairs) -> jax.Array:
            let_through = sunlight(pairs.sight.kind, pairs.sight.size, pairs.point, pairs.sight.sun)
            return jnp.where(pairs.is_own, 1, let_through)  # as every shape is convex

        return self._over(sets_of_flags(casters), self._table([]), share, self._ones())

    def studio(self, patterns: jax.Array, sunlight: jax.Array) -> jax.Array:
        """Packed colours under the sun, the sky and a lamp, fading into the distance."""
        colour, sky, finish, up, _ = self.surfaces
        haze = unpack_channels(jnp.broadcast_to(sky[:, None], colour.shape))
        extras = [*unpack_channels(colour), *haze, *up.swapaxes(0, 1), finish.shine]

        def packed(pairs: _Pairs) -> jax.Array:
            colour, haze, up, (shine,) = (pairs.extras[i : i + 3] for i in range(0, 12, 3))
            gain, share = (_of_tiles(x, pairs.tile) for x in (patterns, sunlight))
            colour = [x * gain for x in colour]
            lit = _lit(colour, shine, pairs.normal, pairs.ray, pairs.sight.sun, up, share)
            fade = pairs.depth**2 / (pairs.depth**2 + _HAZE_METRES**2)
            faded = [x + fade * (far - x) for x, far in zip(lit, haze, strict=True)]
            return jnp.where(pairs.is_own, pack_channels(faded), 1)

        blank = jnp.where(self.seen == words.NOTHING, sky[:, None, None], 1)
        return self._over(self._shown(), self._table(extras), packed, blank)

    def _table(self, extras: list[jax.Array]) -> jax.Array:
        return jnp.dstack([self.targets.geometry, *extras])

    def _ones(self) -> jax.Array:
        return jnp.ones(self.seen.shape, jnp.float32)

    def _shown(self) -> jax.Array:
        return sets_of_members(words.shape_of(self.seen) - 1, self.surfaces.colour.shape[1])

    def _over(
        self,
        sets: jax.Array,
        table: jax.Array,
        factor: Callable[[_Pairs], jax.Array],
        pixels: jax.Array,
    ) -> jax.Array:
        """`pixels`, times the `factor` of each shape in their tile's set."""
        canvas = self.canvas

        def work(tile: jax.Array, shape: jax.Array) -> jax.Array:
            world = jax.lax.div(tile, np.int32(canvas.tiles))
            row = rows(table.reshape(-1, table.shape[-1]), world * table.shape[1] + shape)
            sight, extras = Sight.of(jax.lax.optimization_barrier(row))
            ray = sight.ray(*canvas.offsets(tile - world * canvas.tiles))
            seen = _of_tiles(self.seen, tile)
            depth, is_own = words.depth_of(seen), words.shape_of(seen) == shape[:, None] + 1
            point = [o + depth * x for o, x in zip(sight.origin, ray, strict=True)]
            return factor(_Pairs(tile, sight, ray, depth, point, is_own, extras))

        by_tile = pixels.reshape(-1, pixels.shape[-1])
        return over_sets(sets, self.chunk, work, by_tile).reshape(pixels.shape)


def plain_light(colours: jax.Array, seen: jax.Array, patterns: Any = None) -> jax.Array:
    """Packed colours, each scaled by the brightness in its pixel's word."""
    gain = _DARKEST + words.light_of(seen) * (_BRIGHTEST - _DARKEST) // words.FULL_LIGHT
    gain = jnp.where(seen == words.NOTHING, 256, gain)
    if patterns is not None:
        gain = (gain * patterns).astype(jnp.int32)
    lit = (jnp.minimum((colours >> at & 255) * gain >> 8, 255) << at for at in SHIFTS)
    return sum(lit, jnp.int32(0))


def _of_tiles(pixels: jax.Array, tile: jax.Array) -> jax.Array:
    return jax.lax.optimization_barrier(rows(pixels.reshape(-1, pixels.shape[-1]), tile))


def _lit(colour: Any, shine: Any, normal: Any, ray: Any, sun: Any, up: Any, share: Any) -> Any:
    back = -1 / jnp.sqrt(dot(ray, ray))
    facing, to_sun = dot(normal, ray) * back, dot(normal, sun)
    direct = larger(to_sun, 0) * share
    sky = (1 + _GROUND) / 2 + (1 - _GROUND) / 2 * dot(normal, up)
    mirrored = larger(2 * facing * to_sun - dot(sun, ray) * back, 0)
    highlight = 255 * shine * (mirrored**24 + 0.25 * mirrored**4) * share * (to_sun > 0)
    # Light adds up linearly, and a screen's values go nearly as its root.
    return [
        x * jnp.sqrt(larger(a * direct + b * sky + c * facing, 0)) + highlight
        for x, a, b, c in zip(colour, _SUNLIGHT, _SKYLIGHT, _FILL, strict=True)
    ]
