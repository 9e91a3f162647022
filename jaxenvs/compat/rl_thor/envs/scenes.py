"""RL-THOR's names for the scenes."""

from jaxenvs.compat.rl_thor.enums import enum_of
from jaxenvs.thor.config.scenes import SCENE_GROUPS, SCENES

SceneId = str
SceneGroup = enum_of("SceneGroup", SCENE_GROUPS, __name__)
SCENE_IDS = {group: list(SCENE_GROUPS[group]) for group in SceneGroup}
ALL_SCENES = list(SCENES)
SCENE_ID_TO_INDEX_MAP = {scene: index for index, scene in enumerate(SCENES)}
