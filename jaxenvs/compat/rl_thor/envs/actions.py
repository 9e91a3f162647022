"""The names of RL-THOR's actions, and of their groups."""

from jaxenvs.compat.rl_thor.enums import enum_of
from jaxenvs.thor.actions import ACTION_NAMES
from jaxenvs.thor.config.schema import ActionGroups

EnvActionName = enum_of("EnvActionName", ACTION_NAMES, __name__)
ActionGroup = enum_of("ActionGroup", ActionGroups.model_fields, __name__)
