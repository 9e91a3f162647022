"""`SawyerXYZEnv`, the base of every environment that the original's API gives."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from jaxenvs.adapters.gymnasium.fixed_attributes import alternative_to_setting
from jaxenvs.compat.metaworld.cameras import read_only
from jaxenvs.compat.metaworld.pictures import RENDER_MODES, Pictures
from jaxenvs.compat.metaworld.readings import Readings
from jaxenvs.compat.metaworld.types import Task, decode_task, encode_task
from jaxenvs.metaworld.task import HAND_SPACE

_OWN_TASK = "Write a task of your own: see jaxenvs.metaworld.Task."
_STATE = "Use get_env_state, set_env_state, _get_site_pos or _get_pos_objects."
# What the original's step and reset call. Ours are compiled, and would not call a replacement.
_HOOKS = [
    "compute_reward",
    "evaluate_state",
    "reset_model",
    "_get_obs",
    "_get_pos_objects",
    "_get_quat_objects",
    "_get_pos_goal",
    "_get_curr_obs_combined_no_goal",
    "_get_state_rand_vec",
    "_reset_hand",
    "_set_obj_xyz",
    "_gripper_caging_reward",
    "_set_task_inner",
    "set_xyz_action",
    "do_simulation",
    "model_name",
]
_NOT_READABLE = {
    "data init_qpos init_qvel _set_obj_xyz _set_pos_site _get_obs_dict init_tcp": _STATE,
    "compute_reward evaluate_state touching_object touching_main_object": (
        "Read the reward and the info of step(), after set_env_state() for another state."
    ),
    "set_xyz_action do_simulation _reset_hand": "Call step() or reset().",
    "goal goal_space sawyer_observation_space": (
        "Read _target_pos, _random_reset_space or observation_space."
    ),
    "viewer _get_viewer viewer_setup": 'Move a camera through `model`, and call render("human").',
}
_CONSTANTS = {
    "frame_skip": 5,
    "action_scale": 0.01,
    "dt": 0.0125,
    "random_init": True,
    "isV2": True,
}


def _box(low: Any, high: Any) -> gymnasium.spaces.Box:
    return gymnasium.spaces.Box(np.array(low), np.array(high), dtype=np.float64)


class SawyerXYZEnv(Pictures, Readings):
    """One world, with the methods and attributes of the original's class of this name.

    What the original has and this has not raises an `AttributeError` that names the alternative.
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": 80}  # noqa: RUF012
    # Observations are rounded to single precision, and must stay inside.
    _HAND_SPACE = _box(*np.array(HAND_SPACE, np.float32).astype(float))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise TypeError(f"Make one of the classes in ALL_V3_ENVIRONMENTS. {_OWN_TASK}")

    def __init_subclass__(cls) -> None:
        is_ours = cls.__module__.startswith(__package__)
        if not is_ours and (replaced := [name for name in _HOOKS if name in vars(cls)]):
            raise TypeError(
                f"{cls.__name__} defines {replaced[0]}, which step() and reset() would not call"
                f" here. Override those two, or use a wrapper. Or: {_OWN_TASK}"
            )

    def seed(self, seed: int | None = None) -> list[int]:
        """Seed `np_random` and the spaces."""
        self._seed(seed)  # type: ignore[arg-type]
        self.action_space.seed(self._np_random_seed)
        self.observation_space.seed(self._np_random_seed)
        return [self.np_random_seed]

    def set_task(self, task: Task) -> None:
        """Start at `task` from the next reset on, with its goal shown or hidden."""
        name, rand_vec, hides_goal = decode_task(task)
        if name != self._task_now:
            raise ValueError(
                f"The task is one of {name}, but this environment is {self._task_now}."
            )
        self._last_rand_vec = rand_vec
        self._freeze_rand_vec, self._partially_observable = True, hides_goal
        self._set_task_called = True

    @property
    def tasks(self) -> list[Task]:
        """The listed goals, from which `sample_tasks` chooses."""
        env = self.jax_env
        sizes = [len(self._variations(task).low) for task in range(len(env.task_names))]
        return [
            encode_task(env.task_names[task], goal[: sizes[task]], not env.goal_observable)
            for task, goal in self._goals
        ]

    @tasks.setter
    def tasks(self, tasks: Sequence[Task]) -> None:
        env, goals = self.jax_env, []
        for name, rand_vec, hides_goal in map(decode_task, tasks):
            if name not in env.task_names or hides_goal == env.goal_observable:
                shown = "shown" if env.goal_observable else "hidden"
                raise ValueError(f"Each task must be of {env.task_names}, with its goal {shown}.")
            goals.append(self._checked_goal(env.task_names.index(name), rand_vec))
        if not goals:
            raise ValueError("tasks cannot be empty.")
        self._goals, self._turn = goals, -1

    def reset_model(self) -> np.ndarray:
        """Start again, with one draw where `reset` takes two, and leave the episode's clock."""
        clock, is_frozen = self.curr_path_length, self._freeze_rand_vec
        if not is_frozen:
            self._draw_goal(resets=1)
        samples = self.sample_tasks_on_reset
        self._freeze_rand_vec, self.sample_tasks_on_reset = True, False
        try:
            self._batch.reset(self._batch.only(self._index))
        finally:
            self._freeze_rand_vec, self.sample_tasks_on_reset = is_frozen, samples
        self.curr_path_length = clock
        return self._get_obs()

    def __getattr__(self, name: str) -> Any:
        if "_batch" not in vars(self) or name.startswith("__"):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}.")
        if name in (constants := self._constants()):
            return constants[name]
        try:
            return super().__getattr__(name)
        except AttributeError:
            alternatives = (text for names, text in _NOT_READABLE.items() if name in names.split())
            if alternative := next(alternatives, alternative_to_setting(self.jax_env, name)):
                raise AttributeError(f"{name} is not available in jaxenvs. {alternative}") from None
            raise

    def __setattr__(self, name: str, value: Any) -> None:
        declared = getattr(type(self), name, None)
        is_fixed = isinstance(declared, property) and declared.fset is None
        if name in _HOOKS or name == "model" or is_fixed:
            alternative = (
                _OWN_TASK if name in _HOOKS else alternative_to_setting(self.jax_env, name)
            )
            raise AttributeError(
                f"Setting {name} would have no effect here. {alternative or _STATE}"
            )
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

    @property
    def _random_reset_space(self) -> gymnasium.spaces.Box:
        variations = self._stage.task.variations
        space = _box(variations.low, variations.high)
        space.low, space.high = read_only(space.low), read_only(space.high)
        return space
