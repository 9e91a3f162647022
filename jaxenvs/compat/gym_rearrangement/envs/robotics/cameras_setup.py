"""MuJoCo's free camera, as the original's scripts move it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jaxenvs.core.checks import check_choice
from jaxenvs.render import View


@dataclass(slots=True)
class FreeCamera:
    """It looks at `lookat` from `distance` metres away. The angles are in degrees."""

    lookat: Any = field(default_factory=lambda: np.zeros(3))
    distance: float = 2.5
    azimuth: float = 132.0
    elevation: float = -14.0
    trackbodyid: int = -1

    def view(self) -> View:
        check_choice("trackbodyid of a free camera", self.trackbodyid, [-1])
        azimuth, elevation = np.radians([self.azimuth, self.elevation])
        level, z = np.array([np.cos(azimuth), np.sin(azimuth), 0]), np.array([0, 0, 1])
        ahead = np.cos(elevation) * level + np.sin(elevation) * z
        up = np.cos(elevation) * z - np.sin(elevation) * level
        target = np.array(self.lookat, float)
        return View(list(target - self.distance * ahead), list(target), up=list(up))


@dataclass(slots=True)
class Viewer:
    cam: FreeCamera = field(default_factory=FreeCamera)


def create_fetch_camera_init(
    lookat: Any = (0, 0.85, 0.3),
    distance: float = 0.3,
    elevation: float = -35,
    azimuth: float = 270,
    trackbodyid: int = -1,
) -> Callable[[FreeCamera], None]:
    """A function for `init_camera`, which puts the free camera there."""

    def place(camera: FreeCamera) -> None:
        camera.lookat[:], camera.distance, camera.trackbodyid = lookat, distance, trackbodyid
        camera.azimuth, camera.elevation = azimuth, elevation

    return place
