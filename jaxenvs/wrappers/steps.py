"""Wrappers that change how long a step lasts, what it pays, and whether it ends the episode."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from jaxenvs.core.batching import select
from jaxenvs.core.checks import check_count
from jaxenvs.core.episodes import steps_per_action, success_flag
from jaxenvs.wrappers.base import StateWrapper, WrapperState
from jaxenvs.wrappers.transform import Entries, SameForm

_MOST_REPEATS = 10_000
_KEPT_FLAGS = ("success", "is_success", "img_success", "diverged", "overflow")
_SUMMED = ("unscaled_reward",)


class ActionRepeat(StateWrapper):
    """Takes each action `times` times, or until the episode ends, and sums the rewards.

    `info` is that of the last step taken, but a success, divergence or overflow in any of them
    is kept. `state.time` and the time limit still count the inner steps, so an episode covers
    the same time with fewer actions.

    Attributes:
        steps_per_action: The inner steps in one of this wrapper's.
    """

    _hides = ("compute_reward",)

    def __init__(self, env: Any, times: int) -> None:
        super().__init__(env)
        check_count("action_repeat", times, most=_MOST_REPEATS)
        self.times = int(times)
        self.steps_per_action = self.times * steps_per_action(env)

    def _step_inside(self, key: jax.Array, inner: Any, action: Any, params: Any) -> Any:
        def repeat(carry: Any, key: jax.Array) -> Any:
            before, is_live = carry
            obs, after, reward, terminated, info = self.env.step_env(key, before, action, params)
            ended = terminated | self.env.is_truncated(after, params) | info.get("diverged", False)
            carry = select(is_live, after, before), is_live & ~ended
            return carry, (is_live, obs, reward, terminated, info)

        keys = jax.random.split(key, self.times)
        (inner, _), (taken, *steps) = jax.lax.scan(repeat, (inner, jnp.ones((), bool)), keys)
        obs, _, terminated, info = jax.tree.map(lambda x: x[taken.sum() - 1], steps)
        _, rewards, _, infos = steps

        def of_those_taken(values: jax.Array) -> jax.Array:
            return jnp.where(taken, values, jnp.zeros_like(values))

        info |= {name: of_those_taken(infos[name]).max() for name in _KEPT_FLAGS if name in info}
        info |= {name: of_those_taken(infos[name]).sum() for name in _SUMMED if name in info}
        return obs, inner, of_those_taken(rewards).sum(), terminated, info


class SparseReward(StateWrapper):
    """Pays 1 on a step that succeeds, and 0 on any other."""

    _hides = ("compute_reward",)

    def _step_inside(self, key: jax.Array, inner: Any, action: Any, params: Any) -> Any:
        obs, inner, _, terminated, info = self.env.step_env(key, inner, action, params)
        return obs, inner, _succeeded(self, info).astype(jnp.float32), terminated, info


@dataclass(frozen=True)
class _Ending(SameForm):
    """The transform of `TerminateOnSuccess`. Its memory is whether the last step succeeded."""

    def start(self, obs: Entries, simulation: Any) -> jax.Array:
        return jnp.zeros((), bool)


class TerminateOnSuccess(StateWrapper):
    """Terminates the episode at the first step that succeeds."""

    _hides = ("compute_terminated",)

    @property
    def _transform(self) -> _Ending:
        return _Ending(self._has_dict)

    def step_env(self, key: jax.Array, state: WrapperState, action: Any, params: Any) -> Any:
        obs, state, reward, terminated, info = super().step_env(key, state, action, params)
        succeeded = _succeeded(self, info)
        return obs, state.replace(memory=succeeded), reward, terminated | succeeded, info

    def is_terminated(self, state: WrapperState, params: Any) -> jax.Array:
        return super().is_terminated(state, params) | state.memory


def _succeeded(wrapper: StateWrapper, info: dict[str, Any]) -> jax.Array:
    flag = success_flag(info)
    if flag is None:
        raise ValueError(
            f"{type(wrapper).__name__} needs `success` or `is_success` in a step's info, and"
            f" {wrapper.name} gives neither."
        )
    return jnp.asarray(flag) > 0
