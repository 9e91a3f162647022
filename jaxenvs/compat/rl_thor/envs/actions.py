"""The names of RL-THOR's actions, of their groups, and of AI2-THOR's commands."""

from jaxenvs.compat.rl_thor.enums import enum_of
from jaxenvs.thor.actions import COMMAND_OF
from jaxenvs.thor.config.schema import ActionGroups

EnvActionName = enum_of("EnvActionName", COMMAND_OF, __name__)
Ai2thorAction = enum_of(
    "Ai2thorAction", [*COMMAND_OF.values(), "CleanObject", "DirtyObject"], __name__
)
ActionGroup = enum_of("ActionGroup", ActionGroups.model_fields, __name__)
