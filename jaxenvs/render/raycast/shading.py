"""The colour of each pixel, once visibility has said which shape it shows.

Textures and shadows work through (shape, tile) pairs as visibility does. Looking up a shape's
numbers for each pixel would keep XLA from vectorising on a CPU.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.render.raycast import hits
from jaxenvs.render.raycast.algebra import dot, larger
from jaxenvs.render.raycast.colours import SHIFTS, pack_channels, unpack_channels
from jaxenvs.render.raycast.pairs import over_sets, rows, sets_of_flags, sets_of_members
from jaxenvs.render.raycast.rays import MESH, normal_at
from jaxenvs.render.raycast.shadows import (
    LitScene,
    find_casters,
    mesh_bounds,
    mesh_sunlight,
    sunlight,
)
from jaxenvs.render.raycast.textures import Finish, on_surface, pattern
from jaxenvs.render.raycast.tiles import Canvas, Sight, Targets

_DARKEST, _BRIGHTEST = 77, 295  # the plain light's gains, in 256ths
# Shadows multiply. Their logarithms are added as integers, which gives the same in any order.
_SHADE_STEPS, _DEEPEST = 1 << 14, 1e-6
# Red, green and blue of the light from the sun, from the sky, and from beside the camera.
_SUNLIGHT, _SKYLIGHT, _FILL = (0.80, 0.76, 0.68), (0.27, 0.30, 0.35), (0.26, 0.26, 0.26)
_GROUND = 0.4  # how much of the skylight reaches a face that looks down
_ONE = np.float32(1)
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


class MeshSurfaces(NamedTuple):
    """What shading needs of each world's meshes.

    Attributes:
        normals: (3, tiles, pixels): the nearest triangle's, in its mesh's frame.
        outlines: As in `Triangles`.
    """

    normals: jax.Array
    outlines: jax.Array


class _Pairs(NamedTuple):
    """A chunk of (shape, tile) pairs, with what each pixel shows in the shape's frame.

    Attributes:
        is_own: Whether the pixel shows this shape, and not another.
        extras: The shape's numbers that the pass asked for.
        mesh_normal: The normal if the shape is a mesh, where a scene has any.
    """

    tile: jax.Array
    sight: Sight
    ray: list[jax.Array]
    depth: jax.Array
    point: list[jax.Array]
    is_own: jax.Array
    extras: list[jax.Array]
    mesh_normal: list[jax.Array] | None

    @property
    def normal(self) -> list[jax.Array]:
        normal = normal_at(self.sight.kind, self.sight.size, self.point, self.ray)
        if self.mesh_normal is None:
            return normal
        both = zip(self.mesh_normal, normal, strict=True)
        return [jnp.where(self.sight.kind == MESH, *each) for each in both]


class Shader:
    """The passes over a block of worlds.

    The table and the floor fill most of a picture. Where all worlds show them alike, they make a
    backdrop, which is shaded once as one more world after the others.

    Args:
        seen: The words, by world, tile and pixel.
        is_common: For each shape, whether it was drawn once for all the worlds.
        common: The words of that drawing.
    """

    def __init__(
        self,
        targets: Targets,
        surfaces: Surfaces,
        seen: jax.Array,
        is_common: jax.Array,
        common: jax.Array,
        canvas: Canvas,
        chunk: int,
        meshes: MeshSurfaces | None,
    ) -> None:
        looks = jnp.stack([surfaces.colour, *surfaces.finish], dtype=jnp.float32)
        has_one_sky = (surfaces.sky == surfaces.sky[0]).all()
        are_alike = ((looks == looks[:, :1]) | ~is_common).all() & has_one_sky
        has_backdrop = are_alike & is_common.any() & (len(seen) > 1)
        self._canvas, self._chunk = canvas, chunk
        self._geometry, self._surfaces = _with_first_again((targets.geometry, surfaces))
        self._meshes = _with_first_again(meshes)
        self._seen = jnp.vstack([seen, common[None]])
        self._is_backdrop = has_backdrop & (self._seen == common)
        self._is_last = (np.arange(len(self._seen)) == len(seen))[:, None]
        self._in_backdrop = is_common & has_backdrop
        self._shown = sets_of_members(hits.shape_of(self._seen) - 1, len(is_common))

    def patterns(self) -> jax.Array:
        """What the textures multiply each world's colours by."""
        return self._patterns()[:-1]

    def studio(self, layouts: LitScene) -> jax.Array:
        """Each world's packed colours, with textures and shadows."""
        casters = find_casters(
            _with_first_again(layouts), self._seen, self._is_backdrop, self._canvas
        )
        casters = sets_of_flags(casters)
        fixed = sets_of_flags(self._in_backdrop[None, :, None])
        # A tile in which nothing else is seen or casts a shadow is a copy of the backdrop's.
        is_own = ((self._shown | casters) & ~fixed).any(-1) | ~self._in_backdrop.any()
        wanted = jnp.where(is_own[..., None], ~jnp.uint32(0), 0)
        wanted = jnp.where(self._is_last[..., None], fixed, wanted)
        colours = self._light(
            self._shown & wanted, self._patterns(), self._sunlight(casters & wanted)
        )
        return jnp.where(is_own[:-1, :, None], colours[:-1], colours[-1])

    def _patterns(self) -> jax.Array:
        finish = self._surfaces.finish
        turn = [jnp.cos(finish.angle), jnp.sin(finish.angle)]
        extras = [*self._surfaces.centre.swapaxes(0, 1), *turn, *finish]

        def gain(pairs: _Pairs) -> jax.Array:
            sight, extras = pairs.sight, pairs.extras
            point = [x + centre for x, centre in zip(pairs.point, extras[:3], strict=True)]
            steps = [[pairs.depth * x for x in step] for step in (sight.by_column, sight.by_row)]
            place = on_surface(sight.size, pairs.normal, point, pairs.ray, steps)
            return jnp.where(pairs.is_own, pattern(Finish(*extras[5:]), extras[3:5], *place), 1)

        wanted = finish.has_pattern & (self._in_backdrop == self._is_last)
        gains = self._over(self._shown & sets_of_flags(wanted[..., None]), extras, gain)
        return jnp.where(self._is_backdrop, gains[-1], gains)

    def _sunlight(self, casters: jax.Array) -> jax.Array:
        """The share of the sun that each pixel gets."""
        bounds = []
        if self._meshes is not None:
            sun = Sight.of(self._geometry.reshape(-1, self._geometry.shape[-1]))[0].sun
            sun = jnp.stack(sun).reshape(3, *self._geometry.shape[:2])
            bounds = mesh_bounds(jnp.moveaxis(self._meshes.outlines, 0, 2), sun)

        def darkness(pairs: _Pairs) -> jax.Array:
            let_through = sunlight(pairs.sight.kind, pairs.sight.size, pairs.point, pairs.sight.sun)
            if bounds:
                past_mesh = mesh_sunlight(pairs.extras, pairs.point, pairs.sight.sun)
                let_through = jnp.where(pairs.sight.kind == MESH, past_mesh, let_through)
            steps = (0.5 - _SHADE_STEPS * jnp.log(larger(let_through, _DEEPEST))).astype(jnp.int32)
            return jnp.where(pairs.is_own, 0, steps)  # no shape shades itself

        steps = self._over(casters, bounds, darkness, np.int32(0), "add")
        return jnp.exp(steps * (-1 / _SHADE_STEPS))

    def _light(self, shown: jax.Array, patterns: jax.Array, sunlight: jax.Array) -> jax.Array:
        """Packed colours under the sun, the sky and a lamp, fading into the distance."""
        colour, sky, finish, up, _ = self._surfaces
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

        blank = jnp.where(self._seen == hits.NOTHING, sky[:, None, None], 1)
        return self._over(shown, extras, packed, blank)

    def _over(
        self,
        sets: jax.Array,
        extras: list[jax.Array],
        factor: Callable[[_Pairs], jax.Array],
        start: Any = _ONE,
        combine: Literal["add", "multiply"] = "multiply",
    ) -> jax.Array:
        """For each pixel, `start` combined with the `factor` of each shape in its tile's set."""
        table, canvas = jnp.dstack([self._geometry, *extras]), self._canvas
        pixels = jnp.broadcast_to(start, self._seen.shape)

        def work(tile: jax.Array, shape: jax.Array) -> jax.Array:
            world = jax.lax.div(tile, np.int32(canvas.tiles))
            row = rows(table.reshape(-1, table.shape[-1]), world * table.shape[1] + shape)
            sight, extras = Sight.of(jax.lax.optimization_barrier(row))
            ray = sight.ray(*canvas.offsets(tile - world * canvas.tiles))
            seen = _of_tiles(self._seen, tile)
            depth, is_own = hits.depth_of(seen), hits.shape_of(seen) == shape[:, None] + 1
            point = [o + depth * x for o, x in zip(sight.origin, ray, strict=True)]
            normal = None
            if self._meshes is not None:
                normal = [_of_tiles(x, tile) for x in self._meshes.normals.swapaxes(0, 1)]
            return factor(_Pairs(tile, sight, ray, depth, point, is_own, extras, normal))

        by_tile = pixels.reshape(-1, pixels.shape[-1])
        return over_sets(sets, self._chunk, work, by_tile, combine).reshape(pixels.shape)


def plain_light(colours: jax.Array, seen: jax.Array, patterns: Any = None) -> jax.Array:
    """Packed colours, each scaled by the brightness in its pixel's word."""
    gain = _DARKEST + hits.light_of(seen) * (_BRIGHTEST - _DARKEST) // hits.FULL_LIGHT
    gain = jnp.where(seen == hits.NOTHING, 256, gain)
    if patterns is not None:
        gain = (gain * patterns).astype(jnp.int32)
    lit = (jnp.minimum((colours >> at & 255) * gain >> 8, 255) << at for at in SHIFTS)
    return sum(lit, jnp.int32(0))


def _with_first_again(worlds: Any) -> Any:
    return jax.tree.map(lambda x: jnp.concatenate([x, x[:1]]), worlds)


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
