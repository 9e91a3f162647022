"""`SawyerXYZEnv`, the one Gymnasium class of Meta-World's benchmarks and of its own API."""

import importlib
import importlib.util
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import gymnasium
import jax
import numpy as np

from jaxenvs.adapters.batch import NO_LIMIT
from jaxenvs.adapters.gymnasium.fixed_attributes import OWN_TASK, alternative_to_setting
from jaxenvs.adapters.gymnasium.single import GymnasiumEnv, add_members, expert_action
from jaxenvs.adapters.rows import with_rows
from jaxenvs.adapters.spaces import checked_vector
from jaxenvs.compat.metaworld import pictures, readings, settings
from jaxenvs.compat.metaworld.batch import MetaWorldBatch, Protocol, task_source
from jaxenvs.compat.metaworld.cameras import Model, read_only
from jaxenvs.compat.metaworld.goals import RESETS, Goal, SavedGoals, draw_start
from jaxenvs.compat.metaworld.names import class_name
from jaxenvs.compat.metaworld.types import Task, decode_task, encode_task
from jaxenvs.compat.metaworld.unsupported import HOOKS, STATE, instead_of_reading
from jaxenvs.core.checks import check_choice, check_count
from jaxenvs.metaworld import MetaWorld, MetaWorldState, Variations
from jaxenvs.metaworld.ids import TIME_LIMIT
from jaxenvs.metaworld.layout import FRAME_SIZE, GOAL
from jaxenvs.metaworld.names import MT50
from jaxenvs.metaworld.stage import Stage
from jaxenvs.metaworld.task import HAND_SPACE
from jaxenvs.render import View
from jaxenvs.storage import goal_checkpoint
from jaxenvs.storage.files import decoding

_NO_TASK = (
    "Call set_task() first, with one of a benchmark's train_tasks. Or, for a new start at each"
    " reset, set _freeze_rand_vec = False and _set_task_called = True."
)
_CONSTANTS = {
    "frame_skip": 5,
    "action_scale": 0.01,
    "dt": 0.0125,
    "random_init": True,
    "isV2": True,
}


def _box(low: Any, high: Any) -> gymnasium.spaces.Box:
    return gymnasium.spaces.Box(np.array(low), np.array(high), dtype=np.float64)


class _Label:
    """A property that an instance attribute may shadow, as scripts rename their environments."""

    def __init__(self, read: Callable[[Any], str]) -> None:
        self._read, self.__doc__ = read, read.__doc__

    def __get__(self, env: Any, kind: Any = None) -> Any:
        return self if env is None else self._read(env)


class SawyerXYZEnv(GymnasiumEnv):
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

    metadata = {"render_modes": list(pictures.RENDER_MODES), "render_fps": 80}  # noqa: RUF012
    # Observations are rounded to single precision, and must stay inside.
    _HAND_SPACE = _box(*np.array(HAND_SPACE, np.float32).astype(float))
    _task: ClassVar[str | None] = None  # set in the class of a task
    _is_upright = False  # whether it draws as our other environments do, and not as the original
    _batch: MetaWorldBatch
    sample_tasks_on_reset = True
    _freeze_rand_vec = True
    seeded_rand_vec = False
    _old_gym = False
    _goals: list[Goal] = []  # noqa: RUF012 (read by `_seed` before `assign_goals` replaces it)
    _goal: Goal | None
    _turn: int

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
            self._take_old_gyms_spaces()

    def __init_subclass__(cls) -> None:
        is_ours = cls.__module__.startswith(__package__)
        if not is_ours and (replaced := [name for name in HOOKS if name in vars(cls)]):
            raise TypeError(
                f"{cls.__name__} defines {replaced[0]}, which step() and reset() would not call"
                f" here. Override those two, or use a wrapper. Or: {OWN_TASK}"
            )

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        """The observation and an info; for old Gym, the observation alone."""
        obs, info = super().reset(seed=seed, options=options)
        return obs if self._old_gym else (obs, info)

    def step(self, action: Any) -> Any:
        """Five values; for old Gym four, of which `done` is never set by the clock."""
        if self._task is None:
            return super().step(action)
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
        """As in the original, an instance of a task's class can still be stepped afterwards."""
        (self._window if self._task else self._batch).close()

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
        names, is_hidden = self._env.task_names, not self._env.goal_observable
        sizes = [len(self._variations(task).low) for task in range(len(names))]
        return [
            encode_task(names[task], TASK_CLASSES[names[task]], goal[: sizes[task]], is_hidden)
            for task, goal in self._goals
        ]

    @tasks.setter
    def tasks(self, tasks: Sequence[Task]) -> None:
        env, goals = self._env, []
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

    def assign_goals(self, goals: Sequence[Goal]) -> None:
        self._goals, self._goal, self._turn = list(goals), None, -1
        self.sample_tasks_on_reset = self._batch.protocol.task_select == "random"

    @_Label
    def env_name(self) -> str:
        """The current task, such as "reach-v3"."""
        return self._task_now

    @_Label
    def task_name(self) -> str:
        """The name of the current task's class in the original, as its evaluation reads it."""
        return class_name(self._task_now)

    @property
    def _task_now(self) -> str:
        return self._env.task_names[self._current_goal[0]]

    @property
    def max_path_length(self) -> int:
        return int(self.params.max_steps_in_episode)

    @max_path_length.setter
    def max_path_length(self, steps: int) -> None:
        check_count("max_path_length", steps)
        self.max_steps_in_episode = steps

    @property
    def curr_path_length(self) -> int:
        states = self._batch.states
        # Indexed as a JAX array, it would take longer than a step.
        return 0 if states is None else np.asarray(states.time).item(self._index)

    @curr_path_length.setter
    def curr_path_length(self, steps: int) -> None:
        check_count("curr_path_length", steps, least=0)
        if steps != self.curr_path_length:
            state = self.state.replace(time=steps)
            self._batch.states = with_rows(self._batch.states, [self._index], [state])

    @property
    def _partially_observable(self) -> bool:
        return bool(self._batch.hides_goal[self._index])

    @_partially_observable.setter
    def _partially_observable(self, hidden: bool) -> None:
        self._batch.set_hides_goal(self._index, hidden)

    @property
    def _last_rand_vec(self) -> np.ndarray | None:
        if self._task and self._goal is None:
            return None
        task, variation = self._current_goal
        return np.array(variation[: len(self._variations(task).low)])

    @_last_rand_vec.setter
    def _last_rand_vec(self, rand_vec: Any) -> None:
        if self.sample_tasks_on_reset:
            raise AttributeError(
                "The next reset would replace _last_rand_vec. Call"
                ' toggle_sample_tasks_on_reset(False) first, or reset(options={"variation": ...}).'
            )
        self._goal = self._checked_goal(self._current_goal[0], rand_vec)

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

    def toggle_sample_tasks_on_reset(self, on: bool) -> None:
        self.sample_tasks_on_reset = on

    def sample_tasks(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset with another of the listed goals, shown or hidden as the benchmark has it."""
        self._goal, self._freeze_rand_vec = None, True
        self._partially_observable = not self._env.goal_observable
        return self.reset(seed=seed, options=options)

    def get_checkpoint(self) -> tuple[str, dict[str, Any]]:
        """This world's name, and what decides its later goals, in types that JSON can hold."""
        return self._checkpoint_name(), goal_checkpoint.pack(self._own_state())

    def load_checkpoint(self, checkpoints: Sequence[tuple[str, dict[str, Any]]]) -> None:
        """Restore this world from a list that holds every world's `get_checkpoint()`."""
        own = goal_checkpoint.unpack(checkpoints, self._checkpoint_name())
        with decoding(*goal_checkpoint.WORDS):
            self._check_own_state(own)
        self._set_own_state(own)

    # What scripts read from the simulator. All need a reset first.

    def get_endeff_pos(self) -> np.ndarray:
        """The hand's position, as observed."""
        return self._latest[:3]

    @property
    def tcp_center(self) -> np.ndarray:
        """Midway between the fingertips."""
        frames = readings.frames_of(self._stage, self._simulated)
        return (frames.pos("left_tip") + frames.pos("right_tip")) / 2

    @property
    def _target_pos(self) -> np.ndarray:
        goal = self._latest[GOAL]
        if self._stage.task.goal_range is not None:  # the observation may have clipped it
            probe = jax.device_get(readings.probe(self._tasks_env, self._simulated))
            goal = np.where(probe.goal == probe.observed_goal, goal, probe.goal)
        return read_only(goal)

    @property
    def obj_init_pos(self) -> np.ndarray:
        """What the original records as the object's start. For a fixture, that is its base."""
        return readings.object_start(self._tasks_env, self._stage, self._simulated)

    def get_body_com(self, body_name: str) -> np.ndarray:
        """The position of the hand, a claw or a pad."""
        return readings.body_position(self._stage, self._simulated, body_name)

    def _get_site_pos(self, site_name: str) -> np.ndarray:
        if site_name == "goal":
            return np.array(self._target_pos)
        return readings.site_position(self._stage, self._simulated, site_name)

    def _get_pos_goal(self) -> np.ndarray:
        return self._target_pos

    def _get_pos_objects(self) -> np.ndarray:
        return self._objects()[:, :3].ravel()

    def _get_quat_objects(self) -> np.ndarray:
        return self._objects()[:, 3:].ravel()

    def _get_obs(self) -> np.ndarray:
        """The observation now. As in the original, both of its frames are the current one."""
        latest = self._latest
        goal = np.zeros(3) if self._partially_observable else self._target_pos
        return np.r_[latest[:FRAME_SIZE], latest[:FRAME_SIZE], goal]

    def get_env_state(self) -> readings.EnvState:
        """`(qpos, qvel)` in the original's order; for old Gym, the joints and the mocap pose."""
        time = self.curr_path_length / self.metadata["render_fps"] if self._old_gym else None
        return readings.saved_state(self._stage, self._simulated, time)

    def set_env_state(self, state: Any) -> None:
        """Restore what `get_env_state` gave, with any edits to it, and leave the episode's clock.

        The hand's target, the fixtures and the goal come back too, so the episode continues
        exactly. A plain `(qpos, qvel)` sets the joints alone, which is all that the original does.
        """
        ours = self.state
        readings.write_state(self._tasks_env, self._stage, state, self._env.unwrap(ours))
        self._batch.states = with_rows(self._batch.states, [self._index], [ours])

    def set_state(self, state: Any, qvel: Any = None) -> None:
        """Take the original's `qpos` and `qvel`, or the bytes from `get_state`."""
        if qvel is None:
            super().set_state(state)
        else:
            self.set_env_state((state, qvel))

    @property
    def _latest(self) -> np.ndarray:
        """The last observation, with its goal and with nothing added."""
        self._batch.check_started(self._batch.only(self._index))
        observations = self._env.unwrap(self._batch.states).observation
        return np.asarray(observations)[self._index].astype(float)

    def _objects(self) -> np.ndarray:
        poses = self._latest[4:FRAME_SIZE].reshape(2, 7)
        return poses if poses[1].any() else poses[:1]

    # Pictures, which are drawn through the cameras of `model`.

    @cached_property
    def model(self) -> Model:
        """The cameras: `cam_pos`, `cam_quat`, `cam_fovy` and `camera(name)`."""
        return Model(self._stage.model, self._task_now, self._is_upright)

    @property
    def sim(self) -> pictures.Sim:
        """mujoco-py's simulator, with `model` and `render`."""
        return pictures.Sim(_env=self, model=self.model)

    @property
    def mujoco_renderer(self) -> pictures.MujocoRenderer:
        """Gymnasium's renderer, with `render`, `camera_id`, `width` and `height`."""
        return pictures.MujocoRenderer(_env=self, model=self.model)

    def render(
        self,
        mode: str | bool | None = None,
        camera_name: str | View | None = None,
        resolution: tuple[int, int] | None = None,
        *,
        offscreen: bool | None = None,
        camera_id: int | None = None,
        width: int | None = None,
        height: int | None = None,
    ) -> Any:
        """A picture in `mode`, by default the `render_mode`, with the top row first.

        `offscreen=True` is version 2's spelling, and gives the bottom row first, as that did.
        The camera and the size are for this call alone. `resolution` is a width and a height.
        """
        if isinstance(mode, bool) and offscreen is None:
            mode, offscreen = None, mode
        if mode is not None and offscreen is not None:
            raise ValueError("Give render() a mode or offscreen, not both.")
        if resolution is not None:
            if (width, height) != (None, None) or np.shape(resolution) != (2,):
                raise ValueError("Give render() resolution=(width, height), or width and height.")
            width, height = resolution
        view = pictures.chosen_view(self.model, camera_name, camera_id, width, height)
        if offscreen:
            return pictures.offscreen(self, view)
        mode = "human" if offscreen is not None else mode or self.render_mode
        if mode is None and self._is_upright:
            return super().render()
        if mode is None and not self._old_gym:
            raise ValueError("Give a render_mode to the constructor, or a mode to render().")
        return self._render(str(mode or "human"), **view)

    def _render(self, mode: str, **view: Any) -> Any:
        view = self._view | view
        if not self._is_upright:
            return pictures.as_original(self, mode, view)
        name = view["camera"] or self._env.default_camera
        if not isinstance(name, View) and self.model._is_changed(name):
            view["camera"] = self.model._view(self._env, name, self._middle)
        return super()._render(mode, **view)

    @cached_property
    def _middle(self) -> np.ndarray:
        """The median of the original's shapes at the first picture, where its free camera aims."""
        if self._env.look == "original":
            return self._tasks_env._original_pictures.middle(self._simulated)
        return np.array(pictures.USUAL_MIDDLE)

    # Attributes.

    def __getattr__(self, name: str) -> Any:
        if "_batch" not in vars(self) or name.startswith("__"):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}.")
        if name in (constants := self._constants()):
            return constants[name]
        try:
            return super().__getattr__(name)
        except AttributeError:
            if alternative := instead_of_reading(name) or alternative_to_setting(self._env, name):
                raise AttributeError(f"{name} is not available in jaxenvs. {alternative}") from None
            raise

    def __setattr__(self, name: str, value: Any) -> None:
        if self._task and name == "_max_episode_steps":
            vars(self)[name] = value  # A note for trainers, which no bare original acts on.
            return
        declared = getattr(type(self), name, None)
        is_fixed = isinstance(declared, property) and declared.fset is None
        if name in HOOKS or name == "model" or is_fixed:
            alternative = OWN_TASK if name in HOOKS else alternative_to_setting(self._env, name)
            raise AttributeError(
                f"Setting {name} would have no effect here. {alternative or STATE}"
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

    def __getstate__(self) -> dict[str, Any]:
        # Gym 0.22 to 0.25 have a subclass of Generator, which NumPy 2 cannot unpickle.
        for space in (self.action_space, self.observation_space):
            if isinstance(space._np_random, np.random.Generator):
                space._np_random = np.random.Generator(space._np_random.bit_generator)
        return vars(self)

    def _take_old_gyms_spaces(self) -> None:
        """Old wrappers test `isinstance(space, gym.spaces.Box)`, and quietly skip any other."""
        if importlib.util.find_spec("gym"):
            box = importlib.import_module("gym.spaces").Box
            for name in ("action_space", "observation_space"):
                space = getattr(self, name)
                setattr(self, name, box(space.low, space.high, dtype=space.dtype))

    # Goals.

    @property
    def _tasks_env(self) -> MetaWorld:
        """The functional environment inside any wrappers."""
        return self._env.unwrapped

    @property
    def _simulated(self) -> MetaWorldState:
        return self._env.unwrap(self.state)

    def _checkpoint_name(self) -> str:
        return f"{self._env.task_names[min(self._goals or [self._current_goal])[0]]}_{self._index}"

    def next_goal(self) -> Goal:
        """Choose the goal of the episode that is about to start."""
        if self._task and self._goal is None and not self._freeze_rand_vec:
            self._goal = self._current_goal  # which a draw replaces
        if self._goal is None or self.sample_tasks_on_reset:
            self._goal = self._next_listed_goal()
        if not self._freeze_rand_vec:
            self._draw_goal()
        return self._goal

    @property
    def _current_goal(self) -> Goal:
        if self._task:
            return self._goal or (0, [0.0] * self._tasks_env.variation_size)
        return self._goal or self._goals[0]

    @property
    def _stage(self) -> Stage:
        return self._tasks_env._stages[self._current_goal[0]]

    def _checked_goal(self, task: int, rand_vec: Any) -> Goal:
        array = checked_vector("A rand_vec", rand_vec, len(self._variations(task).low), float)
        return task, np.pad(array, (0, self._tasks_env.variation_size - len(array))).tolist()

    def _variations(self, task: int) -> Variations:
        return self._tasks_env._stages[task].task.variations

    def _next_listed_goal(self) -> Goal:
        if not self._goals:
            raise RuntimeError(f"This environment has no list of tasks. {_NO_TASK}")
        if self._batch.protocol.task_select == "random":
            self._turn = int(self.np_random.choice(len(self._goals)))
        else:
            self._turn = (self._turn + 1) % len(self._goals)
            if self._turn == 0:
                self.np_random.shuffle(self._goals)
        return self._goals[self._turn]

    def _draw_goal(self, resets: int = RESETS) -> None:
        task = self._current_goal[0]
        generator = self.np_random if self.seeded_rand_vec else np.random
        self._goal = self._checked_goal(task, draw_start(generator, self._variations(task), resets))

    def _seed(self, seed: int) -> None:
        super()._seed(seed)
        self._batch.seed_keys(self._index, seed)
        # A seed must decide the order of the goals, whatever was drawn before it.
        if self._batch.protocol.task_select == "pseudorandom":
            self._goals, self._turn = sorted(self._goals), -1

    def _expert(self, obs: Any) -> np.ndarray:
        env = self._batch.source.with_options(goal_observable=not self._partially_observable).env
        own = self._batch.without_additions(obs)
        return np.array(expert_action(env, own, self._batch.params.task_id[self._index]))

    def _own_state(self) -> dict[str, Any]:
        return super()._own_state() | {
            "goals": list(self._goals),
            "goal": self._goal,
            "turn": self._turn,
            "sample_tasks_on_reset": bool(self.sample_tasks_on_reset),
            "freeze_rand_vec": bool(self._freeze_rand_vec),
            "seeded_rand_vec": bool(self.seeded_rand_vec),
            "partially_observable": self._partially_observable,
        }

    def _check_own_state(self, own: Mapping[str, Any]) -> None:
        super()._check_own_state(own)
        saved, env = SavedGoals.model_validate(own), self._env
        for task, variation in [*saved.goals, saved.goal or saved.goals[0]]:
            check_choice("task index", task, range(len(env.task_names)))
            check_choice("length of a goal", len(variation), [env.variation_size])
        check_choice("turn", saved.turn, range(-1, len(saved.goals)))

    def _set_own_state(self, own: Mapping[str, Any]) -> None:
        super()._set_own_state(own)
        saved = SavedGoals.model_validate(own)
        self._goals, self._goal, self._turn = saved.goals, saved.goal, saved.turn
        self.sample_tasks_on_reset = saved.sample_tasks_on_reset
        self._freeze_rand_vec, self.seeded_rand_vec = saved.freeze_rand_vec, saved.seeded_rand_vec
        if saved.partially_observable is not None:
            self._partially_observable = saved.partially_observable


def _task_class(task: str) -> type[SawyerXYZEnv]:
    # These replace properties with plain attributes, as scripts also set them on the class.
    plain = {
        "max_path_length": TIME_LIMIT,
        "_set_task_called": False,
        "sample_tasks_on_reset": False,
    }
    home = {"__module__": f"{__package__}.classes"}
    return type(class_name(task), (SawyerXYZEnv,), {"_task": task, **plain, **home})


TASK_CLASSES = {task: _task_class(task) for task in MT50}
MetaWorldEnv = SawyerXYZEnv  # the original's name for any of its environments
