"""Pickles of environments and adapters, which hold an id, options and plain arrays.

The only code of ours that they name is `restore`, so its path is part of the format. When a class
below moves, its line here changes and no pickle does.
"""

import pkgutil
from typing import Any

from jaxenvs.storage.formats import PICKLE

_GOAL_WRAPPERS = "adapters.gymnasium.goal_wrappers"
_HOMES = {
    "Batch": "adapters.batch",
    "BraxEnv": "adapters.brax",
    "Source": "adapters.source",
    "FiveValueEnv": "adapters.five_values",
    "Gym3Env": "adapters.gym3.gym3_env",
    "GymnasiumEnv": "adapters.gymnasium.single",
    "GymnasiumVectorEnv": "adapters.gymnasium.vector",
    "HostBatch": "adapters.batch",
    "OldGymEnv": "adapters.gymnasium.old_gym",
    "SB3VecEnv": "adapters.sb3",
    "TorchVectorEnv": "adapters.torch",
    "Window": "adapters.gymnasium.window",
    **dict.fromkeys(("FlatGoalEnv", "FrameStack", "ImageEnv"), _GOAL_WRAPPERS),
    "Flattening": "wrappers.flatten",
    "Picturing": "wrappers.images",
    "Stacking": "wrappers.frame_stack",
    "Household": "household.household_env",
    "MetaWorldBatch": "compat.metaworld.batch",
    "SawyerXYZEnv": "compat.metaworld.sawyer_xyz_env",
    **dict.fromkeys(("AsyncBatch", "SyncBatch"), "compat.metaworld.vector"),
    **dict.fromkeys(
        ("Model", "_DepthRange", "_Statistics", "_Visuals"), "compat.metaworld.cameras"
    ),
    "made_again": "core.registry",
}
_TASK_CLASSES = "compat.metaworld.classes"  # has every other name


def recipe(builder: str, *arguments: Any) -> tuple[Any, ...]:
    """For `__reduce__`: call `builder`, which is a name above or a method of one."""
    return restore, (PICKLE.version, builder, *arguments)


def restore(version: int, builder: str, *arguments: Any) -> Any:
    PICKLE.check("The pickle", version)
    name, _, method = builder.partition(".")
    found = pkgutil.resolve_name(f"jaxenvs.{_HOMES.get(name, _TASK_CLASSES)}:{name}")
    if method == "__new__":
        return object.__new__(found)
    return (getattr(found, method) if method else found)(*arguments)


class PickledByName:
    """Pickles an object's attributes as usual, and a class of ours by its bare name."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        kind = type(self)
        if not kind.__module__.startswith("jaxenvs."):
            return super().__reduce_ex__(protocol)
        return *recipe(f"{kind.__name__}.__new__"), self.__getstate__()
