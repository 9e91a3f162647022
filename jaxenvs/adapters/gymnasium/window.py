"""A window for `render_mode="human"`."""

import time
from typing import Any

import numpy as np

from jaxenvs.storage.pickles import recipe

_DOTS_PER_INCH = 100


class Window:
    """Shows pictures with Matplotlib, at most `fps` a second. It opens with the first one."""

    def __init__(self, title: str, fps: float) -> None:
        self._title, self._fps = title, fps
        self._image: Any = None
        self._shown_at = 0.0

    def __reduce__(self) -> tuple[Any, ...]:
        return recipe("Window", self._title, self._fps)

    def show(self, picture: np.ndarray) -> None:
        if self._image is None or self._image.get_array().shape != picture.shape:
            self._open(picture)
        self._image.set_data(picture)
        canvas = self._image.figure.canvas
        canvas.draw_idle()
        canvas.flush_events()
        time.sleep(max(0, self._shown_at + 1 / self._fps - time.monotonic()))
        self._shown_at = time.monotonic()

    def close(self) -> None:
        if self._image is not None:
            from matplotlib import pyplot

            pyplot.close(self._image.figure)
            self._image = None

    def _open(self, picture: np.ndarray) -> None:
        from matplotlib import pyplot  # importing it picks a backend, so not before it is needed

        self.close()
        height, width = np.divide(picture.shape[:2], _DOTS_PER_INCH)
        figure: Any = pyplot.figure(figsize=(width, height), dpi=_DOTS_PER_INCH)
        figure.canvas.manager.set_window_title(self._title)
        self._image = figure.add_axes((0, 0, 1, 1), frameon=False).imshow(picture)
        self._image.axes.set_axis_off()
        figure.show(warn=False)
