"""The child process in which MuJoCo draws the gallery.

An OpenGL context belongs to one thread, and JAX calls back on any. A process keeps the context
away from those threads and from the user's own contexts, and Mesa's LLVM away from XLA's. It also
lets `MUJOCO_GL` be set after `import mujoco`.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

_SCRIPT = str(Path(__file__).with_name("painter_script.py"))
_USUAL_DRIVERS = ("glfw", "egl", "osmesa")  # what the original tries, in its order
_REMEDY = (
    "With no display, install OSMesa (`apt-get install libosmesa6`) and set MUJOCO_GL=osmesa, or"
    " with a GPU install EGL (`apt-get install libegl1`) and set MUJOCO_GL=egl. The other looks"
    " need no OpenGL."
)

Edit = tuple[str, Any, Any]  # a field of the model or "qpos", an index into it, and new values


class Shot(NamedTuple):
    """One picture.

    Attributes:
        extent: Stands in for the model's.
        edits: They hold for this picture alone.
        see_through: The geoms that depth and segmentation leave out.
    """

    extent: float
    edits: Sequence[Edit]
    see_through: np.ndarray


class _Stopped(RuntimeError):
    """The process has ended; the message is the last thing that it said."""


class _Process:
    def __init__(self, driver: str) -> None:
        self.driver, resources = driver, ExitStack()
        self._log = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._child: Any = subprocess.Popen(
            [sys.executable, "-P", _SCRIPT],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | {"MUJOCO_GL": driver},
            start_new_session=True,  # Ctrl-C is for the parent, which may go on afterwards
        )
        resources.enter_context(suppress(BrokenPipeError))
        resources.enter_context(self._child)
        resources.callback(self._child.kill)
        self.stop = weakref.finalize(self, resources.close)

    def send(self, value: Any) -> None:
        with suppress(BrokenPipeError):  # `receive` then says that the process has stopped
            pickle.dump(value, self._child.stdin)
            self._child.stdin.flush()

    def receive(self) -> Any:
        try:
            return pickle.load(self._child.stdout)
        except (EOFError, pickle.UnpicklingError):
            status = self._child.wait()
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").splitlines()
        # An error's own line is the last that a traceback does not indent.
        last = next((x for x in reversed(lines) if x[:1].isalpha()), "no message")
        raise _Stopped(f"{last} (status {status})")


def _process_with_opengl() -> _Process:
    chosen, failures = os.environ.get("MUJOCO_GL"), []
    for driver in [chosen] if chosen else _USUAL_DRIVERS:
        process = _Process(driver)
        try:
            process.receive()
        except _Stopped as error:
            failures.append(f"With MUJOCO_GL={driver}: {error}.")
        else:
            return process
    raise RuntimeError(
        f'look="original" needs OpenGL, which did not start. {_REMEDY} {" ".join(failures)}'
    )


class Painter:
    """Draws `model` for any thread. After a failure or an interrupt it starts a new process.

    Attributes:
        driver: The value of `MUJOCO_GL` that it draws with.
    """

    def __init__(self, model: Any) -> None:
        self._model, self._lock = model, threading.Lock()
        self._process: _Process | None = self._start()

    def _start(self) -> _Process:
        process = _process_with_opengl()
        self.driver = process.driver
        process.send(self._model)
        try:
            process.receive()
        except _Stopped as error:
            raise RuntimeError(f"MuJoCo's renderer stopped as it loaded: {error}.") from None
        return process

    def draw(
        self,
        kinds: Sequence[str],
        width: int,
        height: int,
        shots: Sequence[Shot],
        take: Callable[[int, dict[str, np.ndarray]], None],
    ) -> None:
        """Call `take` with each shot's number and its pictures by kind, as they arrive."""
        with self._lock:
            # Put back only after the last answer, so that no call reads another's pictures.
            process, self._process = self._process or self._start(), None
            try:
                process.send((tuple(kinds), width, height, [tuple(shot) for shot in shots]))
                for number in range(len(shots)):
                    take(number, process.receive())
                self._process = process
            except _Stopped as error:
                raise RuntimeError(f"MuJoCo's renderer stopped as it drew: {error}.") from None
            finally:
                if self._process is None:
                    process.stop()
