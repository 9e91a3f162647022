"""What `gymnasium.make` and `gymnasium.make_vec` call for the ids of `jaxenvs.make`."""

from collections.abc import Callable
from typing import Any, TypeVar

from jaxenvs.adapters.batch import NO_LIMIT
from jaxenvs.adapters.gymnasium.single import GymnasiumEnv
from jaxenvs.adapters.gymnasium.vector import GymnasiumVectorEnv

F = TypeVar("F", bound=Callable[..., Any])
_STATUSES = [0, 5, 10]


def with_render_modes(entry_point: F) -> F:
    """List the render modes, from which `gymnasium.make` derives `rgb_array_list` and such."""
    entry_point.metadata = {"render_modes": ["human", "rgb_array", "depth_array", "ansi"]}  # type: ignore[attr-defined]
    return entry_point


@with_render_modes
def make_env(jaxenvs_id: str, has_time_limit: bool = True, **options: Any) -> GymnasiumEnv:
    # The time limit is left to Gymnasium's wrapper, so that `max_episode_steps` can raise it,
    # unless that wrapper is missing or would give the episode another length.
    keeps_own = not has_time_limit or options.get("action_repeat", 1) != 1
    limit = None if keeps_own else NO_LIMIT
    return GymnasiumEnv(jaxenvs_id, max_episode_steps=limit, **_translated(jaxenvs_id, options))


def make_vector_env(
    jaxenvs_id: str, has_time_limit: bool = True, **options: Any
) -> GymnasiumVectorEnv:
    return GymnasiumVectorEnv(jaxenvs_id, **_translated(jaxenvs_id, options))


def _translated(env_id: str, options: dict[str, Any]) -> dict[str, Any]:
    """`options` for `jaxenvs.make`, where they may have keywords that only the original has."""
    if "params.max_steps_in_episode" in options:
        raise ValueError("In Gymnasium, set the time limit with max_episode_steps.")
    if env_id.startswith("GoRight"):
        statuses = list(options.pop("status_intensities", _STATUSES))
        if statuses != _STATUSES:
            raise ValueError(f"GoRight's rules fix status_intensities at {_STATUSES}: {statuses}.")
    if env_id.startswith("MetaWorld/"):
        respell_reward_version(options)
    return options


def respell_reward_version(options: dict[str, Any]) -> None:
    """Accept `reward_func_version` too: the original's manual and code spell it differently."""
    if "reward_func_version" in options:
        version = options.pop("reward_func_version")
        if options.setdefault("reward_function_version", version) != version:
            raise ValueError("reward_func_version and reward_function_version disagree.")
