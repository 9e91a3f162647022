"""Every way in which the original's versions are asked for a picture."""

from functools import cached_property
from typing import Any

import numpy as np

from jaxenvs.compat.metaworld.cameras import CAMERAS, Model, StandIn
from jaxenvs.compat.metaworld.gymnasium_env import MetaWorldEnv
from jaxenvs.core.checks import check_choice
from jaxenvs.render import View

RENDER_MODES = ("human", "rgb_array", "depth_array")
_KINDS = {"depth_array": ("depth",), "rgbd_tuple": ("rgb", "depth")}
_OFFSCREEN_CAMERA, _OFFSCREEN_SIZE = "corner2", (640, 480)
_USUAL_MIDDLE = (0.0, 0.524, 0.151)  # the mean over the 50 tasks


class Pictures(MetaWorldEnv):
    """Draws through the cameras of `model`, which are turned as the original's are."""

    @cached_property
    def model(self) -> Model:
        """The cameras: `cam_pos`, `cam_quat`, `cam_fovy` and `camera(name)`."""
        return Model(self._stage.model, self._task_now)

    @property
    def sim(self) -> "_Sim":
        """mujoco-py's simulator, with `model` and `render`."""
        return _Sim(_env=self, model=self.model)

    @property
    def mujoco_renderer(self) -> "_Renderer":
        """Gymnasium's renderer, with `render`, `camera_id`, `width` and `height`."""
        return _Renderer(_env=self, model=self.model)

    def render(
        self,
        mode: str | bool | None = None,
        camera_name: str | View | None = None,
        resolution: tuple[int, int] | None = None,
        *,
        offscreen: bool | None = None,
        camera_id: int | None = None,
        width: int | None = None,
        height: int | None = None,
    ) -> Any:
        """A picture in `mode`, by default the `render_mode`, with the top row first.

        `offscreen=True` is version 2's spelling, and gives the bottom row first, as that did.
        The camera and the size are for this call alone. `resolution` is a width and a height.
        """
        if isinstance(mode, bool) and offscreen is None:
            mode, offscreen = None, mode
        if mode is not None and offscreen is not None:
            raise ValueError("Give render() a mode or offscreen, not both.")
        if resolution is not None:
            if (width, height) != (None, None) or np.shape(resolution) != (2,):
                raise ValueError("Give render() resolution=(width, height), or width and height.")
            width, height = resolution
        if offscreen:
            view = self._chosen_view(camera_name, camera_id, width, height)
            usual = dict(zip(("width", "height"), _OFFSCREEN_SIZE, strict=True))
            view = {"camera": _OFFSCREEN_CAMERA} | usual | view
            return _bottom_row_first(self._render("rgb_array", **view))
        mode = "human" if offscreen is not None else mode or self.render_mode
        if mode is None and not self._old_gym:
            raise ValueError("Give a render_mode to the constructor, or a mode to render().")
        view = self._chosen_view(camera_name, camera_id, width, height)
        return self._render(str(mode or "human"), **view)

    def _chosen_view(
        self, camera_name: Any, camera_id: int | None, width: int | None, height: int | None
    ) -> dict[str, Any]:
        if camera_name is not None and camera_id is not None:
            raise ValueError("Give camera_name or camera_id, not both.")
        view = {"camera": camera_name, "width": width, "height": height}
        view = {name: value for name, value in view.items() if value is not None}
        if camera_id is not None:
            view["camera"] = None if camera_id == -1 else self.model.camera_id2name(camera_id)
        return view

    @cached_property
    def _middle(self) -> np.ndarray:
        """The median of the original's shapes at the first picture, where its free camera aims."""
        if self.jax_env.look == "original":
            return self.jax_env._original_pictures.middle(self.state)
        return np.array(_USUAL_MIDDLE)

    def _render(self, mode: str, **view: Any) -> Any:
        check_choice("render mode", mode, (*RENDER_MODES, "rgbd_tuple"))
        env, view = self.jax_env, self._view | view
        if not isinstance(view["camera"], View):
            view["camera"] = self.model._view(env, view["camera"], self._middle)
        drawn = env.render_all(self.state, self.params, kinds=_KINDS.get(mode, ("rgb",)), **view)
        if mode == "human":
            return self._window.show(np.array(drawn["rgb"]))
        if mode == "rgb_array":
            return np.array(drawn["rgb"])
        depth = self.model._depth_buffer(np.asarray(drawn["depth"]))
        return depth if mode == "depth_array" else (np.array(drawn["rgb"]), depth)


class _Sim(StandIn):
    _what = "sim"
    _instead = "It has `model` and `render`. Use get_env_state, set_env_state and _get_site_pos."

    def render(
        self,
        width: int | None = None,
        height: int | None = None,
        *,
        camera_name: str | None = None,
        depth: bool = False,
        mode: str = "offscreen",
        device_id: int = -1,
        segmentation: bool = False,
    ) -> Any:
        """The bottom row is first. `device_id` chose a GPU for OpenGL, and changes no pixel."""
        check_choice("mode of sim.render", mode, ("offscreen", "window"))
        if segmentation:
            raise ValueError(
                "Our shapes are not the original's, so their ids would mislead. Use"
                " env.jax_env.render_segmentation(env.state) and env.jax_env.segment_names."
            )
        view = self._env._chosen_view(None, None, width, height) | {"camera": camera_name}
        if mode == "window":
            return self._env._render("human", **view)
        if depth:
            return tuple(map(_bottom_row_first, self._env._render("rgbd_tuple", **view)))
        return _bottom_row_first(self._env._render("rgb_array", **view))


class _Renderer(StandIn):
    _what = "mujoco_renderer"
    _instead = "It has render, camera_id, width and height. Move a camera through env.model."

    @property
    def camera_id(self) -> int:
        name = self._env.camera_name
        return -1 if name is None else CAMERAS.index(name)

    @property
    def width(self) -> int:
        return self._env.width

    @property
    def height(self) -> int:
        return self._env.height

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("camera_id", "width", "height"):
            setattr(self._env, name, None if (name, value) == ("camera_id", -1) else value)
        else:
            super().__setattr__(name, value)

    def render(
        self, render_mode: str, camera_id: int | None = None, camera_name: str | None = None
    ) -> Any:
        return self._env.render(render_mode, camera_name, camera_id=camera_id)


def _bottom_row_first(picture: np.ndarray) -> np.ndarray:
    return picture[::-1].copy()  # Torch refuses a negative stride.
