"""One of our Fetch worlds behind old Gym's interface, with the original's hooks and pictures."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jaxenvs.adapters.batch import NO_LIMIT
from jaxenvs.adapters.gymnasium.single import GymnasiumEnv
from jaxenvs.adapters.gymnasium.window import Window
from jaxenvs.adapters.spaces import checked_vector
from jaxenvs.compat.gym.utils import seeding
from jaxenvs.compat.gym_rearrangement.any_gym import gym
from jaxenvs.compat.gym_rearrangement.core.goal_env import GoalEnv
from jaxenvs.compat.gym_rearrangement.envs.robotics.cameras_setup import FreeCamera, Viewer
from jaxenvs.compat.refusals import Refusing, by_name
from jaxenvs.core.checks import check_choice

_OUR_OPTIONS = ("backend", "tuned", "threads", "fused", "look")
_STEPS_PER_SECOND = 25
_SIDE = 500
_LINK_FROM_GRIP = (0, 0, 0.02)


class Simulation(Refusing, GoalEnv):
    """The goal and the reward are kept on the host, so that a script can change them.

    A task sets its own attributes and then calls `_build`.
    """

    metadata = {  # noqa: RUF012
        **dict.fromkeys(("render.modes", "render_modes"), ("human", "rgb_array")),
        **dict.fromkeys(("video.frames_per_second", "render_fps"), _STEPS_PER_SECOND),
    }
    _REFUSED = by_name(
        {
            "sim model data initial_state set_state _env_setup dt gripper_extra_height": (
                "There is no mujoco-py simulator. Read the observation, call get_image(), or write"
                " a task on jaxenvs.fetch."
            ),
            "block_gripper": "Replace the action's fourth number in _set_action().",
            "_get_viewer _viewers DEFAULT_SIZE": "Move viewer.cam, and give render() a size.",
            "n_object n_obj has_object color shape MODEL_XML_PATH": "Pass n_object to make.",
            "_step_action": "Override reach_target_policy().",
            "BOX_RANGE_X BOX_RANGE_Y BOX_RANGE_Z": "Override check_in_range().",
            "N_GRID GRID_SIZE TABLE_SIZE TABLE_CORNER": "Set fix_goal and goal.",
        }
    )
    goal: Any = None
    np_random: Any = None

    def _build(self, env_id: str, reward_type: str, options: dict[str, Any], **ours: Any) -> None:
        check_choice("reward_type", reward_type, ("sparse", "dense"))
        for name in options:
            check_choice("further argument", name, _OUR_OPTIONS)
        self._world = GymnasiumEnv(env_id, max_episode_steps=NO_LIMIT, **options, **ours)
        self._window = Window(env_id, _STEPS_PER_SECOND)
        task: Any = self._world.jax_env
        self._fix(n_object=len(task.objects), dt=1 / _STEPS_PER_SECOND, has_object=True)
        self.reward_type, self.initial_gripper_xpos = reward_type, task.initial_gripper_xpos.copy()
        self._marked = np.full(3 * self.n_object, np.nan)  # where pictures show the goals
        self.viewer = Viewer()
        self._viewer_setup()
        self.seed()
        self.action_space = gym.spaces.Box(-1.0, 1.0, (4,), np.float32)
        shapes = {key: np.shape(entry) for key, entry in self.reset().items()}
        self.observation_space = gym.spaces.Dict(
            {
                key: gym.spaces.Box(-np.inf, np.inf, shapes[key], np.float32)
                for key in sorted(shapes)
            }
        )

    def seed(self, seed: int | None = None) -> list[int]:
        self.np_random, seed = seeding.np_random(seed)  # the same whichever Gym is installed
        return [seed]

    def reset(self) -> dict[str, np.ndarray]:
        self._check_overrides()
        while not self._reset_sim():
            pass
        return self._get_obs()

    def render(self, mode: str = "human", width: int = _SIDE, height: int = _SIDE) -> Any:
        check_choice("render mode", mode, ("human", "rgb_array"))
        self._render_callback()
        picture = self._picture(width, height, None)
        return picture if mode == "rgb_array" else self._window.show(picture)

    def get_image(
        self, width: int = 84, height: int = 84, camera_name: str | None = None
    ) -> np.ndarray:
        """With the bottom row first, as from OpenGL. With no name, the camera is `viewer.cam`."""
        return self._picture(width, height, camera_name)[::-1]

    def init_camera(self, init_fn: Callable[[FreeCamera], object]) -> None:
        init_fn(self.viewer.cam)

    def close(self) -> None:
        self._window.close()

    @staticmethod
    def goal_distance(goal_a: np.ndarray, goal_b: np.ndarray) -> Any:
        return np.linalg.norm(goal_a - goal_b, axis=-1)

    # The original's hooks.

    def _reset_sim(self) -> bool:
        raise NotImplementedError

    def _get_obs(self) -> dict[str, np.ndarray]:
        goal = checked_vector("goal", self.goal, 3 * self.n_object, float)
        return {key: x.copy() for key, x in (self._seen | {"desired_goal": goal}).items()}

    def _set_action(self, action: np.ndarray) -> None:
        self._action = action

    def _step_callback(self) -> None:
        """Called after the physics."""

    def _is_success(self, achieved_goal: np.ndarray, desired_goal: np.ndarray) -> Any:
        distance = self.goal_distance(achieved_goal, desired_goal)
        return np.float32(distance < self.distance_threshold)

    def _viewer_setup(self) -> None:
        self.viewer.cam.lookat[:] = self.initial_gripper_xpos + _LINK_FROM_GRIP

    def _render_callback(self) -> None:
        """As in the original, only `render` moves the goals' markers into the scene."""
        self._marked = np.array(self.goal, float)

    # The world.

    def _start_at(self, objects: np.ndarray) -> None:
        """Put the arm at its start, and the objects at rest in these places."""
        self._see(self._world.reset(options={"variation": np.tile(np.ravel(objects), 2)})[0])

    def _clipped(self, action: Any) -> np.ndarray:
        action = checked_vector("An action", action, 4, float)
        return action.clip(self.action_space.low, self.action_space.high)

    def _advance(self, action: np.ndarray) -> None:
        self._set_action(action)
        if np.abs(self._action).max() > 1:
            raise ValueError(f"The arm takes actions from -1 to 1, not {self._action}.")
        obs, *_, info = self._world.step(self._action)
        if info["diverged"]:
            raise FloatingPointError("The simulation has diverged. Call reset().")
        self._see(obs)
        self._step_callback()

    def _see(self, obs: dict[str, np.ndarray]) -> None:
        self._seen = {key: obs[key].astype(float) for key in ("observation", "achieved_goal")}

    def _picture(self, width: int, height: int, camera_name: str | None) -> np.ndarray:
        task, state = self._world.jax_env, self._world.state
        state.variation[-len(self._marked) :] = self._marked
        camera = self.viewer.cam.view() if camera_name is None else camera_name
        return np.array(task.render(state, self._world.params, camera, width, height))
