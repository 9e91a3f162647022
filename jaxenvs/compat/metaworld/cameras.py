"""The original's `model`, of which only the cameras can be reached here."""

from typing import Any

import numpy as np

from jaxenvs.core.checks import check_choice
from jaxenvs.core.environment import Env
from jaxenvs.physics.rotations import quat_multiply, quat_to_matrix
from jaxenvs.render import View
from jaxenvs.render.raycast.hits import FAR
from jaxenvs.storage.pickles import PickledByName

FIXED = ("topview", "corner", "corner2", "corner3", "corner4")
CAMERAS = (*FIXED, "behindGripper", "gripperPOV")  # in the order of their ids
_HALF_ROLL = np.array([0.0, 0.0, 0.0, 1.0])  # The original's corner cameras are upside down.
_HAND_BODY = 24
_FREE_DIRECTION = np.array([0, -1, 1]) / 2**0.5  # from MuJoCo's free camera's target
# The size that MuJoCo gives each scene, in metres. It scales the depth buffer.
_USUAL_EXTENT = 2.258
_OTHER_EXTENTS = {
    "hand-insert sweep-into": 2.194,
    "handle-press handle-pull lever-pull": 2.303,
    "basketball button-press button-press-wall coffee-button coffee-pull coffee-push door-close"
    " door-lock door-open door-unlock drawer-close drawer-open soccer": 2.343,
}


class StandIn(PickledByName):
    """Stands for an object of the original's. A name that its class does not declare raises."""

    _settable: tuple[str, ...] = ()
    _what: str
    _instead: str

    def __init__(self, **fields: Any) -> None:
        vars(self).update(fields)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{self._what}.{name} is not available in jaxenvs. {self._instead}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._settable:
            raise AttributeError(f"Setting {self._what}.{name} has no effect here. {self._instead}")
        if isinstance(current := getattr(self, name), np.ndarray):
            current[...] = value
        else:
            super().__setattr__(name, value)


class _Camera(StandIn):
    """Its arrays are views of the model's."""

    _settable = ("pos", "quat", "fovy")
    _what, _instead = "camera", "A camera has pos, quat, fovy, id and name."


class _DepthRange(StandIn):
    _settable = ("znear", "zfar")
    _what, _instead = "model.vis.map", "It has znear and zfar. Choose a `look` for the rest."


class _Visuals(StandIn):
    _what = "model.vis"
    _instead = "It has only `map`. Give sizes as width and height, and choose a `look`."


class _Statistics(StandIn):
    _what, _instead = "model.stat", "Only `extent` can be read."


class Model(StandIn):
    """The cameras of one environment. A change to them shows in its next picture.

    Args:
        scene: Our own model of the task.
        task: Such as "reach-v3".
        is_upright: False turns the corner cameras upside down, as the original's are.
    """

    _settable = ("cam_pos", "cam_quat", "cam_fovy")
    _what = "model"
    _instead = (
        "Of the model, cam_pos, cam_quat, cam_fovy and camera(name) can be changed. Hide the goal"
        " with visual_targets=False, set env.object_mass_scale or env.object_friction_scale, or"
        " write a task of your own: see jaxenvs.metaworld.Task."
    )
    camera_names, ncam = CAMERAS, len(CAMERAS)

    def __init__(self, scene: Any, task: str, is_upright: bool) -> None:
        ids = [scene.camera(name).id for name in CAMERAS]
        quats, matrices = scene.cam_quat[ids], scene.cam_mat0[ids]
        for index, name in enumerate(CAMERAS):
            if name.startswith("corner") and not is_upright:
                quats[index] = quat_multiply(quats[index], _HALF_ROLL)
                matrices[index] = quat_to_matrix(quats[index]).ravel()
        words = task.removesuffix("-v3")
        extents = (size for tasks, size in _OTHER_EXTENTS.items() if words in tasks.split())
        super().__init__(
            cam_pos=scene.cam_pos[ids],
            cam_quat=quats,
            cam_fovy=scene.cam_fovy[ids],
            cam_mat0=read_only(matrices),
            cam_bodyid=read_only([0 if name in FIXED else _HAND_BODY for name in CAMERAS]),
            body_pos=read_only(np.zeros((1, 3))),  # of the world, which the fixed cameras are on
            stat=_Statistics(extent=next(extents, _USUAL_EXTENT)),
            vis=_Visuals(map=_DepthRange(znear=0.01, zfar=50.0)),
            _first_poses=np.c_[scene.cam_pos[ids], quats],
            _first_fovy=scene.cam_fovy[ids],
        )

    def camera(self, name_or_id: str | int) -> Any:
        is_name = isinstance(name_or_id, str)
        name: Any = name_or_id if is_name else self.camera_id2name(name_or_id)
        index = self.camera_name2id(name)
        pos, quat, fovy = self.cam_pos[index], self.cam_quat[index], self.cam_fovy[index:][:1]
        return _Camera(id=index, name=name, pos=pos, quat=quat, fovy=fovy)

    cam = camera

    def camera_name2id(self, name: str) -> int:
        check_choice("camera", name, CAMERAS)
        return CAMERAS.index(name)

    def camera_id2name(self, index: Any) -> str:
        check_choice("camera id", index, range(len(CAMERAS)))
        return CAMERAS[index]

    def _is_changed(self, name: str) -> bool:
        camera = self.camera(name)
        first = np.r_[self._first_poses[camera.id], self._first_fovy[camera.id]]
        return bool((np.r_[camera.pos, camera.quat, camera.fovy] != first).any())

    def _view(self, env: Env, name: str | None, target: np.ndarray) -> View:
        """The camera as it now stands. None is the free camera, which looks at `target`."""
        if name is None:
            return View(target + self.stat.extent * _FREE_DIRECTION, target)
        camera = self.camera(name)
        if name in FIXED:
            return View(camera.pos.copy(), quat=camera.quat.copy(), fovy=camera.fovy[0])
        if (np.r_[camera.pos, camera.quat] != self._first_poses[camera.id]).any():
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


def read_only(values: Any) -> np.ndarray:
    """A copy that cannot be edited in place, since that would have no effect."""
    array = np.array(values)
    array.flags.writeable = False
    return array
