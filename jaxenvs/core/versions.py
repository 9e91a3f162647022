"""What made a result, so that it can be cited and made again."""

import platform
from importlib import metadata

_PACKAGES = ("jaxenvs", "jax", "jaxlib", "mujoco", "numpy")


def versions() -> dict[str, str]:
    """The versions of Python, and of the packages that decide what an environment does."""
    return {"python": platform.python_version()} | {x: metadata.version(x) for x in _PACKAGES}
