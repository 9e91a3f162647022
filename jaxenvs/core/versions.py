"""What made a result, so that it can be cited and made again."""

import platform
from importlib import import_module, metadata

# Asked as modules, since MuJoCo's comes from a distribution of another name.
_MODULES = ("jax", "jaxlib", "mujoco", "numpy")


def versions() -> dict[str, str]:
    """The versions of Python, and of the packages that decide what an environment does."""
    own = {"python": platform.python_version(), "jaxenvs": metadata.version("jaxenvs")}
    return own | {name: import_module(name).__version__ for name in _MODULES}
