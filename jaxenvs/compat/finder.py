"""Making `import metaworld`, and the like, give the package of that name in `jaxenvs.compat`."""

import importlib
import importlib.util
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

_OURS = "jaxenvs.compat."
_ON_PATH = Path(__file__).with_name("on_path")


@dataclass(frozen=True)
class Original:
    """How a package is served. Each has one, as `ORIGINAL` in its `installation.py`.

    Attributes:
        modules: The original's submodules, and the module that has their names. One that starts
            with a dot is in our package.
        alternatives: What to use in place of any other submodule, by a part of its name.
        on_import: What importing the original does, such as registering its ids.
    """

    modules: Mapping[str, str]
    alternatives: Mapping[str, str] = field(default_factory=dict)
    on_import: Callable[[], None] = lambda: None


def same_names(modules: str) -> dict[str, str]:
    """For `Original.modules`: submodules that have the same path in our package."""
    return {name: f".{name}" for name in modules.split()}


def serve(*packages: str) -> None:
    """From now on, importing these gives ours, in workers too. Nothing is imported until then."""
    check_not_imported(*packages)
    for package in packages:
        if sys.modules.get(package) is None:
            sys.modules.pop(package, None)  # None there blocks an import
        _FINDER.packages.add(package)
        if str(_ON_PATH / package) not in sys.path:
            # Scripts take the first entry for their own folder, so it stays first if it can.
            is_shadowed = PathFinder.find_spec(package, sys.path[:1]) is not None
            sys.path.insert(0 if is_shadowed else 1, str(_ON_PATH / package))
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def check_not_imported(*packages: str) -> None:
    for package in packages:
        present = sys.modules.get(package)
        if present and present.__name__ != _OURS + package:
            raise RuntimeError(
                f"The original {package} is already imported, from {present.__file__}, and code"
                " that imported it would go on using it. Call install() before anything imports"
                f" {package}, or run the script as `python -m jaxenvs.compat script.py`."
            )


def serve_in_worker(package: str) -> None:
    """Serve what the parent process did, and finish importing `package`."""
    del sys.modules[package]
    serve(*(folder.name for folder in _ON_PATH.iterdir() if str(folder) in sys.path))
    _load(package)


def is_served(package: str) -> bool:
    return package in _FINDER.packages


def gym_if_absent() -> list[str]:
    """For `serve`: `gym`, unless it is installed."""
    spec = importlib.util.find_spec("gym")
    # A mere folder that is called gym has no origin.
    is_real = spec and spec.origin and Path(__file__).parent not in Path(spec.origin).parents
    return [] if is_real else ["gym"]


def _original(package: str) -> Original:
    return importlib.import_module(f"{_OURS}{package}.installation").ORIGINAL


def _load(name: str) -> None:
    package, _, rest = name.partition(".")
    original = _original(package)
    sys.modules[name] = importlib.import_module(
        original.modules[rest] if rest else ".", _OURS + package
    )
    if not rest:
        original.on_import()


class _Finder(Loader):
    """Answers for every submodule of a served package, so that none is loaded a second time."""

    def __init__(self) -> None:
        self.packages: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        # `from metaworld import wrappers` asks under our package's own name.
        is_own = name.startswith(_OURS)
        package, _, rest = name.removeprefix(_OURS).partition(".")
        if package not in self.packages or (is_own and PathFinder.find_spec(name, path)):
            return None
        if not is_own and (not rest or rest in _original(package).modules):
            return ModuleSpec(name, self, is_package=True)
        alternatives = _original(package).alternatives
        hint = next((text for sign, text in alternatives.items() if sign in rest.lower()), None)
        if is_own and not hint:
            return None
        hint = hint or f"See help({_OURS}{package}) for what there is."
        raise ModuleNotFoundError(f"jaxenvs does not provide {package}.{rest}. {hint}")

    def exec_module(self, module: ModuleType) -> None:
        _load(module.__name__)


_FINDER = _Finder()
