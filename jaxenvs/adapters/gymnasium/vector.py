"""A batch as a Gymnasium vector environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from jaxenvs.adapters.batch import Batch, HostBatch
from jaxenvs.adapters.gymnasium.single import WRAP_WORLDS, GymnasiumEnv, build_batch
from jaxenvs.adapters.rows import Outcome, row, where
from jaxenvs.adapters.source import Request
from jaxenvs.core.checks import check_choice
from jaxenvs.core.foreign import as_env
from jaxenvs.storage.pickles import PickledByName


class GymnasiumVectorEnv(PickledByName, VectorEnv):
    """Behaves as a `SyncVectorEnv` of `GymnasiumEnv`s does, with one jitted call for each step.

    Args:
        env: An id, a `"module:callable"` path, an environment, or `(env, params)`.
        num_envs: The number of worlds.
        autoreset_mode: An `AutoresetMode`, or its value.
        max_episode_steps: In place of the environment's own time limit; -1 for none.
        seed: Seeds the worlds, as `reset(seed=...)` does.
        **options: As for `GymnasiumEnv`.

    Attributes:
        envs: A `GymnasiumEnv` for each world.
    """

    def __init__(
        self,
        env: Request | Batch,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(autoreset_mode, AutoresetMode):
            check_choice("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        if not isinstance(env, Batch):
            env = build_batch(env, num_envs, max_episode_steps, seed, options)
        self._batch: Batch = env
        if isinstance(self._batch, HostBatch) and self.autoreset_mode != AutoresetMode.SAME_STEP:
            raise ValueError("A host environment needs autoreset_mode=AutoresetMode.SAME_STEP.")
        self.envs: list[GymnasiumEnv] = list(self._batch.members)
        for member in self.envs:
            member._is_in_vector = True
        self.num_envs = self._batch.size
        self.metadata = self.envs[0].metadata | {"autoreset_mode": self.autoreset_mode}
        self.single_action_space = self._batch.action_space
        self._follow_members()
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._ended = np.zeros(self.num_envs, bool)

    @property  # type: ignore[misc]
    def np_random(self) -> tuple[np.random.Generator, ...]:  # type: ignore[override]
        return self.get_attr("np_random")

    @property
    def np_random_seed(self) -> tuple[int, ...]:  # type: ignore[override]
        return self.get_attr("np_random_seed")

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        """Reset all worlds, or those of `options["reset_mask"]`. World i takes `seed + i`."""
        self._check_envs()
        count = self.num_envs
        seeds: Any = range(seed, seed + count) if isinstance(seed, int | np.integer) else seed
        if seeds is not None and np.shape(seeds) != (count,):
            raise ValueError(f"seed must be an integer or a list of {count}, not {seed!r}.")
        mask = np.asarray((options or {}).get("reset_mask", self._batch.everyone))
        if mask.shape != (count,) or mask.dtype != bool or not mask.any():
            raise ValueError(f"reset_mask must be {count} booleans, some of them true, not {mask}.")
        obs = self._batch.reset(mask, seeds, [options] * count)
        self._ended = self._ended > mask
        self._show()
        return obs, _masked(self._batch.start_outcome().info, mask)

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        self._check_envs()
        if self.autoreset_mode == AutoresetMode.SAME_STEP:
            obs, outcome = self._batch.step_and_restart(actions)
            info = self._info(outcome, restarted=outcome.done) | self._final_info(outcome)
        else:
            obs, outcome, info = self._step_or_restart(actions)
        self._show()
        return obs, outcome.reward, outcome.terminated, outcome.truncated, info

    def render(self) -> tuple[Any, ...]:
        return self.call("render")

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Each world's attribute `name`, or its result if it is a method."""
        self._batch.check_open()
        found = (getattr(env, name) for env in self.envs)
        return tuple(each(*args, **kwargs) if callable(each) else each for each in found)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set an attribute of each world, from a list or tuple of values or to a single one."""
        self._batch.check_open()
        values = values if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(values) != self.num_envs:
            raise ValueError(f"There are {self.num_envs} worlds, but {len(values)} values.")
        for env, value in zip(self.envs, values, strict=True):
            setattr(env, name, value)
        self._follow_members()

    def close_extras(self, **kwargs: Any) -> None:
        self._batch.close()

    def _check_envs(self) -> None:
        if self.envs != self._batch.members:
            raise TypeError(f"`envs` was edited, but the worlds step as one batch. {WRAP_WORLDS}")

    def _follow_members(self) -> None:
        """Take over what setting a world's attribute may change."""
        self.render_mode, space = self.envs[0].render_mode, self._batch.observation_space
        if space is not self.__dict__.get("single_observation_space"):
            self.single_observation_space = space
            self.observation_space = batch_space(space, self.num_envs)

    def _step_or_restart(self, actions: Any) -> tuple[Any, Outcome, dict[str, Any]]:
        """Step the running worlds, and reset those that ended in the step before."""
        self._batch.check_open()
        ended, running = self._ended, ~self._ended
        if ended.any() and self.autoreset_mode == AutoresetMode.DISABLED:
            raise ResetNeeded(
                f"Autoreset is disabled, and the worlds {np.flatnonzero(ended).tolist()} have"
                ' ended. Call reset(options={"reset_mask": ...}).'
            )
        outcome = self._batch.step(actions, running)
        for array in (outcome.reward, outcome.terminated, outcome.truncated):
            array[ended] = 0
        self._ended = outcome.done
        obs = self._batch.reset(ended) if ended.any() else outcome.observation
        return obs, outcome, self._info(outcome, restarted=ended)

    def _info(self, outcome: Outcome, restarted: np.ndarray) -> dict[str, Any]:
        """The step's infos, or the reset's in the worlds that have `restarted`."""
        if not restarted.any():
            return _vector_info(outcome, self._batch.everyone)
        starts = self._batch.start_outcome().info
        info = where(restarted, starts, {name: outcome.info[name] for name in starts})
        return _vector_info(outcome, ~restarted) | _masked(info, self._batch.everyone)

    def _final_info(self, outcome: Outcome) -> dict[str, Any]:
        done = outcome.done
        if not done.any():
            return {}
        final = np.full(self.num_envs, None, object)
        for world in np.flatnonzero(done).tolist():
            final[world] = row(outcome.observation, world)
        return {
            "final_obs": final,
            "_final_obs": done.copy(),
            "final_info": _vector_info(outcome, done),
            "_final_info": done.copy(),
        }

    def _show(self) -> None:
        if self.render_mode == "human":
            self.render()


def batch_of(env: Request, size: int | None, **options: Any) -> Batch:
    """The batch inside a `GymnasiumVectorEnv`, or a new one."""
    if not isinstance(env, VectorEnv):
        built = as_env(env[0] if isinstance(env, tuple) else env)
        if size is None:
            size = built.num_envs if built.on_host else 1
        limit, seed = options.pop("max_episode_steps", None), options.pop("seed", None)
        return build_batch(env, size, limit, seed, options)
    if not isinstance(env, GymnasiumVectorEnv):
        raise TypeError(f"Expected a vector environment of jaxenvs, unwrapped, not {env}.")
    if options or size not in (None, env.num_envs):
        raise ValueError("A vector environment that is already built has its own size and options.")
    return env._batch


def _vector_info(outcome: Outcome, mask: np.ndarray) -> dict[str, Any]:
    """The infos of the worlds of `mask`, in Gymnasium's layout."""
    info = dict(outcome.info)
    episode = {"episode": info.pop("episode")} if "episode" in info else {}
    return _masked(info, mask) | _masked(episode, mask & outcome.done)


def _masked(info: dict[str, Any], mask: np.ndarray) -> dict[str, Any]:
    if not mask.any():
        return {}
    out, everyone = {}, mask.all()
    for name, value in info.items():
        if isinstance(value, dict):
            value = _masked(value, mask)
        elif not everyone:
            value = where(mask, value, np.zeros_like(value))
        out[name], out[f"_{name}"] = value, mask.copy()
    return out
