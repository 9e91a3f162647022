"""Every way in which the original's versions are asked for a picture."""

from typing import Any

import numpy as np

from jaxenvs.compat.metaworld.cameras import CAMERAS, StandIn
from jaxenvs.core.checks import check_choice
from jaxenvs.render import View

RENDER_MODES = ("human", "rgb_array", "depth_array")
_KINDS = {"depth_array": ("depth",), "rgbd_tuple": ("rgb", "depth")}
_OFFSCREEN = {"camera": "corner2", "width": 640, "height": 480}
USUAL_MIDDLE = (0.0, 0.524, 0.151)  # of a scene's shapes; the mean over the 50 tasks


def chosen_view(
    model: Any, camera_name: Any, camera_id: int | None, width: int | None, height: int | None
) -> dict[str, Any]:
    """Those of the keywords that are given, as `env.render` takes them."""
    if camera_name is not None and camera_id is not None:
        raise ValueError("Give camera_name or camera_id, not both.")
    view = {"camera": camera_name, "width": width, "height": height}
    view = {name: value for name, value in view.items() if value is not None}
    if camera_id is not None:
        view["camera"] = None if camera_id == -1 else model.camera_id2name(camera_id)
    return view


def offscreen(member: Any, view: dict[str, Any]) -> np.ndarray:
    """What version 2's `render(offscreen=True)` gives."""
    return _bottom_row_first(member._render("rgb_array", **_OFFSCREEN | view))


def as_original(member: Any, mode: str, view: dict[str, Any]) -> Any:
    """A picture through the member's `model`, with depth as OpenGL gives it."""
    check_choice("render mode", mode, (*RENDER_MODES, "rgbd_tuple"))
    env, model = member.jax_env, member.model
    if not isinstance(view["camera"], View):
        view["camera"] = model._view(env, view["camera"], member._middle)
    drawn = env.render_all(member.state, member.params, kinds=_KINDS.get(mode, ("rgb",)), **view)
    if mode == "human":
        return member._window.show(np.array(drawn["rgb"]))
    if mode == "rgb_array":
        return np.array(drawn["rgb"])
    depth = model._depth_buffer(np.asarray(drawn["depth"]))
    return depth if mode == "depth_array" else (np.array(drawn["rgb"]), depth)


class Sim(StandIn):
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
        view = chosen_view(self.model, None, None, width, height) | {"camera": camera_name}
        if mode == "window":
            return self._env._render("human", **view)
        if depth:
            return tuple(map(_bottom_row_first, self._env._render("rgbd_tuple", **view)))
        return _bottom_row_first(self._env._render("rgb_array", **view))


class MujocoRenderer(StandIn):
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
