"""The ways in which the ray caster can shade a picture."""

from dataclasses import dataclass
from typing import Any

from jaxenvs.core.checks import check_choice, check_count, check_flag

_MOST_SAMPLES = 4
LARGEST_SMOOTHED_SIDE = 1024


@dataclass(frozen=True, kw_only=True)
class Look:
    """How a picture is shaded. Depth and segmentation are the same in every one.

    Attributes:
        shadows: Whether the sun casts soft shadows and highlights.
        textures: Whether wood, floors and metal have their patterns.
        antialias: How many rays a pixel has along each side, from 1 to 4.
    """

    shadows: bool = False
    textures: bool = False
    antialias: int = 1

    def __post_init__(self) -> None:
        check_flag("shadows", self.shadows)
        check_flag("textures", self.textures)
        check_count("antialias", self.antialias, most=_MOST_SAMPLES)


LOOKS = {
    "plain": Look(),
    "studio": Look(shadows=True, textures=True),
    "film": Look(shadows=True, textures=True, antialias=2),
}


def as_look(look: str | Look) -> Look:
    if isinstance(look, Look):
        return look
    check_choice("look", look, LOOKS)
    return LOOKS[look]


def is_ray_cast(look: str | Look) -> bool:
    """False for a look that a family draws by other means."""
    return isinstance(look, Look) or look in LOOKS


def film_look(env: Any, side: int = 0) -> dict[str, str]:
    """The keyword of `env.render` for its best look, if it has one, in pictures of this side."""
    if own := getattr(env, "film_look", None):
        return {"look": own}
    if env.backend and is_ray_cast(env.look):
        return {"look": "film" if side <= LARGEST_SMOOTHED_SIDE else "studio"}
    return {}
