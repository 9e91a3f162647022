"""RL-THOR's Gymnasium environment."""

import dataclasses
import logging
import time
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from envs_thor_bridge.object_list import ObjectList, object_list_spaces
from envs_thor_bridge.unity.randomization import randomize
from envs_thor_bridge.unity.simulator import Simulator, SimulatorLost
from jaxenvs.core.checks import check_choice, match_choice
from jaxenvs.thor.actions import Actions
from jaxenvs.thor.config.loading import (
    ConfigFile,
    ConfigPath,
    load_config,
    make_blueprints,
    task_names,
)
from jaxenvs.thor.config.scenes import SCENES, match_scene
from jaxenvs.thor.config.schema import Config
from jaxenvs.thor.errors import IncompatibleSceneError, NoCompatibleSceneError, SimulatorError
from jaxenvs.thor.names import match_keys
from jaxenvs.thor.objects import Metadata
from jaxenvs.thor.tasks.task import COMPLETION_BONUS, HouseholdTask, Scorer

ENV_ID = "rl_thor/ITHOREnv-v0.1"

# How many random layouts of a scene may start out solved before the scene is given up.
_LAYOUT_ATTEMPTS = 10

_logger = logging.getLogger("envs_thor_bridge")


class ITHOREnv(gymnasium.Env[dict[str, Any], dict[str, Any]]):
    """Household tasks in AI2-THOR. Unity starts at the first `reset`.

    Args:
        config_path: A YAML file, or a folder with an `environment_config.yaml`.
        config_override: Laid over the file: mappings are merged, lists are replaced.
        config_folder_path: Another name for `config_path`.
        render_mode: `"rgb_array"` or None.
        observation: `"frame"`, or `"objects"` for the list that the household world gives.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012
    _shows_metadata = True  # If False, only the fields that tasks and actions read are decoded.

    def __init__(
        self,
        config_path: ConfigPath | None = None,
        config_override: Mapping[str, Any] | None = None,
        *,
        config_folder_path: ConfigPath | None = None,
        render_mode: str | None = "rgb_array",
        observation: str = "frame",
    ) -> None:
        if config_path is not None and config_folder_path is not None:
            raise ValueError("Give config_path or config_folder_path, not both.")
        render_mode = match_choice("render mode", render_mode, ("rgb_array", None))
        observation = match_choice("observation", observation, ("frame", "objects"))
        self.render_mode, self._lists_objects = render_mode, observation == "objects"
        path = config_path or config_folder_path
        file = None if path is None else ConfigFile.read(path)
        self._configure(load_config(file, config_override))
        self.sources: Mapping[str, Any] = file.as_source() if file else {}
        self._actions = Actions(self.config)
        self.action_names = self._actions.names
        self.action_space = self._actions.space
        settings = self.config.controller_parameters
        frame_shape = (settings.frame_height, settings.frame_width, 3)
        self.observation_space = spaces.Dict(
            env_obs=spaces.Box(0, 255, frame_shape, np.uint8),
            task_obs=spaces.Discrete(len(self.task_blueprints)),
            scene_obs=spaces.Discrete(len(SCENES)),
        )
        arguments = {"config_path": path, "config_override": config_override}
        if self._lists_objects:
            entries = object_list_spaces(len(self.action_names))
            entries["task_obs"] = self.observation_space["task_obs"]
            self.observation_space = spaces.Dict(entries)
            arguments["observation"] = observation
        self.spec = dataclasses.replace(gymnasium.spec(ENV_ID), kwargs=arguments)

        self._simulator = self._make_simulator()
        self._has_started = False
        self._failures_in_a_row = 0
        # For each blueprint, the scenes that cannot be used, and why.
        self._dropped: list[dict[str, str]] = [{} for _ in self.task_blueprints]
        self._reported: set[tuple[int, str]] = set()
        self._task_index, self._scene = 0, min(self.task_blueprints[0].scenes)
        self._scorer: Scorer | None = None
        self._metadata: Metadata = {}
        self._frame = np.zeros(frame_shape, np.uint8)
        self._steps = self._advancement = self._last_index = 0
        self._is_lost = False

    def _configure(self, config: Config) -> None:
        self.config, self.task_blueprints = config, make_blueprints(config)

    def _make_simulator(self) -> Simulator:
        return Simulator(self.config, brief=not (self._shows_metadata or self._lists_objects))

    @property
    def task_names(self) -> tuple[str, ...]:
        """A name for each value of `task_obs`. One that repeats ends with its number."""
        return task_names(self.task_blueprints)

    @property
    def task_descriptions(self) -> tuple[str, ...]:
        """An instruction for each of `task_names`."""
        return tuple(blueprint.task.description for blueprint in self.task_blueprints)

    @property
    def task(self) -> HouseholdTask:
        """The task of the current episode."""
        return self.task_blueprints[self._task_index].task

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Start an episode. `options` can hold `forced_task_idx` and `forced_scene`."""
        super().reset(seed=self.config.seed if seed is None and self._np_random is None else seed)
        self._task_index, scenes, layout_seed = self._draw(*self._forced(options or {}))
        if self._steps and not self._is_lost:
            self._failures_in_a_row = 0
        self._scorer, self._steps, self._is_lost = None, 0, False
        began, failures = time.perf_counter(), self._failures_in_a_row
        while self._scorer is None:
            try:
                self._start_simulator(scenes[0])
                self._scorer = self._enter_first_usable(scenes, layout_seed)
            except SimulatorLost as error:
                self._count_failure(error)
        self._frame = self._simulator.frame
        if self._lists_objects:
            settings = self.config.controller_parameters
            self._object_list = ObjectList(settings, self._scorer, self._metadata)
        info = self._info(self._evaluate(self._scorer), self._failures_in_a_row > failures)
        info["speed_performance"] = {"scene_initialization_time": time.perf_counter() - began}
        info["task_args"] = dict(self.task_blueprints[self._task_index].args)
        return self._observe(), info | {
            "task_description": self.task.description,
            "scene": self._scene,
        }

    def step(
        self, action: dict[str, Any]
    ) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        if self._scorer is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        began = time.perf_counter()
        was_lost = self._is_lost
        if not was_lost:
            self._act(action)
        self._steps += 1
        acted = time.perf_counter()
        before = self._advancement
        is_scored = not self._is_lost and self._metadata["lastActionSuccess"]
        info = self._info(
            self._evaluate(self._scorer) if is_scored else {}, self._is_lost and not was_lost
        )
        terminated = info["is_success"]
        reward = COMPLETION_BONUS * terminated
        if terminated or not self.config.no_task_advancement_reward:
            reward += self._advancement - before
        info["speed_performance"] = {
            "action_execution_time": acted - began,
            "reward_computation_time": time.perf_counter() - acted,
        }
        return (
            self._observe(),
            float(reward),
            terminated,
            self._is_lost or self._is_out_of_time(),
            info,
        )

    def render(self) -> Any:
        return self._frame.copy() if self.render_mode else None

    def close(self) -> None:
        """Stop Unity. A later `reset` starts it again."""
        self._scorer = None
        self._simulator.stop()

    def _is_out_of_time(self) -> bool:
        return self._steps >= self.config.max_episode_steps

    def _observe(self) -> dict[str, Any]:
        if self._lists_objects:
            succeeded = not self._steps or self._metadata["lastActionSuccess"]
            seen = self._object_list.observe(self._metadata, succeeded)
            last_action = np.int64(self._last_index + 1 if self._steps else 0)
            return {**seen, "last_action": last_action, "task_obs": np.int64(self._task_index)}
        return {
            "env_obs": self._exported_frame(),
            "task_obs": np.int64(self._task_index),
            "scene_obs": np.int64(SCENES.index(self._scene)),
        }

    def _exported_frame(self) -> np.ndarray:
        return self._frame.copy()  # Writable and contiguous, as torch and OpenCV need.

    def _evaluate(self, scorer: Scorer) -> dict[str, Any]:
        self._advancement, assignment = scorer.evaluate(self._metadata)
        return {"task_advancement": self._advancement, "best_assignment": assignment}

    def _info(self, task_info: dict[str, Any], restarted: bool) -> dict[str, Any]:
        advancement = task_info.get("task_advancement")
        return {
            "episode_step": self._steps,
            "metadata": self._metadata,
            "task_info": task_info,
            "task_type": self.task.name,
            "task_advancement": advancement,
            "max_task_advancement": self.task.max_advancement,
            "is_success": advancement == self.task.max_advancement,
            "simulator_restarted": restarted,
        }

    def _act(self, action: dict[str, Any]) -> None:
        try:
            self._metadata = self._actions.perform(action, self._metadata, self._simulator.send)
            self._frame = self._simulator.frame
            if self._lists_objects:
                self._last_index = action["action_index"]
        except SimulatorLost as error:
            self._is_lost = True
            self._count_failure(error)
            self._start_simulator(self._scene)

    def _start_simulator(self, scene: str) -> None:
        while not self._simulator.is_running:
            try:
                self._simulator.start(scene)
            except SimulatorLost as error:
                self._count_failure(error)
        self._has_started = True

    def _count_failure(self, error: SimulatorLost) -> None:
        """Raise if the simulator has never worked, or has used up its restarts."""
        if not self._has_started:
            raise SimulatorError(str(error)) from error.__cause__
        self._failures_in_a_row += 1
        if (count := self._failures_in_a_row) > self.config.controller_parameters.max_restarts:
            self._scorer, self._failures_in_a_row = None, 0
            raise SimulatorError(
                f"Giving up after {count} failure(s) with no sound episode between them, more than"
                f" controller_parameters.max_restarts. {error}"
            ) from error.__cause__
        _logger.warning("Restarting AI2-THOR in %s. %s", self._scene, error)

    def _forced(self, options: Mapping[str, Any]) -> tuple[int | None, str | None]:
        """The blueprint's index and the scene that a reset's options ask for."""
        options = match_keys("reset option", options, ("forced_task_idx", "forced_scene"))
        index, scene = options.get("forced_task_idx"), options.get("forced_scene")
        if index is not None:
            check_choice("forced_task_idx", index, range(len(self.task_blueprints)))
        return None if index is None else int(index), None if scene is None else match_scene(scene)

    def _draw(self, index: int | None, scene: str | None) -> tuple[int, list[str], int]:
        """A blueprint's index, scenes in the order in which to try them, and a layout's seed."""
        if index is None:
            indices = list(range(len(self.task_blueprints)))
            fitting = [i for i in indices if scene in self.task_blueprints[i].scenes]
            index = int(self.np_random.choice(fitting or indices))
        # Dropped scenes are shuffled too, so that a seed gives the same scene at every reset.
        shuffled = self.np_random.permutation(self.task_blueprints[index].scenes).tolist()
        return index, shuffled if scene is None else [scene], int(self.np_random.integers(2**63))

    def _enter_first_usable(self, scenes: list[str], layout_seed: int) -> Scorer:
        dropped = self._dropped[self._task_index]
        for scene in scenes:
            if scene not in dropped:
                try:
                    return self._enter(scene, np.random.default_rng(layout_seed))
                except IncompatibleSceneError as error:
                    dropped[scene] = str(error)
                    self._report_dropped(scene, error)
        self._simulator.stop()
        raise NoCompatibleSceneError(
            f"None of the {len(scenes)} scene(s) for blueprint {self._task_index} can be used."
            f" {dropped[scenes[0]]}"
        )

    def _report_dropped(self, scene: str, error: IncompatibleSceneError) -> None:
        if (self._task_index, scene) not in self._reported:
            self._reported.add((self._task_index, scene))
            _logger.warning("%s is left out of blueprint %d. %s", scene, self._task_index, error)

    def _enter(self, scene: str, rng: np.random.Generator) -> Scorer:
        self._scene = scene
        settings = self.config.scene_randomization
        varies = settings.random_agent_spawn or settings.random_object_spawn
        for _ in range(_LAYOUT_ATTEMPTS if varies else 1):
            self._metadata = self._lay_out(scene, rng)
            scorer, is_solved = self._bind()
            if not is_solved:
                return scorer
        raise IncompatibleSceneError(f"The task {self.task.name} starts out solved in {scene}.")

    def _lay_out(self, scene: str, rng: np.random.Generator) -> Metadata:
        settings, send = self.config.scene_randomization, self._simulator.send
        return self.task.set_up(randomize(settings, rng, self._simulator.load(scene), send), send)

    def _bind(self) -> tuple[Scorer, bool]:
        """A scorer for the scene as it is, and whether the task is solved there already."""
        scorer = self.task.bind(self._metadata)
        return scorer, scorer.advancement(self._metadata) == scorer.max_advancement
