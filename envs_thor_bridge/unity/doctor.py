"""Checks of whether this machine can run AI2-THOR. They download nothing."""

import os
import platform
import shutil
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree.ElementTree import ParseError

from envs_thor_bridge.unity.simulator import check_system, is_executable
from jaxenvs.thor.config.schema import Config, ControllerParameters
from jaxenvs.thor.errors import SimulatorError

_USE_VULKAN = "set controller_parameters.platform to CloudRendering"


class Finding(NamedTuple):
    subject: str
    status: Literal["ok", "note", "problem"]
    text: str


def examine(config: Config) -> Iterator[Finding]:
    try:
        check_system()
        import envs_thor_bridge.unity.client  # noqa: F401
    except SimulatorError as error:
        yield Finding("system", "problem", str(error))
        return
    except ImportError as error:
        cause = f" ({error.__cause__})" if error.__cause__ else ""
        yield Finding("package", "problem", f"{error}{cause}")
        return
    yield Finding("package", "ok", f"ai2thor {version('ai2thor')}")
    settings = config.controller_parameters
    target = settings.platform or ("Linux64" if platform.system() == "Linux" else "OSXIntel64")
    yield _graphics(settings, target)
    yield from _gpu_tools(settings)
    yield _build(settings, target)


def _graphics(settings: ControllerParameters, target: str) -> Finding:
    from ai2thor.platform import STR_PLATFORM_MAP, CloudRendering, Request

    display = settings.x_display or os.environ.get("DISPLAY")
    if display and ":" not in display:
        display = f":{display}"
    request = Request(
        platform.system(), settings.frame_width, settings.frame_height, display, False
    )
    try:
        faults = STR_PLATFORM_MAP[target].validate(request)
    except Exception as error:  # The client catches only two of Xlib's errors.
        faults = [f"The display cannot be asked: {error!r}"]
    errors = " ".join(f"{fault.strip().rstrip('.')}." for fault in faults)
    if target == "CloudRendering":
        if errors:
            advice = "Install your GPU's driver and `sudo apt install libvulkan1 vulkan-tools`."
            return Finding("Vulkan", "problem", f"{errors} {advice}")
        return Finding("Vulkan", "ok", "The Vulkan library is installed.")
    if not errors:
        return Finding("display", "ok", f"{display or 'A display'} is usable.")
    advice = "Set DISPLAY, start an X server with `sudo ai2thor-xorg start`, or "
    if CloudRendering.validate(request):
        advice += "`sudo apt install libvulkan1` and "
    return Finding("display", "problem", f"{errors} {advice}{_USE_VULKAN}.")


def _gpu_tools(settings: ControllerParameters) -> Iterator[Finding]:
    devices = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    is_chosen = settings.gpu_device is not None or any(d.strip().isdigit() for d in devices)
    missing = [tool for tool in ("vulkaninfo", "nvidia-smi") if not shutil.which(tool)]
    if (
        is_chosen
        and missing
        and not Path("~/.ai2thor/cuda-vulkan-mapping.json").expanduser().exists()
    ):
        yield Finding(
            "GPU",
            "problem",
            f"Choosing a GPU needs {' and '.join(missing)}. Install vulkan-tools and NVIDIA's"
            " driver, or unset CUDA_VISIBLE_DEVICES and gpu_device.",
        )


def _build(settings: ControllerParameters, target: str) -> Finding:
    from ai2thor.build import COMMIT_ID, Build

    if (path := settings.local_executable_path) is not None:
        if is_executable(path):
            return Finding("build", "ok", str(path))
        return Finding(
            "build", "problem", f"{path} is not an executable file. Correct local_executable_path."
        )
    build = Build(target, COMMIT_ID, False, str(Path("~/.ai2thor/releases").expanduser()))
    if not Path(build.base_dir).is_dir():
        return Finding(
            "build",
            "note",
            f"Unity is not downloaded yet. The first run fetches {build.url}. With no internet,"
            " unpack that file here and set controller_parameters.local_executable_path.",
        )
    with suppress(OSError, KeyError, ParseError):  # On macOS, a file in the build gives the path.
        if is_executable(Path(build.executable_path)):
            return Finding("build", "ok", build.base_dir)
    return Finding("build", "problem", f"{build.base_dir} is damaged. Delete it to fetch it again.")
