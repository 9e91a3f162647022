"""Groups the bodies, pairs or dofs that the same factors multiply. Class 0 has no factor."""

from collections.abc import Iterable, Sequence

import numpy as np

from jaxenvs.physics.engine.model import Classes
from jaxenvs.physics.interface import Scene


def classes_in(scenes: Sequence[Scene]) -> Classes:
    def of_kind(kind: str) -> tuple[tuple[int, ...], ...]:
        found = {
            _factors_on(scene, kind, member)
            for scene in scenes
            for scaling in scene.every_scaling
            if scaling.kind == kind
            for member in scaling.members
        }
        return (), *sorted(found)

    return Classes(*map(of_kind, Classes._fields))


def class_of(scene: Scene, classes: Classes, kind: str, members: Iterable[int]) -> np.ndarray:
    own = getattr(classes, kind)
    return np.array([own.index(_factors_on(scene, kind, member)) for member in members], int)


def _factors_on(scene: Scene, kind: str, member: int) -> tuple[int, ...]:
    scalings = enumerate(scene.every_scaling)
    return tuple(i for i, x in scalings if x.kind == kind and member in x.members)
