"""Scene randomisation."""

from collections.abc import Callable

import numpy as np

from jaxenvs.thor.config.schema import SceneRandomization
from jaxenvs.thor.objects import Metadata


def randomize(
    settings: SceneRandomization,
    rng: np.random.Generator,
    metadata: Metadata,
    send: Callable[..., Metadata],
) -> Metadata:
    """Vary a freshly loaded scene. Unity takes no seed for materials, lighting or colours."""
    if settings.random_agent_spawn:
        metadata = send("GetReachablePositions")
        if positions := metadata["actionReturn"]:
            metadata = send(
                "Teleport",
                position=positions[rng.integers(len(positions))],
                rotation={"x": 0, "y": 30 * int(rng.integers(12)), "z": 0},
                horizon=0,
                standing=True,
            )
    if settings.random_object_spawn:
        metadata = send(
            "InitialRandomSpawn",
            randomSeed=int(rng.integers(1000)),
            forceVisible=True,
            numPlacementAttempts=15,
            placeStationary=True,
        )
    if settings.random_object_materials:
        metadata = send("RandomizeMaterials")
    if settings.random_lighting:
        metadata = send("RandomizeLighting", synchronized=False)
    if settings.random_object_colors:
        metadata = send("RandomizeColors")
    return metadata
