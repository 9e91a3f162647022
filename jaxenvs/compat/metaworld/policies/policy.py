"""The base of the scripted policies, and the helpers that scripts write their own with."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import numpy as np

from jaxenvs.compat.metaworld.policies.hidden_goal import goal_guess
from jaxenvs.compat.refusals import by_name, check_not_replaced
from jaxenvs.core.machine.forks import check_not_forked
from jaxenvs.metaworld.layout import OBSERVATION_SIZE
from jaxenvs.metaworld.motions import Observation
from jaxenvs.metaworld.tasks import built_in_tasks

Parser = Callable[[np.ndarray], dict[str, Any]]
_ORIGINALS_PARTS = by_name({"_parse_obs _desired_pos _grab_effort": "Override get_action."})


class Policy:
    """Gives an action for one observation."""

    def get_action(self, obs: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class Expert(Policy):
    """One task's `Task.expert`. Its actions lie between -1 and 1."""

    _task: ClassVar[str]

    def get_action(self, obs: np.ndarray) -> np.ndarray:
        check_not_forked()
        check_not_replaced((self, *type(self).__mro__), _ORIGINALS_PARTS)
        obs = np.asarray(obs, np.float32)
        if obs.shape != (OBSERVATION_SIZE,):
            raise ValueError(
                f"A policy takes one observation of {OBSERVATION_SIZE} numbers, not the shape"
                f" {obs.shape}. Leave out any one-hot: obs[:{OBSERVATION_SIZE}]."
            )
        if not obs[-3:].any():
            guess = goal_guess(self._task)
            obs = guess.filled(obs)
            if not guess.is_sure:
                warnings.warn(
                    f"The goal of {self._task} is hidden, so the expert aims for where it lies on"
                    " average, and may miss. Set env._partially_observable = False.",
                    stacklevel=2,
                )
        return np.array(_compiled_expert(self._task)(obs), np.float32)


@functools.cache
def _compiled_expert(task: str) -> Callable[[np.ndarray], jax.Array]:
    expert = built_in_tasks()[task]().expert
    return jax.jit(lambda obs: expert(Observation.of(obs)).clip(-1, 1))


def move(from_xyz: np.ndarray, to_xyz: np.ndarray, p: float) -> np.ndarray:
    """A proportional step towards `to_xyz`, which the environment will clip."""
    return p * (to_xyz - from_xyz)


def assert_fully_parsed(parse: Parser) -> Parser:
    """Make a function that splits an observation into a dict raise if it leaves numbers out."""

    @functools.wraps(parse)
    def checked(obs: np.ndarray) -> dict[str, Any]:
        parts = parse(obs)
        if (size := sum(map(np.size, parts.values()))) != len(obs):
            raise AssertionError(f"The parts have {size} numbers, and the observation {len(obs)}.")
        return parts

    return checked
