"""What a robot's cameras see, as the observation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces
from gymnax.environments.environment import Environment

from jaxenvs.core.checks import check_count, check_flag
from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.wrappers.base import OptionalMethod, StateWrapper
from jaxenvs.wrappers.transform import Entries, Simulation, Transform, checked_keys, with_entries

_LUMA = np.array([299, 587, 114], np.int32)  # thousandths, as in ITU-R BT.601


@owned_jit()
def at_goal(env: Environment, state: Any) -> Any:
    return env.at_goal(state)


def photograph(simulation: Simulation, camera: Any, size: tuple[int, int], grayscale: bool) -> Any:
    """A uint8 picture of `size`, which is (height, width), with three channels or one."""
    env, state, params = simulation
    picture = env.render(state, params, camera, width=size[1], height=size[0])
    return _maybe_grayscale(picture, grayscale)


def _maybe_grayscale(picture: jax.Array, grayscale: bool) -> jax.Array:
    if grayscale:
        return (((picture * _LUMA).sum(-1, keepdims=True) + 500) // 1000).astype(jnp.uint8)
    return picture


@dataclass(frozen=True)
class _Viewing(Transform):
    """The transform of `CameraObservation`. Its memory is the goal pictures, if any."""

    views: dict[str, Any]
    size: tuple[int, int]
    grayscale: bool
    kinds: tuple[str, ...]
    added_spaces: Entries
    keeps_inner: bool

    def space(self, inner: Entries) -> spaces.Dict:
        return with_entries(inner if self.keeps_inner else {}, self.added_spaces)

    def start(self, obs: Entries, simulation: Simulation) -> Entries:
        if "goal" not in self.kinds:
            return {}
        solved = simulation._replace(state=at_goal(simulation.env, simulation.state))
        return {
            f"{name}_goal": photograph(solved, view, self.size, self.grayscale)
            for name, view in self.views.items()
        }

    def observe(self, memory: Entries, obs: Entries, simulation: Simulation) -> Entries:
        env, state, params = simulation
        seen = (obs if self.keeps_inner else {}) | memory
        extras = tuple(kind for kind in self.kinds if kind in ("depth", "segmentation"))
        for name, view in self.views.items():
            drawn = env.render_all(state, params, view, *self.size[::-1], kinds=("rgb", *extras))
            seen[f"{name}_image"] = _maybe_grayscale(drawn["rgb"], self.grayscale)
            seen |= {f"{name}_{kind}": drawn[kind][..., None] for kind in extras}
        if "proprioception" in self.added_spaces:
            seen["proprioception"] = env.proprioception(state)
        return seen


class CameraObservation(StateWrapper):
    """Replaces the observation by a dict with a uint8 picture `NAME_image` from each camera.

    Args:
        cameras: Names from `env.cameras`, or a dict from your own names to those or to
            `jaxenvs.render.View`s. By default, `env.default_camera`.
        image_size: The pictures' side in pixels, or their (height, width).
        grayscale: One channel in place of three.
        depth: Adds `NAME_depth`: metres, as float32 with one channel.
        segmentation: Adds `NAME_segmentation`: indices into `env.segment_names`, as int32 with
            one channel.
        proprioception: Adds `proprioception`: the robot's own state, without objects or goal.
        goal_image: Adds `NAME_goal`: the scene as it would look solved, drawn once an episode.
        keep_observation: Keeps the inner entries too, which the scripted experts need.

    Attributes:
        picture_kinds: For the key of each picture, "image", "depth", "segmentation" or "goal".
    """

    _draws_pictures = True

    def __init__(
        self,
        env: Environment,
        cameras: str | Sequence[str] | Mapping[str, Any] | None = None,
        image_size: int | Sequence[int] = 84,
        grayscale: bool = False,
        depth: bool = False,
        segmentation: bool = False,
        proprioception: bool = False,
        goal_image: bool = False,
        keep_observation: bool = False,
    ) -> None:
        super().__init__(env)
        if not self.cameras:
            raise ValueError(f"{env.name} has no cameras. Meta-World and Fetch have them.")
        extras = {"depth": depth, "segmentation": segmentation, "goal_image": goal_image}
        others = {"proprioception": proprioception, "keep_observation": keep_observation}
        for name, flag in (extras | others | {"grayscale": grayscale}).items():
            check_flag(name, flag)
        views, size = _views(self.env, cameras), _height_and_width(image_size)
        for view in views.values():
            self.env.renderer.check_view(view, size[1], size[0])

        kinds = ("image", *(name.removesuffix("_image") for name in extras if extras[name]))
        self.picture_kinds = {f"{name}_{kind}": kind for name in views for kind in kinds}
        added = {key: self._box(kind, size, grayscale) for key, kind in self.picture_kinds.items()}
        if proprioception:
            shape = (self.env.proprioception_size,)
            added["proprioception"] = spaces.Box(-np.inf, np.inf, shape, jnp.float32)
        self._viewing = _Viewing(views, size, grayscale, kinds, added, keep_observation)
        self.observation_space()  # raises if the keys are taken

    @property
    def _transform(self) -> _Viewing:
        return self._viewing

    def _box(self, kind: str, size: tuple[int, int], grayscale: bool) -> spaces.Box:
        if kind == "depth":
            return spaces.Box(0, np.inf, (*size, 1), jnp.float32)
        if kind == "segmentation":
            return spaces.Box(0, len(self.env.segment_names) - 1, (*size, 1), jnp.int32)
        return spaces.Box(0, 255, (*size, 1 if grayscale else 3), jnp.uint8)

    @OptionalMethod(lambda self: self._viewing.keeps_inner and hasattr(self.env, "expert"))
    def expert(self, obs: Any, state: Any = None, **options: Any) -> jax.Array:
        """The wrapped environment's scripted action, if its observation is kept."""
        return super().expert(obs, state, **options)


def _views(env: Environment, cameras: Any) -> dict[str, Any]:
    if isinstance(cameras, Mapping):
        return {name: cameras[name] for name in checked_keys("cameras", list(cameras))}
    names = env.default_camera if cameras is None else cameras
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise TypeError(
            f"cameras must be names from {env.cameras}, or a dict from names to views, not"
            f" {cameras!r}."
        )
    return {name: name for name in checked_keys("cameras", names)}


def _height_and_width(size: Any) -> tuple[int, int]:
    sides = tuple(size) if isinstance(size, list | tuple) else (size, size)
    if len(sides) != 2:
        raise ValueError(f"image_size must be one number or (height, width), not {size!r}.")
    for side in sides:
        check_count("image_size", side)
    return int(sides[0]), int(sides[1])
