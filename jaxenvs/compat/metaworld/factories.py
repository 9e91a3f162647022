"""The original's functions that make wrapped and vector environments, and its Gymnasium ids."""

import dataclasses
from typing import Any

import gymnasium

from jaxenvs.adapters.gymnasium.entry_points import respell_reward_version, with_render_modes
from jaxenvs.compat.metaworld import entry_points, settings
from jaxenvs.compat.metaworld.env_dict import check_not_edited
from jaxenvs.compat.metaworld.names import as_v3
from jaxenvs.compat.metaworld.sawyer_xyz_env import SawyerXYZEnv
from jaxenvs.compat.metaworld.vector import AsyncBatch, SyncBatch
from jaxenvs.core.checks import check_choice
from jaxenvs.metaworld.names import BENCHMARKS, MT50

_MULTI_TASK = ("MT10", "MT25", "MT50")
_META = ("ML10", "ML25", "ML45")


def make_mt_envs(
    name: str,
    seed: int | None = None,
    num_tasks: int | None = None,
    vector_strategy: str = "sync",
    autoreset_mode: Any = gymnasium.vector.AutoresetMode.SAME_STEP,
    **options: Any,
) -> Any:
    """One environment for a task's name, or a vector of them for "MT10", "MT25" or "MT50"."""
    check_choice("task or benchmark", as_v3(name), (*_MULTI_TASK, *MT50))
    options |= {"seed": seed, "num_tasks": num_tasks, "vector_strategy": vector_strategy}
    if name in BENCHMARKS:
        return make_vector_env(name, autoreset_mode=autoreset_mode, **options)
    return make_env("MT1", env_name=name, **options)


def make_ml_envs(
    name: str,
    seed: int | None = None,
    meta_batch_size: int = 20,
    total_tasks_per_cls: int | None = None,
    split: str = "train",
    vector_strategy: str = "sync",
    autoreset_mode: Any = gymnasium.vector.AutoresetMode.SAME_STEP,
    **options: Any,
) -> Any:
    """A vector of environments with hidden goals, for a task's name, "ML10", "ML25" or "ML45"."""
    check_choice("task or benchmark", as_v3(name), (*_META, *MT50))
    check_choice("split", split, ("train", "test"))
    options.setdefault("task_select", "random")
    options.setdefault("terminate_on_success", False)
    if name not in _META:
        name, options["env_name"] = "ML1", name
    return make_vector_env(
        f"{name}-{split}",
        seed=seed,
        meta_batch_size=meta_batch_size,
        total_tasks_per_cls=total_tasks_per_cls,
        vector_strategy=vector_strategy,
        autoreset_mode=autoreset_mode,
        **options,
    )


def make_ml_envs_train(*args: Any, **options: Any) -> Any:
    """`make_ml_envs` for the training split, whose goals change at `sample_tasks` alone."""
    options.setdefault("task_select", "pseudorandom")
    return make_ml_envs(*args, **options)


def make_ml_envs_test(*args: Any, **options: Any) -> Any:
    """As `make_ml_envs_train`, for the test split, where success ends an episode."""
    return make_ml_envs_train(*args, **{"split": "test", "terminate_on_success": True} | options)


def register_mw_envs() -> None:
    """Make the `Meta-World/` ids give this package's environments. `install` calls it."""
    for env_id, spec in list(gymnasium.registry.items()):
        if spec.namespace == "jaxenvs" and "benchmark" in spec.kwargs:
            original = env_id.replace("jaxenvs/", "Meta-World/")
            gymnasium.registry[original] = dataclasses.replace(
                spec,
                id=original,
                entry_point=f"{__name__}:make_env",
                vector_entry_point=f"{__name__}:make_vector_env",
            )


@with_render_modes
def make_env(benchmark: str, **options: Any) -> SawyerXYZEnv:
    return entry_points.single_env(benchmark, is_upright=False, **_completed(benchmark, options))


def make_vector_env(benchmark: str, num_envs: Any = 1, **options: Any) -> Any:
    kind = AsyncBatch if options.get("vector_strategy") == "async" else SyncBatch
    return entry_points.vector_env(
        kind, benchmark, num_envs, is_upright=False, **_completed(benchmark, options)
    )


def _completed(benchmark: str, options: dict[str, Any]) -> dict[str, Any]:
    """With what `install` was given and what is set on the package, and with version 3's names."""
    check_not_edited(benchmark)
    if not benchmark.startswith("goal_"):
        options.setdefault("num_goals", settings.goals_per_task())
        is_meta = entry_points.is_meta(benchmark)
        if settings.hides_goal(is_meta) != is_meta:
            raise ValueError(
                f"{benchmark} would not follow the change to _ML_OVERRIDE or _MT_OVERRIDE here."
                " Make each environment from a benchmark's train_classes and train_tasks."
            )
    respell_reward_version(options)
    if "env_name" in options:
        options["env_name"] = as_v3(options["env_name"])
    for name in ("envs_list", "train_envs", "test_envs"):
        if isinstance(options.get(name), list | tuple):
            options[name] = [as_v3(task) for task in options[name]]
    return settings.installed_options() | options
