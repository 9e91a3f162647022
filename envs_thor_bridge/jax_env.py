"""A pool of simulators as one gymnax environment."""

import gc
from collections.abc import Mapping
from typing import Any

import gymnasium
import jax
import numpy as np

from envs_thor_bridge.gymnasium_env import ITHOREnv
from envs_thor_bridge.wrappers import SimpleActionSpaceWrapper
from jaxenvs.core.checks import check_host_callbacks
from jaxenvs.host import HostEnv, HostParams, HostStep
from jaxenvs.host.gymnasium_worlds import GymnasiumWorlds
from jaxenvs.thor.config.loading import ConfigFile, ConfigPath

_MOST_SIMULATORS = 256
_INFO = {
    "success": False,
    "is_success": False,
    "action_success": False,
    "simulator_restarted": False,
    "diverged": False,
    "task_id": np.int32(0),
    "task_advancement": np.int32(0),
    "max_task_advancement": np.int32(0),
}


class _Member(ITHOREnv):
    """One world of the pool. The pool copies its frames and applies the time limit."""

    _shows_metadata = False

    def step(self, action: dict[str, Any]) -> Any:
        *result, info = super().step(action)
        info["success"] = info["is_success"]
        info["diverged"] = info["simulator_restarted"]  # so that an evaluation reports it
        info["action_success"] = info["task_advancement"] is not None
        info["task_advancement"] = self._advancement
        info["task_id"] = self._task_index
        return *result, info

    def close(self) -> None:
        self._simulator.retire()

    def _is_out_of_time(self) -> bool:
        return False

    def _exported_frame(self) -> np.ndarray:
        return self._frame


class _Pool(GymnasiumWorlds):
    def step(self, *args: Any, **kwargs: Any) -> HostStep:
        # A reply holds thousands of dicts and lists, enough to start the garbage collector.
        # They have no cycles, so it would scan all of JAX's objects and free nothing.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().step(*args, **kwargs)
        finally:
            if was_collecting:
                gc.enable()


class _ThorEnv(HostEnv):
    action_names: tuple[str, ...]
    task_names: tuple[str, ...]
    task_descriptions: tuple[str, ...]
    num_items: int
    sources: Mapping[str, Any]  # The content of the user's YAML file, by the file's name.
    success_at = "any step"
    _most_advancement: int

    def lowest_return(self, steps: Any) -> float:
        """The least that an episode can pay: that of undoing all but the whole task."""
        return -float(self._most_advancement)

    def _action_arrays(self, action: Any) -> list[jax.Array]:
        """Where the action is a plain index, accept `{"action_index": index}` too."""
        is_plain = isinstance(self.worlds.action_space, gymnasium.spaces.Discrete)
        if is_plain and isinstance(action, Mapping):
            action = action["action_index"]
        return super()._action_arrays(action)


def make(
    config_path: ConfigPath | None = None,
    config_override: Mapping[str, Any] | None = None,
    num_envs: int = 1,
    *,
    observation: str = "frame",
) -> tuple[HostEnv, HostParams]:
    """Start `num_envs` simulators, and return `(env, params)` as `jaxenvs.make` does.

    With `observation="objects"`, the observation is the household world's.
    """
    if num_envs not in range(1, _MOST_SIMULATORS + 1):
        raise ValueError(f"num_envs must be from 1 to {_MOST_SIMULATORS}, not {num_envs!r}.")
    check_host_callbacks("THOR")  # before Unity is downloaded or started
    file = None if config_path is None else ConfigFile.read(config_path)  # once for all worlds
    sample = _Member(file, config_override, observation=observation)
    # Here and not in the pool's threads, so that Ctrl-C can stop a download.
    sample._simulator.install()

    def build() -> gymnasium.Env:
        world = _Member(file, config_override, observation=observation)
        world._reported = sample._reported  # One warning of a dropped scene serves all worlds.
        return SimpleActionSpaceWrapper(world) if len(world._actions.space) == 1 else world

    pool = _Pool(build, num_envs, _INFO, threads=num_envs > 1)
    pool.max_episode_steps = sample.config.max_episode_steps
    env = _ThorEnv(pool, "THOR")
    env.action_names = sample.action_names
    env.task_names = sample.task_names
    env.task_descriptions = sample.task_descriptions
    env.num_items = max(len(each.task.properties) for each in sample.task_blueprints)
    env.sources = sample.sources
    env._most_advancement = max(each.task.max_advancement for each in sample.task_blueprints)
    worlds: list[Any] = [wrapped.unwrapped for wrapped in pool.envs]
    try:
        pool.for_each(lambda index: worlds[index]._start_simulator(sample._scene))
    except BaseException:
        env.close()
        raise
    return env, env.default_params
