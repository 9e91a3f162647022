"""Offering ids to `gymnasium.make`. Entry points are named, so that no adapter is imported."""

from typing import Any

import gymnasium


def register_entry_points(name: str, original: str | None, module: str, **spec: Any) -> None:
    """Register `module`'s `make_env` and `make_vector_env` as `jaxenvs/<name>` and `original`.

    An id that is already taken, by the original's own package for one, is left as it is.
    """
    for env_id in filter(None, (f"jaxenvs/{name}", original)):
        if env_id not in gymnasium.registry:
            gymnasium.register(
                env_id,
                entry_point=f"{module}:make_env",
                vector_entry_point=f"{module}:make_vector_env",
                **spec,
            )


def register_in_gymnasium(env_id: str, time_limit: int) -> None:
    """Offer an id of `jaxenvs.make` under `jaxenvs/`, and as it is if it has no slash."""
    family, _, name = env_id.rpartition("/")  # A Gymnasium id has room for one slash.
    register_entry_points(
        name,
        None if family else name,
        "jaxenvs.adapters.gymnasium.entry_points",
        kwargs={"jaxenvs_id": env_id},
        max_episode_steps=time_limit,
    )
