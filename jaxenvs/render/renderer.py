"""Pictures of worlds, from their joint positions."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from jaxenvs.core.batching import per_world
from jaxenvs.core.checks import check_choice, check_count, unknown
from jaxenvs.core.programs import owned_jit
from jaxenvs.render.batch import Job, World, draw_batch
from jaxenvs.render.scenery import (
    BACKGROUND,
    IDENTITY,
    Lens,
    Link,
    Marker,
    Scenery,
    Snapshot,
    Solid,
    camera_pose,
    link_poses,
    of_scene,
    tabulate,
)
from jaxenvs.render.tiles import Canvas
from jaxenvs.render.view import View, checked_view, view_pose
from jaxenvs.render.words import MOST_SHAPES

LARGEST_SIDE = 4096
KINDS = ("rgb", "depth", "segmentation")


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
    ) -> dict[str, jax.Array]:
        """Any of "rgb", "depth" and "segmentation", by name, from one cast of the rays."""
        check_kinds(kinds, KINDS)
        if "rgb" in kinds and (textured := [x for scene in self._scenes for x in scene.textured]):
            raise ValueError(
                f"The renderer cannot draw the texture on the body {textured[0]!r}. For the"
                " materials' plain colours, set `model.mat_texid[:] = -1` before making it."
            )
        _check_size(width, height)
        lenses, view = self._lenses(camera)
        is_fixed = not lenses.link.any()
        canvas, snapshot = Canvas(int(width), int(height)), self._checked(snapshot)
        return self._draw(frozenset(kinds), canvas, is_fixed, snapshot, lenses, view)

    def locate(self, snapshot: Snapshot, camera: str | View) -> tuple[jax.Array, jax.Array]:
        """A camera's global 4 x 4 pose with MuJoCo's axes, and the tangent of half its `fovy`."""
        return self._locate(self._checked(snapshot), *self._lenses(camera))

    def view(self, camera: str) -> View:
        """A named camera as a `View`."""
        check_choice("camera", camera, self.cameras)
        self._lenses(camera)
        first, *others = (
            _view_of(model, camera, scene.lenses[camera])
            for model, scene in zip(self.models, self._scenes, strict=True)
        )
        if any(other != first for other in others):
            raise ValueError(f"The camera {camera!r} is not the same in every scene.")
        return first

    def check_view(self, camera: str | View, width: int, height: int) -> None:
        """Raise a `ValueError` unless such a picture can be drawn."""
        self._lenses(camera)
        _check_size(width, height)

    def _lenses(self, camera: str | View) -> tuple[Lens, View | None]:
        """The camera in each scene, as a table. For a `View`, that is only its mount."""
        if isinstance(camera, View):
            view = checked_view(camera)
            lenses = [Lens(link, IDENTITY, view.tracking, 1.0) for link in self._mounts(view.body)]
            view = view.replace(body=None, tracking=False)  # so that all bodies share a program
        else:
            check_choice("camera", camera, self.cameras)
            view, lenses = None, [scene.lenses[camera] for scene in self._scenes]
            if any(lens is None for lens in lenses):
                raise ValueError(
                    f"The camera {camera!r} must be fixed or track its body, and be a perspective"
                    " one that is set by fovy alone."
                )
        return tabulate([[lens] for lens in lenses], lenses[0]), view

    def _mounts(self, body: str | None) -> list[int]:
        """The body's link in each scene."""
        if body is None:
            return [0] * len(self.models)
        ids = [mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, body) for model in self.models]
        if min(ids) < 0:
            names = [{model.body(i).name for i in range(model.nbody)} for model in self.models]
            what = "body" if len(names) == 1 else "body, of those in every scene,"
            raise unknown(what, body, sorted(set.intersection(*names) - {""}))
        return [scene.link_of(index) for scene, index in zip(self._scenes, ids, strict=True)]

    def _checked(self, snapshot: Snapshot) -> Snapshot:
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
        return snapshot

    @owned_jit()
    def _locate(self, snapshot: Snapshot, lenses: Lens, view: View | None) -> tuple[Any, Any]:
        lens = _own_lens(snapshot, lenses, view)
        frames = link_poses(of_scene(self._links, snapshot.scene_index), self._depth, snapshot)
        return camera_pose(frames, lens)[..., 0], lens.half_height[0]

    @owned_jit(1, 2, 3)
    def _draw(
        self,
        kinds: frozenset[str],
        canvas: Canvas,
        is_fixed: bool,
        snapshot: Snapshot,
        lenses: Lens,
        view: View | None,
    ) -> dict[str, jax.Array]:
        scenes = self._scenes
        still = [solid for solid in scenes[0].solids if solid.link == 0 and is_fixed]
        shared = [solid for solid in still if all(solid in scene.solids for scene in scenes)]
        solids = [shared + [x for x in scene.solids if x not in shared] for scene in scenes]
        job = Job(self._links, self._depth, tabulate(solids, Solid()), len(shared), kinds, canvas)
        world = World(snapshot, _own_lens(snapshot, lenses, view))
        return per_world(partial(draw_batch, job))(world)


def check_kinds(kinds: Sequence[str], valid: Sequence[str]) -> None:
    if isinstance(kinds, str) or not kinds:
        raise ValueError(f"kinds must list one or more of {tuple(valid)}, not {kinds!r}.")
    for kind in kinds:
        check_choice("kind of picture", kind, valid)


def _check_size(width: int, height: int) -> None:
    check_count("width", width, most=LARGEST_SIDE)
    check_count("height", height, most=LARGEST_SIDE)


def _own_lens(snapshot: Snapshot, lenses: Lens, view: View | None) -> Lens:
    lens = of_scene(lenses, snapshot.scene_index)
    if view is None:
        return lens
    half_height = jnp.tan(jnp.radians(view.fovy) / 2)
    half_height = jnp.where((view.fovy > 0) & (view.fovy < 180), half_height, jnp.nan)
    return lens._replace(offset=view_pose(view)[..., None], half_height=half_height[None])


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
