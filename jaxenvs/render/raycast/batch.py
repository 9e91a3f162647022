"""Drawing a batch of worlds: posing the shapes, finding what each pixel shows, and shading it."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenvs.render.jitter import Jitter, vary_colours, vary_finishes, vary_sun
from jaxenvs.render.look import Look
from jaxenvs.render.raycast import hits
from jaxenvs.render.raycast.algebra import dot
from jaxenvs.render.raycast.colours import SHIFTS, pack_colour
from jaxenvs.render.raycast.meshes import Facets, Triangles, aim_at_triangles, shoot_triangles
from jaxenvs.render.raycast.rays import MESH
from jaxenvs.render.raycast.scenery import (
    Growth,
    Lens,
    Link,
    Snapshot,
    Solid,
    camera_pose,
    link_poses,
    of_scene,
    pick,
    solid_poses,
)
from jaxenvs.render.raycast.shading import MeshSurfaces, Shader, Surfaces, plain_light
from jaxenvs.render.raycast.shadows import LitScene
from jaxenvs.render.raycast.textures import Finish
from jaxenvs.render.raycast.tiles import Canvas, Layer, Targets, aim, cast, shoot_solids

_SKY = pack_colour((0.80, 0.84, 0.89))
SUN = np.array([-0.1, -0.5, 0.86], np.float32)


class Job(NamedTuple):
    """What is known of a batch's pictures before tracing.

    Attributes:
        links, solids, finishes: The tables of all scenes.
        depth: The length of the longest chain of links.
        shared: How many of the first solids are fixed, and the same in every scene.
        triangles: Those of the solids that are meshes, if any is.
        growth: For each solid, if the snapshots have sizes.
    """

    links: Link
    depth: int
    solids: Solid
    finishes: Finish
    shared: int
    kinds: frozenset[str]
    canvas: Canvas
    look: Look
    triangles: Triangles | None = None
    growth: Growth | None = None


class Exposure(NamedTuple):
    """What may differ between the pictures of a batch."""

    snapshot: Snapshot
    lens: Lens
    jitter: Jitter | None


class _Posed(NamedTuple):
    """A world's shapes in their places, under its sun and before its camera."""

    segments: jax.Array
    layout: LitScene
    targets: Targets
    surfaces: Surfaces
    facets: Facets | None


def draw_batch(job: Job, worlds: Exposure) -> dict[str, jax.Array]:
    """Draw in blocks, so that only the result grows with the number of worlds."""
    count, canvas = len(worlds.snapshot.qpos), job.canvas
    block_pixels, most_pairs = (2**19, 2**10) if jax.default_backend() == "cpu" else (2**23, 2**15)
    block_pixels //= 2 if job.look.shadows else 1  # which keeps more for each pixel
    # A triangle takes about as much memory as a few pixels.
    triangles = 0 if job.triangles is None else job.triangles.solid.shape[-1]
    blocks = -(-count // max(block_pixels // (canvas.width * canvas.height + 4 * triangles), 1))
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

    shape = (count, canvas.height // job.look.antialias, canvas.width // job.look.antialias)
    dtypes = {"rgb": jnp.uint8, "depth": jnp.float32, "segmentation": jnp.int32}
    pictures = {kind: jnp.zeros(shape + (3,) * (kind == "rgb"), dtypes[kind]) for kind in job.kinds}
    return jax.lax.fori_loop(0, blocks, fill, pictures) if count else pictures


def _draw_block(job: Job, chunk: int, worlds: Exposure) -> dict[str, jax.Array]:
    canvas, posed = job.canvas, jax.vmap(partial(_pose, job))(worlds)
    layers = {}
    if "depth" in job.kinds:
        layers["depth"] = Layer(lambda depth, *_: depth, np.float32(hits.FAR))
    if job.kinds - {"depth"}:
        layers["words"] = Layer(hits.pack_finely if job.look.shadows else hits.pack, hits.NOTHING)
    # A shared solid that every world sees alike is drawn once.
    geometry = posed.targets.geometry
    is_common = (geometry == geometry[0]).all((0, 2)) & (np.arange(geometry.shape[1]) < job.shared)
    parts = _cast_block(job, chunk, posed.targets, is_common, layers)
    drawn = {name: jnp.minimum(pixels[:-1], pixels[-1]) for name, pixels in parts.items()}
    if posed.facets is not None:
        labels = hits.label_of(posed.facets.solid)
        meshes = _cast_triangles(job, chunk, posed.facets, labels, layers)
        drawn = jax.tree.map(jnp.minimum, drawn, meshes)
    pictures = {}
    if "depth" in job.kinds:
        pictures["depth"] = canvas.untile(drawn["depth"])
    if "segmentation" in job.kinds:
        segments = hits.look_up(posed.segments, 0, drawn["words"])
        pictures["segmentation"] = canvas.untile(segments)
    if "rgb" in job.kinds:
        seen, common = drawn["words"], parts["words"][-1]

        def shader() -> Shader:
            meshes = None if posed.facets is None else _mesh_surfaces(job, chunk, posed.facets)
            return Shader(
                posed.targets, posed.surfaces, seen, is_common, common, canvas, chunk, meshes
            )

        colours = _shade(job.look, worlds.jitter, posed, seen, shader)
        colours = canvas.untile(jax.lax.optimization_barrier(colours))
        pictures["rgb"] = averaged(colours, job.look.antialias)
    return pictures


def _pose(job: Job, world: Exposure) -> _Posed:
    snapshot, lens, jitter = world
    links, solids, finish = of_scene((job.links, job.solids, job.finishes), snapshot.scene_index)
    frames = link_poses(links, job.depth, snapshot)
    poses, size = solid_poses(frames, solids, job.growth, snapshot)
    triangles = of_scene(job.triangles, snapshot.scene_index)
    if job.growth is not None:
        solids = solids._replace(size=solids.size * size)
        if triangles is not None:
            corners = triangles.corners * pick(size, triangles.solid)
            triangles = triangles._replace(corners=corners, outlines=triangles.outlines * size)
    sun, colours = jnp.asarray(SUN), jnp.append(solids.colour, _SKY)
    if jitter is not None:
        sun = vary_sun(jitter, SUN)
        colours = vary_colours(jitter, colours, jnp.append(solids.follows, -1))
        finish = vary_finishes(jitter, finish, solids.colour)
    poses, eye, sun = jax.lax.optimization_barrier((poses, camera_pose(frames, lens), sun))
    layout = LitScene(solids.kind, solids.size, poses, eye, lens.half_height, sun)
    targets = aim(*layout, job.canvas)
    centre = dot(solids.offset[:3, :3], solids.offset[:3, 3])
    surfaces = Surfaces(colours[:-1], colours[-1], finish, poses[2, :3], centre)
    facets = None
    if triangles is not None:
        targets = targets._replace(window=targets.window * (solids.kind != MESH)[:, None])
        pixel = lens.half_height * (2 / job.canvas.height)
        facets = aim_at_triangles(triangles, poses, eye, pixel, sun, job.canvas)
    return _Posed(solids.segment, layout, targets, surfaces, facets)


def _cast_block(
    job: Job, chunk: int, targets: Targets, is_common: jax.Array, layers: dict[str, Layer]
) -> dict[str, jax.Array]:
    """A picture of each world's own solids, then one of the common solids."""
    count, each = targets.window.shape[:2]
    own, common = (jnp.where(is_common[:, None] == x, targets.window, 0) for x in (False, True))
    listed = Targets(
        jnp.vstack([targets.geometry.reshape(count * each, -1), targets.geometry[0, : job.shared]]),
        jnp.vstack([own.reshape(count * each, -1), common[0, : job.shared]]),
    )
    picture, slot = np.divmod(np.arange(len(listed.window), dtype=np.int32), each)
    labels = hits.label_of(slot)
    return cast(listed, labels, picture, count + 1, job.canvas, chunk, layers, shoot_solids)


def _cast_triangles(
    job: Job, chunk: int, facets: Facets, labels: Any, layers: dict[str, Layer]
) -> dict[str, jax.Array]:
    """A picture of each world's meshes."""
    count, each = facets.solid.shape
    listed = jax.tree.map(lambda x: x.reshape(count * each, -1), facets.targets)
    picture = jnp.arange(count, dtype=jnp.int32).repeat(each)
    labels = jnp.broadcast_to(labels, (count, each)).ravel()
    return cast(listed, labels, picture, count, job.canvas, chunk, layers, shoot_triangles)


def _mesh_surfaces(job: Job, chunk: int, facets: Facets) -> MeshSurfaces:
    """A word has no room for a normal, so a second cast finds which triangle each pixel shows."""
    numbers = jnp.arange(facets.solid.shape[1], dtype=jnp.int32)
    layers = {"words": Layer(hits.pack_triangle, hits.NOTHING)}
    shown = hits.triangle_of(_cast_triangles(job, chunk, facets, numbers, layers)["words"])
    normals = jax.vmap(partial(jnp.take, axis=1, mode="clip"))(facets.normals, shown)
    return MeshSurfaces(normals, facets.outlines)


def _shade(
    look: Look, jitter: Jitter | None, posed: _Posed, seen: jax.Array, shader: Callable[[], Shader]
) -> jax.Array:
    """Each pixel's packed colour."""
    if look.shadows:
        return shader().studio(posed.layout)

    def flat(patterns: jax.Array | None = None) -> jax.Array:
        colours = hits.look_up(posed.surfaces.colour, posed.surfaces.sky, seen)
        return plain_light(colours, seen, patterns)

    if look.textures:
        return flat(shader().patterns())
    if jitter is None:
        return flat()
    return jax.lax.cond((jitter.texture > 0).any(), lambda: flat(shader().patterns()), flat)


def averaged(colours: jax.Array, side: int) -> jax.Array:
    """Pictures of three channels, with a pixel for each square of packed colours."""
    samples = (
        colours[:, i::side, j::side, None] >> SHIFTS & 255 for i, j in np.ndindex(side, side)
    )
    return (sum(samples, jnp.int32(side**2 // 2)) // side**2).astype(jnp.uint8)
