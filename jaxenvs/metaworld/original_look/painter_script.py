"""MuJoCo's OpenGL renderer, as a process of its own. It imports nothing of jaxenvs, to start fast.

It reads pickles from its parent and answers with pickles: None once it has an OpenGL context,
None once it has read a model, and then the pictures of each `(kinds, width, height, shots)`, one
by one. A shot is `(extent, edits, see_through)`, as `painter.Shot` describes.
"""

import os
import pickle
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import mujoco
import numpy as np

_MOST_SHAPES = 1000
_HIDDEN_GROUP = 3
_FLAT = [mujoco.mjtRndFlag.mjRND_SEGMENT.value, mujoco.mjtRndFlag.mjRND_IDCOLOR.value]


class Canvas:
    """Draws a model from its camera 0, in the OpenGL context that is current."""

    def __init__(self, model: Any) -> None:
        self.model, self.data = model, mujoco.MjData(model)
        self._scene, self._options = mujoco.MjvScene(model, _MOST_SHAPES), mujoco.MjvOption()
        self._camera = mujoco.MjvCamera()
        self._camera.type, self._camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, 0
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        self._context.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR
        self.resize(1, 1)

    def resize(self, width: int, height: int) -> None:
        """The buffers only grow, so that pictures of two sizes can take turns cheaply."""
        self._frame, context = mujoco.MjrRect(0, 0, width, height), self._context
        if width > context.offWidth or height > context.offHeight:
            size = max(width, context.offWidth), max(height, context.offHeight)
            mujoco.mjr_resizeOffscreen(*size, context)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)

    def draw(self, kinds: Sequence[str], shot: Any) -> dict[str, np.ndarray]:
        extent, edits, see_through = shot
        self.model.stat.extent = extent
        self._context.shadowClip = extent * self.model.vis.map.shadowclip
        pictures = {}
        with self._edited(edits):
            mujoco.mj_kinematics(self.model, self.data)
            mujoco.mj_camlight(self.model, self.data)
            if "rgb" in kinds:
                pictures["rgb"], _ = self._render(is_flat=False)
            if set(kinds) - {"rgb"}:
                with self._edited([("geom_group", see_through, _HIDDEN_GROUP)]):
                    ids, nearness = self._render(is_flat=True)
                pictures |= {"depth": self._metres(nearness), "segmentation": self._shapes(ids)}
        return {kind: pictures[kind][::-1] for kind in kinds}

    @contextmanager
    def _edited(self, edits: Sequence[tuple[str, Any, Any]]) -> Iterator[None]:
        before = []
        for field, index, values in edits:
            array = getattr(self.data if field == "qpos" else self.model, field)
            before.append((array, index, array[index].copy()))
            array[index] = values
        yield
        for array, index, values in reversed(before):
            array[index] = values

    def _render(self, is_flat: bool) -> tuple[np.ndarray, np.ndarray]:
        """Colours and the depth buffer. A flat picture has ids for colours, and no smoothing."""
        everything = mujoco.mjtCatBit.mjCAT_ALL
        scene, frame = self._scene, self._frame
        mujoco.mjv_updateScene(
            self.model, self.data, self._options, None, self._camera, everything, scene
        )
        scene.flags[_FLAT] = is_flat
        mujoco.mjr_render(frame, scene, self._context)
        colours = np.empty((frame.height, frame.width, 3), np.uint8)
        nearness = np.empty((frame.height, frame.width), np.float32)
        mujoco.mjr_readPixels(colours, nearness if is_flat else None, frame, self._context)
        return colours, nearness

    def _metres(self, nearness: np.ndarray) -> np.ndarray:
        """The buffer is linear in 1 / depth, from 0 at the far plane to 1 at the near one."""
        near, far = self._scene.camera[0].frustum_near, self._scene.camera[0].frustum_far
        return 1 / (1 / far + nearness * (1 / near - 1 / far))

    def _shapes(self, ids: np.ndarray) -> np.ndarray:
        """Each pixel's geom, or its site counted on from the last geom, or -1."""
        shapes = np.full(self._scene.ngeom + 1, -1, np.int32)
        for drawn in self._scene.geoms[: self._scene.ngeom]:
            is_site = drawn.objtype == mujoco.mjtObj.mjOBJ_SITE
            shapes[drawn.segid + 1] = drawn.objid + is_site * self.model.ngeom
        return shapes[ids @ np.array([1, 2**8, 2**16])]


def main() -> None:
    # Drivers and MuJoCo print to the standard output, where they would garble the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    mujoco.set_mju_user_warning(print)  # by default it leaves a log in the working folder

    def answer(value: Any) -> None:
        pickle.dump(value, answers)
        answers.flush()

    opengl = mujoco.GLContext(1, 1)
    opengl.make_current()
    mujoco.MjrContext(mujoco.MjSpec().compile(), mujoco.mjtFontScale.mjFONTSCALE_50).free()
    answer(None)
    canvas = Canvas(pickle.load(sys.stdin.buffer))
    answer(None)
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        kinds, width, height, shots = pickle.load(sys.stdin.buffer)
        canvas.resize(width, height)
        for shot in shots:
            answer(canvas.draw(kinds, shot))


if __name__ == "__main__":
    main()
