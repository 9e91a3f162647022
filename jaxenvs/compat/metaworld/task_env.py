"""An environment of one task, made as the original's 50 classes are."""

import importlib
import importlib.util
from typing import Any, ClassVar

import numpy as np

from jaxenvs.adapters.batch import NO_LIMIT
from jaxenvs.adapters.gymnasium.single import add_members
from jaxenvs.adapters.source import Source
from jaxenvs.compat.metaworld import settings
from jaxenvs.compat.metaworld.batch import MetaWorldBatch, Protocol, task_source
from jaxenvs.compat.metaworld.gymnasium_env import Goal, MetaWorldEnv, draw_start
from jaxenvs.compat.metaworld.sawyer_xyz_env import SawyerXYZEnv
from jaxenvs.core.checks import check_choice, check_seed
from jaxenvs.metaworld.ids import TIME_LIMIT

_NO_TASK = (
    "Call set_task() first, with one of a benchmark's train_tasks. Or, for a new start at each"
    " reset, set _freeze_rand_vec = False and _set_task_called = True."
)
# Scripts make and drop each of the 50 tasks in turn, which is more than `Source` would remember.
_latest_sources: dict[str, Source] = {}


class TaskEnv(SawyerXYZEnv):
    """It needs `set_task` before its first reset, and hides the goal unless the task shows it.

    Args:
        **options: Those of `install`, in place of what that was given.
    """

    _task: ClassVar[str]
    # Plain attributes, as scripts also set them on the class.
    max_path_length = TIME_LIMIT
    _set_task_called = False
    sample_tasks_on_reset = False

    def __init__(
        self,
        render_mode: str | None = None,
        camera_name: str | None = None,
        camera_id: int | None = None,
        reward_function_version: str | None = None,
        height: int = 480,
        width: int = 480,
        **options: Any,
    ) -> None:
        for name in options:
            check_choice(f"{type(self).__name__} option", name, settings.OPTIONS)
        if reward_function_version is not None:
            options["reward_function_version"] = reward_function_version
        source = task_source([self._task], 1, settings.installed_options() | options)
        _latest_sources[self._task] = source
        batch = MetaWorldBatch(source, 1, NO_LIMIT, Protocol())
        view = {
            "camera_name": camera_name,
            "camera_id": camera_id,
            "width": width,
            "height": height,
        }
        add_members(batch, MetaWorldEnv, [None], view)
        self._replace_only_member(batch)
        self._goals, self._goal, self._turn = [], None, -1
        self.render_mode, self._partially_observable = render_mode, True
        self._old_gym = settings.uses_old_gym()
        if self._old_gym:
            self.metadata["render.modes"] = self.metadata["render_modes"]
            self.metadata["video.frames_per_second"] = self.metadata["render_fps"]
            self._take_old_gyms_spaces()

    @property
    def _last_rand_vec(self) -> Any:
        return None if self._goal is None else super()._last_rand_vec

    @_last_rand_vec.setter
    def _last_rand_vec(self, rand_vec: Any) -> None:
        SawyerXYZEnv._last_rand_vec.fset(self, rand_vec)  # type: ignore[attr-defined]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        """The observation and an info; for old Gym, the observation alone."""
        obs, info = super().reset(seed=seed, options=options)
        return obs if self._old_gym else (obs, info)

    def step(self, action: Any) -> Any:
        """Five values; for old Gym four, of which `done` is never set by the clock."""
        if not self._set_task_called:
            raise RuntimeError(_NO_TASK)
        clock = self.curr_path_length
        if clock >= self.max_path_length + self._old_gym:  # Version 2 allowed one step more.
            raise ValueError(f"The episode ended after {self.max_path_length} steps. Call reset().")
        obs, reward, terminated, truncated, info = super().step(action)
        info.pop("episode", None)  # RecordEpisodeStatistics refuses to replace it.
        if self._old_gym:
            return obs, reward, terminated, info
        return obs, reward, terminated, truncated or clock + 1 == self.max_path_length, info

    def close(self) -> None:
        """Close the window. As in the original, the environment can still be stepped."""
        self._window.close()

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_max_episode_steps":  # A note for trainers, which no bare original acts on.
            vars(self)[name] = value
        else:
            super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        # Gym 0.22 to 0.25 have a subclass of Generator, which NumPy 2 cannot unpickle.
        for space in (self.action_space, self.observation_space):
            if isinstance(space._np_random, np.random.Generator):
                space._np_random = np.random.Generator(space._np_random.bit_generator)
        return vars(self)

    def next_goal(self) -> Goal:
        if self._goal is None and not self._freeze_rand_vec:
            self._goal = self._current_goal  # which a draw replaces
        return super().next_goal()

    @property
    def _current_goal(self) -> Goal:
        return self._goal or (0, [0.0] * self.jax_env.variation_size)

    def _next_listed_goal(self) -> Goal:
        if not self._goals:
            raise RuntimeError(f"This environment has no list of tasks. {_NO_TASK}")
        return super()._next_listed_goal()

    def _take_old_gyms_spaces(self) -> None:
        """Old wrappers test `isinstance(space, gym.spaces.Box)`, and quietly skip any other."""
        if importlib.util.find_spec("gym"):
            box = importlib.import_module("gym.spaces").Box
            for name in ("action_space", "observation_space"):
                space = getattr(self, name)
                setattr(self, name, box(space.low, space.high, dtype=space.dtype))


class OneGoalEnv(TaskEnv):
    """It keeps to the one start that `seed` gives, until `_freeze_rand_vec` is set to False."""

    _hides_goal: ClassVar[bool]

    def __init__(
        self, seed: int | None = None, render_mode: str | None = None, **options: Any
    ) -> None:
        if seed is not None:
            check_seed(seed)
        TaskEnv.__init__(self, render_mode, **options)
        self._partially_observable, self._set_task_called = self._hides_goal, True
        generator = np.random if seed is None else np.random.RandomState(seed)
        self._last_rand_vec = draw_start(generator, self._variations(0))
        self._batch.reset(self._batch.everyone)
        if seed is not None:
            self.seed(seed)
