"""The original `metaworld`, in a child process because it pins an older MuJoCo than ours."""

import base64
import json
import os
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np

from jaxenvs.parity.recording import ORIGINAL_VERSIONS, Recording

_SCRIPT = str(Path(__file__).with_name("original_script.py"))
_INSTALL = f"`pip install metaworld=={ORIGINAL_VERSIONS['metaworld']} packaging`"


class Original:
    """A context manager for the child process, which starts when it is first needed.

    Args:
        python: An interpreter that has the original. By default uv makes an environment for it.
        driver: Its `MUJOCO_GL`, for pictures.
    """

    def __init__(self, python: str | None = None, driver: str | None = None) -> None:
        self._python = python
        self._variables = {"MUJOCO_GL": driver} if driver else {}
        self._process: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._process is not None:
            self._process.terminate()
            with suppress(BrokenPipeError):
                self._process.communicate()
            self._process = None

    def start(self) -> None:
        """Start the process if it is not running, and check that it has the right versions."""
        if self._process is not None:
            return
        self._process = subprocess.Popen(
            self._command(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | self._variables,
        )
        if (found := self._answer()) != ORIGINAL_VERSIONS:
            raise RuntimeError(
                f"The original is {_listed(ORIGINAL_VERSIONS)}, but {self._python or 'uv'} has"
                f" {_listed(found)}. Run {_INSTALL} in a new environment, and pass its --python."
            )

    def record(self, task: str, seed: int, episodes: int, clumsy: bool = False) -> Recording:
        played = self._call("play_clumsily" if clumsy else "record", task, seed, episodes)
        return Recording.of(task, seed, played, clumsy)

    def slip(self, task: str, seed: int, episodes: int, scale: float) -> tuple[Any, Any]:
        """Starts, and whether the scripted policy solves each with every friction scaled."""
        played = self._call("slip", task, seed, episodes, scale)
        return np.array([x["variation"] for x in played]), np.array([x["solved"] for x in played])

    def replay(self, task: str, variations: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The observations from these starts, of shape (episodes, 1 + steps, 39)."""
        return np.array(self._call("replay", task, variations.tolist(), actions.tolist()))

    def act(self, tasks: Sequence[str], observations: np.ndarray) -> np.ndarray:
        """The actions of the original's scripted policies, given each observation's task."""
        return np.array(self._call("act", list(tasks), observations.tolist()), np.float32)

    def photograph(
        self, task: str, seed: int, episodes: int, cameras: Sequence[str], side: int
    ) -> list[dict[str, Any]]:
        """Episodes whose "pictures" have the axes (moments, cameras, side, side, 4)."""
        photographed = self._call("photograph", task, seed, episodes, list(cameras), side)
        for episode in photographed:
            pixels = np.frombuffer(base64.b64decode(episode["pictures"]), np.uint8)
            episode["pictures"] = pixels.reshape(-1, len(cameras), side, side, 4)
        return photographed

    def _command(self) -> list[str]:
        if self._python is not None:
            if not shutil.which(self._python):
                raise FileNotFoundError(f"--python {self._python} is not a program.")
            return [self._python, _SCRIPT]
        if not shutil.which("uv"):
            raise FileNotFoundError(
                "The original runs in an environment of its own, which uv makes, and uv is not on"
                f" the PATH. Run `pip install uv`. Or run {_INSTALL} in a new environment, and"
                " pass its --python."
            )
        return ["uv", "run", "--quiet", "--script", _SCRIPT]

    def _call(self, function: str, *arguments: Any) -> Any:
        self.start()
        with suppress(BrokenPipeError):  # `_answer` then says that the process has stopped
            print(json.dumps([function, arguments]), file=self._process.stdin, flush=True)
        return self._answer()

    def _answer(self) -> Any:
        if line := self._process.stdout.readline():
            return json.loads(line)
        status = self._process.wait()
        raise RuntimeError(f"The original stopped with status {status}; its message is above.")


def _listed(versions: dict[str, str | None]) -> str:
    return " and ".join(f"{name} {v}" if v else f"no {name}" for name, v in versions.items())
