"""The ids for `gymnasium.make`. Entry points are named, so the core imports no adapter."""

from typing import Any

import gymnasium

from jaxenvs import _ids  # noqa: F401  (registers the built-in ids)
from jaxenvs._metaworld_names import BENCHMARKS
from jaxenvs._registry import ids

_METAWORLD_IDS = (
    *BENCHMARKS,
    *("MT1", "ML1-train", "ML1-test", "goal_hidden", "goal_observable"),
    *("custom-mt-envs", "custom-ml-envs"),
)
_TIME_LIMITS = {"GoRight": 500, "MetaWorld": 500, "FetchRearrangement": 400, "FetchPick": 150}


def _register(name: str, original: str | None, module: str, **spec: Any) -> None:
    for env_id in filter(None, (f"jaxenvs/{name}", original)):
        if env_id not in gymnasium.registry:
            gymnasium.register(
                env_id,
                entry_point=f"jaxenvs.adapters.{module}:make_env",
                vector_entry_point=f"jaxenvs.adapters.{module}:make_vector_env",
                **spec,
            )


def register_all() -> None:
    """Register each id under `jaxenvs/`, and under the original's name where that is free."""
    for name in _METAWORLD_IDS:
        _register(name, f"Meta-World/{name}", "_metaworld_entry_points", kwargs={"benchmark": name})
    for env_id in ids():
        # A Gymnasium id has room for one slash.
        family, _, name = env_id.rpartition("/")
        limit = next((n for start, n in _TIME_LIMITS.items() if env_id.startswith(start)), None)
        spec = {"kwargs": {"jaxenvs_id": env_id}, "max_episode_steps": limit}
        _register(name, None if family else name, "_entry_points", **spec)


register_all()
