"""The base class that gives an environment its `render` methods."""

from functools import cached_property
from typing import Any

import jax

from jaxenvs.core.checks import check_choice, check_shape
from jaxenvs.core.programs import owned_jit
from jaxenvs.render.renderer import Renderer
from jaxenvs.render.scenery import Snapshot

_SIDE = 480


class Renderable:
    """Gives an environment pictures of its states, under `jit` and `vmap`.

    List it before the environment's other bases, set `default_camera`, and write
    `_make_renderer` and `_snapshot`. A `camera` of None is the default one.
    """

    default_camera: str
    look: Any = "plain"

    def _choose_look(self, look: Any) -> None:
        check_choice("look", look, ("plain",))
        self.look = look

    def _make_renderer(self) -> Renderer:
        raise NotImplementedError

    def _snapshot(self, state: Any, params: Any) -> Snapshot:
        raise NotImplementedError

    @cached_property
    def renderer(self) -> Renderer:
        return self._make_renderer()

    @property
    def cameras(self) -> tuple[str, ...]:
        return self.renderer.cameras

    @property
    def segment_names(self) -> tuple[str, ...]:
        """The body or marker that each id of a segmentation stands for. 0 is the background."""
        return self.renderer.segment_names

    def render(
        self,
        state: Any,
        params: Any = None,
        camera: str | None = None,
        width: int = _SIDE,
        height: int = _SIDE,
    ) -> jax.Array:
        """A shaded uint8 picture of shape (height, width, 3)."""
        return self._picture("rgb", state, params, camera, width, height)

    def render_depth(
        self,
        state: Any,
        params: Any = None,
        camera: str | None = None,
        width: int = _SIDE,
        height: int = _SIDE,
    ) -> jax.Array:
        """Metres along the camera's axis, up to 50, as float32 of shape (height, width)."""
        return self._picture("depth", state, params, camera, width, height)

    def render_segmentation(
        self,
        state: Any,
        params: Any = None,
        camera: str | None = None,
        width: int = _SIDE,
        height: int = _SIDE,
    ) -> jax.Array:
        """Indices into `segment_names`, as int32 of shape (height, width)."""
        return self._picture("segmentation", state, params, camera, width, height)

    def _picture(
        self, mode: str, state: Any, params: Any, camera: str | None, width: int, height: int
    ) -> jax.Array:
        camera = self.default_camera if camera is None else camera
        self.renderer.check_view(camera, width, height)
        check_shape("state's time", state.time, ())
        return getattr(self.renderer, mode)(
            self._take_snapshot(state, params), camera, width, height
        )

    @owned_jit()
    def _take_snapshot(self, state: Any, params: Any) -> Snapshot:
        return self._snapshot(state, params)
