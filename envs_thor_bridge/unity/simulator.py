"""One Unity process: starting it, talking to it, and making sure that it ends."""

import os
import platform
import shlex
import signal
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from jaxenvs.thor.config.schema import Config
from jaxenvs.thor.errors import SimulatorError
from jaxenvs.thor.objects import Metadata

_CLIENT_LOG = "~/.ai2thor/log/unity.log"
_PLAYER_LOG = "~/.config/unity3d/Allen Institute for Artificial Intelligence/AI2-THOR/Player.log"
_LOG_BYTES, _LOG_LINES = 4096, 20
_ADVICE = "Run `jaxenvs thor doctor` to check this machine."


class SimulatorLost(SimulatorError):
    """The process crashed, hung or lost its place in the protocol, and has been stopped."""


def check_system() -> None:
    """Call this before importing the client, whose named pipes exist on no other system."""
    if (system := platform.system()) not in ("Linux", "Darwin"):
        raise SimulatorError(
            f"AI2-THOR runs on Linux and macOS, not on {system}. Use WSL 2, or the household"
            " world, which needs no Unity."
        )


def is_executable(path: Path) -> bool:
    return path.is_file() and os.access(path, os.X_OK)


class Simulator:
    """A Unity process. One thread at a time may use it, but any thread may `stop` it."""

    def __init__(self, config: Config, brief: bool) -> None:
        self._is_brief = brief
        self._config = config
        self._settings = config.controller_parameters
        self._lock = threading.RLock()
        self._stopping = threading.Event()
        self._is_retired = False
        self._pipes: Any = None
        self._controller: Any = None
        self._log_start, self._started_at = 0, 0.0

    @property
    def is_running(self) -> bool:
        return self._controller is not None

    @property
    def controller(self) -> Any:
        """AI2-THOR's own. A command that is sent through it has no restart."""
        return self._running_controller()

    @property
    def frame(self) -> np.ndarray:
        """The latest frame: a view, with its rows backwards in memory."""
        return self._controller.last_event.frame

    def install(self) -> None:
        """Check that there is a build to run, and download the official one if it is needed."""
        check_system()
        from envs_thor_bridge.unity.client import download_build

        executable = self._settings.local_executable_path
        if executable is None:
            try:
                download_build(**self._launch_options())
            except Exception as error:  # The client raises bare Exceptions.
                raise SimulatorError(
                    "AI2-THOR has no Unity build that can run here. Its first use needs the"
                    f" internet, and a display or Vulkan. {_ADVICE} The client said: {error}"
                ) from error
        elif not is_executable(executable):
            raise SimulatorError(f"local_executable_path: {executable} is not an executable file.")

    def start(self, scene: str) -> None:
        self.install()
        from envs_thor_bridge.unity.client import BriefPipes, WatchedController, WatchedPipes

        settings, values = self._settings, self._config.action_discrete_param_values
        log = Path(_CLIENT_LOG).expanduser()
        self._log_start, self._started_at = log.stat().st_size if log.exists() else 0, time.time()
        with self._exchange():
            if self._is_retired:
                raise SimulatorError("The simulator is closed.")
            self._pipes = (BriefPipes if self._is_brief else WatchedPipes)(
                settings.frame_width, settings.frame_height, settings.server_timeout, self._stopping
            )
            self._release = weakref.finalize(self, self._pipes.stop)
            self._controller = WatchedController(
                self._pipes,
                scene=scene,
                server_timeout=settings.server_timeout,
                server_start_timeout=settings.server_start_timeout,
                **self._launch_options(),
                agentMode="default",
                snapToGrid=False,
                rotateStepDegrees=values.rotation_degrees,
                gridSize=values.movement_magnitude,
                visibilityDistance=settings.visibility_distance,
                fieldOfView=settings.field_of_view,
                renderDepthImage=False,
                renderInstanceSegmentation=False,
            )

    def load(self, scene: str) -> Metadata:
        with self._exchange():
            return self._running_controller().reset(scene).metadata

    def send(self, action: str, **parameters: Any) -> Metadata:
        with self._exchange():
            return self._running_controller().step(action, **parameters).metadata

    def retire(self) -> None:
        """Stop for good, so that a thread that is about to restart it cannot."""
        self._is_retired = True
        self.stop()

    def stop(self) -> None:
        self._stopping.set()  # Ends any wait that holds the lock.
        with self._lock:
            self._stopping.clear()
            controller, pipes = self._controller, self._pipes
            self._controller = self._pipes = None
            if pipes is not None:
                self._release()
            if controller is not None:
                controller.stop()
                # The client's exit hook keeps the controller in memory, so free its last reply.
                controller.last_event = pipes.last_event = None
                pipes.raw_metadata = pipes.raw_files = None

    def _running_controller(self) -> Any:
        if self._controller is None:
            raise SimulatorError("The simulator is not running. Call reset() first.")
        return self._controller

    def _launch_options(self) -> dict[str, Any]:
        settings = self._settings
        options: dict[str, Any] = {
            "width": settings.frame_width,
            "height": settings.frame_height,
            "gpu_device": settings.gpu_device,
            "x_display": settings.x_display,
        }
        target = settings.platform
        if (path := settings.local_executable_path) is not None:
            # The client splits the path as a shell would, and fails if it finds no display.
            options["local_executable_path"] = shlex.quote(str(path.absolute()))
            options["x_display"] = settings.x_display or os.environ.get("DISPLAY") or ":0"
            if target is None and path.name.startswith("thor-CloudRendering"):  # As released.
                target = "CloudRendering"
        if target is not None:
            from ai2thor.platform import STR_PLATFORM_MAP

            options["platform"] = STR_PLATFORM_MAP[target]
        return options

    @contextmanager
    def _exchange(self) -> Iterator[None]:
        """Stop the process on any exception, since a reply may have been left half read."""
        with self._lock:
            try:
                yield
            except BaseException as error:
                pipes, was_launching = self._pipes, not self.is_running
                if pipes is None:
                    raise
                code = pipes.unity_proc and pipes.unity_proc.poll()
                was_closed = self._stopping.is_set()
                self.stop()
                if not isinstance(error, Exception):
                    raise
                if code == -signal.SIGINT:  # Ctrl-C reaches the whole process group.
                    raise KeyboardInterrupt from None
                if was_closed:
                    raise SimulatorError("The simulator was closed while in use.") from None
                if pipes.fault is None and not was_launching:
                    raise
                what = pipes.fault or f"failed ({error})"
                what += f" while starting. {_ADVICE}" if was_launching else "."
                raise SimulatorLost(f"The simulator {what}\n{self._log_tail()}") from error

    def _log_tail(self) -> str:
        tails = []
        for name, start in ((_CLIENT_LOG, self._log_start), (_PLAYER_LOG, 0)):
            path = Path(name).expanduser()
            # A second's allowance, since file times are coarser than the clock.
            if path.exists() and path.stat().st_mtime >= self._started_at - 1:
                with path.open("rb") as file:
                    file.seek(max(start, path.stat().st_size - _LOG_BYTES))
                    lines = file.read().decode(errors="replace").splitlines()[-_LOG_LINES:]
                if lines:
                    tails.append("\n  ".join([f"The end of {path}:", *lines]))
        return "\n".join(tails) or "It wrote nothing to its log."
