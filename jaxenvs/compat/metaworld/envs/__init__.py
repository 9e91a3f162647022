"""Each task's class, under its names in versions 2 and 3, such as `SawyerReachEnvV3`."""

from jaxenvs.compat.metaworld import env_dict
from jaxenvs.compat.metaworld.classes import TASK_CLASSES
from jaxenvs.compat.metaworld.names import class_name

_NAMES = {class_name(task, n): kind for task, kind in TASK_CLASSES.items() for n in (2, 3)}
_NAMES |= {name: table for name, table in vars(env_dict).items() if name.startswith("ALL_V")}
globals().update(_NAMES)
__all__ = sorted(_NAMES)
