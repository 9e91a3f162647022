"""A batch as a Stable-Baselines3 `VecEnv`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from jaxenvs.adapters.gymnasium.single import GymnasiumEnv
from jaxenvs.adapters.gymnasium.vector import batch_of
from jaxenvs.adapters.source import Request
from jaxenvs.core.checks import import_extra
from jaxenvs.storage.pickles import PickledByName

if TYPE_CHECKING:
    VecEnv = Any
else:
    VecEnv = import_extra("stable_baselines3.common.vec_env", "sb3").VecEnv


class SB3VecEnv(PickledByName, VecEnv):
    """Behaves as a `DummyVecEnv` of `GymnasiumEnv`s does, with one jitted call for each step.

    Args:
        env: An id, a `"module:callable"` path, an environment, `(env, params)`, or a
            `GymnasiumVectorEnv`.
        num_envs: The number of worlds; by default 1, or as many as `env` has.
        **options: As for `GymnasiumEnv`.
    """

    def __init__(self, env: Request, num_envs: int | None = None, **options: Any) -> None:
        self._batch = batch = batch_of(env, num_envs, **options)
        self.envs: list[GymnasiumEnv] = batch.members
        self._actions: np.ndarray | None = None
        super().__init__(batch.size, batch.observation_space, batch.action_space)
        self.metadata = dict(self.envs[0].metadata)

    def reset(self) -> Any:
        obs = self._batch.reset(self._batch.everyone, self._seeds, self._options)
        self._note_resets(self._batch.everyone)
        self._reset_seeds()
        self._reset_options()
        return obs

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        actions, self._actions = self._actions, None
        if actions is None:
            raise RuntimeError("Call step_async() before each step_wait().")
        obs, outcome = self._batch.step_and_restart(actions)
        if outcome.done.any():
            self._note_resets(outcome.done)
        if self.render_mode == "human":
            self.env_method("render")
        return obs, outcome.reward.astype(np.float32), outcome.done, outcome.old_style_infos()

    def close(self) -> None:
        self._batch.close()

    def get_images(self) -> list[np.ndarray | None]:
        return [env.render() if self.render_mode == "rgb_array" else None for env in self.envs]

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(env, attr_name) for env in self._chosen(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        for env in self._chosen(indices):
            setattr(env, attr_name, value)
        self.render_mode = self.envs[0].render_mode
        self.observation_space = self._batch.observation_space

    def env_method(
        self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any
    ) -> list[Any]:
        methods = self.get_attr(method_name, indices)
        return [method(*method_args, **method_kwargs) for method in methods]

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._chosen(indices)]

    def _note_resets(self, mask: np.ndarray) -> None:
        start = self._batch.start_outcome()
        for world in np.flatnonzero(mask).tolist():
            self.reset_infos[world] = start.info_of(world)

    def _chosen(self, indices: Any) -> list[GymnasiumEnv]:
        self._batch.check_open()
        return [self.envs[index] for index in self._get_indices(indices)]
