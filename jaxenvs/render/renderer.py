"""Pictures of worlds, from their joint positions."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.core.batching import per_world
from jaxenvs.core.checks import check_choice, check_count
from jaxenvs.core.programs import owned_jit, without_programs
from jaxenvs.render.algebra import product
from jaxenvs.render.scenery import (
    BACKGROUND,
    Link,
    Marker,
    Scenery,
    Snapshot,
    Solid,
    camera_pose,
    link_poses,
    pack_colour,
    pick,
    tabulate,
)
from jaxenvs.render.tiles import Canvas, Targets, aim, cast

FAR = 50.0
LARGEST_SIDE = 4096
_SKY = pack_colour((0.80, 0.84, 0.89))
_CHANNELS = np.array([0, 8, 16], np.int32)
_DARKEST, _BRIGHTEST = 77, 295  # gains, in 256ths

# A pixel is one 32-bit word: depth in the high bits, then the shape, then its brightness. The
# smallest word at a pixel is therefore that of the nearest shape.
_SHAPE_BITS, _LIGHT_BITS = 9, 7
_LAST_SLOT, _FULL_LIGHT = 2**_SHAPE_BITS - 1, 2**_LIGHT_BITS - 1
_NOTHING = np.uint32(2**32 - 1)
MOST_SHAPES = _LAST_SLOT


class Renderer:
    """Draws one world, which may be of any of several models. Use `jax.vmap` for a batch.

    In a batch that mixes models, rays are cast only at the shapes of each world's own model.

    Args:
        models: `mujoco.MjModel`s of planes, boxes, spheres, capsules and cylinders.
        markers: For each model, its markers. Every model must have the same number.

    Attributes:
        cameras: The names of the cameras that every model has.
        segment_names: The body or marker that each id of a segmentation stands for.
    """

    def __init__(self, models: Sequence[Any], markers: Sequence[Sequence[Marker]] = ()) -> None:
        markers = markers or [()] * len(models)
        if len(markers) != len(models) or len({len(each) for each in markers}) != 1:
            raise ValueError("Give one list of markers for each model, all of the same length.")
        segments = [BACKGROUND]
        scenes = [Scenery(*each, segments) for each in zip(models, markers, strict=True)]
        self.models, self.segment_names = tuple(models), tuple(segments)
        self._scenes: list[Any] = scenes
        self.cameras = tuple(n for n in scenes[0].lenses if all(n in s.lenses for s in scenes))
        if (most := max(len(scene.solids) for scene in scenes)) > MOST_SHAPES:
            raise ValueError(f"The renderer draws up to {MOST_SHAPES} shapes, not {most}.")
        self._links = tabulate([scene.links for scene in scenes], Link())
        self._depth = max(len(s.chain(link)) for s in scenes for link in range(len(s.links)))
        self._sizes = (max(m.nq for m in models), max(m.nmocap for m in models), len(markers[0]))

    def rgb(self, snapshot: Snapshot, camera: str, width: int, height: int) -> jax.Array:
        """A shaded uint8 picture of shape (height, width, 3)."""
        if textured := [body for scene in self._scenes for body in scene.textured]:
            raise ValueError(
                f"The renderer cannot draw the texture on the body {textured[0]!r}. For the"
                " materials' plain colours, set `model.mat_texid[:] = -1` before making it."
            )
        return self._checked_draw("rgb", snapshot, camera, width, height)

    def depth(self, snapshot: Snapshot, camera: str, width: int, height: int) -> jax.Array:
        """Metres along the camera's axis, up to 50, as float32 of shape (height, width)."""
        return self._checked_draw("depth", snapshot, camera, width, height)

    def segmentation(self, snapshot: Snapshot, camera: str, width: int, height: int) -> jax.Array:
        """Indices into `segment_names`, as int32 of shape (height, width)."""
        return self._checked_draw("segmentation", snapshot, camera, width, height)

    def check_view(self, camera: str, width: int, height: int) -> None:
        """Raise a `ValueError` unless such a picture can be drawn."""
        check_choice("camera", camera, self.cameras)
        if any(scene.lenses[camera] is None for scene in self._scenes):
            raise ValueError(
                f"The camera {camera!r} must be fixed or track its body, and be a perspective one"
                " that is set by fovy alone."
            )
        for name, side in (("width", width), ("height", height)):
            check_count(name, side)
            if side > LARGEST_SIDE:
                raise ValueError(f"{name} can be at most {LARGEST_SIDE}, not {side}.")

    def _checked_draw(
        self, mode: str, snapshot: Snapshot, camera: str, width: int, height: int
    ) -> jax.Array:
        self.check_view(camera, width, height)
        snapshot = Snapshot(*map(jnp.asarray, snapshot))
        nq, nmocap, markers = self._sizes
        qpos, mocap_pos, marker_pos, index = (part.shape for part in snapshot)
        fits = len(qpos) == 1 and qpos >= (nq,) and mocap_pos[1:] == (3,)
        if not (fits and mocap_pos[0] >= nmocap and (marker_pos, index) == ((markers, 3), ())):
            raise ValueError(
                f"One world's snapshot has shapes {(nq,), (nmocap, 3), (markers, 3), ()}, not"
                f" {qpos, mocap_pos, marker_pos, index}. Use jax.vmap for a batch."
            )
        if not isinstance(snapshot.scene_index, jax.core.Tracer):
            check_choice("scene_index", snapshot.scene_index.item(), range(len(self.models)))
        return self._draw(mode, snapshot, camera, Canvas(int(width), int(height)))

    @owned_jit(1, 3, 4)
    def _draw(self, mode: str, snapshot: Snapshot, camera: str, canvas: Canvas) -> jax.Array:
        draw = partial(without_programs(self)._draw_batch, mode, camera, canvas)
        return per_world(draw)(snapshot)

    def _draw_batch(self, mode: str, camera: str, canvas: Canvas, worlds: Snapshot) -> jax.Array:
        """Draw in blocks, so that only the result grows with the number of worlds."""
        count = len(worlds.qpos)
        block_pixels, most_pairs = (
            (2**19, 2**10) if jax.default_backend() == "cpu" else (2**23, 2**15)
        )
        blocks = -(-count // max(block_pixels // (canvas.width * canvas.height), 1))
        size = -(-count // max(blocks, 1))
        chunk = min(max(size * canvas.tiles // 2, 64), most_pairs)
        draw = partial(self._draw_block, mode, camera, canvas, chunk)
        if blocks == 1:
            return draw(worlds)

        def fill(block: jax.Array, pictures: jax.Array) -> jax.Array:
            start = block * size  # The last block overlaps the one before, as slices are clamped.
            some = jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, start, size), worlds)
            return jax.lax.dynamic_update_slice_in_dim(pictures, draw(some), start, 0)

        shape = (count, canvas.height, canvas.width, *[3] * (mode == "rgb"))
        dtype = {"rgb": jnp.uint8, "depth": jnp.float32, "segmentation": jnp.int32}[mode]
        pictures = jnp.zeros(shape, dtype)
        return jax.lax.fori_loop(0, blocks, fill, pictures) if count else pictures

    def _shared_solids(self, camera: str) -> list[Solid]:
        """The solids that look the same in every world, and so are drawn once for a block."""
        first, lens = self._scenes[0], self._scenes[0].lenses[camera]
        if lens.link or any(scene.lenses[camera] != lens for scene in self._scenes):
            return []
        still = [solid for solid in first.solids if solid.link == 0]
        return [solid for solid in still if all(solid in scene.solids for scene in self._scenes)]

    def _draw_block(
        self, mode: str, camera: str, canvas: Canvas, chunk: int, worlds: Snapshot
    ) -> jax.Array:
        scenes, count = self._scenes, len(worlds.qpos)
        shared = self._shared_solids(camera)
        solids = tabulate(
            [shared + [x for x in s.solids if x not in shared] for s in scenes], Solid()
        )
        lenses = tabulate([[scene.lenses[camera]] for scene in scenes], scenes[0].lenses[camera])

        def prepare(world: Snapshot) -> tuple[Targets, Solid]:
            own_links, own_solids, lens = jax.tree.map(
                lambda x: x[0] if len(x) == 1 else jnp.take(x, world.scene_index, 0, mode="clip"),
                (self._links, solids, lenses),
            )
            frames = link_poses(own_links, self._depth, world)
            poses = product(pick(frames, own_solids.link), own_solids.offset)
            poses, eye = jax.lax.optimization_barrier((poses, camera_pose(frames, lens)))
            kind, size = own_solids.kind, own_solids.size
            return aim(kind, size, poses, eye, lens.half_height, canvas), own_solids

        targets, looks = jax.vmap(prepare)(worlds)
        # The shared solids, as the first world sees them, make one more picture after the others.
        own = solids.kind.shape[1] - len(shared)
        targets = jax.tree.map(
            lambda x: jnp.vstack(
                [x[:, len(shared) :].reshape(-1, x.shape[-1]), x[0, : len(shared)]]
            ),
            targets,
        )
        picture = np.repeat(np.arange(count + 1, dtype=np.int32), [own] * count + [len(shared)])
        slots = np.r_[np.tile(np.arange(own) + len(shared), count), np.arange(len(shared))]
        labels = (_LAST_SLOT - 1 - slots).astype(np.int32)

        def draw(encode: Callable[..., jax.Array], nothing: Any) -> jax.Array:
            pixels = cast(targets, labels, picture, count + 1, canvas, chunk, encode, nothing)
            return jnp.minimum(pixels[:count], pixels[count])

        if mode == "depth":
            return canvas.untile(draw(lambda depth, *_: depth, np.float32(FAR)))
        words = draw(_pack, _NOTHING)
        if mode == "segmentation":
            return canvas.untile(_look_up(looks.segment, 0, words))
        colours = jax.lax.optimization_barrier(_shade(_look_up(looks.colour, _SKY, words), words))
        return (canvas.untile(colours)[..., None] >> _CHANNELS).astype(jnp.uint8)


def _pack(depth: jax.Array, brightness: jax.Array, label: jax.Array) -> jax.Array:
    # Steps of 0.06 mm at 1 m and 0.25 mm at 3 m. Within one, the shape listed later is in front.
    rank = (depth / (depth + 1) * (2 ** (32 - _SHAPE_BITS - _LIGHT_BITS) - 1)).astype(jnp.int32)
    light = (brightness * _FULL_LIGHT + 0.5).astype(jnp.int32)
    word = ((rank << _SHAPE_BITS | label) << _LIGHT_BITS | light).astype(jnp.uint32)
    return jnp.where(depth < FAR, word, _NOTHING)


def _look_up(values: jax.Array, background: int, words: jax.Array) -> jax.Array:
    """For each pixel, the entry of its world's `values` for the shape that it shows."""
    table = jnp.pad(values, ((0, 0), (1, 0)), constant_values=background)
    first = jnp.arange(len(table), dtype=jnp.int32)[:, None, None] * table.shape[1]
    index = first + (~words >> _LIGHT_BITS & _LAST_SLOT).astype(jnp.int32)
    # Fused with its neighbours, the gather would keep them from being vectorised.
    index = jax.lax.optimization_barrier(index.ravel())
    return jax.lax.optimization_barrier(pick(table.ravel(), index)).reshape(words.shape)


def _shade(colours: jax.Array, words: jax.Array) -> jax.Array:
    """Packed colours, each scaled by the brightness in its pixel's word."""
    light = (words & _FULL_LIGHT).astype(jnp.int32)
    gain = _DARKEST + light * (_BRIGHTEST - _DARKEST) // _FULL_LIGHT
    gain = jnp.where(words == _NOTHING, 256, gain)
    lit = (jnp.minimum((colours >> at & 255) * gain >> 8, 255) << at for at in _CHANNELS)
    return sum(lit, jnp.int32(0))
