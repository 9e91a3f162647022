"""`SawyerXYZEnv`, the one Gymnasium class of Meta-World's benchmarks and of its own API."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jaxenvs.adapters.batch import NO_LIMIT
from jaxenvs.adapters.gymnasium.fixed_attributes import (
    OWN_TASK,
    alternative_to_setting,
    names_with_alternatives,
)
from jaxenvs.adapters.gymnasium.single import add_members, expert_action
from jaxenvs.compat.metaworld import settings
from jaxenvs.compat.metaworld.batch import MetaWorldBatch, Protocol, task_source
from jaxenvs.compat.metaworld.names import class_name
from jaxenvs.compat.metaworld.old_libraries import join_old_gym, let_wrappers_forward
from jaxenvs.compat.metaworld.pictures import RENDER_MODES, WithPictures
from jaxenvs.compat.metaworld.simulator import FRAME_SKIP, SECONDS_PER_STEP, STATE
from jaxenvs.compat.metaworld.starts import NO_TASK, TASK_CLASSES, FixedBox
from jaxenvs.compat.refusals import by_name, check_not_replaced, note_as_written, read_only
from jaxenvs.core.checks import check_choice, check_count
from jaxenvs.metaworld.ids import TIME_LIMIT
from jaxenvs.metaworld.names import MT50
from jaxenvs.metaworld.task import HAND_SPACE

_CONSTANTS = {
    "frame_skip": FRAME_SKIP,
    "action_scale": 0.01,
    "dt": SECONDS_PER_STEP,
    "random_init": True,
    "isV2": True,
    "_did_see_sim_exception": False,
}
_WRAP = f"Override step and reset in a task's class, or use a wrapper. Or: {OWN_TASK}"
# A class may have these: we consult them, or in the original they are only its wrappers' names.
_FREE_IN_CLASSES = (
    "_freeze_rand_vec seeded_rand_vec _set_task_called max_path_length sample_tasks_on_reset"
    " _max_episode_steps goal_observable one_hot viewer current_task_idx update_running_mean"
    " obs_rms return_rms _reward_alpha _reward_mean _reward_var _normalize_reward"
)
# What the original's step and reset call or read. Ours are compiled, and would not.
_NOT_REPLACEABLE = dict.fromkeys(
    names_with_alternatives("MetaWorld") - set(_FREE_IN_CLASSES.split()), _WRAP
)
_NOT_READABLE = by_name(
    {
        "init_qpos init_qvel _set_obj_xyz _get_obs_dict init_tcp": STATE,
        "compute_reward evaluate_state touching_object touching_main_object": (
            "Read the reward and the info of step(), after set_env_state() for another state."
        ),
        "set_xyz_action _reset_hand": "Call step() or reset().",
        "goal goal_space sawyer_observation_space": (
            "Read _target_pos, _random_reset_space or observation_space."
        ),
        "viewer _get_viewer viewer_setup": (
            'Move a camera through `model`, and call render(mode="human").'
        ),
    }
)
_PASS = "Pass options such as max_episode_steps to make, or wrap what it gives."
# The original's ids make instances of the tasks' classes, and its wrappers call these.
_USED_BY_IDS = by_name({"max_path_length set_task seed": _PASS})
_STEPPING = by_name({"step reset": _PASS})
_OF_TASKS_IN_IDS = dict.fromkeys(
    [*_NOT_REPLACEABLE, *_USED_BY_IDS, *_STEPPING, "__init__", "render"], _PASS
)


class _Label:
    """A property that an instance attribute may shadow, as scripts rename their environments."""

    def __init__(self, read: Callable[[Any], str]) -> None:
        self._read, self.__doc__ = read, read.__doc__

    def __get__(self, env: Any, kind: Any = None) -> Any:
        return self if env is None else self._read(env)


class _TimeLimit:
    """Reads as a number on a class, and gives way to one that a script assigns to any class."""

    def __get__(self, env: Any, kind: Any = None) -> int:
        return TIME_LIMIT if env is None or env._task else int(env.params.max_steps_in_episode)


class SawyerXYZEnv(WithPictures):
    """One world, with the methods and attributes of the original's class and of its wrappers.

    A benchmark's id gives one with a list of goals. The class of a task, such as
    `SawyerReachEnvV3`, gives a *bare* one: it needs `set_task` before its first reset, and hides
    the goal unless the task shows it. What the original has and this has not raises an
    `AttributeError` that names the alternative. Positions are float64 arrays in the global frame.

    Args:
        **options: Those of `install`, in place of what that was given.

    Attributes:
        _freeze_rand_vec: False draws a new start at each reset, in place of a listed goal.
        seeded_rand_vec: Whether those draws come from `np_random`, or NumPy's global generator.
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": 80}  # noqa: RUF012
    # Observations are rounded to single precision, and must stay inside.
    _HAND_SPACE = FixedBox(*np.array(HAND_SPACE, np.float32).astype(float))
    max_path_length: Any = _TimeLimit()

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
        if self._task is None:
            raise TypeError(f"Make one of the classes in ALL_V3_ENVIRONMENTS. {OWN_TASK}")
        for name in options:
            check_choice(f"{type(self).__name__} option", name, settings.OPTIONS)
        if reward_function_version is not None:
            options["reward_function_version"] = reward_function_version
        source = task_source([self._task], 1, settings.installed_options() | options)
        batch = MetaWorldBatch(source, 1, NO_LIMIT, Protocol())
        view = {
            "camera_name": camera_name,
            "camera_id": camera_id,
            "width": width,
            "height": height,
        }
        add_members(batch, SawyerXYZEnv, [None], view)
        self._replace_only_member(batch)
        self._goals, self._goal, self._turn = [], None, -1
        self.render_mode, self._partially_observable = render_mode, True
        self._old_gym = settings.uses_old_gym()
        if self._old_gym:
            self.metadata["render.modes"] = self.metadata["render_modes"]
            self.metadata["video.frames_per_second"] = self.metadata["render_fps"]
        self._meet_old_libraries()
        check_not_replaced([self], _NOT_REPLACEABLE)  # A subclass may have set some already.
        self._check_not_replaced()

    def __init_subclass__(cls) -> None:
        if not cls.__module__.startswith(__package__):
            check_not_replaced(cls.__mro__, _NOT_REPLACEABLE)
        else:
            note_as_written(cls)

    def _check_not_replaced(self, is_reset: bool = False) -> None:
        """The batch calls this at each step and reset, as a class can be edited at any time."""
        kinds = type(self).__mro__
        check_not_replaced(kinds, _NOT_REPLACEABLE)
        if is_reset and self._task is None:
            check_not_replaced(kinds, _USED_BY_IDS)
            if self._is_in_vector:
                check_not_replaced(kinds, _STEPPING)
            for kind in (TASK_CLASSES[name] for name in self._env.task_names):
                ours = [x for x in kind.__subclasses__() if x.__module__ == kind.__module__]
                check_not_replaced([kind, *ours], _OF_TASKS_IN_IDS)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        """The observation and an info; for old Gym, the observation alone."""
        obs, info = super().reset(seed=seed, options=options)
        return obs if self._old_gym else (obs, info)

    def step(self, action: Any) -> Any:
        """Five values; for old Gym four, of which `done` is never set by the clock."""
        if self._start_is_edited:
            raise RuntimeError(
                "_last_rand_vec was edited in place. In some of the original's tasks that moves the"
                " goal of this episode, but here it needs a reset()."
            )
        if self._task is None:
            return super().step(action)
        if not self._set_task_called:
            raise RuntimeError(NO_TASK)
        clock = self.curr_path_length
        if clock >= self.max_path_length + self._old_gym:  # Version 2 allowed one step more.
            raise ValueError(f"The episode ended after {self.max_path_length} steps. Call reset().")
        obs, reward, terminated, truncated, info = super().step(action)
        info.pop("episode", None)  # RecordEpisodeStatistics refuses to replace it.
        if self._old_gym:
            return obs, reward, terminated, info
        return obs, reward, terminated, truncated or clock + 1 == self.max_path_length, info

    def close(self) -> None:
        """As in the original, an instance of a task's class can still be stepped afterwards."""
        (self._window if self._task else self._batch).close()

    def seed(self, seed: int | None = None) -> list[int]:
        """Seed `np_random` and the spaces."""
        self._seed(seed)  # type: ignore[arg-type]
        self.action_space.seed(self._np_random_seed)
        self.observation_space.seed(self._np_random_seed)
        return [self.np_random_seed]

    @_Label
    def env_name(self) -> str:
        """The current task, such as "reach-v3"."""
        return self._task_now

    @_Label
    def task_name(self) -> str:
        """The name of the current task's class in the original, as its evaluation reads it."""
        return class_name(self._task_now)

    @property
    def _set_task_called(self) -> bool:
        return True

    @_set_task_called.setter
    def _set_task_called(self, called: bool) -> None:
        if not called:
            raise AttributeError("_set_task_called is always True. Call sample_tasks() for a goal.")

    @property
    def terminate_on_success(self) -> bool:
        return bool(self._batch.records["terminate_on_success"][self._index])

    @terminate_on_success.setter
    def terminate_on_success(self, on: bool) -> None:
        self._batch.records["terminate_on_success"][self._index] = on

    def toggle_terminate_on_success(self, on: bool) -> None:
        self.terminate_on_success = on

    # Attributes.

    def __getattr__(self, name: str) -> Any:
        if "_batch" not in vars(self) or name.startswith("__"):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}.")
        if name in (constants := self._constants()):
            return constants[name]
        try:
            return super().__getattr__(name)
        except AttributeError:
            if alternative := _NOT_READABLE.get(name) or alternative_to_setting(self._env, name):
                raise AttributeError(f"{name} is not available in jaxenvs. {alternative}") from None
            raise

    def __setattr__(self, name: str, value: Any) -> None:
        if self._task and name == "_max_episode_steps":
            vars(self)[name] = value  # A note for trainers, which no bare original acts on.
            return
        if name == "max_path_length" and not self._task:
            check_count(name, value)
            name = "max_steps_in_episode"
        declared = getattr(type(self), name, None)
        is_fixed = isinstance(declared, property) and declared.fset is None
        is_shadowed = name in _NOT_REPLACEABLE and declared is not None
        if is_fixed or (is_shadowed and not isinstance(declared, property)):
            alternative = alternative_to_setting(self._env, name) or STATE
            raise AttributeError(f"Setting {name} would have no effect here. {alternative}")
        super().__setattr__(name, value)

    def _constants(self) -> dict[str, Any]:
        task = self._stage.task
        low, high = map(read_only, task.hand_range)
        return _CONSTANTS | {
            "hand_init_pos": read_only(task.hand_start),
            "hand_low": low,
            "hand_high": high,
            "mocap_low": low,
            "mocap_high": high,
        }

    def __getstate__(self) -> dict[str, Any]:
        # Gym 0.22 to 0.25 have a subclass of Generator, which NumPy 2 cannot unpickle.
        for space in (self.action_space, self.observation_space):
            if isinstance(space._np_random, np.random.Generator):
                space._np_random = np.random.Generator(space._np_random.bit_generator)
        self._take_edited_tasks()
        return vars(self) | {"_view": self._view, "_lent_tasks": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._view = state["_view"]  # An earlier format's `model` has no size.
        self._meet_old_libraries()

    def _meet_old_libraries(self) -> None:
        if self._old_gym:
            join_old_gym(self, TASK_CLASSES[str(self._task)])
        if settings.uses_v2():
            let_wrappers_forward()

    def _expert(self, obs: Any) -> np.ndarray:
        env = self._batch.source.with_options(goal_observable=not self._partially_observable).env
        own = self._batch.without_additions(obs)
        return np.array(expert_action(env, own, self._batch.params.task_id[self._index]))


def _task_class(task: str) -> type[SawyerXYZEnv]:
    # These replace properties with plain attributes, as scripts also set them on the class.
    plain = {"_set_task_called": False, "sample_tasks_on_reset": False}
    home = {"__module__": f"{__package__}.classes"}
    return type(class_name(task), (SawyerXYZEnv,), {"_task": task, **plain, **home})


TASK_CLASSES.update({task: _task_class(task) for task in MT50})
MetaWorldEnv = SawyerXYZEnv  # the original's name for any of its environments
