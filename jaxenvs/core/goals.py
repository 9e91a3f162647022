"""The `info` of `compute_reward`, which is None, a dict of arrays, or a list of dicts."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from jaxenvs.core.environment import Env

GOAL_FUNCTIONS = {
    "compute_reward": float,
    "compute_success": bool,
    "compute_terminated": bool,
    "compute_truncated": bool,
}
"""The methods that take `(achieved_goal, desired_goal, info)`, with the type of their results."""


def entry_of(info: Any, name: str, default: Any) -> Any:
    """One entry of `info`, with the leading axes that it has, or `default` where it is missing."""
    if isinstance(info, Mapping):
        return info.get(name, default)
    if info is None or np.size(info) == 0:
        return default
    infos = np.asarray(info, object)
    values = np.array([np.asarray((one or {}).get(name, default)) for one in infos.flat])
    return values.reshape(infos.shape + values.shape[1:])


def map_info(function: Callable[[Mapping[str, Any]], Any], info: Any) -> Any:
    """`function` of the dict that `info` is, or of each that it holds."""
    if isinstance(info, Mapping):
        return function(info)
    if info is None or np.size(info) == 0:
        return function({})
    return np.frompyfunc(lambda one: function(one or {}), 1, 1)(info)


def with_settings(env: Env, info: Any, params: Any) -> Any:
    """`info` with what `params` decide of the reward, such as a threshold, where it lacks that."""
    if not hasattr(env, "goal_settings"):
        return info
    settings = env.goal_settings(params)
    return map_info(lambda one: {**settings, **one}, info)
