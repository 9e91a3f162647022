"""The bridge's environment, with RL-THOR's attributes, defaults and order of random draws."""

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

import gymnasium
import numpy as np

from envs_thor_bridge import gymnasium_env
from envs_thor_bridge.unity.randomization import randomize
from jaxenvs.compat.refusals import Refusing, by_name
from jaxenvs.compat.rl_thor import settings
from jaxenvs.compat.rl_thor.envs.actions import EnvActionName
from jaxenvs.compat.rl_thor.envs.tasks.tasks import ALL_TASKS, CustomGraphTask, UnknownTaskTypeError
from jaxenvs.compat.rl_thor.envs.tasks.tasks_interface import GraphTask, TaskBlueprint
from jaxenvs.compat.rl_thor.household import HouseholdSimulator
from jaxenvs.thor.config.loading import ConfigPath, make_blueprints
from jaxenvs.thor.config.scenes import match_scene
from jaxenvs.thor.config.schema import Config
from jaxenvs.thor.errors import IncompatibleSceneError, NoCompatibleSceneError, NoTaskBlueprintError
from jaxenvs.thor.objects import Metadata
from jaxenvs.thor.tasks.task import Scorer

__all__ = [
    "BaseAI2THOREnv",
    "ForcedSceneFailedReset",
    "ITHOREnv",
    "NoCompatibleSceneError",
    "NoTaskBlueprintError",
]
_USUAL_CONFIG = Path("config/environment_config.yaml")


class ForcedSceneFailedReset(NoCompatibleSceneError):
    """The scene that a reset asked for cannot hold the task, or starts out solved."""


class BaseAI2THOREnv(gymnasium.Env[Any, Any]):
    """The base of the environment, which scripts also give to their wrappers."""

    def __class_getitem__(cls, types: Any) -> type:
        return cls


class ITHOREnv(Refusing, gymnasium_env.ITHOREnv, BaseAI2THOREnv):
    """In Unity, or in the household world if `install` was told so.

    The arguments are those of `envs_thor_bridge.ITHOREnv`. The default file is
    config/environment_config.yaml in the working directory, or else our equal of it.
    """

    _REFUSED = by_name(
        {
            "config action_idx_to_name action_availabilities _load_config _initialize_action_space"
            " _compute_action_availabilities _initialize_observation_space _randomize_scene"
            " _create_ai2thor_controller": "Pass config_override.",
            "_create_task_blueprints _compute_config_available_scenes": "Edit task_blueprints.",
            "task_idx current_scene current_task_type _reset_controller_task_reward"
            " _sample_scene_and_reset_controller_task_reward": (
                "Give reset the options forced_task_idx and forced_scene."
            ),
            "reward_handler": "Override the task's compute_task_advancement(), or use a wrapper.",
            "_identify_target_object": "Turn target_closest_object off, and give coordinates.",
        }
    )
    task_blueprints: Any

    def __init__(
        self,
        config_path: ConfigPath | None = None,
        config_override: Mapping[str, Any] | None = None,
        *,
        config_folder_path: ConfigPath | None = None,
        **options: Any,
    ) -> None:
        self._check_overrides()
        if config_path is not None and config_folder_path is not None:
            raise ValueError("Give config_path or config_folder_path, not both.")
        path = config_path or config_folder_path or _USUAL_CONFIG
        is_packaged = path in (_USUAL_CONFIG, str(_USUAL_CONFIG)) and not _USUAL_CONFIG.exists()
        super().__init__(None if is_packaged else path, config_override, **options)
        self._task = self.task_blueprints[0].task
        names = list(map(EnvActionName, self.action_names))
        self._fix(
            action_idx_to_name=MappingProxyType(dict(enumerate(names))),
            action_availabilities=MappingProxyType({x: x in names for x in EnvActionName}),
        )

    @property
    def task(self) -> Any:
        return self._task

    @property
    def step_count(self) -> int:
        return self._steps

    @step_count.setter
    def step_count(self, steps: int) -> None:
        self._steps = steps

    @property
    def controller(self) -> Any:
        """AI2-THOR's own, whose commands the next step builds on. Unity starts if it has not."""
        self._start_simulator(self._scene)
        return self._simulator.controller

    @property
    def last_event(self) -> Any:
        return self.controller.last_event

    @property
    def last_frame(self) -> np.ndarray:
        return self.last_event.frame

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._check_overrides()
        obs, info = super().reset(seed=seed, options=options)
        index, task_type = self._task_index, type(self._task)
        self._fix(task_idx=index, current_scene=self._scene, current_task_type=task_type)
        self.last_info = info | {"task_description": self._task.text_description()}
        return obs, self.last_info

    def step(self, action: dict[str, Any]) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, self.last_info = super().step(action)
        return obs, reward, terminated, truncated, self.last_info

    def render(self) -> Any:
        return self.last_frame.copy() if self.render_mode else None

    def _get_full_observation(self, environment_obs: np.ndarray) -> Any:
        """RL-THOR's hook for an observation of one's own."""
        obs = super()._observe()
        return obs if self._lists_objects else obs | {"env_obs": environment_obs}

    def _observe(self) -> Any:
        return self._get_full_observation(self._frame.copy())

    def _info(self, task_info: dict[str, Any], restarted: bool) -> dict[str, Any]:
        info = super()._info(task_info, restarted)
        info["is_success"] = bool(task_info and self._is_complete)
        return info | {"task_type": type(self._task).__name__}

    def _act(self, action: dict[str, Any]) -> None:
        self._metadata = self.last_event.metadata  # A script may have used the controller since.
        super()._act(action)
        if not self._is_lost:
            command = self.controller.last_action
            self.last_event.metadata.update(
                self._metadata, target_object_id=command.get("objectId")
            )
            self._metadata = self.last_event.metadata

    def _configure(self, config: Config) -> None:
        self._fix(config=config)
        for entry in config.tasks.task_blueprints or ():
            if not isinstance(entry.task_type, Mapping) and entry.task_type not in ALL_TASKS:
                raise UnknownTaskTypeError(entry.task_type)
        self.task_blueprints = make_blueprints(config, _blueprint)

    def _make_simulator(self) -> Any:
        if settings.uses_household():
            return HouseholdSimulator(self.config)
        return super()._make_simulator()

    def _draw(self, index: int | None, scene: str | None) -> tuple[int, list[str], int]:
        if index is None:
            index = int(self.np_random.integers(len(self.task_blueprints)))
        self._is_forced, self._task = scene is not None, self.task_blueprints[index].task
        return index, [scene or self._draw_scene(index)], 0

    def _draw_scene(self, index: int, why_none: str = "") -> str:
        if not (scenes := sorted(self.task_blueprints[index].scenes)):
            self._simulator.stop()
            raise NoCompatibleSceneError(f"Blueprint {index} has no scene left. {why_none}")
        return str(self.np_random.choice(scenes))

    def _enter_first_usable(self, scenes: list[str], layout_seed: int) -> Scorer:
        """A scene that cannot be used leaves its blueprint, and another is drawn in its place."""
        while True:
            try:
                return self._enter(match_scene(scenes[0]), self.np_random)
            except IncompatibleSceneError as error:
                if self._is_forced:
                    raise ForcedSceneFailedReset(f"{scenes[0]} cannot be used. {error}") from None
                self._report_dropped(scenes[0], error)
                self.task_blueprints[self._task_index].scenes.remove(scenes[0])
                scenes[0] = self._draw_scene(self._task_index, str(error))

    def _lay_out(self, scene: str, rng: np.random.Generator) -> Metadata:
        task, simulator = self._task, self._simulator
        has_own = type(task)._reset_preprocess is not GraphTask._reset_preprocess
        if isinstance(simulator, HouseholdSimulator):
            if has_own and task.has_setup:
                raise TypeError(
                    f"A household room comes set up for {task.name}, so _reset_preprocess cannot"
                    " replace that. Subclass CustomGraphTask."
                )
            simulator.lay_out(task, scene, rng)
        elif has_own:
            randomize(self.config.scene_randomization, rng, simulator.load(scene), simulator.send)
        else:
            super()._lay_out(scene, rng)  # which restarts Unity if it fails meanwhile
        if has_own and not task._reset_preprocess(self.controller):
            raise IncompatibleSceneError("The task's _reset_preprocess turned it down.")
        return self.last_event.metadata

    def _bind(self) -> tuple[Scorer, bool]:
        fits, _, is_solved, _ = self._task.reset(self.controller)
        if not fits:
            raise IncompatibleSceneError(self._task._why_not)
        self._metadata = self.last_event.metadata
        return self._task._scorer, is_solved

    def _evaluate(self, scorer: Scorer) -> dict[str, Any]:
        scored = self._task.compute_task_advancement(self.last_event, self.controller.last_action)
        self._advancement, self._is_complete, task_info = scored
        return task_info | {"task_advancement": self._advancement}


def _blueprint(task_type: Any, args: dict[str, Any], scenes: list[str]) -> TaskBlueprint:
    if isinstance(task_type, Mapping):
        return TaskBlueprint(
            CustomGraphTask, set(scenes), {"task_description_dict": task_type, **args}
        )
    blueprint = TaskBlueprint(ALL_TASKS[task_type], set(scenes), args)
    _ = blueprint.task  # Wrong arguments raise now, and not at some later reset.
    return blueprint
