"""Making `import metaworld` give this package. It imports little, as every script pays for it."""

import importlib
import multiprocessing
from argparse import ArgumentParser
from typing import Any

from jaxenvs.compat.finder import Original, check_not_imported, gym_if_absent, serve
from jaxenvs.compat.metaworld import names, settings
from jaxenvs.metaworld.names import MT50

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


def install(
    old_gym: bool = False, *, v2: bool = False, spawn: bool = False, **options: Any
) -> None:
    """From now on, `import metaworld` and its usual submodules give this package.

    So do the `Meta-World/` ids of Gymnasium, and imports in workers that `multiprocessing` starts.
    A second call changes the environments that are made after it.

    Args:
        old_gym: Whether the tasks' classes have the interface of Gym before 0.26: `reset` gives
            the observation alone, and `step` four values. It implies `v2`.
        v2: Whether the benchmarks list -v2 names, and Gymnasium's wrappers give the attributes of
            the environment inside, as they did up to 0.29.
        spawn: Whether `multiprocessing` spawns its workers by default. Forked ones cannot use JAX.
        **options: Defaults for every environment: `look`, `visual_targets`,
            `reward_function_version`, `backend`, `tuned`, `threads` and `fused`, as in
            `jaxenvs.make`.
    """
    check_not_imported("metaworld")
    configure(old_gym, v2, spawn, **options)
    serve("metaworld", *(gym_if_absent() if old_gym else []))
    importlib.import_module("metaworld")


def configure(old_gym: bool = False, v2: bool = False, spawn: bool = False, **options: Any) -> None:
    """Keep the arguments of this `install`, or of `jaxenvs.compat.install`."""
    settings.save(old_gym, v2, options)
    if spawn:
        multiprocessing.set_start_method("spawn", force=True)


def add_flags(parser: ArgumentParser) -> None:
    """The flags of both runners. Each one's value goes to `configure`, as a keyword."""
    flags = parser.add_argument_group("for metaworld")
    flags.add_argument("--old-gym", action="store_true", help="step() gives four values")
    flags.add_argument("--v2", action="store_true", help="-v2 names, with the five-value step()")
    flags.add_argument("--spawn", action="store_true", help="spawn workers, as JAX cannot fork")
    flags.add_argument("--look", default="plain", help="how pictures are drawn, such as original")


def _on_import() -> None:
    # The original imports these itself, so scripts reach them as attributes.
    for name in ("envs.mujoco.env_dict", "sawyer_xyz_env", "types"):
        importlib.import_module(f"metaworld.{name}")
    importlib.import_module("metaworld").register_mw_envs()


ORIGINAL = Original(
    {name: f".{ours}" for name, ours in _MODULES.items()}, _ALTERNATIVES, _on_import
)
