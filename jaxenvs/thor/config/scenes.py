"""The 120 iTHOR scenes."""

import re
from collections.abc import Collection, Iterable

from jaxenvs.core.checks import match_choice


def floor_plans(numbers: str) -> list[str]:
    """Scene names from text such as `"201 209-212"`."""
    spans = (span.split("-") for span in numbers.split())
    return [f"FloorPlan{n}" for ends in spans for n in range(int(ends[0]), int(ends[-1]) + 1)]


SCENE_GROUPS = {
    "Kitchen": floor_plans("1-30"),
    "LivingRoom": floor_plans("201-230"),
    "Bedroom": floor_plans("301-330"),
    "Bathroom": floor_plans("401-430"),
}
SCENES = [scene for group in SCENE_GROUPS.values() for scene in group]


def match_scene(name: object, valid: Collection[str] = SCENES) -> str:
    """A name in any letter case, with or without the ending that Unity gives it."""
    if isinstance(name, str):
        name = re.sub("(?i)_physics$", "", name)
    return match_choice("scene", name, valid)


def expand_scenes(names: Iterable[str]) -> list[str]:
    """The scenes that these scene and group names stand for, sorted as strings."""
    scenes = set()
    for name in names:
        name = match_scene(name, [*SCENE_GROUPS, *SCENES])
        scenes.update(SCENE_GROUPS.get(name, [name]))
    return sorted(scenes)
