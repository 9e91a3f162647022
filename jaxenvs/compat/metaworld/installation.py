"""Making `import metaworld` give this package."""

import importlib
import sys
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from jaxenvs.compat.metaworld import names, settings
from jaxenvs.compat.metaworld.factories import register_mw_envs
from jaxenvs.metaworld.names import MT50

_ON_PATH = Path(__file__).with_name("on_path")
_OLD = "envs.mujoco.sawyer_xyz"
_SAME = "env_dict envs evaluation policies policies.action policies.policy sawyer_xyz_env types"
# The original's modules, in any of its versions, and the module of ours that has their names.
_MODULES = {
    **{name: name for name in _SAME.split()},
    **dict.fromkeys(("envs.mujoco", _OLD, f"{_OLD}.v2"), "envs"),
    "envs.mujoco.env_dict": "env_dict",
    f"{_OLD}.sawyer_xyz_env": "sawyer_xyz_env",
    **{f"envs.{names.class_module(task, 3)}": "envs" for task in MT50},
    **{f"{_OLD}.v2.{names.class_module(task, 2)}": "envs" for task in MT50},
    **{f"policies.{names.policy_module(task, n)}": "policies" for task in MT50 for n in (2, 3)},
}
_ALTERNATIVES = {
    "wrapper": "Use the keywords of make_mt_envs and make_ml_envs, such as use_one_hot.",
    "utils": "See jaxenvs.metaworld.rewards and jaxenvs.physics.",
    "asset": "Scenes are not MJCF files here: see jaxenvs.metaworld.Task.",
    "v1": names.NO_V1,
}


def install(old_gym: bool = False, **options: Any) -> None:
    """From now on, `import metaworld` and its usual submodules give this package.

    So do the `Meta-World/` ids of Gymnasium, and imports in workers that `multiprocessing` starts.
    A second call changes the environments that are made after it.

    Args:
        old_gym: Whether the tasks' classes have the interface of Gym before 0.26: `reset` gives
            the observation alone, and `step` four values. The benchmarks then list -v2 names.
        **options: Defaults for every environment: `look`, `visual_targets`,
            `reward_function_version`, `backend`, `tuned`, `threads` and `fused`, as in
            `jaxenvs.make`.
    """
    package = sys.modules[__package__]
    present = sys.modules.get("metaworld") or package
    if present is not package and Path(present.__file__ or "").parent != _ON_PATH:
        raise RuntimeError(
            f"The original metaworld is already imported, from {present.__file__}, and code that"
            " imported it would go on using it. Call install() before anything imports metaworld,"
            f" or run the script as `python -m {__package__} script.py`."
        )
    settings.save(old_gym, options)
    sys.modules["metaworld"] = package
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    if str(_ON_PATH) not in sys.path:  # A worker that is spawned is given its parent's `sys.path`.
        sys.path.insert(0, str(_ON_PATH))
    # The original imports these itself, so scripts reach them as attributes.
    for name in ("envs.mujoco.env_dict", "sawyer_xyz_env", "types"):
        importlib.import_module(f"metaworld.{name}")
    register_mw_envs()


class _Finder(Loader):
    """Answers for every submodule of `metaworld`, so that none is loaded a second time."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        # `from metaworld import wrappers` asks under this package's own name.
        prefix, found, rest = name.partition("metaworld.")
        if not found or prefix not in ("", "jaxenvs.compat."):
            return None
        if not prefix and rest in _MODULES:
            return ModuleSpec(name, self)
        hint = next((text for sign, text in _ALTERNATIVES.items() if sign in rest.lower()), None)
        if prefix and not hint:
            return None
        hint = hint or f"See help({__package__}) for what there is."
        raise ModuleNotFoundError(f"jaxenvs does not provide metaworld.{rest}. {hint}")

    def exec_module(self, module: ModuleType) -> None:
        ours = _MODULES[module.__name__.removeprefix("metaworld.")]
        sys.modules[module.__name__] = importlib.import_module(f"{__package__}.{ours}")


_FINDER = _Finder()
