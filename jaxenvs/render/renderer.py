"""Pictures of worlds, from their joint positions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.core.checks import check_choice, check_count, check_shape, match_choice, unknown
from jaxenvs.core.params import FRACTION, check_value
from jaxenvs.core.transforms.batching import per_world
from jaxenvs.core.transforms.derivatives import without_derivative
from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.render.jitter import Jitter, vary_lens
from jaxenvs.render.look import Look, as_look
from jaxenvs.render.raycast.batch import Exposure, Job, draw_batch
from jaxenvs.render.raycast.colours import pack_colour
from jaxenvs.render.raycast.hits import MOST_SHAPES
from jaxenvs.render.raycast.meshes import MOST_TRIANGLES, tabulate_triangles
from jaxenvs.render.raycast.rays import MESH
from jaxenvs.render.raycast.scenery import (
    BACKGROUND,
    IDENTITY,
    Growth,
    Lens,
    Link,
    Marker,
    Scenery,
    Snapshot,
    Solid,
    camera_pose,
    link_poses,
    of_scene,
    solid_poses,
    tabulate,
)
from jaxenvs.render.raycast.textures import FINISHES, SMOOTH
from jaxenvs.render.raycast.tiles import Canvas
from jaxenvs.render.view import View, checked_view, view_pose

LARGEST_SIDE = 4096
NO_DERIVATIVE = (
    "Pictures cannot be differentiated. Draw jax.lax.stop_gradient(state), or take the gradient"
    " through the observation vector of an environment without cameras."
)
KINDS = ("rgb", "depth", "segmentation")


class _Camera(NamedTuple):
    """Any camera as arrays, so that one program draws from them all.

    Attributes:
        lenses: The camera in each scene, as a table. For a `view`, that is only its mount.
        number: Tells named cameras apart, so that each has its own jitter.
    """

    lenses: Lens
    view: View | None
    number: int

    def lens(self, snapshot: Snapshot, jitter: Jitter | None) -> Lens:
        lens = of_scene(self.lenses, snapshot.scene_index)
        if (view := self.view) is not None:
            half_height = jnp.tan(jnp.radians(view.fovy) / 2)
            half_height = jnp.where((view.fovy > 0) & (view.fovy < 180), half_height, jnp.nan)
            lens = lens._replace(offset=view_pose(view)[..., None], half_height=half_height[None])
        return lens if jitter is None else vary_lens(jitter, lens, self.number)


class Renderer:
    """Draws one world, which may be of any of several models. Use `jax.vmap` for a batch.

    In a batch that mixes models, rays are cast only at the shapes of each world's own model.

    Args:
        models: `mujoco.MjModel`s of planes, boxes, spheres, capsules, cylinders, ellipsoids and
            meshes.
        markers: For each model, its markers. Every model must have the same number.
        finishes: For looks with textures: which colours are "wood", "floor" or "metal".

    Attributes:
        cameras: The names of the cameras that every model has.
        segment_names: The body or marker that each id of a segmentation stands for.
    """

    def __init__(
        self,
        models: Sequence[Any],
        markers: Sequence[Sequence[Marker]] = (),
        finishes: Mapping[Any, str] | None = None,
    ) -> None:
        self._finishes = {pack_colour(rgba): name for rgba, name in (finishes or {}).items()}
        for name in self._finishes.values():
            check_choice("finish", name, FINISHES)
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
        if (most := max(sum(len(x.corners) for x in s.forms) for s in scenes)) > MOST_TRIANGLES:
            raise ValueError(f"The renderer draws up to {MOST_TRIANGLES} triangles, not {most}.")
        self._links = tabulate([scene.links for scene in scenes], Link())
        self._depth = max(len(s.chain(link)) for s in scenes for link in range(len(s.links)))
        self._sizes = (max(m.nq for m in models), max(m.nmocap for m in models), len(markers[0]))

    def rgb(self, snapshot: Snapshot, camera: str | View, width: int, height: int) -> jax.Array:
        """A shaded uint8 picture of shape (height, width, 3)."""
        return self.draw(snapshot, camera, width, height, ["rgb"])["rgb"]

    def depth(self, snapshot: Snapshot, camera: str | View, width: int, height: int) -> jax.Array:
        """Metres along the camera's axis, up to 50, as float32 of shape (height, width)."""
        return self.draw(snapshot, camera, width, height, ["depth"])["depth"]

    def segmentation(
        self, snapshot: Snapshot, camera: str | View, width: int, height: int
    ) -> jax.Array:
        """Indices into `segment_names`, as int32 of shape (height, width)."""
        return self.draw(snapshot, camera, width, height, ["segmentation"])["segmentation"]

    def draw(
        self,
        snapshot: Snapshot,
        camera: str | View,
        width: int,
        height: int,
        kinds: Sequence[str] = KINDS,
        *,
        look: str | Look = "plain",
        jitter: Jitter | None = None,
    ) -> dict[str, jax.Array]:
        """Any of "rgb", "depth" and "segmentation", by name, from one cast of the rays."""
        check_kinds(kinds, KINDS)
        if "rgb" in kinds and (textured := [x for scene in self._scenes for x in scene.textured]):
            raise ValueError(
                f"The renderer cannot draw the texture on the body {textured[0]!r}. For the"
                " materials' plain colours, set `model.mat_texid[:] = -1` before making it."
            )
        _check_size(width, height)
        look, arrays = as_look(look), self._camera(camera)
        inputs = (
            not arrays.lenses.link.any(),
            self._checked(snapshot),
            arrays,
            _checked_jitter(jitter),
        )
        pictures, side = {}, look.antialias
        if side > 1 and "rgb" in kinds:
            if max(width, height) * side > LARGEST_SIDE:
                raise ValueError(
                    f"With antialias={side}, a side can be at most {LARGEST_SIDE // side}, not"
                    f" {max(width, height)}."
                )
            canvas = Canvas(int(width) * side, int(height) * side)
            pictures = self._draw(frozenset(["rgb"]), canvas, look, *inputs)
        # A mean of depths or of ids would be false, so those always have one ray to a pixel.
        if rest := frozenset(kinds).difference(pictures):
            look = replace(look, antialias=1) if "rgb" in rest else Look()
            pictures |= self._draw(rest, Canvas(int(width), int(height)), look, *inputs)
        return pictures

    def locate(
        self, snapshot: Snapshot, camera: str | View, jitter: Jitter | None = None
    ) -> tuple[jax.Array, jax.Array]:
        """A camera's global 4 x 4 pose with MuJoCo's axes, and the tangent of half its `fovy`."""
        return self._locate(self._checked(snapshot), self._camera(camera), _checked_jitter(jitter))

    def solids(self, snapshot: Snapshot) -> Solid:
        """The shapes that a picture shows, along each array's last axis, with global `offset`s."""
        return self._solids(self._checked(snapshot))

    def meshes(self, scene_index: int) -> dict[int, np.ndarray]:
        """By its place in `solids`, each mesh's (triangles, 3, 3) corners, in units of its size."""
        scene = self._scenes[scene_index]
        places = [place for place, solid in enumerate(scene.solids) if solid.kind == MESH]
        pairs = zip(places, scene.forms, strict=True)
        return {place: form.corners / scene.solids[place].size for place, form in pairs}

    def view(self, camera: str) -> View:
        """A named camera as a `View`."""
        camera = match_choice("camera", camera, self.cameras)
        self._camera(camera)
        first, *others = (
            _view_of(model, camera, scene.lenses[camera])
            for model, scene in zip(self.models, self._scenes, strict=True)
        )
        if any(other != first for other in others):
            raise ValueError(f"The camera {camera!r} is not the same in every scene.")
        return first

    def check_view(self, camera: str | View, width: int, height: int) -> None:
        """Raise a `ValueError` unless such a picture can be drawn."""
        self._camera(camera)
        _check_size(width, height)

    def _camera(self, camera: str | View) -> _Camera:
        if isinstance(camera, View):
            view = checked_view(camera)
            lenses = [Lens(link, IDENTITY, view.tracking, 1.0) for link in self._mounts(view.body)]
            # Without its body, so that all bodies share a program.
            view = replace(view, body=None, tracking=False)
        else:
            camera = match_choice("camera", camera, self.cameras)
            view, lenses = None, [scene.lenses[camera] for scene in self._scenes]
            if any(lens is None for lens in lenses):
                raise ValueError(
                    f"The camera {camera!r} must be fixed or track its body, and be a perspective"
                    " one that is set by fovy alone."
                )
        number = 0 if isinstance(camera, View) else 1 + self.cameras.index(camera)
        return _Camera(tabulate([[lens] for lens in lenses], lenses[0]), view, number)

    def _mounts(self, body: str | None) -> list[int]:
        """The body's link in each scene."""
        if body is None:
            return [0] * len(self.models)
        ids = [mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, body) for model in self.models]
        if min(ids) < 0:
            names = [{model.body(i).name for i in range(model.nbody)} for model in self.models]
            what = "body" if len(names) == 1 else "body, of those in every scene,"
            raise unknown(what, body, sorted(set.intersection(*names) - {""}))
        return [scene.body_links[index] for scene, index in zip(self._scenes, ids, strict=True)]

    def _checked(self, snapshot: Snapshot) -> Snapshot:
        sizes = dict(snapshot.sizes or {})
        snapshot = Snapshot(*map(jnp.asarray, snapshot[:4]))._replace(sizes=sizes)
        for name in snapshot.sizes:
            check_choice(
                "body", name, {m.body(i).name for m in self.models for i in range(m.nbody)}
            )
        nq, nmocap, markers = self._sizes
        qpos, mocap_pos, marker_pos, index = (part.shape for part in snapshot[:4])
        fits = len(qpos) == 1 and qpos >= (nq,) and mocap_pos[1:] == (3,)
        if not (fits and mocap_pos[0] >= nmocap and (marker_pos, index) == ((markers, 3), ())):
            raise ValueError(
                f"One world's snapshot has shapes {(nq,), (nmocap, 3), (markers, 3), ()}, not"
                f" {qpos, mocap_pos, marker_pos, index}. Use jax.vmap for a batch."
            )
        if not isinstance(snapshot.scene_index, jax.core.Tracer):
            check_choice("scene_index", snapshot.scene_index.item(), range(len(self.models)))
        return snapshot

    @owned_jit()
    def _locate(
        self, snapshot: Snapshot, camera: _Camera, jitter: Jitter | None
    ) -> tuple[Any, Any]:
        lens = camera.lens(snapshot, jitter)
        frames = link_poses(of_scene(self._links, snapshot.scene_index), self._depth, snapshot)
        return camera_pose(frames, lens)[..., 0], lens.half_height[0]

    @owned_jit(1, 2, 3, 4)
    def _draw(
        self,
        kinds: frozenset[str],
        canvas: Canvas,
        look: Look,
        is_camera_fixed: bool,
        snapshot: Snapshot,
        camera: _Camera,
        jitter: Jitter | None,
    ) -> dict[str, jax.Array]:
        scenes = self._scenes
        still = [solid for solid in scenes[0].solids if solid.link == 0 and is_camera_fixed]
        still = [solid for solid in still if solid.kind != MESH]
        shared = [solid for solid in still if all(solid in scene.solids for scene in scenes)]
        solids = [shared + [x for x in scene.solids if x not in shared] for scene in scenes]
        by_colour = {x: FINISHES[name] for x, name in self._finishes.items() if look.textures}
        finishes = [[by_colour.get(x.colour, SMOOTH) for x in each] for each in solids]
        tables = tabulate(solids, Solid()), tabulate(finishes, SMOOTH)
        triangles = tabulate_triangles([(x, s.forms) for x, s in zip(solids, scenes, strict=True)])
        job = Job(self._links, self._depth, *tables, len(shared), kinds, canvas, look, triangles)
        job = job._replace(growth=self._growth(solids, snapshot))
        world = Exposure(snapshot, camera.lens(snapshot, jitter), jitter)
        return per_world(partial(draw_batch, job))(without_derivative(world, NO_DERIVATIVE))

    @owned_jit()
    def _solids(self, snapshot: Snapshot) -> Solid:
        every = [scene.solids for scene in self._scenes]
        links, solids = of_scene((self._links, tabulate(every, Solid())), snapshot.scene_index)
        frames = link_poses(links, self._depth, snapshot)
        poses, factor = solid_poses(frames, solids, self._growth(every, snapshot), snapshot)
        return solids._replace(size=solids.size * factor, link=0 * solids.link, offset=poses)

    def _growth(self, solids: Sequence[Sequence[Solid]], snapshot: Snapshot) -> Growth | None:
        if not (names := sorted(snapshot.sizes)):
            return None
        every = zip(self._scenes, self.models, solids, strict=True)
        growth = [[scene.growth(model, x, names) for x in own] for scene, model, own in every]
        return tabulate(growth, Growth())


def check_kinds(kinds: Sequence[str], valid: Sequence[str]) -> None:
    if isinstance(kinds, str) or not kinds:
        raise ValueError(f"kinds must list one or more of {tuple(valid)}, not {kinds!r}.")
    for kind in kinds:
        check_choice("kind of picture", kind, valid)


def _check_size(width: int, height: int) -> None:
    check_count("width", width, most=LARGEST_SIDE)
    check_count("height", height, most=LARGEST_SIDE)


def _checked_jitter(jitter: Jitter | None) -> Jitter | None:
    """With fixed dtypes, so that an amount of 1 and one of 0.5 share a program."""
    if jitter is None:
        return None
    seed, *amounts = jitter
    for name, amount in zip(Jitter._fields[1:], amounts, strict=True):
        check_value(f"The {name} jitter", amount, FRACTION)
    check_shape("seed of the jitter", seed := jnp.uint32(seed), ())
    return Jitter(seed, *(jnp.asarray(amount, jnp.float32) for amount in amounts))


def _view_of(model: Any, name: str, lens: Lens) -> View:
    camera, offset, quat = model.camera(name), np.array(lens.offset), np.empty(4)
    mujoco.mju_mat2Quat(quat, offset[:3, :3].ravel())
    body = model.body(camera.bodyid[0])
    if body.id and not body.name:
        raise ValueError(f"The camera {name!r} is on a body with no name, which a View needs.")
    return View(
        pos=tuple(offset[:3, 3]),
        fovy=float(camera.fovy[0]),
        quat=tuple(quat if lens.tracking else camera.quat),
        body=body.name if body.id else None,
        tracking=bool(lens.tracking and body.id),
    )
