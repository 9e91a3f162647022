"""Pickles of environments and adapters, which hold an id, options and plain arrays.

The only code of ours that they name is `restore`, so its path is part of the format. When a class
below moves, its line here changes and no pickle does.
"""

import pkgutil
from types import SimpleNamespace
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
    "Model": "compat.metaworld.cameras",
    "made_again": "core.registry",
}
_TASK_CLASSES = "compat.metaworld.classes"  # has every other name
CAMERA_PARTS = ("_DepthRange", "_Statistics", "_Visuals")  # of a `Model`, up to version 2


def recipe(builder: str, *arguments: Any) -> tuple[Any, ...]:
    """For `__reduce__`: call `builder`, which is a name above or a method of one."""
    return restore, (PICKLE.version, builder, *arguments)


def restore(version: int, builder: str, *arguments: Any) -> Any:
    PICKLE.check("The pickle", version)
    name, _, method = builder.partition(".")
    if name in CAMERA_PARTS:
        return SimpleNamespace()
    found = pkgutil.resolve_name(f"jaxenvs.{_HOMES.get(name, _TASK_CLASSES)}:{name}")
    if method == "__new__":
        return found.__new__(found)
    return (getattr(found, method) if method else found)(*arguments)


def upgraded_cameras(state: dict[str, Any]) -> dict[str, Any]:
    """The state of a Meta-World `Model`, which up to version 2 held plain attributes."""
    if "edits" in state:
        return state
    poses, planes = state["_first_poses"], state["vis"].map
    fovy = state.get("_first_fovy", state["cam_fovy"])  # which version 1 had no use for
    first = {"cam_pos": poses[:, :3], "cam_quat": poses[:, 3:], "cam_fovy": fovy}
    edits = {name: state[name] for name in first}
    return {
        "first": first | {"cam_mat0": state["cam_mat0"], "stat.extent": state["stat"].extent},
        "edits": edits | {"vis.map.znear": planes.znear, "vis.map.zfar": planes.zfar},
    }


class PickledByName:
    """Pickles an object's attributes as usual, and a class of ours by its bare name."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        kind = type(self)
        if not kind.__module__.startswith("jaxenvs."):
            return super().__reduce_ex__(protocol)
        return *recipe(f"{kind.__name__}.__new__"), self.__getstate__()
