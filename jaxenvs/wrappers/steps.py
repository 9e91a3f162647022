"""Wrappers that change how long a step lasts, what it pays, and whether it ends the episode."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments.environment import Environment

from jaxenvs.core.checks import check_count
from jaxenvs.core.episodes import judges_last_step, success_flag
from jaxenvs.core.goals import entry_of, map_info
from jaxenvs.core.transforms.batching import select
from jaxenvs.wrappers.base import OptionalMethod, StateWrapper, WrapperState
from jaxenvs.wrappers.transform import Entries, SameForm, by_key

_MOST_REPEATS = 10_000
_FAULTS = ("diverged", "overflow")
_SUCCESSES = ("success", "is_success", "img_success")
_SUMMED = ("unscaled_reward",)


class ActionRepeat(StateWrapper):
    """Takes each action `times` times, or until the episode ends, and sums the rewards.

    `info` is that of the last step taken, but a divergence or overflow in any of them is kept, and
    so is a success if any step can solve an episode. `state.time` and the time limit still count
    the inner steps, so an episode covers the same time with fewer actions.

    Attributes:
        steps_per_action: The inner steps in one of this wrapper's.
    """

    def __init__(self, env: Environment, times: int) -> None:
        super().__init__(env)
        check_count("action_repeat", times, most=_MOST_REPEATS)
        self.times = int(times)
        self.steps_per_action = self.times * self.steps_per_action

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
        observations, rewards, _, infos = steps

        def of_those_taken(values: jax.Array) -> jax.Array:
            return jnp.where(taken, values, jnp.zeros_like(values))

        kept = _FAULTS if judges_last_step(self, info) else _FAULTS + _SUCCESSES
        info |= {name: of_those_taken(infos[name]).max() for name in kept if name in info}
        info |= {name: of_those_taken(infos[name]).sum() for name in _SUMMED if name in info}
        if key_of_goal := self._achieved_key:
            info["steps_taken"] = taken.sum(dtype=jnp.int32)
            info["earlier_goals"] = observations[key_of_goal][:-1]
        return obs, inner, of_those_taken(rewards).sum(), terminated, info

    @OptionalMethod(lambda self: hasattr(self.env, "compute_reward"))
    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> jax.Array:
        """The sum over the inner steps. Without the step's `info`, all count as the last one."""
        last = self.env.compute_reward(achieved_goal, desired_goal, info)
        if not self._achieved_key:
            return self.times * last
        shape = by_key(self._inner_space())[self._achieved_key].shape
        earlier = entry_of(info, "earlier_goals", np.full((self.times - 1, *shape), np.nan))
        taken = entry_of(info, "steps_taken", self.times)
        going_on = map_info(lambda one: {**one, "left_workspace": False}, info)

        def reward_of(step: jax.Array, goal: jax.Array) -> jax.Array:
            goal = jnp.where(jnp.isnan(goal), jnp.asarray(achieved_goal), goal)
            return (step < taken) * self.env.compute_reward(goal, desired_goal, going_on)

        rewards = jax.vmap(reward_of, (0, -1 - len(shape)))(jnp.arange(1, self.times), earlier)
        return last + rewards.sum(0)

    @property
    def _achieved_key(self) -> str | None:
        """The entry of the inner observation that its reward is a function of, if there is one."""
        key = getattr(self.env, "achieved_key", "achieved_goal")
        has_goals = hasattr(self.env, "compute_reward") and key in by_key(self._inner_space())
        return key if has_goals else None


class SparseReward(StateWrapper):
    """Pays 1 on a step that succeeds, and 0 on any other."""

    def _step_inside(self, key: jax.Array, inner: Any, action: Any, params: Any) -> Any:
        obs, inner, _, terminated, info = self.env.step_env(key, inner, action, params)
        return obs, inner, _succeeded(self, info).astype(jnp.float32), terminated, info

    @OptionalMethod(lambda self: hasattr(self.env, "compute_success"))
    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> jax.Array:
        """The reward for goals with any leading axes."""
        return self.env.compute_success(achieved_goal, desired_goal, info).astype(jnp.float32)

    achieved_key = "achieved_goal"

    def lowest_return(self, steps: Any) -> float:
        return 0.0


class _Ending(SameForm):
    """The transform of `TerminateOnSuccess`. Its memory is whether the last step succeeded."""

    def start(self, obs: Entries, simulation: Any) -> jax.Array:
        return jnp.zeros((), bool)


class TerminateOnSuccess(StateWrapper):
    """Terminates the episode at the first step that succeeds."""

    @property
    def _transform(self) -> _Ending:
        return _Ending(self._has_dict)

    def step_env(self, key: jax.Array, state: WrapperState, action: Any, params: Any) -> Any:
        obs, state, reward, terminated, info = super().step_env(key, state, action, params)
        succeeded = _succeeded(self, info)
        return obs, state.replace(memory=succeeded), reward, terminated | succeeded, info

    def is_terminated(self, state: WrapperState, params: Any) -> jax.Array:
        return super().is_terminated(state, params) | state.memory

    @OptionalMethod(
        lambda self: (
            hasattr(self.env, "compute_success") and hasattr(self.env, "compute_terminated")
        )
    )
    def compute_terminated(self, achieved_goal: Any, desired_goal: Any, info: Any = None) -> Any:
        """Whether the episode ends, for goals with any leading axes."""
        goals = achieved_goal, desired_goal, info
        return self.env.compute_terminated(*goals) | self.env.compute_success(*goals)


def _succeeded(wrapper: StateWrapper, info: dict[str, Any]) -> jax.Array:
    flag = success_flag(info)
    if flag is None:
        raise ValueError(
            f"{type(wrapper).__name__} needs `success` or `is_success` in a step's info, and"
            f" {wrapper.name} gives neither."
        )
    return jnp.asarray(flag) > 0
