"""Drawing a batch of worlds: posing the shapes, finding what each pixel shows, and shading it."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.render import words
from jaxenvs.render.algebra import product
from jaxenvs.render.scenery import (
    Lens,
    Link,
    Snapshot,
    Solid,
    camera_pose,
    link_poses,
    of_scene,
    pack_colour,
    pick,
)
from jaxenvs.render.tiles import Canvas, Layer, Targets, aim, cast

_SKY = pack_colour((0.80, 0.84, 0.89))
_CHANNELS = np.array([0, 8, 16], np.int32)
_DARKEST, _BRIGHTEST = 77, 295  # gains, in 256ths


class Job(NamedTuple):
    """What is known of a batch's pictures before tracing.

    Attributes:
        links, solids: The tables of all scenes.
        depth: The length of the longest chain of links.
        shared: How many of the first solids are fixed, and the same in every scene.
    """

    links: Link
    depth: int
    solids: Solid
    shared: int
    kinds: frozenset[str]
    canvas: Canvas


class World(NamedTuple):
    """What may differ between the pictures of a batch."""

    snapshot: Snapshot
    lens: Lens


def draw_batch(job: Job, worlds: World) -> dict[str, jax.Array]:
    """Draw in blocks, so that only the result grows with the number of worlds."""
    count, canvas = len(worlds.snapshot.qpos), job.canvas
    block_pixels, most_pairs = (2**19, 2**10) if jax.default_backend() == "cpu" else (2**23, 2**15)
    blocks = -(-count // max(block_pixels // (canvas.width * canvas.height), 1))
    size = -(-count // max(blocks, 1))
    chunk = min(max(size * canvas.tiles // 2, 64), most_pairs)
    draw = partial(_draw_block, job, chunk)
    if blocks == 1:
        return draw(worlds)

    def fill(block: jax.Array, pictures: dict[str, jax.Array]) -> dict[str, jax.Array]:
        start = block * size  # The last block overlaps the one before, as slices are clamped.
        some = jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, start, size), worlds)
        put = partial(jax.lax.dynamic_update_slice_in_dim, start_index=start, axis=0)
        return jax.tree.map(put, pictures, draw(some))

    shape = (count, canvas.height, canvas.width)
    dtypes = {"rgb": jnp.uint8, "depth": jnp.float32, "segmentation": jnp.int32}
    pictures = {kind: jnp.zeros(shape + (3,) * (kind == "rgb"), dtypes[kind]) for kind in job.kinds}
    return jax.lax.fori_loop(0, blocks, fill, pictures) if count else pictures


def _draw_block(job: Job, chunk: int, worlds: World) -> dict[str, jax.Array]:
    canvas = job.canvas

    def prepare(world: World) -> tuple[Targets, Solid]:
        links, solids = of_scene((job.links, job.solids), world.snapshot.scene_index)
        frames = link_poses(links, job.depth, world.snapshot)
        poses = product(pick(frames, solids.link), solids.offset)
        poses, eye = jax.lax.optimization_barrier((poses, camera_pose(frames, world.lens)))
        return aim(solids.kind, solids.size, poses, eye, world.lens.half_height, canvas), solids

    targets, solids = jax.vmap(prepare)(worlds)
    layers = {}
    if "depth" in job.kinds:
        layers["depth"] = Layer(lambda depth, *_: depth, np.float32(words.FAR))
    if job.kinds - {"depth"}:
        layers["words"] = Layer(words.pack, words.NOTHING)
    seen = _visible(job, chunk, targets, layers)
    pictures = {}
    if "depth" in job.kinds:
        pictures["depth"] = canvas.untile(seen["depth"])
    if "segmentation" in job.kinds:
        pictures["segmentation"] = canvas.untile(words.look_up(solids.segment, 0, seen["words"]))
    if "rgb" in job.kinds:
        colours = _shade(words.look_up(solids.colour, _SKY, seen["words"]), seen["words"])
        colours = canvas.untile(jax.lax.optimization_barrier(colours))
        pictures["rgb"] = (colours[..., None] >> _CHANNELS).astype(jnp.uint8)
    return pictures


def _visible(job: Job, chunk: int, targets: Targets, layers: dict[str, Layer]) -> dict[str, Any]:
    """Cast the rays of every world. A shared solid that all of them see alike is drawn once."""
    count, each = targets.window.shape[:2]
    # Those solids, as the first world sees them, make one more picture after the others.
    is_alike = (targets.geometry == targets.geometry[0]).all((0, 2)) & (
        np.arange(each) < job.shared
    )
    own, common = (jnp.where(is_alike[:, None] == x, targets.window, 0) for x in (False, True))
    listed = Targets(
        jnp.vstack([targets.geometry.reshape(count * each, -1), targets.geometry[0, : job.shared]]),
        jnp.vstack([own.reshape(count * each, -1), common[0, : job.shared]]),
    )
    picture, slot = np.divmod(np.arange(len(listed.window), dtype=np.int32), each)
    drawn = cast(listed, words.label_of(slot), picture, count + 1, job.canvas, chunk, layers)
    return {name: jnp.minimum(pixels[:count], pixels[count]) for name, pixels in drawn.items()}


def _shade(colours: jax.Array, seen: jax.Array) -> jax.Array:
    """Packed colours, each scaled by the brightness in its pixel's word."""
    gain = _DARKEST + words.light_of(seen) * (_BRIGHTEST - _DARKEST) // words.FULL_LIGHT
    gain = jnp.where(seen == words.NOTHING, 256, gain)
    lit = (jnp.minimum((colours >> at & 255) * gain >> 8, 255) << at for at in _CHANNELS)
    return sum(lit, jnp.int32(0))
