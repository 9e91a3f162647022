"""The original's `model`, as a real `mujoco.MjModel` that holds the cameras alone."""

from collections.abc import Mapping
from functools import cache
from operator import attrgetter
from typing import Any

import mujoco
import numpy as np

from jaxenvs.compat.metaworld.names import BODIES, SITES
from jaxenvs.compat.refusals import read_only
from jaxenvs.core.checks import check_choice
from jaxenvs.core.environment import Env
from jaxenvs.physics.rotations import quat_multiply, quat_to_matrix
from jaxenvs.render import View
from jaxenvs.render.raycast.hits import FAR
from jaxenvs.storage.pickles import PickledByName, upgraded_cameras

FIXED = ("topview", "corner", "corner2", "corner3", "corner4")
CAMERAS = (*FIXED, "behindGripper", "gripperPOV")  # in the order of their ids
_HALF_ROLL = np.array([0.0, 0.0, 0.0, 1.0])  # The original's corner cameras are upside down.
_FREE_DIRECTION = np.array([0, -1, 1]) / 2**0.5  # from MuJoCo's free camera's target
# The size that MuJoCo gives each scene, in metres. It scales the depth buffer.
_USUAL_EXTENT = 2.258
_OTHER_EXTENTS = {
    "hand-insert sweep-into": 2.194,
    "handle-press handle-pull lever-pull": 2.303,
    "basketball button-press button-press-wall coffee-button coffee-pull coffee-push door-close"
    " door-lock door-open door-unlock drawer-close drawer-open soccer": 2.343,
}
# The fields that a picture is drawn with. An edit to any other raises at the next picture.
_DRAWN_WITH = (
    *("cam_pos", "cam_quat", "cam_fovy", "stat.extent", "vis.map.znear", "vis.map.zfar"),
    *("vis.global_.fovy", "vis.global_.offwidth", "vis.global_.offheight"),
)
_INSTEAD = (
    f"Of the model, {', '.join(_DRAWN_WITH)} can be changed. Choose a `look`, hide the goal with"
    " visual_targets=False, set env.object_mass_scale or env.object_friction_scale, or write a"
    " task of your own: see jaxenvs.metaworld.Task."
)


class Model(PickledByName, mujoco.MjModel):
    """The cameras of one environment, which are read at each of its pictures.

    MuJoCo's own functions take it. Its other arrays would say nothing true about the scene, so
    reading one raises.

    Args:
        first: The values that it begins with, by the path of their field.
    """

    _joint_sizes: dict[str, int]  # `nq` and `nv`, by which scripts split a state
    camera_names = CAMERAS
    body_pos = read_only(np.zeros((1, 3)))  # of the world, which the fixed cameras are on
    __copy__ = __deepcopy__ = None  # MuJoCo's would give a plain MjModel

    def __init__(self, first: Mapping[str, Any]) -> None:
        super().__setstate__(_template().__getstate__())
        self._write(first)
        self.__dict__.update(_first=first, _unedited=_fields(self), _last_checked=None)

    def __getattribute__(self, name: str) -> Any:
        if name in ("nq", "nv"):
            return self._joint_sizes[name]
        if not name.startswith(("cam", "_")) and name not in ("ncam", "vis", "stat", "body_pos"):
            raise AttributeError(f"model.{name} is not available in jaxenvs. {_INSTEAD}")
        return super().__getattribute__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in _DRAWN_WITH:
            raise AttributeError(f"Setting model.{name} has no effect here. {_INSTEAD}")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        """By name, as MuJoCo's own bytes open only in the version that wrote them."""
        return {"first": self._first, "edits": self._edits()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = upgraded_cameras(state)
        Model.__init__(self, state["first"])
        self._write(state["edits"])

    def camera_name2id(self, name: str) -> int:
        check_choice("camera", name, CAMERAS)
        return CAMERAS.index(name)

    def camera_id2name(self, index: Any) -> str:
        check_choice("camera id", index, range(len(CAMERAS)))
        return CAMERAS[index]

    @property
    def _size(self) -> dict[str, int]:
        return {"width": self.vis.global_.offwidth, "height": self.vis.global_.offheight}

    def _take_size(self, view: Mapping[str, Any]) -> None:
        self._write({f"vis.global_.off{side}": view[side] for side in self._size if side in view})

    def _write(self, values: Mapping[str, Any]) -> None:
        for path, value in values.items():
            if np.ndim(value):
                attrgetter(path)(self)[...] = value
            else:
                owner, _, name = path.rpartition(".")
                setattr(attrgetter(owner)(self), name, value)

    def _edits(self) -> dict[str, Any]:
        now = _fields(self).items()
        return {path: x for path, x in now if not np.array_equal(x, self._unedited[path])}

    def _check_edits(self) -> None:
        whole = super().__getstate__()
        if whole != self._last_checked:
            if ignored := [path for path in self._edits() if path not in _DRAWN_WITH]:
                raise ValueError(f"The edit to model.{ignored[0]} has no effect here. {_INSTEAD}")
            self.__dict__["_last_checked"] = whole

    def _is_changed(self, name: str, fields: tuple[str, ...] = ("pos", "quat", "fovy")) -> bool:
        at, paths = self.camera_name2id(name), (f"cam_{field}" for field in fields)
        return any((getattr(self, path)[at] != self._unedited[path][at]).any() for path in paths)

    def _view(self, env: Env, name: str | None, target: np.ndarray) -> View:
        """The camera as it now stands. None is the free camera, which looks at `target`."""
        if name is None:
            return View(target + self.stat.extent * _FREE_DIRECTION, target, self.vis.global_.fovy)
        camera = self.camera(self.camera_name2id(name))
        if name in FIXED:
            return View(camera.pos.copy(), quat=camera.quat.copy(), fovy=camera.fovy[0])
        if self._is_changed(name, ("pos", "quat")):
            raise ValueError(
                f"{name} tracks the hand, and MuJoCo ignores a change to its pos or quat. Give"
                " render() a jaxenvs.render.View with body='hand' as its camera_name."
            )
        return env.camera_view(name).replace(fovy=camera.fovy[0])

    def _depth_buffer(self, metres: np.ndarray) -> np.ndarray:
        """Depth as OpenGL gives it: 0 at the near plane and 1 at the far one."""
        near, far = (self.stat.extent * x for x in (self.vis.map.znear, self.vis.map.zfar))
        if not 0 < near < far:
            raise ValueError(f"Depth needs 0 < znear < zfar, not planes at {near} and {far} m.")
        metres = np.where(metres < FAR, metres, np.inf).astype(np.float64)
        return ((1 - near / metres.clip(near, far)) / (1 - near / far)).astype(np.float32)


def model_of(scene: mujoco.MjModel, task: str, is_upright: bool) -> Model:
    """The cameras of our own `scene`, with the corner ones upside down unless `is_upright`."""
    ids = [scene.camera(name).id for name in CAMERAS]
    first = {name: getattr(scene, name)[ids] for name in (*_DRAWN_WITH[:3], "cam_mat0")}
    for index, name in enumerate(CAMERAS):
        if name.startswith("corner") and not is_upright:
            first["cam_quat"][index] = quat_multiply(first["cam_quat"][index], _HALF_ROLL)
            first["cam_mat0"][index] = quat_to_matrix(first["cam_quat"][index]).ravel()
    words = task.removesuffix("-v3")
    extents = (size for tasks, size in _OTHER_EXTENTS.items() if words in tasks.split())
    return Model(first | {"stat.extent": next(extents, _USUAL_EXTENT)})


@cache
def _template() -> mujoco.MjModel:
    spec = mujoco.MjSpec()
    spec.visual.global_.offwidth = spec.visual.global_.offheight = 480
    spec.visual.map.znear, spec.visual.map.zfar = 0.01, 50
    # Given -1 by `mj_name2id`, a script may quietly skip its edit. With an id, the edit raises.
    world = spec.worldbody
    bodies = {name: world.add_body(name=name) for name in (*BODIES, "obj", "mocap")}
    for name in ("goal", "endEffector", *SITES):
        world.add_site(name=name)
    world.add_geom(name="objGeom", size=(1, 0, 0), rgba=(0, 0, 0, 0))
    for name in FIXED:
        world.add_camera(name=name)
    for name in CAMERAS[len(FIXED) :]:
        bodies["hand"].add_camera(name=name, mode=mujoco.mjtCamLight.mjCAMLIGHT_TRACK)
    return spec.compile()


@cache
def _paths() -> list[str]:
    """Of every field that a script can reach."""

    def inside(path: str) -> list[str]:
        value = attrgetter(path)(_template())
        if isinstance(value, np.ndarray | int | float):
            return [path]
        names = (x for x in dir(value) if x[0] != "_" and not callable(getattr(value, x)))
        return [leaf for name in names for leaf in inside(f"{path}.{name}")]

    arrays = [name for name in dir(mujoco.MjModel) if name.startswith("cam_")]
    return [*arrays, *inside("vis"), *inside("stat")]


def _fields(model: Model) -> dict[str, np.ndarray]:
    return {path: np.array(attrgetter(path)(model)) for path in _paths()}
