"""The base class that gives an environment its `render` methods."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp

from jaxenvs.core.checks import check_choice, check_shape
from jaxenvs.core.params import FRACTION, Rule, check_value
from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.physics.rotations import matrix_to_quat
from jaxenvs.render.jitter import Jitter
from jaxenvs.render.look import LOOKS, Look, is_ray_cast
from jaxenvs.render.projection import extrinsic_matrix, intrinsic_matrix, point_cloud
from jaxenvs.render.raycast.scenery import Snapshot, Solid
from jaxenvs.render.renderer import KINDS, Renderer, check_kinds
from jaxenvs.render.view import View, is_traced

_SIDE = 480


class Renderable:
    """Gives an environment pictures of its states, under `jit` and `vmap`.

    List it before the environment's other bases, set `default_camera`, and write
    `_make_renderer` and `_snapshot`. A `camera` is one of `cameras`, a `View`, or None for the
    default one. For a look that something else draws, add its name to `looks` and write `_paint`.
    """

    default_camera: str
    looks: tuple[str, ...] = tuple(LOOKS)
    look: Any = "plain"
    film_look: str | None = None  # one of its own looks, for films and the viewer

    def _choose_look(self, look: Any) -> None:
        self._check_look(look)
        self.look = look

    def _check_look(self, look: Any) -> None:
        if not isinstance(look, Look):
            check_choice("look", look, self.looks)

    def _make_renderer(self) -> Renderer:
        raise NotImplementedError

    def _snapshot(self, state: Any, params: Any) -> Snapshot:
        raise NotImplementedError

    def _jitter(self, state: Any, params: Any) -> Jitter | None:
        """The world's visual randomisation, if the environment has any."""
        return None

    def _paint(
        self, kinds: Sequence[str], state: Any, params: Any, view: View, size: Any, look: str
    ) -> dict[str, jax.Array]:
        """One world's pictures in a look of the family's own. `view` is global, with a `quat`."""
        raise NotImplementedError

    @cached_property
    def renderer(self) -> Renderer:
        return self._make_renderer()

    @cached_property
    def cameras(self) -> Sequence[str]:
        return self.renderer.cameras

    @property
    def segment_names(self) -> tuple[str, ...]:
        """The body or marker that each id of a segmentation stands for. 0 is the background."""
        return self.renderer.segment_names

    def render(
        self,
        state: Any,
        params: Any = None,
        camera: str | View | None = None,
        width: int = _SIDE,
        height: int = _SIDE,
        *,
        look: Any = None,
    ) -> jax.Array:
        """A uint8 picture of shape (height, width, 3), in `look` or else the environment's."""
        return self.render_all(state, params, camera, width, height, ["rgb"], look=look)["rgb"]

    def render_depth(
        self,
        state: Any,
        params: Any = None,
        camera: str | View | None = None,
        width: int = _SIDE,
        height: int = _SIDE,
    ) -> jax.Array:
        """Metres along the camera's axis, up to 50, as float32 of shape (height, width)."""
        return self.render_all(state, params, camera, width, height, ["depth"])["depth"]

    def render_segmentation(
        self,
        state: Any,
        params: Any = None,
        camera: str | View | None = None,
        width: int = _SIDE,
        height: int = _SIDE,
    ) -> jax.Array:
        """Indices into `segment_names`, as int32 of shape (height, width)."""
        kind = "segmentation"
        return self.render_all(state, params, camera, width, height, [kind])[kind]

    def render_points(
        self,
        state: Any,
        params: Any = None,
        camera: str | View | None = None,
        width: int = _SIDE,
        height: int = _SIDE,
    ) -> jax.Array:
        """The global point that each pixel shows, as float32 of shape (height, width, 3)."""
        return self.render_all(state, params, camera, width, height, ["points"])["points"]

    def render_all(
        self,
        state: Any,
        params: Any = None,
        camera: str | View | None = None,
        width: int = _SIDE,
        height: int = _SIDE,
        kinds: Sequence[str] = KINDS,
        *,
        look: Any = None,
    ) -> dict[str, jax.Array]:
        """Any of "rgb", "depth", "segmentation" and "points", by name, from one cast of rays."""
        check_kinds(kinds, (*KINDS, "points"))
        look = self.look if look is None else look
        self._check_look(look)
        camera = self._camera(camera)
        self.renderer.check_view(camera, width, height)
        drawn = tuple(x for x in KINDS if x in kinds or (x == "depth" and "points" in kinds))
        if is_ray_cast(look):
            snapshot, jitter = self._world(state, params, look)
            size = width, height
            pictures = self.renderer.draw(snapshot, camera, *size, drawn, look=look, jitter=jitter)
        else:
            view = _global_view(*self._locate(state, params, camera))
            _, jitter = self._world(state, params, look)
            pictures = self._paint(drawn, state, params, view, (width, height), look)
            if jitter is not None and "rgb" in drawn:
                # A traced amount cannot be refused, and a black picture cannot be overlooked.
                is_ignored = (jitter.colour != 0) | (jitter.texture != 0) | (jitter.light != 0)
                pictures["rgb"] = jnp.where(is_ignored, 0, pictures["rgb"])
        if "points" in kinds:
            pictures["points"] = _points(pictures["depth"], *self._locate(state, params, camera))
        return {kind: pictures[kind] for kind in kinds}

    def solids(self, state: Any, params: Any = None) -> Solid:
        """The shapes of a state, in their places, as `Renderer.solids` gives them."""
        return self.renderer.solids(self._take_snapshot(state, params))

    def meshes(self, state: Any, params: Any = None) -> dict[int, Any]:
        """The triangles of those that are meshes, as `Renderer.meshes`. Not for use under `jit`."""
        return self.renderer.meshes(int(self._take_snapshot(state, params).scene_index))

    def camera_view(self, camera: str | None = None) -> View:
        """A named camera as a `View`, to be moved with `replace`."""
        return self.renderer.view(self.default_camera if camera is None else camera)

    def intrinsics(
        self,
        state: Any,
        params: Any = None,
        camera: str | View | None = None,
        width: int = _SIDE,
        height: int = _SIDE,
    ) -> jax.Array:
        """The 3 x 3 matrix from the camera's frame to (column, row, 1) times depth, as OpenCV's."""
        self.renderer.check_view(self._camera(camera), width, height)
        return intrinsic_matrix(self._locate(state, params, camera)[1], width, height)

    def extrinsics(
        self, state: Any, params: Any = None, camera: str | View | None = None
    ) -> jax.Array:
        """The 4 x 4 matrix from the global frame to the camera's: x right, y down and z ahead."""
        return extrinsic_matrix(self._locate(state, params, camera)[0])

    def _camera(self, camera: str | View | None) -> str | View:
        return self.default_camera if camera is None else camera

    def _locate(self, state: Any, params: Any, camera: str | View | None) -> tuple[Any, Any]:
        snapshot, jitter = self._world(state, params, "plain")
        return self.renderer.locate(snapshot, self._camera(camera), jitter)

    def _world(self, state: Any, params: Any, look: Any) -> tuple[Snapshot, Jitter | None]:
        check_shape("state's time", state.time, ())
        if (jitter := self._jitter(state, params)) is not None:
            for (name, rule), amount in zip(jitter_rules(look).items(), jitter[1:], strict=True):
                check_value(f"params.{name}", amount, rule)
            # Inside a program that is being compiled anyway, known zeros need no code at all.
            if is_traced(state.time) and not any(is_traced(x) or x for x in jitter[1:]):
                jitter = None
        return self._take_snapshot(state, params), jitter

    @owned_jit()
    def _take_snapshot(self, state: Any, params: Any) -> Snapshot:
        return self._snapshot(state, params)


def jitter_rules(look: Any) -> dict[str, Rule]:
    """The values that the params of visual randomisation may have, in the order of `Jitter`."""
    unable = Rule(lambda x: x == 0, f"0 with look={look!r}, which can vary only its camera")
    shading = FRACTION if is_ray_cast(look) else unable
    names = "colour_jitter", "texture_jitter", "light_jitter"
    return dict.fromkeys(names, shading) | {"camera_jitter": FRACTION}


@jax.jit
def _global_view(pose: jax.Array, half_height: jax.Array) -> View:
    fovy = jnp.degrees(2 * jnp.arctan(half_height))
    return View(pose[:3, 3], fovy=fovy, quat=matrix_to_quat(pose[:3, :3]))


@jax.jit
def _points(depth: jax.Array, pose: jax.Array, half_height: jax.Array) -> jax.Array:
    intrinsics = intrinsic_matrix(half_height, depth.shape[1], depth.shape[0])
    return point_cloud(depth, intrinsics, extrinsic_matrix(pose))
