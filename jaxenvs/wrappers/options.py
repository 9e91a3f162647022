"""The wrappers that the options of `jaxenvs.make` add, and their order."""

import dataclasses
import numbers
from collections.abc import Mapping
from typing import Any

from gymnax.environments import spaces
from gymnax.environments.environment import Environment

from jaxenvs.core.checks import check_choice, check_count, check_flag
from jaxenvs.core.goals import with_settings
from jaxenvs.core.params import check_params
from jaxenvs.core.registry import PARAMS_PREFIX
from jaxenvs.render.view import view_of
from jaxenvs.wrappers.base import OptionalMethod, Wrapper
from jaxenvs.wrappers.cameras import CameraObservation
from jaxenvs.wrappers.flatten import FlattenObservation
from jaxenvs.wrappers.frame_stack import MOST_FRAMES, FrameStack
from jaxenvs.wrappers.instructions import with_instructions
from jaxenvs.wrappers.noise import ActionDelay, ActionNoise, ObservationNoise
from jaxenvs.wrappers.steps import ActionRepeat, SparseReward, TerminateOnSuccess
from jaxenvs.wrappers.transform import by_key


def _with_own_settings(name: str) -> Any:
    """The wrapped environment's method of two goals, under the wrapper's default params."""

    def method(self: Any, achieved_goal: Any, desired_goal: Any, info: Any = None) -> Any:
        info = with_settings(self, info, self.default_params)
        return getattr(self.env, name)(achieved_goal, desired_goal, info)

    method.__name__ = name
    return OptionalMethod(lambda self: hasattr(self.env, name))(method)


class _DefaultParams(Wrapper):
    """Has other `default_params`, so that a call without params follows the options too."""

    def __init__(self, env: Environment, changes: Mapping[str, Any]) -> None:
        super().__init__(env)
        fields = [field.name for field in dataclasses.fields(env.default_params)]
        for name in changes:
            check_choice("field of the params", name, fields)
        self._defaults = env.default_params.replace(**changes)
        check_params(self, self._defaults)
        # An attribute of the same name, such as `distance_threshold`, tells the default.
        self.__dict__.update({name: x for name, x in changes.items() if hasattr(env, name)})

    @property
    def default_params(self) -> Any:
        return self._defaults

    compute_reward = _with_own_settings("compute_reward")
    compute_success = _with_own_settings("compute_success")
    compute_terminated = _with_own_settings("compute_terminated")


def wrap(
    env: Environment,
    instructions: Any = None,
    sparse_reward: bool = False,
    terminate_on_success: bool = False,
    action_repeat: int = 1,
    action_noise: Any = 0,
    action_delay: int = 0,
    observation_noise: Any = 0,
    frame_stack: int = 1,
    **others: Any,
) -> Any:
    """`env` inside the wrappers that are asked for. An option at its default adds none.

    Args:
        others: The arguments of `CameraObservation`, and `"params.NAME"`.
    """
    check_flag("sparse_reward", sparse_reward)
    check_flag("terminate_on_success", terminate_on_success)
    check_count("action_repeat", action_repeat)
    check_count("action_delay", action_delay, least=0)
    check_count("frame_stack", frame_stack, most=MOST_FRAMES)
    viewing = {name: x for name, x in others.items() if not name.startswith(PARAMS_PREFIX)}
    changes = {name.removeprefix(PARAMS_PREFIX): others[name] for name in others.keys() - viewing}

    if instructions is not None:
        env = with_instructions(env, instructions)
    if sparse_reward:
        env = SparseReward(env)
    if terminate_on_success:
        env = TerminateOnSuccess(env)
    if action_repeat > 1:
        env = ActionRepeat(env, action_repeat)
    if not _is_zero(action_noise):
        env = ActionNoise(env, action_noise)
    if action_delay:
        env = ActionDelay(env, action_delay)
    if viewing:
        env = _with_cameras(env, **viewing)
    if not _is_zero(observation_noise):
        env = ObservationNoise(env, observation_noise)
    if frame_stack > 1:
        env = _stacked(env, frame_stack)
    return _DefaultParams(env, changes) if changes else env


def _is_zero(std: Any) -> bool:
    return isinstance(std, numbers.Real) and std == 0


def _with_cameras(env: Environment, cameras: Any = None, **viewing: Any) -> Any:
    """Takes what a command line can say: names between commas, and a dict for a `View`."""
    if cameras is None:
        if not viewing:
            return env
        raise ValueError(f"{', '.join(viewing)}: this needs the option `cameras` too.")
    if isinstance(cameras, str):
        cameras = [name.strip() for name in cameras.split(",")]
    if isinstance(cameras, Mapping):
        cameras = {name: view_of(x) for name, x in cameras.items()}
    return CameraObservation(env, cameras, **viewing)


def _stacked(env: Environment, frames: int) -> Any:
    """Stacks every entry but the goals. An observation that is one array stays one."""
    space = env.observation_space(env.default_params)
    env = FrameStack(env, frames, [key for key in by_key(space) if not key.endswith("_goal")])
    return env if isinstance(space, spaces.Dict) else FlattenObservation(env)
