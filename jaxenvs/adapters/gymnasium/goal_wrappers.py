"""gym-rearrangement's Gymnasium wrappers, which run the transforms of `jaxenvs.wrappers`."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import RecordConstructorArgs

from jaxenvs.adapters.gymnasium.old_gym import check_is_env
from jaxenvs.adapters.gymnasium.picture_files import PictureFiles
from jaxenvs.adapters.gymnasium.single import GymnasiumEnv
from jaxenvs.adapters.rows import with_rows
from jaxenvs.adapters.spaces import to_gymnasium
from jaxenvs.core.episodes import steps_left
from jaxenvs.fetch.fetch_env import FetchEnv
from jaxenvs.host.spaces import to_gymnax
from jaxenvs.storage.pickles import PickledByName
from jaxenvs.wrappers.flatten import Flattening, chosen_keys
from jaxenvs.wrappers.frame_stack import Stacking
from jaxenvs.wrappers.images import Picturing
from jaxenvs.wrappers.transform import Simulation, Transform, by_key, checked_keys

_PREVIEW_SIDE = 256
_SETTINGS = ("default_camera", "img_threshold", "reward_type", "recompute_reward")


def _transformed_space(transform: Transform, env: gymnasium.Env) -> gymnasium.Space:
    return to_gymnasium(transform.space(by_key(to_gymnax(env.observation_space))))


class _TransformWrapper(PickledByName, gymnasium.Wrapper, RecordConstructorArgs):
    """Runs a transform, and passes attributes inwards as the original's wrappers do."""

    _FIXED: tuple[str, ...] = ()  # arguments that decide the observation space

    def __init__(self, env: gymnasium.Env, transform: Transform) -> None:
        gymnasium.Wrapper.__init__(self, env)
        self._transform: Any = transform
        self._has_reset = False
        self._memory: Any = None
        self.observation_space = _transformed_space(transform, env)

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("_"):
            raise AttributeError(name)
        return self.env.get_wrapper_attr(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._FIXED and self.__dict__.get(name, value) != value:
            raise AttributeError(f"{name} cannot be changed. Pass it to {type(self).__name__}().")
        super().__setattr__(name, value)

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        # Forwarding makes this wrapper seem to own every attribute of the ones inside.
        if name not in self.__dict__ and self.env.set_wrapper_attr(name, value, force=False):
            return True
        return super().set_wrapper_attr(name, value, force=force)

    @property
    def wrapped_env(self) -> gymnasium.Env:
        return self.env

    @property
    def _inner(self) -> Any:
        return self.unwrapped

    def get_image(
        self, width: int = 84, height: int = 84, camera_name: str | None = None
    ) -> np.ndarray:
        """An upright RGB picture of the scene as it is now."""
        camera = self.default_camera if camera_name is None else camera_name
        return self._inner._render("rgb_array", camera=camera, width=width, height=height)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        obs, simulation = by_key(obs), self._simulation()
        self._has_reset, self._memory = True, self._transform.start(obs, simulation)
        obs = self._transform.observe(self._memory, obs, simulation)
        return self._as_numpy(obs), self._scored(obs, 0.0, info)[1]

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        self._check_has_reset()
        self._memory = self._transform.advance(self._memory, by_key(obs))
        obs = self._transform.observe(self._memory, by_key(obs), self._simulation())
        reward, info = self._scored(obs, reward, info)
        return self._as_numpy(obs), reward, terminated, truncated, info

    def _scored(self, obs: Any, reward: Any, info: dict[str, Any]) -> tuple[float, dict[str, Any]]:
        inner = self._inner
        reward, added = self._transform.score(
            obs, reward, info, lambda: steps_left(inner._env, inner.state, inner.params)
        )
        return float(reward), info | {name: float(value) for name, value in added.items()}

    def _check_has_reset(self) -> None:
        if not self._has_reset:
            raise gymnasium.error.ResetNeeded(f"Call reset() on {type(self).__name__} first.")

    def _simulation(self) -> Simulation | None:
        return None

    def _as_numpy(self, obs: Any) -> Any:
        space: Any = self.observation_space
        if isinstance(obs, dict):
            return {key: np.array(obs[key], space[key].dtype) for key in space}
        return np.array(obs, space.dtype)


class ImageEnv(_TransformWrapper, PictureFiles):
    """Adds `img_obs`, `img_achieved_goal` and `img_desired_goal`, as `ImageObservation` does.

    Args:
        init_camera: Must be None; choose a camera with `default_camera`.
        transform: Has no effect, since the pictures are upright already.
        recompute_reward: False keeps the wrapped reward, whatever `reward_type` is.
        save_img: Whether each episode's goal picture is written to the folder `img_path`/goal.
    """

    _FIXED = ("img_size", "grayscale", "normalize")

    def __init__(
        self,
        env: gymnasium.Env,
        img_size: int = 84,
        init_camera: None = None,
        transform: bool = True,
        grayscale: bool = False,
        normalize: bool = False,
        reward_type: str = "wrapped_env",
        img_threshold: float = 5,
        recompute_reward: bool = True,
        save_img: bool = False,
        img_path: str | Path | None = None,
        default_camera: str | None = None,
    ) -> None:
        check_is_env("ImageEnv", env)
        inner: Any = env.unwrapped
        if not (isinstance(env.unwrapped, GymnasiumEnv) and hasattr(inner.jax_env, "at_goal")):
            raise ValueError(f"ImageEnv needs a robot environment of jaxenvs, not {env}.")
        if init_camera is not None:
            raise ValueError("Cameras cannot be moved by init_camera. Name one in default_camera.")
        RecordConstructorArgs.__init__(
            self,
            img_size=img_size,
            grayscale=grayscale,
            normalize=normalize,
            reward_type=reward_type,
            img_threshold=img_threshold,
            recompute_reward=recompute_reward,
            save_img=save_img,
            img_path=img_path,
            default_camera=default_camera,
        )
        camera = inner.default_camera if default_camera is None else default_camera
        picturing = Picturing(img_size, camera, grayscale, normalize, reward_type, img_threshold)
        picturing.check_arguments(inner.jax_env)
        super().__init__(env, picturing)
        self.img_size, self.grayscale, self.normalize = img_size, grayscale, normalize
        self._configure(camera, img_threshold, reward_type, recompute_reward)
        self.save_img, self.episode_cnt = save_img, 0
        self.img_path = Path(img_path or Path(tempfile.gettempdir(), "fetch", "image"))

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_img_goal":
            raise AttributeError("_img_goal follows the goal. Call set_goal() to change it.")
        if name == "transform":
            raise AttributeError("transform has no effect. Turn the upright pictures in a wrapper.")
        if name in _SETTINGS:
            self._configure(*(value if each == name else getattr(self, each) for each in _SETTINGS))
        super().__setattr__(name, Path(value) if name == "img_path" else value)

    def _configure(self, camera: str, threshold: float, reward_type: str, recompute: bool) -> None:
        settings = camera, threshold, reward_type, recompute
        picturing = replace(
            self._transform, camera=camera, img_threshold=threshold, reward_type=reward_type
        )
        picturing.check_arguments(self._inner.jax_env)
        self._transform = picturing if recompute else replace(picturing, reward_type="wrapped_env")
        self.__dict__.update(zip(_SETTINGS, settings, strict=True))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        obs, info = super().reset(seed=seed, options=options)
        self.episode_cnt += 1
        if self.save_img:
            self._save_goal(obs["img_desired_goal"])
        return obs, info

    def _scored(self, obs: Any, reward: Any, info: dict[str, Any]) -> tuple[float, dict[str, Any]]:
        reward, info = super()._scored(obs, reward, info)
        return reward, info | {"dist": info["img_distance"]}

    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> Any:
        """The reward for goals with any leading axes: pictures, unless it is "wrapped_env"."""
        if self._transform.reward_type == "wrapped_env":
            return self.env.get_wrapper_attr("compute_reward")(achieved_goal, desired_goal, info)
        reward = self._transform.picture_reward(achieved_goal, desired_goal, info)
        return np.array(reward, float)[()]

    def compute_rewards(self, obs: Mapping[str, Any]) -> Any:
        """The reward that goes with an observation."""
        prefix = "" if self._transform.reward_type == "wrapped_env" else "img_"
        return self.compute_reward(obs[f"{prefix}achieved_goal"], obs[f"{prefix}desired_goal"])

    def get_goal(self) -> dict[str, np.ndarray]:
        """This episode's `img_desired_goal` and, in a Fetch task, its `desired_goal`."""
        self._check_has_reset()
        picture = np.array(self._memory)
        goal = {"img_desired_goal": picture.astype(np.float32) / 255 if self.normalize else picture}
        if isinstance(self._inner._env.unwrapped, FetchEnv):
            state = self._inner._env.unwrap(self._inner.state)
            goal["desired_goal"] = state.goals.ravel()
        return goal

    def set_goal(self, goal: Mapping[str, Any]) -> None:
        """Replace the goal until the next reset, with what `get_goal` or an observation holds.

        `desired_goal` moves the task's goal, and is pictured unless a picture comes with it.
        `img_desired_goal` alone changes only the picture, and the rewards that come from it.
        """
        present = self.get_goal()
        if not (isinstance(goal, Mapping) and goal.keys() & present.keys()):
            raise ValueError(f"A goal is a dict with {' or '.join(present)}, not {goal!r}.")
        given = {name: np.asarray(goal[name]) for name in goal.keys() & present.keys()}
        for name, value in given.items():
            if value.shape != present[name].shape or not np.isfinite(value).all():
                raise ValueError(f"{name} must be finite numbers of shape {present[name].shape}.")
        picture = given.get("img_desired_goal")
        kinds, brightest = ("f", 1) if self.normalize else ("iu", 255)
        if picture is not None and not (
            picture.dtype.kind in kinds and 0 <= picture.min() <= picture.max() <= brightest
        ):
            raise ValueError(f"img_desired_goal must be as observed: from 0 to {brightest}.")
        if "desired_goal" in given:
            self._move_goal(given["desired_goal"])
        if picture is None:
            self._memory = self._transform.start({}, self._simulation())
        else:
            self._memory = self.recover_img(picture).reshape(picture.shape)

    def _move_goal(self, desired_goal: np.ndarray) -> None:
        inner, state = self._inner, self._inner.state
        inner._env.unwrap(state).variation[-len(desired_goal) :] = desired_goal
        inner._batch.states = with_rows(inner._batch.states, [inner._index], [state])

    def cv_render(self, camera_name: str | None = None) -> None:
        """Show a camera's view in a window."""
        camera = camera_name or self.default_camera
        self._inner._render("human", camera=camera, width=_PREVIEW_SIDE, height=_PREVIEW_SIDE)

    def _simulation(self) -> Simulation:
        return Simulation(self._inner.jax_env, self._inner.state, self._inner.params)


class FrameStack(_TransformWrapper):
    """Joins the last `n_frames` of `img_obs` along the channels, oldest first."""

    _FIXED = ("n_frames",)

    def __init__(self, env: gymnasium.Env, n_frames: int = 4) -> None:
        check_is_env("FrameStack", env)
        RecordConstructorArgs.__init__(self, n_frames=n_frames)
        super().__init__(env, Stacking(n_frames, ("img_obs",)))
        self.n_frames = n_frames


class FlatGoalEnv(_TransformWrapper):
    """One array in place of the dict, as `FlattenObservation` makes it."""

    _FIXED = ("obs_keys", "goal_keys", "append_goal_to_obs", "_append_goal_to_obs")

    def __init__(
        self,
        env: gymnasium.Env,
        obs_keys: Sequence[str] | None = None,
        goal_keys: Sequence[str] | None = None,
        append_goal_to_obs: bool = False,
    ) -> None:
        check_is_env("FlatGoalEnv", env)
        RecordConstructorArgs.__init__(
            self, obs_keys=obs_keys, goal_keys=goal_keys, append_goal_to_obs=append_goal_to_obs
        )
        obs_keys = ["observation"] if obs_keys is None else obs_keys
        goal_keys = ["desired_goal"] if goal_keys is None else goal_keys
        super().__init__(env, Flattening(chosen_keys(obs_keys, goal_keys, append_goal_to_obs)))
        self.obs_keys, self.goal_keys = obs_keys, goal_keys
        self.append_goal_to_obs = self._append_goal_to_obs = append_goal_to_obs

    @property
    def goal_space(self) -> gymnasium.Space:
        return _transformed_space(Flattening(checked_keys("goal_keys", self.goal_keys)), self.env)
