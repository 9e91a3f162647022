"""One world as a Gymnasium environment."""

import copy
import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any, NoReturn

import gymnasium
import jax
import numpy as np
from gymnasium.utils import seeding
from gymnax.environments.environment import Environment

from jaxenvs.adapters.batch import Batch, HostBatch
from jaxenvs.adapters.gymnasium.fixed_attributes import alternative_to_setting
from jaxenvs.adapters.gymnasium.window import Window
from jaxenvs.adapters.rows import each_array, row
from jaxenvs.adapters.source import Request, Source, with_goal_seed
from jaxenvs.adapters.spaces import checked_action
from jaxenvs.core.checks import check_choice, check_count, match_choice
from jaxenvs.core.environment import Env
from jaxenvs.core.episodes import seconds_per_action
from jaxenvs.core.foreign import as_given
from jaxenvs.core.goals import GOAL_FUNCTIONS, with_settings
from jaxenvs.core.transforms.programs import owned_jit
from jaxenvs.render.video import can_film
from jaxenvs.storage.pickles import PickledByName
from jaxenvs.wrappers.base import call_expert

_UNTIMED_FPS = 4  # for an environment whose steps have no duration
WRAP_WORLDS = 'Wrap the vector, or give make_vec `wrappers` and vectorization_mode="sync".'
_VIEW_NAMES = ("camera_name", "camera_id", "width", "height")


@owned_jit(1)
def _draw(env: Env, view: tuple[tuple[str, Any], ...], state: Any, params: Any) -> jax.Array:
    return env.render(state, params, **dict(view))


@owned_jit()
def expert_action(env: Env, obs: Any, state: Any) -> jax.Array:
    return call_expert(env, obs, state)


def metadata_of(env: Env) -> dict[str, Any]:
    modes = ["human", "rgb_array"] if can_film(env) else []
    for mode, method in (("depth_array", "render_depth"), ("ansi", "render_text")):
        if hasattr(env.unwrapped, method):
            modes.append(mode)
    seconds = seconds_per_action(env)
    fps = round(1 / seconds) if seconds else _UNTIMED_FPS
    return {"render_modes": modes, "render_fps": fps}


def checked_view(
    env: Env,
    render_mode: str | None = None,
    camera_name: str | None = None,
    camera_id: int | None = None,
    width: int | None = None,
    height: int | None = None,
) -> dict[str, Any]:
    """Check Gymnasium's rendering keywords, and turn them into those of `env.render`."""
    check_choice("render_mode", render_mode, [None, *metadata_of(env)["render_modes"]])
    if camera_id is not None and camera_name is not None:
        raise ValueError("Give camera_name or camera_id, not both.")
    cameras = env.cameras
    if camera_id is not None:
        check_choice("camera_id", camera_id, range(len(cameras)))
        camera_name = cameras[camera_id]
    if camera_name is not None:
        camera_name = match_choice("camera_name", camera_name, cameras)
    sizes = {name: x for name, x in (("width", width), ("height", height)) if x is not None}
    for name, size in sizes.items():
        check_count(name, size)
    return {"camera": camera_name, **sizes}


def take_rendering(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the keywords of `checked_view` from `options`, and return them."""
    return {name: options.pop(name) for name in ("render_mode", *_VIEW_NAMES) if name in options}


def build_batch(
    env: Request,
    size: int,
    max_episode_steps: int | None,
    seed: int | None,
    options: dict[str, Any],
) -> Batch:
    """A batch with its members, from the arguments of `GymnasiumEnv`."""
    rendering = take_rendering(options)
    source = Source(env, with_goal_seed(env, seed, options), size)
    batch = (HostBatch if source.env.on_host else Batch)(source, size, max_episode_steps)
    seeds = [None if seed is None else seed + index for index in range(size)]
    add_members(batch, GymnasiumEnv, seeds, rendering)
    return batch


def add_members(
    batch: Batch, kind: type["GymnasiumEnv"], seeds: list[int | None], rendering: Mapping[str, Any]
) -> None:
    """Give each world of a new batch a member of the class `kind`."""
    view, metadata = checked_view(batch.env, **rendering), metadata_of(batch.env)
    for index, seed in enumerate(seeds):
        member = kind.__new__(kind)  # its `__init__` would build another batch
        member.__dict__.update(
            _batch=batch,
            _index=index,
            _view=view,
            _window=Window(batch.env.name, metadata["render_fps"]),
            metadata=dict(metadata),
            render_mode=rendering.get("render_mode"),
            observation_space=batch.observation_space,
            action_space=batch.action_space,
        )
        if seed is not None:
            member._seed(seed)
        batch.members.append(member)
    if seeds[0] is not None:
        batch.action_space.seed(int(seeds[0]))


class GymnasiumEnv(PickledByName, gymnasium.Env):
    """A Gymnasium environment.

    The fields of `params` and the rendering keywords can be read and set as its attributes.
    Setting one that is fixed here, though an original acts on it, raises an `AttributeError`.
    `reset(options={"variation": ...})` starts a robot where `reset_to` would.

    Args:
        env: An id, a `"module:callable"` path, an environment, or `(env, params)`.
        max_episode_steps: In place of the environment's own time limit; -1 for none.
        seed: Seeds `np_random`, as `reset(seed=...)` does.
        **options: `render_mode`, `camera_name`, `camera_id`, `width` and `height`, and the
            options of `jaxenvs.make`.
    """

    _batch: Batch
    _index: int
    _window: Window
    _view: dict[str, Any]
    _is_in_vector = False

    def __init__(
        self,
        env: Request,
        *,
        max_episode_steps: int | None = None,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        self._replace_only_member(build_batch(env, 1, max_episode_steps, seed, options))

    def _replace_only_member(self, batch: Batch) -> None:
        self.__dict__.update(batch.members[0].__dict__)
        batch.members[0] = self

    @property
    def jax_env(self) -> Environment:
        """The functional environment inside."""
        return as_given(self._env)

    @property
    def _env(self) -> Env:
        return self._batch.env

    @property
    def state(self) -> Any:
        """This world's state, as `jax_env` takes it."""
        self._batch.check_started(self._batch.only(self._index))
        return row(self._batch.states, self._index)

    @state.setter
    def state(self, state: Any) -> NoReturn:
        raise AttributeError("state cannot be set. Give set_state() the bytes from get_state().")

    @property
    def params(self) -> Any:
        return row(self._batch.params, self._index)

    @params.setter
    def params(self, params: Any) -> None:
        self._batch.set_params(self._index, params)

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_"):
            if name in self._batch.params.__dataclass_fields__:
                return getattr(self.params, name)
            if name in _VIEW_NAMES and can_film(self._env):
                return self._view_keyword(name)
            value = getattr(self._env, name, None)
            # Clients test for these with `hasattr`, so they cannot be ordinary methods.
            if value is not None and name in GOAL_FUNCTIONS:
                return partial(self._call_goal_function, name)
            if name == "goal" and hasattr(self._env, "goal_settings"):
                return self._desired_goal()
            if value is not None and name == "expert":
                return self._expert
            if value is not None and not callable(value):
                return value
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}.")

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "render_mode" and "_batch" in self.__dict__:
            checked_view(self._env, render_mode=value)
        if name in ("step", "reset") and self._is_in_vector:
            raise AttributeError(f"The vector would not call a world's own {name}. {WRAP_WORLDS}")
        if "_batch" not in self.__dict__ or name in self.__dict__ or hasattr(type(self), name):
            super().__setattr__(name, value)
        elif name in self._batch.params.__dataclass_fields__:
            self.params = self.params.replace(**{name: value})
        elif name in _VIEW_NAMES and can_film(self._env):
            keywords = {each: self._view.get(each) for each in ("width", "height")}
            keywords |= {} if "camera" in name else {"camera_name": self._view["camera"]}
            self._view = checked_view(self._env, **keywords | {name: value})
        elif alternative := alternative_to_setting(self._env, name):
            if not (hasattr(self, name) and np.array_equal(getattr(self, name), value)):
                raise AttributeError(f"Setting {name} would have no effect here. {alternative}")
        else:
            super().__setattr__(name, value)

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        # A name that is turned down would be stored on the outermost wrapper, with no error.
        force = force or alternative_to_setting(self._env, name) is not None
        return super().set_wrapper_attr(name, value, force=force)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        batch = self._batch
        obs = batch.reset(batch.only(self._index), [seed] * batch.size, [options] * batch.size)
        if self.render_mode == "human":
            self.render()
        return row(obs, self._index), batch.start_outcome().info_of(self._index)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        batch, index = self._batch, self._index
        action = checked_action(batch.action_space, action, ())
        actions = each_array(lambda x: x[None].repeat(batch.size, 0), action)
        outcome = batch.step_checked(actions, None if batch.size == 1 else batch.only(index))
        if self.render_mode == "human":
            self.render()
        return (
            row(outcome.observation, index),
            outcome.reward.item(index),
            outcome.terminated.item(index),
            outcome.truncated.item(index),
            outcome.info_of(index),
        )

    def render(self) -> Any:
        if self.render_mode is None:
            gymnasium.logger.warn("render() draws nothing, as no render_mode was given to make.")
            return None
        return self._render(self.render_mode)

    def close(self) -> None:
        self._batch.close()

    def get_state(self) -> bytes:
        """All that `set_state` needs to continue this world exactly, in later episodes too."""
        return self._batch.save([self._index])[0]

    def set_state(self, state: bytes) -> None:
        self._batch.load([self._index], [state])

    # The batch calls these four to seed, save and restore its member.

    def _seed(self, seed: int) -> None:
        seed = int(seed) if isinstance(seed, np.integer) else seed
        self._np_random, self._np_random_seed = seeding.np_random(seed)

    def _own_state(self) -> dict[str, Any]:
        return {"generator": self.np_random.bit_generator.state}

    def _check_own_state(self, own: Mapping[str, Any]) -> None:
        """Raise, and change nothing, unless `_set_own_state` can take `own`."""
        copy.deepcopy(self.np_random).bit_generator.state = own["generator"]

    def _set_own_state(self, own: Mapping[str, Any]) -> None:
        self.np_random.bit_generator.state = own["generator"]

    def _view_keyword(self, name: str) -> Any:
        camera = self._view["camera"]
        if name == "camera_id":
            return None if camera is None else self._env.cameras.index(camera)
        if name == "camera_name":
            return camera
        render = self._env.unwrapped.render
        return self._view.get(name, inspect.signature(render).parameters[name].default)

    def _render(self, mode: str, **view: Any) -> Any:
        check_choice("render mode", mode, self.metadata["render_modes"])
        env, state, view = self._env, self.state, self._view | view
        if mode == "ansi":
            return env.render_text(env.unwrap(state))
        if mode == "depth_array":
            return np.array(env.render_depth(state, self.params, **view))
        picture = np.array(_draw(env, tuple(sorted(view.items())), state, self.params))
        return self._window.show(picture) if mode == "human" else picture

    def _expert(self, obs: Any) -> np.ndarray:
        return jax.tree.map(np.array, expert_action(self._env, obs, self.state))

    def _call_goal_function(
        self, name: str, achieved_goal: Any, desired_goal: Any, info: Any = None
    ) -> Any:
        info = with_settings(self._env, info, self.params)
        result = getattr(self._env, name)(achieved_goal, desired_goal, info)
        return np.array(result, GOAL_FUNCTIONS[name])[()]

    def _desired_goal(self) -> np.ndarray:
        """Empty before the first reset, as in Gymnasium-Robotics. It is a read-only copy."""
        goal = np.zeros(0)
        if self._batch.states is not None:
            goal = np.array(self._env.last_obs(self.state)["desired_goal"], float)
        goal.flags.writeable = False
        return goal
