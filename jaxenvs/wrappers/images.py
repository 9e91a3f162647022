"""Pictures of the scene and of its goal, as observations and as rewards."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces

from jaxenvs.core.checks import check_choice, check_count
from jaxenvs.wrappers.base import Wrapper, WrapperState, by_key

_KEYS = ("img_obs", "img_achieved_goal", "img_desired_goal")
_LUMA = np.array([299, 587, 114], np.int32)  # thousandths, as in ITU-R BT.601


class ImageObservation(Wrapper):
    """Adds `img_obs`, `img_achieved_goal` (the same picture) and `img_desired_goal`.

    An observation that is a lone vector moves to the key `observation`. `info` gains
    `img_distance`, the Euclidean distance between the two goal pictures with their values scaled
    to [0, 1], and `img_success`.

    Args:
        img_size: The side of the square pictures, in pixels.
        camera: One of `env.cameras`; the environment's default one if None.
        grayscale: One channel in place of three.
        normalize: float32 from 0 to 1 in place of uint8.
        reward_type: "wrapped_env" keeps the reward, "img_distance" is minus that distance, and
            "img_sparse" is -1 until it is within `img_threshold`, and then 0. A step that
            terminates the episode always keeps its reward.
    """

    _kind = "ImageObservation"

    def __init__(
        self,
        env: Any,
        img_size: int = 84,
        camera: str | None = None,
        grayscale: bool = False,
        normalize: bool = False,
        reward_type: str = "wrapped_env",
        img_threshold: float = 5.0,
    ) -> None:
        super().__init__(env)
        if not hasattr(env, "at_goal"):
            raise ValueError(f"ImageObservation needs a robot environment, not {env.name}.")
        self.camera = env.default_camera if camera is None else camera
        check_count("img_size", img_size)
        env.renderer.check_view(self.camera, img_size, img_size)
        check_choice("value of `grayscale`", grayscale, (True, False))
        check_choice("value of `normalize`", normalize, (True, False))
        check_choice("reward_type", reward_type, ("wrapped_env", "img_distance", "img_sparse"))
        if not (isinstance(img_threshold, int | float | np.number) and 0 <= img_threshold < np.inf):
            raise ValueError(f"img_threshold must be a number, 0 or more, not {img_threshold!r}.")
        self.img_size, self.grayscale, self.normalize = img_size, grayscale, normalize
        self.reward_type, self.img_threshold = reward_type, img_threshold
        self._shape = (img_size, img_size, 1 if grayscale else 3)

    def observation_space(self, params: Any = None) -> spaces.Dict:
        high, dtype = (1.0, jnp.float32) if self.normalize else (255, jnp.uint8)
        picture = spaces.Box(0, high, self._shape, dtype)
        return spaces.Dict(self._inner_spaces() | dict.fromkeys(_KEYS, picture))

    def step_env(
        self, key: jax.Array, state: WrapperState, action: Any, params: Any
    ) -> tuple[Any, WrapperState, jax.Array, jax.Array, dict[str, Any]]:
        obs, state, reward, terminated, info = super().step_env(key, state, action, params)
        distance = self._distance(obs["img_achieved_goal"], obs["img_desired_goal"])
        near = (distance <= self.img_threshold).astype(jnp.float32)
        if self.reward_type != "wrapped_env":
            # Without its penalty, ending early would be the best escape from negative rewards.
            reward = jnp.where(terminated, reward, self._reward(distance))
        info = {**info, "img_distance": distance, "img_success": near}
        return obs, state, reward, terminated, info

    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> jax.Array:
        """The reward for goals with any leading axes: pictures, unless it is "wrapped_env"."""
        if self.reward_type == "wrapped_env":
            return self.env.compute_reward(achieved_goal, desired_goal, info)
        for goal in (achieved_goal, desired_goal):
            if jnp.shape(goal)[-3:] != self._shape:
                raise ValueError(
                    f"With reward_type={self.reward_type!r}, goals are pictures of shape"
                    f" {self._shape}, not {jnp.shape(goal)}."
                )
        return self._reward(self._distance(achieved_goal, desired_goal))

    def _reward(self, distance: jax.Array) -> jax.Array:
        if self.reward_type == "img_distance":
            return -distance
        return jnp.where(distance > self.img_threshold, -1, 0).astype(jnp.float32)

    def _distance(self, first: Any, second: Any) -> jax.Array:
        difference = jnp.asarray(first, jnp.float32) - jnp.asarray(second, jnp.float32)
        return jnp.sqrt((difference**2).sum((-3, -2, -1))) / (1 if self.normalize else 255)

    def _draw(self, env_state: Any, params: Any) -> jax.Array:
        picture = self.env.render(env_state, params, self.camera, self.img_size, self.img_size)
        if self.grayscale:
            return (((picture * _LUMA).sum(-1, keepdims=True) + 500) // 1000).astype(jnp.uint8)
        return picture

    def _first_memory(self, obs: Any, env_state: Any, params: Any) -> jax.Array:
        return self._draw(self.env.at_goal(env_state), params)

    def _present(self, obs: Any, state: WrapperState, params: Any) -> dict[str, jax.Array]:
        now, goal = self._draw(state.env_state, params), state.memory
        if self.normalize:
            now, goal = (jnp.minimum(x.astype(jnp.float32) / 255, 1) for x in (now, goal))
        return by_key(obs) | dict(zip(_KEYS, (now, now, goal), strict=True))
