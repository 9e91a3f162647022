"""Pictures of the scene and of its goal, as observations and as rewards."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces
from gymnax.environments.environment import Environment

from jaxenvs.core.checks import check_choice, check_count, check_flag
from jaxenvs.fetch.goal_info import LEAVING_REWARD, with_leaving_penalty
from jaxenvs.storage.pickles import PickledByName
from jaxenvs.wrappers.base import OptionalMethod, StateWrapper
from jaxenvs.wrappers.cameras import at_goal, photograph
from jaxenvs.wrappers.transform import Entries, Simulation, Transform, with_entries

_KEYS = ("img_obs", "img_achieved_goal", "img_desired_goal")


@dataclass(frozen=True)
class Picturing(PickledByName, Transform):
    """The transform of `ImageObservation`. Its memory is the goal picture."""

    img_size: int
    camera: str
    grayscale: bool
    normalize: bool
    reward_type: str
    img_threshold: float

    def check_arguments(self, env: Environment) -> None:
        check_count("img_size", self.img_size)
        env.renderer.check_view(self.camera, self.img_size, self.img_size)
        check_flag("grayscale", self.grayscale)
        check_flag("normalize", self.normalize)
        check_choice("reward_type", self.reward_type, ("wrapped_env", "img_distance", "img_sparse"))
        threshold = self.img_threshold
        if not (isinstance(threshold, int | float | np.number) and 0 <= threshold < np.inf):
            raise ValueError(f"img_threshold must be a number, 0 or more, not {threshold!r}.")

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.img_size, self.img_size, 1 if self.grayscale else 3

    def space(self, inner: Entries) -> spaces.Dict:
        high, dtype = (1.0, jnp.float32) if self.normalize else (255, jnp.uint8)
        return with_entries(inner, dict.fromkeys(_KEYS, spaces.Box(0, high, self.shape, dtype)))

    def start(self, obs: Entries, simulation: Simulation) -> jax.Array:
        return self._draw(simulation._replace(state=at_goal(simulation.env, simulation.state)))

    def observe(self, memory: jax.Array, obs: Entries, simulation: Simulation) -> Entries:
        now, goal = self._draw(simulation), memory
        if self.normalize:
            now, goal = (jnp.minimum(x.astype(jnp.float32) / 255, 1) for x in (now, goal))
        return obs | dict(zip(_KEYS, (now, now, goal), strict=True))

    def score(
        self, new_obs: Entries, reward: Any, info: Entries, steps_left: Callable[[], Any]
    ) -> tuple[Any, Entries]:
        distance = self._distance(new_obs["img_achieved_goal"], new_obs["img_desired_goal"])
        near = (distance <= self.img_threshold).astype(jnp.float32)
        if self.reward_type != "wrapped_env":
            reward = with_leaving_penalty(self._reward(distance), info)
            reward = jnp.where(
                info.get("diverged", False), self.lowest_return(steps_left()), reward
            )
        return reward, {"img_distance": distance, "img_success": near}

    def lowest_return(self, steps: Any) -> jax.Array:
        """That of a black picture beside a white one, and of leaving the workspace at last."""
        return steps * self._reward(jnp.sqrt(math.prod(self.shape))) + LEAVING_REWARD

    def picture_reward(self, achieved_goal: Any, desired_goal: Any, info: Any) -> jax.Array:
        for goal in (achieved_goal, desired_goal):
            if jnp.shape(goal)[-3:] != self.shape:
                raise ValueError(
                    f"With reward_type={self.reward_type!r}, goals are pictures of shape"
                    f" {self.shape}, not {jnp.shape(goal)}."
                )
        return with_leaving_penalty(self._reward(self._distance(achieved_goal, desired_goal)), info)

    def _reward(self, distance: jax.Array) -> jax.Array:
        if self.reward_type == "img_distance":
            return -distance
        return jnp.where(distance > self.img_threshold, -1, 0).astype(jnp.float32)

    def _distance(self, first: Any, second: Any) -> jax.Array:
        difference = jnp.asarray(first, jnp.float32) - jnp.asarray(second, jnp.float32)
        return jnp.sqrt((difference**2).sum((-3, -2, -1))) / (1 if self.normalize else 255)

    def _draw(self, simulation: Simulation) -> jax.Array:
        return photograph(simulation, self.camera, self.shape[:2], self.grayscale)


class ImageObservation(StateWrapper):
    """Adds `img_obs`, `img_achieved_goal` (the same picture) and `img_desired_goal`.

    An observation that is a single array moves to the key `observation`. `info` gains
    `img_distance`, the Euclidean distance between the two goal pictures with their values scaled
    to [0, 1], and `img_success`.

    Args:
        img_size: The side of the square pictures, in pixels.
        camera: One of `env.cameras`; the environment's default one if None.
        grayscale: One channel in place of three.
        normalize: float32 from 0 to 1 in place of uint8.
        reward_type: "wrapped_env" keeps the reward, "img_distance" is minus that distance, and
            "img_sparse" is -1 until it is within `img_threshold`, and then 0. Leaving the
            workspace always pays -50.
    """

    _draws_pictures = True

    def __init__(
        self,
        env: Environment,
        img_size: int = 84,
        camera: str | None = None,
        grayscale: bool = False,
        normalize: bool = False,
        reward_type: str = "wrapped_env",
        img_threshold: float = 5.0,
    ) -> None:
        super().__init__(env)
        if not hasattr(env, "at_goal"):
            raise ValueError(
                f"ImageObservation needs a robot environment, which can draw its goal with at_goal,"
                f" not {env.name}."
            )
        self.camera = self.env.default_camera if camera is None else camera
        self.img_size, self.grayscale, self.normalize = img_size, grayscale, normalize
        self.reward_type, self.img_threshold = reward_type, img_threshold
        self._transform.check_arguments(env)
        self.observation_space()  # raises if the keys are taken

    @property
    def _transform(self) -> Picturing:
        pictures = self.img_size, self.camera, self.grayscale, self.normalize
        return Picturing(*pictures, self.reward_type, self.img_threshold)

    @OptionalMethod(
        lambda self: self.reward_type != "wrapped_env" or hasattr(self.env, "compute_reward")
    )
    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> jax.Array:
        """The reward for goals with any leading axes: pictures, unless it is "wrapped_env"."""
        if self.reward_type == "wrapped_env":
            return self.env.compute_reward(achieved_goal, desired_goal, info)
        return self._transform.picture_reward(achieved_goal, desired_goal, info)

    @property
    def achieved_key(self) -> str:
        """The entry of the observation that `compute_reward` takes as `achieved_goal`."""
        return "achieved_goal" if self.reward_type == "wrapped_env" else "img_achieved_goal"

    def lowest_return(self, steps: Any) -> Any:
        scored = self.env if self.reward_type == "wrapped_env" else self._transform
        return scored.lowest_return(steps)
