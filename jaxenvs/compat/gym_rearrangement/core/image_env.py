"""Pictures as observations and as rewards, made as the original makes them."""

import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from jaxenvs.adapters.gymnasium.picture_files import PictureFiles
from jaxenvs.adapters.gymnasium.window import Window
from jaxenvs.compat.gym_rearrangement.any_gym import gym
from jaxenvs.compat.gym_rearrangement.core.goal_env import GoalEnv
from jaxenvs.compat.gym_rearrangement.core.wrapper_env import ProxyEnv, space_at, with_entries
from jaxenvs.compat.gym_rearrangement.envs.robotics.fetch.rearrangement import CELLS
from jaxenvs.compat.gym_rearrangement.envs.robotics.robot_env import RobotEnv
from jaxenvs.core.checks import check_choice, check_flag
from jaxenvs.wrappers.images import Picturing

# The original's wrapper has a grid of its own, whose cells are 2 cm wider than the task's.
_WIDER_CELLS = CELLS + [(0.01 + 0.02 * (i % 3), 0.05 - 0.02 * (i // 3), 0) for i in range(9)]
_PREVIEW_SIDE, _PREVIEWS_PER_SECOND = 256, 1000


class ImageEnv(ProxyEnv, PictureFiles, GoalEnv):
    """Adds `img_obs`, `img_achieved_goal` and `img_desired_goal`.

    As in the original, a reset moves the objects to new cells to take the goal picture, and leaves
    them there. So that picture shows the start.

    Args:
        init_camera: A function that moves the free camera.
        transform: True gives mirrored pictures, and False upside-down ones.
        recompute_reward: Whether `compute_rewards` replaces the reward, even the -50 for leaving.
        save_img: Whether each goal picture is written to the folder `img_path`/goal.
        default_camera: None for the free camera.
        picture_true_goal: Whether the goal picture shows the task's goal, and nothing is moved.
    """

    def __init__(
        self,
        wrapped_env: Any,
        img_size: int = 84,
        init_camera: Callable[[Any], object] | None = None,
        transform: bool = True,
        grayscale: bool = False,
        normalize: bool = False,
        reward_type: str = "wrapped_env",
        img_threshold: float = 5,
        recompute_reward: bool = True,
        save_img: bool = False,
        img_path: str | Path = "/tmp/fetch/image",
        default_camera: str | None = "external_camera_0",
        *,
        picture_true_goal: bool = False,
    ) -> None:
        super().__init__(wrapped_env)
        if not isinstance(self.unwrapped, RobotEnv):
            raise TypeError(f"ImageEnv needs a rearrangement or pick-and-place, not {wrapped_env}.")
        space_at(wrapped_env, "observation")
        task = self.unwrapped._world.jax_env
        camera = default_camera or task.default_camera
        picturing = Picturing(img_size, camera, grayscale, normalize, reward_type, img_threshold)
        picturing.check_arguments(task)
        check_flag("picture_true_goal", picture_true_goal)
        self.img_size, self.default_camera, self.transform = img_size, default_camera, transform
        self.grayscale, self.normalize, self.channels = grayscale, normalize, picturing.shape[2:]
        self.reward_type, self.img_threshold = reward_type, img_threshold
        self.recompute_reward, self.picture_true_goal = recompute_reward, picture_true_goal
        self.save_img, self.img_path, self.episode_cnt = save_img, img_path, 0
        self._preview = Window("robot view", _PREVIEWS_PER_SECOND)
        brightest, dtype = (1, np.float32) if normalize else (255, np.uint8)
        box = gym.spaces.Box(0, brightest, picturing.shape, dtype)
        self.observation_space = with_entries(
            wrapped_env, img_obs=box, img_achieved_goal=box, img_desired_goal=box
        )
        if init_camera is not None:
            wrapped_env.init_camera(init_camera)
        is_own_goal = picture_true_goal or type(self)._sample_goal is not ImageEnv._sample_goal
        if reward_type != "wrapped_env" and recompute_reward and not is_own_goal:
            warnings.warn(
                "As in gym-rearrangement, the goal picture shows the episode's start, so this"
                " reward pays for keeping still. For the task's goal, pass picture_true_goal=True.",
                stacklevel=2,
            )
        self._img_goal = self._sample_goal()

    def reset(self) -> Any:
        self.episode_cnt += 1
        obs = self.env.reset()
        self._img_goal = self._sample_goal()
        return self._update_obs(obs)

    def step(self, action: Any) -> Any:
        obs, reward, done, info = self.env.step(action)
        obs = self._update_obs(obs)
        self._update_info(info, obs)
        return obs, self.compute_rewards(obs) if self.recompute_reward else reward, done, info

    def compute_rewards(self, obs: Any) -> Any:
        check_choice("reward_type", self.reward_type, ("wrapped_env", "img_distance", "img_sparse"))
        if self.reward_type == "wrapped_env":
            return self.env.compute_rewards(obs)
        distance = self._distance(obs)
        is_dense = self.reward_type == "img_distance"
        return -distance if is_dense else -np.float64(distance > self.img_threshold)

    def get_goal(self) -> dict[str, np.ndarray]:
        return {"desired_goal": np.array(self.unwrapped.goal), "img_desired_goal": self._img_goal}

    def set_goal(self, goal: Mapping[str, Any]) -> None:
        """Replace the goal picture, and only that, until the next reset."""
        self._img_goal = goal["img_desired_goal"]

    def cv_render(self, camera_name: str | None = None) -> None:
        """Show a camera's view in a window."""
        camera = camera_name or self.default_camera
        self._preview.show(self.env.get_image(_PREVIEW_SIDE, _PREVIEW_SIDE, camera)[::-1])

    def close(self) -> None:
        self._preview.close()
        self.env.close()

    def _get_img(self) -> np.ndarray:
        side = self.img_size
        img = self.env.get_image(width=side, height=side, camera_name=self.default_camera)
        if self.grayscale:
            img = np.array(Image.fromarray(img).convert("L"))
        img = np.ascontiguousarray(img[::-1, ::-1] if self.transform else img)
        return img / 255 if self.normalize else img

    def _sample_goal(self) -> np.ndarray:
        robot = self.unwrapped
        if self.picture_true_goal:
            starts = robot._seen["achieved_goal"]
            robot._start_at(robot.goal)
            img = self._get_img()
            robot._start_at(starts)
        else:
            robot._start_at(_WIDER_CELLS[robot._shuffled(len(CELLS))[: robot.n_object]])
            img = self._get_img()
        if self.save_img:
            self._save_goal(img)
        return img

    def _update_obs(self, obs: Any) -> Any:
        img = self._get_img()
        obs.update(img_obs=img, img_achieved_goal=img, img_desired_goal=self._img_goal)
        return obs

    def _update_info(self, info: dict[str, Any], obs: Any) -> None:
        distance = self._distance(obs)
        info.update(dist=distance, img_success=np.float64(distance < self.img_threshold))

    def _distance(self, obs: Any) -> Any:
        pictures = obs["img_achieved_goal"], obs["img_desired_goal"]
        now, goal = pictures if self.normalize else map(self.normalize_img, pictures)
        return np.sqrt(np.square(now - goal).sum())
