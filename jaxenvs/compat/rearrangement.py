"""gym-rearrangement's wrappers: the functional wrappers, put around Gymnasium environments."""

import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import jax
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from gymnax.environments.environment import EnvState
from PIL import Image

from jaxenvs import wrappers
from jaxenvs.adapters.gymnasium.old_gym import check_is_env
from jaxenvs.adapters.gymnasium.single import GymnasiumEnv
from jaxenvs.adapters.spaces import to_gymnasium
from jaxenvs.core.autoreset import AutoresetEnv
from jaxenvs.host.spaces import to_gymnax

_PREVIEW_SIDE = 256


@partial(jax.jit, static_argnums=0)
def _at_goal(env: Any, state: Any) -> Any:
    return env.at_goal(state)


class _Relay(AutoresetEnv):
    """Shows a functional wrapper what a Gymnasium environment has already done.

    Its "variation" is the result of the reset, and its "action" the result of the step.
    """

    def __init__(self, env: gymnasium.Env) -> None:
        self._gymnasium_env = env

    def observation_space(self, params: Any = None) -> Any:
        return to_gymnax(self._gymnasium_env.observation_space)

    def reset_to(self, variation: Any, params: Any = None) -> Any:
        return variation

    def step_env(self, key: Any, state: Any, action: Any, params: Any) -> Any:
        return action


class _RobotRelay(_Relay):
    @property
    def _robot(self) -> Any:
        return self._gymnasium_env.get_wrapper_attr("jax_env")

    @property
    def default_camera(self) -> str:
        return self._robot.default_camera

    @property
    def renderer(self) -> Any:
        return self._robot.renderer

    def at_goal(self, state: Any) -> Any:
        return _at_goal(self._robot, state)

    def render(self, *args: Any, **kwargs: Any) -> jax.Array:
        return self._robot.render(*args, **kwargs)


class _Relayed(gymnasium.Wrapper, RecordConstructorArgs):
    """Runs a functional wrapper, and passes attributes inwards as the original's wrappers do."""

    def __init__(self, env: gymnasium.Env, functional: Any) -> None:
        gymnasium.Wrapper.__init__(self, env)
        self._functional = functional
        self._state: Any = None
        self.observation_space = to_gymnasium(functional.observation_space())

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("_"):
            raise AttributeError(name)
        return self.env.get_wrapper_attr(name)

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        # Forwarding makes this wrapper seem to own every attribute of the ones inside.
        if name not in self.__dict__ and self.env.set_wrapper_attr(name, value, force=False):
            return True
        return super().set_wrapper_attr(name, value, force=force)

    @property
    def wrapped_env(self) -> gymnasium.Env:
        return self.env

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        state, params = self._inner()
        obs, self._state = self._functional.reset_to((obs, state), params)
        return self._on_host(obs), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        if self._state is None:
            raise gymnasium.error.ResetNeeded(f"Call reset() on {type(self).__name__} first.")
        state, params = self._inner()
        obs, self._state, reward, _, added = self._functional.step_env(
            None, self._state, (obs, state, reward, terminated, {}), params
        )
        info = info | {name: float(value) for name, value in added.items()}
        return self._on_host(obs), float(reward), terminated, truncated, info

    def _inner(self) -> tuple[Any, Any]:
        """The state and params that the functional wrapper needs to see."""
        return EnvState(time=0), None

    def _on_host(self, obs: Any) -> Any:
        space: Any = self.observation_space
        if isinstance(obs, dict):
            return {key: np.array(obs[key], space[key].dtype) for key in space}
        return np.array(obs, space.dtype)


class ImageEnv(_Relayed):
    """Adds `img_obs`, `img_achieved_goal` and `img_desired_goal`, as `ImageObservation` does.

    Args:
        init_camera: Must be None; choose a camera with `default_camera`.
        transform: Has no effect, since the pictures are upright already.
        recompute_reward: False keeps the wrapped reward, whatever `reward_type` is.
        save_img: Whether each episode's goal picture is written to the folder `img_path`/goal.
    """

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
        if not (
            isinstance(env.unwrapped, GymnasiumEnv) and hasattr(env.unwrapped.jax_env, "at_goal")
        ):
            raise ValueError(f"ImageEnv needs a robot environment of jaxenvs, not {env}.")
        if init_camera is not None:
            raise ValueError("Cameras cannot be moved by init_camera. Name one in default_camera.")
        pictures: dict[str, Any] = {
            "img_size": img_size,
            "grayscale": grayscale,
            "normalize": normalize,
        }
        rewards: dict[str, Any] = {"reward_type": reward_type, "img_threshold": img_threshold}
        own: dict[str, Any] = {
            "recompute_reward": recompute_reward,
            "save_img": save_img,
            "img_path": img_path,
        }
        RecordConstructorArgs.__init__(
            self, **pictures, **rewards, **own, default_camera=default_camera
        )
        options: dict[str, Any] = pictures | rewards | {"camera": default_camera}
        functional = wrappers.ImageObservation(_RobotRelay(env), **options)
        if not recompute_reward:
            functional.reward_type = "wrapped_env"
        super().__init__(env, functional)
        self.img_size, self.grayscale, self.normalize = img_size, grayscale, normalize
        self.reward_type, self.default_camera = functional.reward_type, functional.camera
        self.save_img, self.episode_cnt = save_img, 0
        self.img_path = Path(img_path or Path(tempfile.gettempdir(), "fetch", "image"))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        obs, info = super().reset(seed=seed, options=options)
        self.episode_cnt += 1
        if self.save_img:
            path = self.img_path / "goal" / f"episode_{self.episode_cnt:03}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(self.recover_img(obs["img_desired_goal"])).save(path)
        return obs, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = super().step(action)
        return obs, reward, terminated, truncated, info | {"dist": info["img_distance"]}

    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> Any:
        """The reward for goals with any leading axes: pictures, unless it is "wrapped_env"."""
        if self.reward_type == "wrapped_env":
            return self.env.get_wrapper_attr("compute_reward")(achieved_goal, desired_goal, info)
        return np.array(self._functional.compute_reward(achieved_goal, desired_goal), float)[()]

    def compute_rewards(self, obs: Mapping[str, Any]) -> Any:
        """The reward that goes with an observation."""
        prefix = "" if self.reward_type == "wrapped_env" else "img_"
        return self.compute_reward(obs[f"{prefix}achieved_goal"], obs[f"{prefix}desired_goal"])

    def recover_img(self, img: Any) -> np.ndarray:
        """An observed picture as uint8, in the shape that `PIL.Image.fromarray` takes."""
        picture = np.rint(np.asarray(img) * 255) if self.normalize else np.asarray(img)
        return (picture[..., 0] if picture.shape[-1] == 1 else picture).astype(np.uint8)

    def cv_render(self, camera_name: str | None = None) -> None:
        """Show a camera's view in a window."""
        world: Any = self.unwrapped
        camera = camera_name or self.default_camera
        world._render("human", camera=camera, width=_PREVIEW_SIDE, height=_PREVIEW_SIDE)

    def _inner(self) -> tuple[Any, Any]:
        world: Any = self.unwrapped
        return world.state, world.params


class FrameStack(_Relayed):
    """Joins the last `n_frames` of `img_obs` along the channels, oldest first."""

    def __init__(self, env: gymnasium.Env, n_frames: int = 4) -> None:
        check_is_env("FrameStack", env)
        RecordConstructorArgs.__init__(self, n_frames=n_frames)
        super().__init__(env, wrappers.FrameStack(_Relay(env), n_frames))
        self.n_frames = n_frames


class FlatGoalEnv(_Relayed):
    """One array in place of the dict, as `FlattenObservation` makes it."""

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
        relay = _Relay(env)
        super().__init__(
            env, wrappers.FlattenObservation(relay, obs_keys, goal_keys, append_goal_to_obs)
        )
        self.obs_keys, self.goal_keys = obs_keys, goal_keys

    @property
    def goal_space(self) -> gymnasium.Space:
        goals = wrappers.FlattenObservation(_Relay(self.env), self.goal_keys)
        return to_gymnasium(goals.observation_space())
