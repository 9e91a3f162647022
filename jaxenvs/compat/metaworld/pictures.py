"""Every way in which the original's versions are asked for a picture."""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any

import numpy as np

from jaxenvs.compat.metaworld.cameras import CAMERAS, Model, model_of
from jaxenvs.compat.metaworld.names import WITHOUT_GOAL_SITE
from jaxenvs.compat.metaworld.simulator import Data, WithSimulator
from jaxenvs.compat.refusals import StandIn
from jaxenvs.core.checks import check_choice
from jaxenvs.render import View

RENDER_MODES = ("human", "rgb_array", "depth_array")
_KINDS = {"depth_array": ("depth",), "rgbd_tuple": ("rgb", "depth")}
_OFFSCREEN = {"camera": "corner2", "width": 640, "height": 480}
_RENDERERS_VIEW = ("camera_id", "width", "height")
_USUAL_MIDDLE = (0.0, 0.524, 0.151)  # of a scene's shapes; the mean over the 50 tasks


def _offscreen_first_in_old_gym(render: Callable[..., Any]) -> Callable[..., Any]:
    """Version 2's first argument was `offscreen`, so the mode that a wrapper passes was true."""

    @wraps(render)
    def translated(self: Any, *arguments: Any, **options: Any) -> Any:
        if self._old_gym and arguments and arguments[0] not in (None, False, *_KINDS):
            arguments = True, *arguments[1:]
        return render(self, *arguments, **options)

    return translated


class WithPictures(WithSimulator):
    """The part of `SawyerXYZEnv` that draws, through the cameras of `model`."""

    _is_upright = False  # whether it draws as our other environments do, and not as the original
    _goal_is_hidden_at: Any = None

    @property
    def model(self) -> Model:
        """A `mujoco.MjModel` with the cameras, which are read at each picture."""
        own, scene = vars(self), self._stage.model
        if "model" not in own:
            own["model"] = model_of(scene, self._task_now, self._is_upright)
            own["model"]._take_size(own["_view"])
        vars(own["model"])["_joint_sizes"] = {"nq": scene.nq, "nv": scene.nv}  # A task may change.
        return own["model"]

    @property
    def sim(self) -> "Sim":
        """mujoco-py's simulator, with `model`, `data`, `render`, `get_state` and `set_state`."""
        return Sim(_env=self, model=self.model)

    @property
    def mujoco_renderer(self) -> "MujocoRenderer":
        """Gymnasium's renderer, with `render`, `camera_id`, `width` and `height`."""
        return MujocoRenderer(_env=self, model=self.model)

    @mujoco_renderer.setter
    def mujoco_renderer(self, renderer: Any) -> None:
        """Scripts make a new one of Gymnasium's to change the camera or the size."""
        ours = self.mujoco_renderer
        is_plain = (
            type(renderer).__module__ in ("gymnasium.envs.mujoco.mujoco_rendering", __name__)
            and renderer.model is self.model
            and not (renderer.default_cam_config or vars(renderer).get("_vopt"))
        )
        if not is_plain:
            raise AttributeError(
                "Setting mujoco_renderer takes Gymnasium's MujocoRenderer of env.model, with no"
                " default_cam_config or visual_options. Move a camera through env.model."
            )
        for name in _RENDERERS_VIEW:
            if (value := getattr(renderer, name)) is not None:
                setattr(ours, name, value)

    @_offscreen_first_in_old_gym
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
        Under old Gym it is also what a first argument such as "rgb_array" or "human" means.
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
        view = _chosen_view(self.model, camera_name, camera_id, width, height)
        if offscreen:
            return _bottom_row_first(self._render("rgb_array", **_OFFSCREEN | view))
        mode = "human" if offscreen is not None else mode or self.render_mode
        if mode is None and self._is_upright:
            return super().render()
        if mode is None and not self._old_gym:
            raise ValueError("Give a render_mode to the constructor, or a mode to render().")
        return self._render(str(mode or "human"), **view)

    @property
    def _view(self) -> dict[str, Any]:
        """Once there is a `model`, its `offwidth` and `offheight` are the size."""
        return vars(self)["_view"] | (self.model._size if "model" in vars(self) else {})

    @_view.setter
    def _view(self, view: dict[str, Any]) -> None:
        vars(self)["_view"] = view
        if "model" in vars(self):
            self.model._take_size(view)

    def _render(self, mode: str, **view: Any) -> Any:
        model, env, view = self.model, self._env, self._view | view
        model._check_edits()
        if self._is_upright:
            name = view["camera"] or env.default_camera
            if not isinstance(name, View) and model._is_changed(name):
                view["camera"] = model._view(env, name, self._middle)
            return super()._render(mode, **view)
        check_choice("render mode", mode, (*RENDER_MODES, "rgbd_tuple"))
        if not isinstance(view["camera"], View):
            view["camera"] = model._view(env, view["camera"], self._middle)
        if self._goal_is_hidden_at == self._moment:
            env = self._batch.source.with_options(visual_targets=False).env
        drawn = env.render_all(self.state, self.params, kinds=_KINDS.get(mode, ("rgb",)), **view)
        if mode == "human":
            return self._window.show(np.array(drawn["rgb"]))
        if mode == "rgb_array":
            return np.array(drawn["rgb"])
        depth = model._depth_buffer(np.asarray(drawn["depth"]))
        return depth if mode == "depth_array" else (np.array(drawn["rgb"]), depth)

    def _set_pos_site(self, name: str, pos: Any) -> None:
        """Scripts send the goal's marker to infinity to hide it, until the next step or reset."""
        if name != "goal" or np.isfinite(pos).all() or self._is_upright:
            raise NotImplementedError(
                "Sites cannot be moved here. Hide the goal with visual_targets=False."
            )
        if self._task_now.startswith(WITHOUT_GOAL_SITE):
            raise ValueError(f"{self._task_now} has no site 'goal'. Pass visual_targets=False.")
        self._goal_is_hidden_at = self._moment

    @property
    def _moment(self) -> tuple[bytes, int]:
        """Each episode has keys of its own."""
        return self._batch.records["keys"][self._index].tobytes(), self.curr_path_length

    @cached_property
    def _middle(self) -> np.ndarray:
        """The median of the original's shapes at the first picture, where its free camera aims."""
        if self._env.look == "original":
            return self._tasks_env._original_pictures.middle(self._simulated)
        return np.array(_USUAL_MIDDLE)


class Sim(StandIn):
    _what = "sim"
    _instead = "It has model, data, render, get_state, set_state and forward."
    render_contexts = ()  # of OpenGL

    @property
    def data(self) -> Data:
        return self._env.data

    def get_state(self) -> Any:
        return self.data._joints()

    def set_state(self, state: Any) -> None:
        self._env.set_env_state((state.qpos, state.qvel))

    def forward(self) -> None:
        """Positions are worked out when they are read, so they are up to date already."""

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
        view = _chosen_view(self.model, None, None, width, height) | {"camera": camera_name}
        if mode == "window":
            return self._env._render("human", **view)
        if depth:
            return tuple(map(_bottom_row_first, self._env._render("rgbd_tuple", **view)))
        return _bottom_row_first(self._env._render("rgb_array", **view))


class MujocoRenderer(StandIn):
    _what = "mujoco_renderer"
    _instead = "It has render, camera_id, width and height. Move a camera through env.model."
    default_cam_config, max_geom = None, 1000  # which scripts pass on to a new renderer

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
        if name in _RENDERERS_VIEW:
            setattr(self._env, name, None if (name, value) == ("camera_id", -1) else value)
        else:
            super().__setattr__(name, value)

    def render(
        self, render_mode: str, camera_id: int | None = None, camera_name: str | None = None
    ) -> Any:
        view = _chosen_view(self.model, camera_name, camera_id, None, None)
        return self._env._render(render_mode, **view)

    def close(self) -> None:
        self._env._window.close()

    def _get_viewer(self, render_mode: str) -> "_Viewer":
        return _Viewer(viewport=self, render=self.render)


class _Viewer(StandIn):
    _what = "viewer"
    _instead = "It has render, viewport.width and viewport.height. Move a camera through env.model."


def _chosen_view(
    model: Model, camera_name: Any, camera_id: int | None, width: int | None, height: int | None
) -> dict[str, Any]:
    """Those of the keywords that are given, as `env.render` takes them."""
    if camera_name is not None and camera_id is not None:
        raise ValueError("Give camera_name or camera_id, not both.")
    view = {"camera": camera_name, "width": width, "height": height}
    view = {name: value for name, value in view.items() if value is not None}
    if camera_id is not None:
        view["camera"] = None if camera_id == -1 else model.camera_id2name(camera_id)
    return view


def _bottom_row_first(picture: np.ndarray) -> np.ndarray:
    return picture[::-1].copy()  # Torch refuses a negative stride.
